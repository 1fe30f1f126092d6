"""A body's volume, as a stack of convex slices from its lowest point to its highest.

A slice is given by its support function: how far it extends from the body's floor point in each of 16 directions.
"""

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import bare_kernel, kernel
from mmptrack.simd import LANES, max_affine

SLICES, DIRECTIONS = 12, LANES
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
COS, SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
RINGS = SLICES + 2

Bodies = NDArray[np.float64]
"""(n, 4), in metres: the floor point, the lowest point and the highest. A matrix, as the network gives it."""
X, Y, BASE, TOP = range(4)
XY = slice(X, Y + 1)

_FIGURE_CM = np.array([18, 15, 15, 16, 18, 21, 22, 21, 21, 20, 11, 9])
FIGURE = np.repeat(_FIGURE_CM[:, None], DIRECTIONS, axis=1).astype(np.int8)
"""Someone standing, averaged over all headings."""
WALKER = np.rint(1.25 * FIGURE).astype(np.int8)
"""As wide as someone is with their limbs: the body of whoever is found in colour."""


def pack(support_m: NDArray[np.floating]) -> NDArray[np.int8]:
    """The stored form: whole centimetres."""
    return np.rint(support_m * 100).clip(-127, 127).astype(np.int8)


def support_of(points: NDArray[np.floating], base_m: float, height_m: float) -> NDArray[np.float32]:
    """The slices round surface points (n, 3) given from the floor point. An empty slice copies the nearest."""
    slices = ((points[:, 2] - base_m) / (height_m - base_m) * SLICES).astype(int).clip(0, SLICES - 1)
    along = points[:, :2] @ np.array([COS, SIN])
    filled = np.unique(slices)
    nearest = filled[np.abs(filled - np.arange(SLICES)[:, None]).argmin(axis=1)]
    return np.array([along[slices == s].max(axis=0) for s in nearest], np.float32)


@kernel
def footprints_of(support_m: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each body seen from above, as one slice."""
    footprints = np.empty((len(support_m), DIRECTIONS), np.float32)
    for p, s, k in np.ndindex(support_m.shape):
        footprints[p, k] = max(footprints[p, k], support_m[p, s, k]) if s else support_m[p, s, k]
    return footprints


@bare_kernel
def slice_at(z_m: float, base_m: float, height_m: float) -> int:
    return min(max(int((z_m - base_m) / (height_m - base_m) * SLICES), 0), SLICES - 1)


@bare_kernel
def beyond_m(support_m: NDArray[np.float32], x: float, y: float) -> float:
    """About how far a point, given from the floor point, lies outside one slice; negative inside."""
    return float(max_affine(COS, x, SIN, y, support_m))


@bare_kernel
def outside_m(support_m: NDArray[np.float32], base_m: float, height_m: float, x: float, y: float, z: float) -> float:
    """The same for the whole volume."""
    return max(beyond_m(support_m[slice_at(z, base_m, height_m)], x, y), z - height_m, base_m - z)


@kernel
def rings_of(shape: NDArray[np.int8], x_m: float, y_m: float, base_m: float, height_m: float) -> NDArray[np.float64]:
    """The volume's surface in the world, (3, RINGS, DIRECTIONS): the soles, the middle of each slice, the crown."""
    rings, support = np.empty((3, RINGS, DIRECTIONS)), np.empty(DIRECTIONS + 2)
    for s in range(SLICES):
        for k in range(DIRECTIONS):
            support[k + 1] = shape[s, k] * 0.01
        support[0], support[-1] = support[-2], support[1]
        z_m = base_m + (s + 0.5) / SLICES * (height_m - base_m)
        for k in range(DIRECTIONS):
            # A convex outline touches its tangent at the derivative of its support function.
            out, side = support[k + 1], (support[k + 2] - support[k]) * (0.5 / SIN[1])
            rings[0, s + 1, k] = x_m + out * COS[k] - side * SIN[k]
            rings[1, s + 1, k] = y_m + out * SIN[k] + side * COS[k]
            rings[2, s + 1, k] = z_m
    for axis in range(2):
        sole = crown = 0.0
        for k in range(DIRECTIONS):
            sole, crown = sole + rings[axis, 1, k] / DIRECTIONS, crown + rings[axis, SLICES, k] / DIRECTIONS
        for k in range(DIRECTIONS):
            rings[axis, 0, k] = sole + 0.85 * (rings[axis, 1, k] - sole)
            rings[axis, -1, k] = crown + 0.45 * (rings[axis, SLICES, k] - crown)
            rings[2, 0, k], rings[2, -1, k] = base_m + 0.01, height_m - 0.005
    return rings
