"""Whose a depth reading is. Each belongs to one person at most."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.poses import Pose
from mmptrack.geometry.shapes import BASE, TOP, Bodies, X, Y, outside_m
from mmptrack.jit import bare_kernel

NOBODY = -1
_SPREAD_M_PER_M2 = 0.004  # how far a far person's readings scatter along the line of sight: 26 cm at 8 m
_WIDEST_M = 1.5  # no part of a body is farther from its floor point


@bare_kernel
def distance_to_body_m(
    x: float, y: float, z: float, world_from_depth: Pose, body: NDArray[np.float64], support: NDArray[np.float32]
) -> float:
    """How far a reading lies outside a body, once it has slid towards it along its ray, as far as depth errs there."""
    dx, dy = x - body[X], y - body[Y]
    if dx * dx + dy * dy > _WIDEST_M**2:
        return _WIDEST_M
    rx, ry, rz = x - world_from_depth[0, 3], y - world_from_depth[1, 3], z - world_from_depth[2, 3]
    level = rx * rx + ry * ry
    most = _SPREAD_M_PER_M2 * math.sqrt(level + rz * rz)
    slide = min(max(-(dx * rx + dy * ry) / (level + 1e-9), -most), most)
    return outside_m(support, body[BASE], body[TOP], dx + slide * rx, dy + slide * ry, z + slide * rz)


@bare_kernel
def owner_of(
    x: float, y: float, z: float, world_from_depth: Pose, bodies: Bodies, support: NDArray[np.float32], reach_m: float
) -> int:
    """The body nearest to that camera's reading, if any is within reach."""
    owner, least = NOBODY, reach_m
    for p in range(len(bodies)):
        distance = distance_to_body_m(x, y, z, world_from_depth, bodies[p], support[p])
        if distance < least:
            owner, least = p, distance
    return owner
