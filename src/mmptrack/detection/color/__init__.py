"""Colour as a source: boxes from a detector or from the user, fused on the floor."""
