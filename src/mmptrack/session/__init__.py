"""Recordings: session.yaml, calibration.json, readers and the shared timeline."""
