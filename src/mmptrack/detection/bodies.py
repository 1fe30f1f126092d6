"""Fit each body's volume to its voxels. The network says which voxels are the body's, and supplies what is hidden."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M, Columns, bit_of, top_of
from mmptrack.geometry.shapes import COS, DIRECTIONS, SIN, SLICES, outside_m
from mmptrack.jit import bare_kernel

_GATE_SPREADS, _GATE_M = 5.0, 0.05  # how far outside the guessed volume a voxel may be, and still be the body's
_CLEARANCE_M = 0.05  # a slice stands free if this much beyond its gate holds none of the room
_TOP_GATE_M = 0.14
_FLOOR_LEVELS = 4
_STILL_SHARE = 0.7

# What a reach gains, in spreads, for how many spreads the outermost voxel lies beyond it. Far short of the guess,
# voxels are only the part that shows; far beyond it, they may be something carried.
_SURPLUS = (-9, -4, -2, -1, 0, 1, 2, 4, 7)
_GAIN = (0, -0.3, -0.9, -0.8, -0.3, 0.4, 1.2, 2.8, 5)


class Measures(NamedTuple):
    reach: NDArray[np.float32]  # of the outermost voxel; far below zero where a slice has none
    top_m: NDArray[np.float64]
    moving: NDArray[np.float64]  # the share of the upper body that differs from the empty room


class _Scan(NamedTuple):
    """Of the voxels within some slices."""

    reach: NDArray[np.float32]
    columns: NDArray[np.int64]  # (people, SLICES)
    top_m: NDArray[np.float64]


def fit_bodies(
    scene: Scene, bodies: NDArray[np.float64], reach: NDArray[np.float32], spread: NDArray[np.float32]
) -> tuple[NDArray[np.float64], NDArray[np.float32], NDArray[np.float64]]:
    """From the guesses: the bodies (n, 4) of x, y, base and height, their reach, and `Measures.moving`."""
    measures = measure_bodies(scene, bodies, reach, spread)
    gain = np.interp((measures.reach - reach) / spread, _SURPLUS, _GAIN).astype(np.float32)
    bodies = bodies.copy()
    bodies[:, 2] *= bodies[:, 2] > 0.1
    # The top may be higher than the highest voxel, as with hair that returns no depth, but not much lower.
    bodies[:, 3] += np.interp(measures.top_m - bodies[:, 3], (-0.1, -0.02, 0.01, 0.15), (0, -0.01, 0, 0.11))
    return bodies, reach + spread * gain, measures.moving


def measure_bodies(
    scene: Scene, bodies: NDArray[np.float64], reach: NDArray[np.float32], spread: NDArray[np.float32]
) -> Measures:
    local = bodies - (*scene.room.grid.origin_m, 0, 0)

    def scan(
        limits: NDArray[np.float32], who: NDArray[np.int64], first_slice: int, room: bool, reaching: bool
    ) -> _Scan:
        found = _Scan(np.full(reach.shape, -9, np.float32), np.zeros(reach.shape[:2], np.int64), np.zeros(len(bodies)))
        columns = scene.room.columns if room else scene.changed.columns
        _scan(columns, scene.gone.columns, room, reaching, local, reach, limits, who, first_slice, *found)
        return found

    everyone, inner = np.arange(len(bodies)), reach + np.float32(VOXEL_M)
    new, old = (scan(inner, everyone, SLICES // 2, room, False) for room in (False, True))
    moving = new.columns.sum(axis=1) / np.maximum(1, (new.columns + old.columns).sum(axis=1))
    gate = reach + np.float32(_GATE_SPREADS) * spread + np.float32(_GATE_M)
    measured, top_m = scan(gate, everyone, 0, False, True).reach, new.top_m
    if len(still := np.flatnonzero(moving < _STILL_SHARE)):
        # The room's voxels are the body's only if it never moves, and then only where no furniture runs into it.
        within, around = scan(gate, still, 0, True, True), scan(gate + np.float32(_CLEARANCE_M), still, 0, True, False)
        free = (around.columns - within.columns <= 2) & (moving < _STILL_SHARE)[:, None]
        measured = np.where(free[..., None], np.maximum(measured, within.reach), measured)
        top_m = np.where(free[:, -1], np.maximum(top_m, old.top_m), top_m)
    return Measures(measured, top_m, moving)


@bare_kernel
def _below(level: int) -> np.uint64:
    """The bits of a word under that level, which may lie outside the word."""
    return np.uint64(0) if level <= 0 else ~np.uint64(0) if level >= 64 else bit_of(level) - np.uint64(1)


@bare_kernel
def _levels(first: int, end: int) -> tuple[np.uint64, np.uint64]:
    return _below(end) & ~_below(first), _below(end - 64) & ~_below(first - 64)


@bare_kernel
def _run(
    row: NDArray[np.uint64], lost: NDArray[np.uint64], is_room: bool, j0: int, j1: int, first: int, end: int
) -> tuple[int, int, int, np.uint64, np.uint64]:
    """Of some cells of a row, between two levels: the first and last filled one, how many are, and their voxels."""
    lower, upper = _levels(first, end)
    start, stop, count, lows, highs = j1, -1, 0, np.uint64(0), np.uint64(0)
    for j in range(j0, j1):
        cell = np.uint64(j)
        low, high = row[cell, 0] & lower, row[cell, 1] & upper
        if is_room:
            low, high = low & ~lost[cell, 0], high & ~lost[cell, 1]
        filled = (low | high) != 0
        start, stop, count = min(start, j if filled else j1), max(stop, j if filled else -1), count + filled
        lows, highs = lows | low, highs | high
    return start, stop, count, lows, highs


@bare_kernel
def _cells(low_m: float, high_m: float, size: int) -> tuple[int, int]:
    """The cells whose centres lie between."""
    return max(0, int(low_m / VOXEL_M + 0.5)), min(int(high_m / VOXEL_M + 0.5), size)


@bare_kernel
def _farthest(limits: NDArray[np.float32], quarter: int) -> float:
    most = 0.0
    for s in range(SLICES):
        most = max(most, limits[s, quarter * DIRECTIONS // 4])
    return most


@bare_kernel
def _across(limits: NDArray[np.float32], x: float) -> tuple[float, float]:
    """The least and the greatest y inside a slice, at that x."""
    low, high = -math.inf, math.inf
    for k in range(1, DIRECTIONS // 2):
        high = min(high, (limits[k] - x * COS[k]) * (1 / SIN[k]))
        low = max(low, (limits[DIRECTIONS - k] - x * COS[k]) * (-1 / SIN[k]))
    return low, high


@bare_kernel
def _anothers(p: int, x: float, y: float, z: float, bodies: NDArray[np.float64], reach: NDArray[np.float32]) -> bool:
    for q in range(len(bodies)):
        dx, dy = x - bodies[q, 0], y - bodies[q, 1]
        if q != p and dx * dx + dy * dy < 0.6:
            mine = outside_m(reach[p], bodies[p, 2], bodies[p, 3], x - bodies[p, 0], y - bodies[p, 1], z)
            if outside_m(reach[q], bodies[q, 2], bodies[q, 3], dx, dy, z) < mine:
                return True
    return False


@bare_kernel
def _scan(
    columns: Columns,
    gone: Columns,
    is_room: bool,
    reaching: bool,
    bodies: NDArray[np.float64],
    reach: NDArray[np.float32],
    limits: NDArray[np.float32],
    who: NDArray[np.int64],
    first_slice: int,
    found: NDArray[np.float32],
    counts: NDArray[np.int64],
    tops_m: NDArray[np.float64],
) -> None:
    """Row by row through each slice. Only a row's first and last voxel can be the outermost in any direction."""
    for p in who:
        px, py, base, height = bodies[p, 0], bodies[p, 1], bodies[p, 2], bodies[p, 3]
        i0, i1 = _cells(px - _farthest(limits[p], 2), px + _farthest(limits[p], 0), columns.shape[0])
        j0, j1 = _cells(py - _farthest(limits[p], 3), py + _farthest(limits[p], 1), columns.shape[1])
        lowest, highest = (
            max(0, round(base / VOXEL_M), _FLOOR_LEVELS * is_room),
            round((height + _TOP_GATE_M) / VOXEL_M),
        )
        for i in range(i0, i1):
            x, row, lost = (i + 0.5) * VOXEL_M, columns[i], gone[i]
            row_start, row_stop, _, row_low, row_high = _run(row, lost, is_room, j0, j1, lowest, highest)
            for s in range(first_slice, SLICES if row_stop >= row_start else 0):
                z0, z1 = base + (height - base) * s / SLICES, base + (height - base) * (s + 1) / SLICES
                first, end = (
                    max(int(z0 / VOXEL_M + 0.5), lowest),
                    highest if s == SLICES - 1 else int(z1 / VOXEL_M + 0.5),
                )
                lower, upper = _levels(first, end)
                if (
                    not (row_low & lower) | (row_high & upper)
                    or not -limits[p, s, DIRECTIONS // 2] < x - px < limits[p, s, 0]
                ):
                    continue
                south, north = _across(limits[p, s], x - px)
                a, b = _cells(py + south, py + north, row_stop + 1)
                start, stop, count, low, high = _run(row, lost, is_room, max(a, row_start), b, first, end)
                counts[p, s] += count
                tops_m[p] = max(tops_m[p], top_of(low, high) * VOXEL_M)
                for step in range(-1, 2 if reaching else -1, 2):
                    j = start if step > 0 else stop
                    while start <= j <= stop:
                        y, filled = (j + 0.5) * VOXEL_M, _run(row, lost, is_room, j, j + 1, first, end)[2]
                        if filled and not _anothers(p, x, y, (z0 + z1) / 2, bodies, reach):
                            for k in range(DIRECTIONS):
                                found[p, s, k] = max(found[p, s, k], (x - px) * COS[k] + (y - py) * SIN[k])
                            break
                        j += step
