"""People in depth: a background model, proposals from the top-down map, the network, and body volumes."""
