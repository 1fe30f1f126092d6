"""The log of corrections, and applying it."""
