"""Colour as a second witness: it judges the tracks, and then finds whoever has none."""
