"""Keeping a calibration right through a take: what the room and the people show, and what follows from it."""
