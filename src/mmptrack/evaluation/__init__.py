"""Scores against reference labels."""
