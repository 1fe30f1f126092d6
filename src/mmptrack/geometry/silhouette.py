"""A body's volume as one camera sees it: the exact box, and a coarse picture of its depth."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import RADIUS, distort
from mmptrack.geometry.poses import Pose, move
from mmptrack.geometry.shapes import DIRECTIONS, RINGS
from mmptrack.jit import bare_kernel, kernel

_U, _V, DEPTH, _VALID = range(4)  # the rows of projected vertices
_NEAREST_M = 1e-3


@kernel
def project_clamped(points: NDArray[np.float64], m: Pose, p: NDArray[np.float64]) -> NDArray[np.float64]:
    """World points (3, n) to rows of u, v, z and whether the lens model holds there, for `camera_from_world` m.

    A point beside or behind the camera goes to the rim of the model, on its own side and outside the image.
    With a row for each coordinate, the compiler does several points at once.
    """
    out = np.empty((4, points.shape[1]))
    radius = p[RADIUS]
    for n in range(points.shape[1]):
        x, y, z = move(m, points[0, n], points[1, n], points[2, n])
        safe = max(z, _NEAREST_M, math.sqrt(x * x + y * y) / radius)
        out[_U, n], out[_V, n] = distort(x / safe, y / safe, p)
        out[DEPTH, n], out[_VALID, n] = z, safe == z
    return out


@bare_kernel
def _edge(ring: int, side: int, k: int) -> tuple[int, int]:
    """The ends of an edge of the band above a ring: on its lower ring, its upper ring, or between them."""
    a, b = ring * DIRECTIONS + k, ring * DIRECTIONS + (k + 1) % DIRECTIONS
    return (a, b) if side == 0 else (a + DIRECTIONS, b + DIRECTIONS) if side == 1 else (a, a + DIRECTIONS)


@bare_kernel
def _sides_beyond(u: float, v: float, right: float, bottom: float) -> int:
    """The Cohen-Sutherland outcode: one bit for each side of the image."""
    return (u < 0) + 2 * (v < 0) + 4 * (u > right) + 8 * (v > bottom)


@bare_kernel
def box_within(vertices: NDArray[np.float64], right: float, bottom: float) -> tuple[float, float, float, float]:
    """The bounding box of the edges between projected rings, by Liang-Barsky clipping; left > right for nothing."""
    us, vs, held = vertices[_U], vertices[_V], vertices[_VALID]
    u0, v0, u1, v1, whole, shared = math.inf, math.inf, -math.inf, -math.inf, True, 15
    for n in range(len(us)):
        sides = _sides_beyond(us[n], vs[n], right, bottom)
        shared &= sides
        if held[n] and not sides:
            u0, v0, u1, v1 = min(u0, us[n]), min(v0, vs[n]), max(u1, us[n]), max(v1, vs[n])
        else:
            whole = False
    for ring in range(0 if whole or shared else RINGS - 1):
        for side in range(3):
            for k in range(DIRECTIONS):
                a, b = _edge(ring, side, k)
                first, second = _sides_beyond(us[a], vs[a], right, bottom), _sides_beyond(us[b], vs[b], right, bottom)
                if first & second or not (held[a] or held[b]) or (held[a] and held[b] and not first | second):
                    continue
                u, v, du, dv = us[a], vs[a], us[b] - us[a] + 1e-9, vs[b] - vs[a] + 1e-9
                enter = max(0.0, min(-u / du, (right - u) / du), min(-v / dv, (bottom - v) / dv))
                leave = min(1.0, max(-u / du, (right - u) / du), max(-v / dv, (bottom - v) / dv))
                if enter <= leave:
                    for t in (enter, leave):
                        x, y = u + t * du, v + t * dv
                        u0, v0, u1, v1 = min(u0, x), min(v0, y), max(u1, x), max(v1, y)
    return max(u0, 0.0), max(v0, 0.0), min(u1, right), min(v1, bottom)


@kernel
def draw_depth(vertices: NDArray[np.float64], cell: float, x0: int, y0: int, patch: NDArray[np.float32]) -> None:
    """Fill a patch of cells, whose corner is cell (x0, y0), with the depth of the middle of the nearest band."""
    height, width = patch.shape
    cells, spans = np.empty((2, vertices.shape[1])), np.empty((2, height))
    xs, ys, left, right = cells[0], cells[1], spans[0], spans[1]
    for n in range(vertices.shape[1]):
        xs[n], ys[n] = (vertices[_U, n] + 0.5) / cell - 0.5 - x0, (vertices[_V, n] + 0.5) / cell - 0.5 - y0
    for y in range(height):
        left[y], right[y] = np.inf, -np.inf
    for ring in range(RINGS - 1):
        top, bottom, total = height, -1, 0.0
        for n in range(ring * DIRECTIONS, (ring + 2) * DIRECTIONS):
            total += vertices[DEPTH, n]
        for side in range(3):
            for k in range(DIRECTIONS):
                a, b = _edge(ring, side, k)
                if ys[a] > ys[b]:
                    a, b = b, a
                first, last = max(0, math.ceil(ys[a])), min(height - 1, math.floor(ys[b]))
                if first > last or not (vertices[_VALID, a] or vertices[_VALID, b]):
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
