"""Rooms, bodies and sensors with exact truth."""
