"""Local maxima to crops to people."""
