"""Triangles to pixels, through any lens.

Each pixel's own ray is tested against each triangle near it, so the result is that of a ray caster, distortion
included. Unlike one, this needs no tree for every frame, releases the GIL and sees hidden parts for free.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import FX, Lens, pixel_of
from mmptrack.jit import kernel

NEAR_M = 0.02
FAR_M = 1000.0  # the depth of a pixel that shows nothing
OWNER_SHIFT = 24  # the top byte of a pixel's paint is its owner
_TILE = 16
_BLOCK = 8  # tiles across a block
_SMALL_FOCALS = 0.2  # a smaller triangle is sought round its corners' pixels, a larger one tile by tile
_BEND = 0.4  # no lens bends an edge by more than this times its length squared, both in focal lengths


class RayGrid(NamedTuple):
    """A lens's rays on the plane z = 1, and their bounds (x low, x high, y low, y high) by tile, block and image."""

    x: NDArray[np.float32]
    y: NDArray[np.float32]
    tiles: NDArray[np.float64]
    blocks: NDArray[np.float64]
    whole: NDArray[np.float64]
    parameters: NDArray[np.float64]


class Canvas(NamedTuple):
    z_m: NDArray[np.float32]
    paint: NDArray[np.uint32]  # of the nearest triangle


def ray_grid(lens: Lens) -> RayGrid:
    x, y = (np.ascontiguousarray(lens.rays[..., axis]) for axis in (0, 1))
    whole = _bounds(x, y, max(x.shape))[0, 0]
    return RayGrid(x, y, _bounds(x, y, _TILE), _bounds(x, y, _TILE * _BLOCK), whole, lens.parameters)


@kernel
def _bounds(x: NDArray[np.float32], y: NDArray[np.float32], size: int) -> NDArray[np.float64]:
    height, width = x.shape
    bounds = np.empty((-(-height // size), -(-width // size), 4))
    bounds[..., 0::2], bounds[..., 1::2] = FAR_M, -FAR_M
    for v in range(height):
        for column in range(bounds.shape[1]):
            cell = bounds[v // size, column]
            for u in range(column * size, min(width, (column + 1) * size)):
                if not math.isnan(x[v, u]):
                    cell[0], cell[1] = min(cell[0], x[v, u]), max(cell[1], x[v, u])
                    cell[2], cell[3] = min(cell[2], y[v, u]), max(cell[3], y[v, u])
    return bounds


@kernel
def _cross(a: tuple, b: tuple, scale: float) -> tuple[float, float, float]:
    return scale * (a[1] * b[2] - a[2] * b[1]), scale * (a[2] * b[0] - a[0] * b[2]), scale * (a[0] * b[1] - a[1] * b[0])


@kernel
def _touches(edges: tuple, bounds: NDArray[np.float64], row: int, column: int) -> bool:
    """Whether each edge has some of the cell on its inner side."""
    x0, x1, y0, y1 = bounds[row, column, 0], bounds[row, column, 1], bounds[row, column, 2], bounds[row, column, 3]
    touching = x0 <= x1
    for a, b, c in edges:
        touching &= max(a * x0, a * x1) + max(b * y0, b * y1) + c >= 0
    return touching


@kernel
def _locate(points: NDArray[np.float64], grid: RayGrid) -> tuple[NDArray[np.float64], NDArray[np.uint8]]:
    """Each point's pixel, and one bit for each side of the view beyond which it lies."""
    pixels, outside = np.empty((len(points), 2)), np.empty(len(points), np.uint8)
    x0, x1, y0, y1 = grid.whole
    parameters = grid.parameters
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        outside[i] = (z < NEAR_M) + 2 * (x < x0 * z) + 4 * (x > x1 * z) + 8 * (y < y0 * z) + 16 * (y > y1 * z)
        pixels[i, 0], pixels[i, 1] = pixel_of(x, y, z, parameters)
    return pixels, outside


@kernel
def _windows(edges: tuple, tiles: NDArray[np.float64], blocks: NDArray[np.float64], out: NDArray[np.int64]) -> int:
    """List the runs of tiles that a large triangle may touch, as first and past-the-last column and row."""
    count = 0
    for i, j in np.ndindex(blocks.shape[:2]):
        if _touches(edges, blocks, i, j):
            for row in range(i * _BLOCK, min(tiles.shape[0], (i + 1) * _BLOCK)):
                for column in range(j * _BLOCK, min(tiles.shape[1], (j + 1) * _BLOCK)):
                    if _touches(edges, tiles, row, column):
                        if not (count and out[count - 1, 1] == column * _TILE and out[count - 1, 2] == row * _TILE):
                            out[count, 0], out[count, 2], out[count, 3] = column * _TILE, row * _TILE, (row + 1) * _TILE
                            count += 1
                        out[count - 1, 1] = (column + 1) * _TILE
    return count


@kernel
def draw(
    points: NDArray[np.float64],
    faces: NDArray[np.int32],
    paint: NDArray[np.uint32],
    starts: NDArray[np.int64],
    grid: RayGrid,
    canvas: Canvas,
) -> NDArray[np.int64]:
    """Draw triangles given in camera coordinates. Those from `starts[n]` on belong to owner n; owner 0 is nobody.

    Returns (owners from 1, 2, 5): for the whole silhouette and for the part that shows, the first column and row,
    the last column and row, and the number of pixels.
    """
    pixels, outside = _locate(points, grid)
    covered = np.zeros(canvas.z_m.shape, np.uint8)
    extents, windows = np.empty((len(starts) - 2, 2, 5), np.int64), []
    for owner in range(len(starts) - 1):
        own = slice(starts[owner], starts[owner + 1])
        windows.append(_draw_owner(points, pixels, outside, faces[own], paint[own], owner, grid, canvas, covered))
        if owner:
            extents[owner - 1, 0] = _extent(covered, owner, windows[owner], 0)
    for owner in range(1, len(starts) - 1):
        extents[owner - 1, 1] = _extent(canvas.paint, owner, windows[owner], OWNER_SHIFT)
    return extents


@kernel
def _draw_owner(
    points: NDArray[np.float64],
    pixels: NDArray[np.float64],
    outside: NDArray[np.uint8],
    faces: NDArray[np.int32],
    paint: NDArray[np.uint32],
    owner: int,
    grid: RayGrid,
    canvas: Canvas,
    covered: NDArray[np.uint8],
) -> tuple[int, int, int, int]:
    """Returns a window that holds all that was drawn."""
    ray_x, ray_y, tiles, blocks = grid.x, grid.y, grid.tiles, grid.blocks
    z_m, painted = canvas
    height, width = z_m.shape
    windows = np.empty((tiles.shape[0] * tiles.shape[1], 4), np.int64)
    left, top, right, bottom, focal_px = width, height, 0, 0, grid.parameters[FX]
    for t in range(len(faces)):
        i, j, k = faces[t, 0], faces[t, 1], faces[t, 2]
        if outside[i] & outside[j] & outside[k]:
            continue
        us, vs = (pixels[i, 0], pixels[j, 0], pixels[k, 0]), (pixels[i, 1], pixels[j, 1], pixels[k, 1])
        size_px = max(max(us) - min(us), max(vs) - min(vs))
        small = not math.isnan(us[0] + us[1] + us[2]) and size_px < _SMALL_FOCALS * focal_px
        if small:
            bend_px = 1e-3 + _BEND * size_px * size_px / focal_px
            windows[0, 0], windows[0, 1] = math.ceil(min(us) - bend_px), math.ceil(max(us) + bend_px)
            windows[0, 2], windows[0, 3] = math.ceil(min(vs) - bend_px), math.ceil(max(vs) + bend_px)
            if windows[0, 0] == windows[0, 1] or windows[0, 2] == windows[0, 3]:
                continue
        a = points[i, 0], points[i, 1], points[i, 2]
        b = points[j, 0], points[j, 1], points[j, 2]
        c = points[k, 0], points[k, 1], points[k, 2]
        n = _cross(b, c, 1.0)
        volume = a[0] * n[0] + a[1] * n[1] + a[2] * n[2]
        if not abs(volume) > 1e-14:
            continue
        # Scaled so that the three edge functions of a ray sum to the inverse of its depth.
        edges = _cross(b, c, 1 / volume), _cross(c, a, 1 / volume), _cross(a, b, 1 / volume)
        count = 1 if small else _windows(edges, tiles, blocks, windows)
        (a0, b0, c0), (a1, b1, c1), (a2, b2, c2) = edges
        color, mark = np.uint32(paint[t] | owner << OWNER_SHIFT), np.uint8(owner)
        for w in range(count):
            # Unsigned indices and a loop without branches let the compiler do several pixels at once.
            first, end = np.uint32(max(0, windows[w, 0])), np.uint32(max(0, min(width, windows[w, 1])))
            for v in range(np.uint32(max(0, windows[w, 2])), np.uint32(max(0, min(height, windows[w, 3])))):
                for u in range(first, end):
                    x, y = ray_x[v, u], ray_y[v, u]
                    w0, w1, w2 = a0 * x + b0 * y + c0, a1 * x + b1 * y + c1, a2 * x + b2 * y + c2
                    z = np.float32(1) / np.float32(w0 + w1 + w2)
                    hit = (w0 >= 0) & (w1 >= 0) & (w2 >= 0) & (z > NEAR_M)
                    was_z, was_color, was_owner = z_m[v, u], painted[v, u], covered[v, u]
                    z_m[v, u] = z if hit & (z < was_z) else was_z
                    painted[v, u] = color if hit & (z < was_z) else was_color
                    covered[v, u] = mark if hit else was_owner
            left, right = min(left, windows[w, 0]), max(right, windows[w, 1])
            top, bottom = min(top, windows[w, 2]), max(bottom, windows[w, 3])
    return left, top, right, bottom


@kernel
def _extent(
    image: NDArray, owner: int, window: tuple[int, int, int, int], shift: int
) -> tuple[int, int, int, int, int]:
    left, top, right, bottom, count = window[2], window[3], -1, -1, 0
    for v in range(max(0, window[1]), min(image.shape[0], window[3])):
        for u in range(max(0, window[0]), min(image.shape[1], window[2])):
            if image[v, u] >> shift == owner:
                left, top, right, bottom, count = min(left, u), min(top, v), max(right, u), v, count + 1
    return left, top, right, bottom, count
