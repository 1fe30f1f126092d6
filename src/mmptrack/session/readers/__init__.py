"""One reader for each source of pictures, and what they share."""
