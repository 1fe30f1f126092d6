"""Fit each body's volume to what the cameras see of it. The network supplies what is hidden."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.outlines import find_outlines
from mmptrack.detection.depth.still import ABOVE_FLOOR_LEVEL
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M, Columns, Grid, cell_of, count_of
from mmptrack.geometry.shapes import BASE, COS, DIRECTIONS, SIN, SLICES, TOP, Bodies, X, Y
from mmptrack.jit import bare_kernel, kernel

_CORE_CELLS = 9
STILL_FOREGROUND = 0.5  # with less, the body's outline is also sought among the background's voxels
_ON_THE_FLOOR_M = 0.1


class Curve(NamedTuple):
    """A piecewise linear function, constant beyond its ends."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]

    @staticmethod
    def through(x: Sequence[float], y: Sequence[float]) -> "Curve":
        return Curve(np.array(x, float), np.array(y, float))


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
    free=Curve.through(_RESIDUALS, (-0.1, -0.5, -0.75, -0.7, -0.3, 0.3, 1, 1.65, 2.1, 1, 0)),
    blocked=Curve.through(_RESIDUALS, (0, -0.05, -0.1, -0.1, -0.05, 0.3, 0.7, 0.5, 0.2, 0.2, 0)),
    top_m=Curve.through((-0.12, -0.06, -0.03, 0, 0.12), (0, -0.02, -0.02, -0.002, 0.08)),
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
    _correct(bodies, support.ravel(), sigma.ravel(), outlines.free.ravel(), outlines.blocked.ravel(), outlines.top_m)
    return bodies, support


@bare_kernel
def _correct(
    bodies: Bodies,
    support: NDArray[np.float32],
    sigma: NDArray[np.float32],
    free: NDArray[np.float32],
    blocked: NDArray[np.float32],
    top_m: NDArray[np.float64],
) -> None:
    for n in range(len(support)):
        if not math.isnan(free[n]):
            support[n] += sigma[n] * _value_at(CORRECTION.free, (free[n] - support[n]) / sigma[n])
        elif not math.isnan(blocked[n]):
            support[n] += sigma[n] * _value_at(CORRECTION.blocked, (blocked[n] - support[n]) / sigma[n])
    for p in range(len(bodies)):
        bodies[p, BASE] *= bodies[p, BASE] > _ON_THE_FLOOR_M
        bodies[p, TOP] += _value_at(CORRECTION.top_m, top_m[p] - bodies[p, TOP])


@bare_kernel
def _value_at(curve: Curve, x: float) -> float:
    knot = 1
    while knot < len(curve.x) - 1 and x > curve.x[knot]:
        knot += 1
    share = min(max((x - curve.x[knot - 1]) / (curve.x[knot] - curve.x[knot - 1]), 0.0), 1.0)
    return curve.y[knot - 1] + share * (curve.y[knot] - curve.y[knot - 1])


def foreground_shares(scene: Scene, bodies: Bodies, support: NDArray[np.float32]) -> NDArray[np.float64]:
    """The share of each upper body that differs from the background."""
    return _shares(scene.room.columns, scene.gone.columns, scene.changed.columns, scene.room.grid, bodies, support)


@bare_kernel
def _below(level: int) -> np.uint64:
    """The bits of a word under that level, which may lie outside the word."""
    return np.uint64(0) if level <= 0 else ~np.uint64(0) >> np.uint64(max(0, 64 - level))


@kernel
def _shares(
    room: Columns, gone: Columns, changed: Columns, grid: Grid, bodies: Bodies, support: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Among the voxels round the chest, from the waist up."""
    shares = np.empty(len(bodies))
    for p in range(len(bodies)):
        x, y, old, new = bodies[p, X], bodies[p, Y], 0, 0
        for k in range(DIRECTIONS):
            reach_m = support[p, SLICES - 3, k] * 2 / DIRECTIONS
            x, y = x + reach_m * COS[k], y + reach_m * SIN[k]
        first = int(max((bodies[p, BASE] + bodies[p, TOP]) / 2 / VOXEL_M, ABOVE_FLOOR_LEVEL))
        end, (a, b) = int(bodies[p, TOP] / VOXEL_M), cell_of(grid, x, y)
        lower, upper = _below(end) & ~_below(first), _below(end - 64) & ~_below(first - 64)
        for i in range(a - _CORE_CELLS, a + _CORE_CELLS + 1):
            for j in range(b - _CORE_CELLS, b + _CORE_CELLS + 1):
                old += count_of(room[i, j, 0] & ~gone[i, j, 0] & lower, room[i, j, 1] & ~gone[i, j, 1] & upper)
                new += count_of(changed[i, j, 0] & lower, changed[i, j, 1] & upper)
        shares[p] = new / max(1, old + new)
    return shares
