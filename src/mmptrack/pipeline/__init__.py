"""The stages in order: for `annotate`, in parallel and resumably, and again after each correction."""
