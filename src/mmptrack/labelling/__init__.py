"""People to labels in each camera: boxes, visibility, and where someone could be without a label."""
