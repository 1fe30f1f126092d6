"""Finding people from colour alone, with `ground` weights that were trained on annotated sessions."""
