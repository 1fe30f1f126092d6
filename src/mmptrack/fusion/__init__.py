"""Depth to voxel columns, and the empty room."""
