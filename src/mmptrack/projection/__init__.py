"""Body volumes to boxes and visibility."""
