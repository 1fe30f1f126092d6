"""Fit each body's volume to what the cameras see of it. The network supplies what is hidden."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.outlines import find_outlines
from mmptrack.detection.depth.still import ABOVE_FLOOR_LEVEL
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M, Columns, count_of
from mmptrack.geometry.shapes import BASE, COS, DIRECTIONS, SIN, SLICES, TOP, XY, Bodies
from mmptrack.jit import bare_kernel

_CORE_CELLS = 9
STILL_FOREGROUND = 0.5  # with less, the body's outline is also sought among the background's voxels
_ON_THE_FLOOR_M = 0.1


class Curve(NamedTuple):
    """A piecewise linear function, constant beyond its ends."""

    x: tuple[float, ...]
    y: tuple[float, ...]

    def __call__(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.interp(values, self.x, self.y)


class OutlineCorrection(NamedTuple):
    """Median regression from a residual, measured minus predicted, to the prediction's true error.

    `scripts/fit_outlines.py` fits it in simulated rooms. The curves return to 0, since an outline far inside the
    prediction is of the part that shows, and one far outside it is often of a cart or a chair.
    """

    free: Curve  # for an outline that the camera sees past, in units of the predicted sigma
    blocked: Curve  # for one that something hides or touches
    top_m: Curve  # hair that returns no depth leaves the highest voxel short of the top


_RESIDUALS = (-8, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6)
CORRECTION = OutlineCorrection(
    free=Curve(_RESIDUALS, (-0.1, -0.5, -0.75, -0.7, -0.3, 0.3, 1, 1.65, 2.1, 1, 0)),
    blocked=Curve(_RESIDUALS, (0, -0.05, -0.1, -0.1, -0.05, 0.3, 0.7, 0.5, 0.2, 0.2, 0)),
    top_m=Curve((-0.12, -0.06, -0.03, 0, 0.12), (0, -0.02, -0.02, -0.002, 0.08)),
)


def fit_bodies(
    scene: Scene,
    room_voxels: Sequence[NDArray[np.int64]],
    still: NDArray[np.bool_],
    bodies: Bodies,
    support: NDArray[np.float32],
    sigma: NDArray[np.float32],
) -> tuple[Bodies, NDArray[np.float32]]:
    """The predicted bodies and their support functions, corrected."""
    outlines = find_outlines(scene, room_voxels, still, bodies, support, sigma)
    bodies, support = bodies.copy(), support.copy()
    for measured, curve in ((outlines.free, CORRECTION.free), (outlines.blocked, CORRECTION.blocked)):
        where = ~np.isnan(measured)
        support[where] += sigma[where] * curve((measured[where] - support[where]) / sigma[where])
    bodies[:, BASE] *= bodies[:, BASE] > _ON_THE_FLOOR_M
    bodies[:, TOP] += CORRECTION.top_m(outlines.top_m - bodies[:, TOP])
    return bodies, support


def foreground_shares(scene: Scene, bodies: Bodies, support: NDArray[np.float32]) -> NDArray[np.float64]:
    """The share of each upper body that differs from the background."""
    chests = bodies[:, XY] + support[:, SLICES - 3] @ np.array([COS, SIN]).T * 2 / DIRECTIONS
    waists = np.maximum((bodies[:, BASE] + bodies[:, TOP]) / 2 / VOXEL_M, ABOVE_FLOOR_LEVEL).astype(np.int64)
    counts, crowns = np.zeros((2, len(bodies)), np.int64), (bodies[:, TOP] / VOXEL_M).astype(np.int64)
    layers = scene.room.columns, scene.gone.columns, scene.changed.columns
    _count(*layers, scene.room.grid.cells(chests), waists, crowns, counts)
    return counts[1] / np.maximum(1, counts.sum(axis=0))


@bare_kernel
def _below(level: int) -> np.uint64:
    """The bits of a word under that level, which may lie outside the word."""
    return np.uint64(0) if level <= 0 else ~np.uint64(0) >> np.uint64(max(0, 64 - level))


@bare_kernel
def _count(
    room: Columns,
    gone: Columns,
    changed: Columns,
    cells: NDArray[np.int64],
    firsts: NDArray[np.int64],
    ends: NDArray[np.int64],
    counts: NDArray[np.int64],
) -> None:
    """The room's voxels and the new ones round each cell, between two levels."""
    for p in range(len(cells)):
        lower, upper = _below(ends[p]) & ~_below(firsts[p]), _below(ends[p] - 64) & ~_below(firsts[p] - 64)
        for i in range(cells[p, 0] - _CORE_CELLS, cells[p, 0] + _CORE_CELLS + 1):
            for j in range(cells[p, 1] - _CORE_CELLS, cells[p, 1] + _CORE_CELLS + 1):
                counts[0, p] += count_of(room[i, j, 0] & ~gone[i, j, 0] & lower, room[i, j, 1] & ~gone[i, j, 1] & upper)
                counts[1, p] += count_of(changed[i, j, 0] & lower, changed[i, j, 1] & upper)
