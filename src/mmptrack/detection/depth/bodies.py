"""Fit each body's volume to what the cameras see of it. The network supplies what is hidden."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.outlines import find_outlines
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M, Columns, count_of
from mmptrack.geometry.shapes import COS, DIRECTIONS, SIN, SLICES
from mmptrack.jit import bare_kernel

_STILL_SHARE = 0.5
_CORE_CELLS = 9
_FLOOR_LEVELS = 4

# What a guessed reach gains for how far the outline lies beyond it, both in spreads: the median of the true gain in
# simulated rooms. Far short, the outline is of the part that shows; far beyond, it is often of a cart or a chair.
_SURPLUS = (-8, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6)
_FREE = (-0.1, -0.5, -0.75, -0.7, -0.3, 0.3, 1, 1.65, 2.1, 1, 0)
_BLOCKED = (0, -0.05, -0.1, -0.1, -0.05, 0.3, 0.7, 0.5, 0.2, 0.2, 0)
# The same for the top, in metres. Hair that returns no depth leaves the highest voxel short of it.
_TOP_SURPLUS_M, _TOP_GAIN_M = (-0.12, -0.06, -0.03, 0, 0.12), (0, -0.02, -0.02, -0.002, 0.08)


def fit_bodies(
    scene: Scene,
    room_voxels: Sequence[NDArray[np.int64]],
    bodies: NDArray[np.float64],
    reach: NDArray[np.float32],
    spread: NDArray[np.float32],
) -> tuple[NDArray[np.float64], NDArray[np.float32], NDArray[np.float64]]:
    """From the guesses: the bodies (n, 4) of x, y, base and height, their reach, and the share of each that moves."""
    moving = _moving_shares(scene, bodies, reach)
    outlines = find_outlines(scene, room_voxels, moving < _STILL_SHARE, bodies, reach, spread)
    reach = reach.copy()
    free = ~np.isnan(outlines.free)
    for where, outline, gains in (
        (free, outlines.free, _FREE),
        (~free & ~np.isnan(outlines.blocked), outlines.blocked, _BLOCKED),
    ):
        reach[where] += spread[where] * np.interp((outline[where] - reach[where]) / spread[where], _SURPLUS, gains)
    bodies = bodies.copy()
    bodies[:, 2] *= bodies[:, 2] > 0.1
    bodies[:, 3] += np.interp(outlines.top_m - bodies[:, 3], _TOP_SURPLUS_M, _TOP_GAIN_M)
    return bodies, reach, moving


def _moving_shares(scene: Scene, bodies: NDArray[np.float64], reach: NDArray[np.float32]) -> NDArray[np.float64]:
    """The share of each upper body that differs from the empty room."""
    chests = bodies[:, :2] + reach[:, SLICES - 3] @ np.array([COS, SIN]).T * 2 / DIRECTIONS
    waists = np.maximum((bodies[:, 2] + bodies[:, 3]) / 2 / VOXEL_M, _FLOOR_LEVELS).astype(np.int64)
    counts, crowns = np.zeros((2, len(bodies)), np.int64), (bodies[:, 3] / VOXEL_M).astype(np.int64)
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
