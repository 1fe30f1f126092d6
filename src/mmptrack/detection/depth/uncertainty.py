"""Which camera sees a detection best, and so how uncertain its floor point is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background
from mmptrack.depth.view import DepthView
from mmptrack.geometry.poses import transform
from mmptrack.geometry.shapes import BASE, TOP, XY, Bodies


class DepthNoiseModel(NamedTuple):
    """The standard deviation of a floor point. Triangulated depth errs with the square of the distance."""

    along_m_per_m2: float = 0.001  # along the line of sight: 1.6 cm at 4 m, and 6.4 cm at 8 m
    across_m_per_m: float = 0.002


NOISE = DepthNoiseModel()

_CHEST = 0.75  # of the way up a body
_OWN_DEPTH_M = 0.5  # background this far in front of the chest may be the body itself
_HIDDEN_M, _ABSENT_M = 1e3, 1e6  # added to a camera's distance, so that it ranks after all others


def best_cameras(
    bodies: Bodies, observed: NDArray[np.bool_], views: Sequence[DepthView], backgrounds: Sequence[Background]
) -> NDArray[np.intp]:
    """For each body the nearest camera that has a picture, in `observed` (bodies, cameras), and a clear view of it."""
    chests = np.column_stack([bodies[:, XY], bodies[:, BASE] + _CHEST * (bodies[:, TOP] - bodies[:, BASE])])
    costs_m = _ABSENT_M * ~observed
    for number, (view, background) in enumerate(zip(views, backgrounds, strict=True)):
        points = transform(view.depth_from_world, chests)
        pixels = view.lens.project(points)
        clear = view.lens.contains(pixels)
        u, v = np.floor(pixels[clear] + 0.5).astype(int).T
        background_m = background.depth[v, u] * view.unit_m
        clear[clear] = (background_m == 0) | (background_m > points[clear, 2] - _OWN_DEPTH_M)
        costs_m[:, number] += np.linalg.norm(points, axis=1) + _HIDDEN_M * ~clear
    return costs_m.argmin(axis=1)


def floor_covariances_m2(bodies: Bodies, eyes_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """(n, 2, 2), for bodies seen from those places, (n, 3)."""
    rays = np.column_stack([bodies[:, XY], (bodies[:, BASE] + bodies[:, TOP]) / 2]) - eyes_m
    distances_m = np.linalg.norm(rays, axis=1).clip(1e-3)[:, None, None]
    along = rays[:, XY, None] * rays[:, None, XY] / distances_m**2
    across_m2 = (NOISE.across_m_per_m * distances_m) ** 2
    return along * (NOISE.along_m_per_m2 * distances_m**2) ** 2 + across_m2 * np.eye(2)
