"""The colour check: it verifies the tracks with a person detector, and then finds people who have no track."""
