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

# The edges: a ring's, then those up to the next ring, and so on. So the edges of each band are consecutive.
_CORNERS = np.arange(RINGS * DIRECTIONS, dtype=np.uint32).reshape(RINGS, DIRECTIONS)
_STARTS = np.hstack([_CORNERS, _CORNERS]).ravel()[:-DIRECTIONS]
_ENDS = np.hstack([np.roll(_CORNERS, -1, axis=1), _CORNERS + DIRECTIONS]).ravel()[:-DIRECTIONS]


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
    for n in range(0 if whole or shared else len(_STARTS)):
        a, b = _STARTS[n], _ENDS[n]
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
    cells, edges = np.empty((2, vertices.shape[1]), np.float32), np.empty((4, len(_STARTS)), np.float32)
    xs, ys, starts, slopes, tops, bottoms = cells[0], cells[1], edges[0], edges[1], edges[2], edges[3]
    for n in range(vertices.shape[1]):
        xs[n], ys[n] = (vertices[_U, n] + 0.5) / cell - 0.5 - x0, (vertices[_V, n] + 0.5) / cell - 0.5 - y0
    for n in range(len(_STARTS)):
        a, b = _STARTS[n], _ENDS[n]
        held = (vertices[_VALID, a] > 0) | (vertices[_VALID, b] > 0)
        starts[n], slopes[n] = xs[a] if ys[a] < ys[b] else xs[b], (xs[b] - xs[a]) / (ys[b] - ys[a] + np.float32(1e-9))
        tops[n], bottoms[n] = min(ys[a], ys[b]) if held else np.float32(np.inf), max(ys[a], ys[b])
    for ring in range(RINGS - 1):
        top, bottom, total = np.float32(len(patch)), np.float32(-1), 0.0
        for n in range(ring * DIRECTIONS, (ring + 2) * DIRECTIONS):
            top, bottom, total = min(top, ys[n]), max(bottom, ys[n]), total + vertices[DEPTH, n]
        z = np.float32(max(_NEAREST_M, total / (2 * DIRECTIONS)))
        for y in range(max(0, math.ceil(top)), min(len(patch) - 1, math.floor(bottom)) + 1):
            left, right = _span(edges, 2 * ring * DIRECTIONS, np.float32(y), np.int32(patch.shape[1]))
            row = patch[y, max(0, left) : right + 1]
            for x in range(len(row)):
                row[x] = min(row[x], z)


@bare_kernel
def _span(edges: NDArray[np.float32], first: int, y: np.float32, width: np.int32) -> tuple[int, int]:
    """Where a scanline crosses the band of those edges. Testing them all vectorises, and beats branching."""
    starts, slopes, tops, bottoms = edges[0, first:], edges[1, first:], edges[2, first:], edges[3, first:]
    left, right = width, np.int32(-1)
    for n in range(3 * DIRECTIONS):
        x, crosses = starts[n] + slopes[n] * (y - tops[n]), (tops[n] <= y) & (y <= bottoms[n])
        left = min(left, np.int32(np.ceil(x)) if crosses else width)
        right = max(right, np.int32(np.floor(x)) if crosses else np.int32(-1))
    return int(left), int(right)
