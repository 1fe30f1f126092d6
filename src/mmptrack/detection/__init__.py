"""The sources of observations: one package for each kind of evidence."""
