"""Simulated scenes to classifier weights."""
