"""Data sets in the field's formats."""
