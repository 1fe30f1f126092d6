"""Training the classifier that `annotate` runs on depth."""
