"""What a `ground` network takes and gives. Training and tracking both go by this.

Each camera's picture becomes four heat maps. Every cell of a grid on the floor then samples them along the vertical
line that stands on it, and a detector on that grid finds the people.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.color.fusion import Eye
from mmptrack.geometry.lens import Lens, pixel_of
from mmptrack.geometry.poses import invert, move, transform
from mmptrack.jit import kernel

GROUND, MIDDLE, HEAD, BODY = range(4)
"""The heat maps: three points on each person's vertical axis, hidden or not, and the visible part of their body."""
SAMPLED_M = ((0.0,), (0.55, 0.75, 0.9), (0.8, 1.0, 1.2, 1.4, 1.55, 1.7, 1.85), (0.3, 0.8, 1.25, 1.6, 2.0))
"""The heights at which each map is sampled."""
LEVELS_M = np.concatenate(SAMPLED_M)
MAP_STRIDE, PICTURE_MULTIPLE = 4, 16
CELL_M = 0.125

HEAT, SCORE, OFFSET, HEIGHT, LOG_SIGMAS, CORRELATION, FIELDS = 0, 1, slice(2, 4), 4, slice(5, 7), 7, 8
"""What a detector gives for each cell. People are the peaks of `HEAT`, and `SCORE` is the log-odds that one is right.

Offsets and uncertainties are in metres, along the grid's two axes.
"""
LEAST_HEAT = 0.03
OUTPUTS = ("fused", "dmct", "dmct-td", "maps")

_OUTSIDE = -2.0  # of the picture, which runs from -1 to 1
_CHEST_M = 1.2


def axis_points(bodies: NDArray[np.floating]) -> NDArray[np.float64]:
    """From (n, 3) of x, y and height to (n, 3, 3): the world points of `GROUND`, `MIDDLE` and `HEAD`."""
    points = np.repeat(bodies[:, None].astype(np.float64), 3, axis=1)
    points[..., 2] = points[..., 2] * [0, 0.5, 1] - [0, 0, 0.12]
    return points


def pixels_of(points: NDArray[np.floating], eye: Eye) -> NDArray[np.float64]:
    return eye.lens.project(transform(invert(eye.world_from_camera), points))


def small_lens(lens: Lens, longer_side_px: int) -> Lens:
    """Of the pictures that the network sees."""
    scale = longer_side_px / max(lens.width, lens.height)
    return lens.resized(max(1, round(scale * lens.width)), max(1, round(scale * lens.height)))


def padded_shape(lenses: Sequence[Lens]) -> tuple[int, int]:
    """The rows and columns of a batch that holds each of those pictures in its top-left corner."""
    sides = np.max([(lens.height, lens.width) for lens in lenses], axis=0)
    rows, columns = (PICTURE_MULTIPLE * math.ceil(side / PICTURE_MULTIPLE) for side in sides)
    return rows, columns


def batch_of(pictures: Sequence[NDArray[np.uint8]], shape: tuple[int, int]) -> NDArray[np.uint8]:
    batch = np.zeros((len(pictures), *shape, 3), np.uint8)
    for place, picture in zip(batch, pictures, strict=True):
        place[: picture.shape[0], : picture.shape[1]] = picture
    return batch


def floor_cells(eyes: Sequence[Eye], range_m: float) -> NDArray[np.float64]:
    """(rows, columns, 2): the centres of a grid that holds every place that a camera sees within that range."""
    steps_m = np.linspace(-range_m, range_m, 65)
    around = np.stack(np.meshgrid(steps_m, steps_m), axis=-1).reshape(-1, 2)
    around = around[np.hypot(*around.T) <= range_m]
    places = [eye.world_from_camera[None, :2, 3] for eye in eyes]
    for eye in eyes:
        near = around + eye.world_from_camera[:2, 3]
        places.append(near[in_view(near, eye)])
    first, last = (extreme(np.concatenate(places), axis=0) // CELL_M for extreme in (np.min, np.max))
    xs, ys = (CELL_M * np.arange(a - 2, b + 4) for a, b in zip(first, last, strict=True))
    return np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1)


def in_view(places_m: NDArray[np.floating], eye: Eye) -> NDArray[np.bool_]:
    """Whether the chest of someone who stood at each would be in the picture."""
    return eye.lens.contains(pixels_of(np.column_stack([places_m, np.full(len(places_m), _CHEST_M)]), eye))


def lookups(
    cells_m: NDArray[np.float64], eye: Eye, shape: tuple[int, int]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """One camera's geometry, for those cells and a batch of that shape.

    The first is (levels, rows, columns, 2): where each cell lies in the batch, from -1 to 1, at each of `LEVELS_M`.
    The second is (3, rows, columns): whether its lowest and its highest level are in view, and how near it is.
    """
    camera_from_world, lens = invert(eye.world_from_camera), eye.lens
    places = _places(cells_m, camera_from_world, lens.parameters, (lens.width, lens.height), shape)
    inside = places[..., 0] > _OUTSIDE
    nearness = 2 / (2 + np.hypot(*(cells_m - eye.world_from_camera[:2, 3]).T).T)
    lowest, highest = (inside[levels].mean(axis=0, dtype=np.float32) for levels in (LEVELS_M < 0.5, LEVELS_M > 1.3))
    return places, np.stack([lowest, highest, nearness * inside.any(axis=0)], dtype=np.float32)


@kernel
def _places(
    cells_m: NDArray[np.float64],
    camera_from_world: NDArray[np.float64],
    lens: NDArray[np.float64],
    size: tuple[int, int],
    shape: tuple[int, int],
) -> NDArray[np.float32]:
    places = np.full((len(LEVELS_M), cells_m.shape[0], cells_m.shape[1], 2), _OUTSIDE, np.float32)
    for level, row, column in np.ndindex(places.shape[:3]):
        x, y, z = move(camera_from_world, cells_m[row, column, 0], cells_m[row, column, 1], float(LEVELS_M[level]))
        u, v = pixel_of(x, y, z, lens)
        if -0.5 <= u < size[0] - 0.5 and -0.5 <= v < size[1] - 0.5:
            places[level, row, column, 0] = (2 * u + 1) / shape[1] - 1
            places[level, row, column, 1] = (2 * v + 1) / shape[0] - 1
    return places
