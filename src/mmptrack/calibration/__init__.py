"""Markers and depth to camera poses, with checks."""
