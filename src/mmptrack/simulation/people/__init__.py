"""Simulated people: their bodies, clothes, postures and paths."""
