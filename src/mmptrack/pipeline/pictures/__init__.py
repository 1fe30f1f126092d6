"""Colour pictures that do not show the people of their frames. Only the tracks can tell."""
