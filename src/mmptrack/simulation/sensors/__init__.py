"""Cameras: where they go, what they see, and how they err."""
