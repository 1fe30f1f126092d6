"""The static room in depth, and whether a calibration still agrees with it."""
