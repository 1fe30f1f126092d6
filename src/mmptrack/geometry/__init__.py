"""Poses, lenses and planes."""
