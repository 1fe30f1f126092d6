"""`track`: from colour pictures and `ground` weights to a results folder."""
