"""One module per format, each with a `FORMAT`."""
