"""Rounded, upright solids: what figures, clothes and luggage are modelled from."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmptrack.simulation.people.skeleton import Array

Surface = tuple[Array, NDArray[np.int32]]
"""Vertices (V, 3) and triangles (T, 3)."""


def loft(rings: ArrayLike, sides: int = 10, squareness: float = 0.0) -> Surface:
    """A tube through level rings (x, y, z, radius along X, radius along Y), listed upwards.

    A ring of no radius closes an end. Squareness 0 gives ellipses and 1 rectangles.
    """
    table = np.asarray(rings, np.float32)
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    outline = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    outline = np.sign(outline) * np.abs(outline) ** (1 - squareness)
    vertices = np.repeat(table[:, None, :3], sides, axis=1)
    vertices[..., :2] += table[:, None, 3:] * outline
    return vertices.reshape(-1, 3), _tube_faces(len(table), sides)


def ellipsoid(centre: ArrayLike, radii: ArrayLike, squareness: float = 0.0) -> Surface:
    (x, y, z), (rx, ry, rz) = np.asarray(centre), np.asarray(radii)
    latitudes = np.linspace(-np.pi / 2, np.pi / 2, 7)
    widths = np.abs(np.cos(latitudes)) ** (1 - squareness)
    rings = [(x, y, z + rz * up, rx * wide, ry * wide) for up, wide in zip(np.sin(latitudes), widths, strict=True)]
    return loft(rings, 10, squareness)


def vertex_normals(vertices: Array, faces: NDArray[np.int32]) -> Array:
    a, b, c = vertices[faces.T]
    of_faces = np.repeat(np.cross(b - a, c - a), 3, axis=0)
    sums = np.stack([np.bincount(faces.ravel(), axis, len(vertices)) for axis in of_faces.T], axis=1)
    return (sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12)).astype(np.float32)


@cache
def _tube_faces(rings: int, sides: int) -> NDArray[np.int32]:
    here = np.arange((rings - 1) * sides, dtype=np.int32).reshape(-1, sides)
    beside = np.roll(here, -1, axis=1)
    return np.stack([here, beside, beside + sides, here, beside + sides, here + sides], axis=-1).reshape(-1, 3)
