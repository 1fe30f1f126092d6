"""The review page and the preview video."""
