"""Gross disagreement between cameras: one looks through what another sees as solid."""

from collections.abc import Mapping
from itertools import combinations

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.surfaces import Surface, noise_m
from mmptrack.geometry.poses import Pose, invert, transform

_CLEARANCE_M = 0.17  # closer than this, two clouds of one person still merge
_RANGE_M = 6.5
_RADII = (1, 2, 3, 5, 8)  # in cells
_MIN_CELLS = 30
_MAX_SHARE = 0.15


def contradictions(views: Mapping[str, tuple[Pose, Surface]]) -> list[tuple[str, str]]:
    """The pairs of cameras at odds. `views` has each camera's `world_from_depth` and coarse static room."""
    return [
        pair for pair, (through, met) in tally(views).items() if through > max(_MIN_CELLS, _MAX_SHARE * (through + met))
    ]


def tally(views: Mapping[str, tuple[Pose, Surface]]) -> dict[tuple[str, str], tuple[int, int]]:
    """For each pair, how many cells one camera sees through, and at how many above the floor the two meet."""
    clouds = {
        name: transform(pose, surface.points[surface.points[:, 2] < _RANGE_M])
        for name, (pose, surface) in views.items()
    }
    nearest = {name: _nearest_round_cells(surface) for name, (_, surface) in views.items()}

    def count(seen: str, by: str) -> NDArray[np.intp]:
        pose, surface = views[by]
        points = transform(invert(pose), clouds[seen])
        index, (rows, columns) = surface.cells_under(points)
        depth_m = points[index, 2]
        radius = np.searchsorted(_RADII[:-1], _CLEARANCE_M * surface.lens.fx / surface.step / depth_m)
        slack_m = _CLEARANCE_M + 2 * noise_m(depth_m)
        shown_m = surface.grid[rows, columns, 2]
        through = (shown_m > 0) & (nearest[by][radius, rows, columns] > depth_m + slack_m) & (depth_m < _RANGE_M)
        # The floor meets itself however a camera is shifted over it or turned.
        met = ~through & (shown_m > depth_m - slack_m) & (clouds[seen][index, 2] > 0.2)
        return np.array([through.sum(), met.sum()])

    return {(a, b): tuple((count(a, b) + count(b, a)).tolist()) for a, b in combinations(views, 2)}


def _nearest_round_cells(surface: Surface) -> NDArray[np.float32]:
    """The least depth within each radius of each cell."""
    depth_m = np.nan_to_num(surface.grid[..., 2], nan=1e3).astype(np.float32)
    return np.array([cv2.erode(depth_m, np.ones((2 * radius + 1,) * 2, np.uint8)) for radius in _RADII])
