"""A body's volume as one camera sees it: the exact box, and a coarse picture of its depth."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import distort
from mmptrack.geometry.poses import Pose, move
from mmptrack.geometry.shapes import DIRECTIONS, RINGS
from mmptrack.jit import bare_kernel, kernel

_NEAREST_M = 1e-3


@kernel
def project_clamped(points: NDArray[np.float64], m: Pose, p: NDArray[np.float64]) -> NDArray[np.float64]:
    """World points (n, 3) to u, v, z and whether the lens model holds there, for `camera_from_world` m.

    A point beside or behind the camera goes to the rim of the model, on its own side and outside the image.
    """
    out = np.empty((len(points), 4))
    for n in range(len(points)):
        x, y, z = move(m, points[n, 0], points[n, 1], points[n, 2])
        safe = max(z, _NEAREST_M, math.sqrt(x * x + y * y) / p[15])
        out[n, 0], out[n, 1] = distort(x / safe, y / safe, p)
        out[n, 2], out[n, 3] = z, safe == z
    return out


@bare_kernel
def _edge(ring: int, side: int, k: int) -> tuple[int, int]:
    """The ends of an edge of the band above a ring: on its lower ring, its upper ring, or between them."""
    a, b = ring * DIRECTIONS + k, ring * DIRECTIONS + (k + 1) % DIRECTIONS
    return (a, b) if side == 0 else (a + DIRECTIONS, b + DIRECTIONS) if side == 1 else (a, a + DIRECTIONS)


@bare_kernel
def box_within(vertices: NDArray[np.float64], right: float, bottom: float) -> tuple[float, float, float, float]:
    """The rectangle round what lies in the image of the edges between projected rings; left > right for nothing."""
    u0, v0, u1, v1, whole = math.inf, math.inf, -math.inf, -math.inf, True
    for n in range(len(vertices)):
        u, v = vertices[n, 0], vertices[n, 1]
        if vertices[n, 3] and 0 <= u <= right and 0 <= v <= bottom:
            u0, v0, u1, v1 = min(u0, u), min(v0, v), max(u1, u), max(v1, v)
        else:
            whole = False
    for ring in range(0 if whole else RINGS - 1):
        for side in range(3):
            for k in range(DIRECTIONS):
                a, b = _edge(ring, side, k)
                if not (vertices[a, 3] or vertices[b, 3]):
                    continue
                u, v = vertices[a, 0], vertices[a, 1]
                du, dv = vertices[b, 0] - u + 1e-9, vertices[b, 1] - v + 1e-9
                enter = max(0.0, min(-u / du, (right - u) / du), min(-v / dv, (bottom - v) / dv))
                leave = min(1.0, max(-u / du, (right - u) / du), max(-v / dv, (bottom - v) / dv))
                if enter <= leave:
                    for t in (enter, leave):
                        u0, v0, u1, v1 = (
                            min(u0, u + t * du),
                            min(v0, v + t * dv),
                            max(u1, u + t * du),
                            max(v1, v + t * dv),
                        )
    return max(u0, 0.0), max(v0, 0.0), min(u1, right), min(v1, bottom)


@kernel
def draw_depth(vertices: NDArray[np.float64], cell: float, x0: int, y0: int, patch: NDArray[np.float32]) -> None:
    """Fill a patch of cells, whose corner is cell (x0, y0), with the depth of the middle of the nearest band."""
    height, width = patch.shape
    cells, spans = np.empty((2, len(vertices))), np.empty((2, height))
    xs, ys, left, right = cells[0], cells[1], spans[0], spans[1]
    for n in range(len(vertices)):
        xs[n], ys[n] = (vertices[n, 0] + 0.5) / cell - 0.5 - x0, (vertices[n, 1] + 0.5) / cell - 0.5 - y0
    for y in range(height):
        left[y], right[y] = np.inf, -np.inf
    for ring in range(RINGS - 1):
        top, bottom, total = height, -1, 0.0
        for n in range(ring * DIRECTIONS, (ring + 2) * DIRECTIONS):
            total += vertices[n, 2]
        for side in range(3):
            for k in range(DIRECTIONS):
                a, b = _edge(ring, side, k)
                if ys[a] > ys[b]:
                    a, b = b, a
                first, last = max(0, math.ceil(ys[a])), min(height - 1, math.floor(ys[b]))
                if first > last or not (vertices[a, 3] or vertices[b, 3]):
                    continue
                slope = (xs[b] - xs[a]) / (ys[b] - ys[a] + 1e-9)
                top, bottom = min(top, first), max(bottom, last)
                for y in range(first, last + 1):
                    x = xs[a] + slope * (y - ys[a])
                    left[y], right[y] = min(left[y], x), max(right[y], x)
        z = np.float32(max(_NEAREST_M, total / (2 * DIRECTIONS)))
        for y in range(top, bottom + 1):
            if left[y] <= right[y]:
                row = patch[y, max(0, math.ceil(left[y])) : max(0, min(width, math.floor(right[y]) + 1))]
                for x in range(len(row)):
                    row[x] = min(row[x], z)
            left[y], right[y] = np.inf, -np.inf
