"""Where the network is asked in each round of a frame, and which of its answers are kept.

These are kernels although their arrays are tiny, since NumPy would hand the GIL to another thread at nearly every step.
Peaks, empty places and proposals are all matrices whose first two columns are a cell.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.network import Predictions
from mmptrack.detection.depth.proposals import CELL_X, CELL_Y, LEVEL, SEARCH, SPACING_M, VOXELS, Peaks, nms
from mmptrack.fusion.voxels import VOXEL_M, Grid, cell_of
from mmptrack.geometry.shapes import BASE, SLICES, TOP, X, Y, beyond_m, slice_at
from mmptrack.jit import bare_kernel, kernel

Cells = NDArray[np.int64]
EmptyPlaces = NDArray[np.int64]
"""(n, 4), a negative cache: a cell that held nobody, until when that holds, and the voxels near it at the time."""
_UNTIL_MS = 2


@kernel
def first_proposals(
    peaks: Peaks, occupied: Cells, still: Cells, empty: EmptyPlaces, time_s: float
) -> tuple[Cells, Peaks, EmptyPlaces]:
    """Where people just were, and the heads of anyone else. Also the peaks to explain, and the places still empty."""
    unchanged = np.empty(len(empty), np.bool_)
    for n in range(len(empty)):
        most = SEARCH.empty_growth * empty[n, VOXELS] + SEARCH.empty_extra_voxels
        unchanged[n] = empty[n, _UNTIL_MS] > 1000 * time_s and _voxels_near(empty[n], peaks) <= most
    empty = _rows(empty, unchanged)
    peaks = _apart(peaks, empty, SEARCH.covered_m)
    expected = _stacked(occupied, _apart(_apart(still, occupied, SPACING_M), empty, SPACING_M))
    heads = nms(_apart(peaks, expected, SEARCH.first_spacing_m), SEARCH.first_spacing_m)
    return _stacked(expected, heads), peaks, empty


@kernel
def with_empty(empty: EmptyPlaces, cells: Cells, scores: NDArray[np.float32], peaks: Peaks, time_s: float) -> Cells:
    """Those places, and the cells that scored as empty just now."""
    places, kept = np.empty((len(empty) + len(cells), 4), np.int64), np.ones(len(empty) + len(cells), np.bool_)
    for index, value in np.ndenumerate(empty):
        places[index] = value
    for n in range(len(cells)):
        place, kept[len(empty) + n] = places[len(empty) + n], scores[n] < SEARCH.empty_score
        place[CELL_X], place[CELL_Y] = cells[n, CELL_X], cells[n, CELL_Y]
        place[_UNTIL_MS], place[VOXELS] = round(1000 * (time_s + SEARCH.empty_s)), _voxels_near(place, peaks)
    return _rows(places, kept)


@kernel
def next_proposals(
    predicted: Predictions, known: NDArray[np.int64], cells: Cells, peaks: Peaks, grid: Grid
) -> tuple[NDArray[np.int64], Cells, Peaks]:
    """Take in a round's answers: the last of `predicted`, whose floor points are moved into the world.

    `known` are the rows of the people so far. Gives them with the new ones, the cells to ask about next, and the peaks
    that are left. Non-maximum suppression takes the best centred first; someone far off centre needs another crop.
    """
    score, body, first = predicted.score, predicted.body, len(predicted.score) - len(cells)
    offsets_m, ranks = np.empty(len(cells)), np.empty(len(cells))
    for n in range(len(cells)):
        offsets_m[n] = math.hypot(body[first + n, X], body[first + n, Y])
        ranks[n] = offsets_m[n] - score[first + n] * SEARCH.centered_m
        body[first + n, X] += cells[n, CELL_X] * VOXEL_M + grid.origin_m[X]
        body[first + n, Y] += cells[n, CELL_Y] * VOXEL_M + grid.origin_m[Y]
    taken, people = np.zeros(len(score), np.bool_), np.empty(len(score), np.int64)
    again, count, recentered = np.empty((len(cells), 2), np.int64), len(known), 0
    for k in range(count):
        people[k], taken[known[k]] = known[k], True
    for _ in range(len(cells)):
        n = 0
        for other in range(len(cells)):
            n = other if ranks[other] < ranks[n] else n
        row, ranks[n] = first + n, np.inf
        x, y, is_new = body[row, X], body[row, Y], score[row] >= SEARCH.lowest_score
        for other in range(len(score)):
            is_new &= not taken[other] or math.hypot(x - body[other, X], y - body[other, Y]) >= SEARCH.nms_m
        taken[row] = is_new
        if is_new and offsets_m[n] < SEARCH.centered_m:
            people[count] = row
            count += 1
        elif is_new:
            again[recentered, CELL_X], again[recentered, CELL_Y] = cell_of(grid, x + VOXEL_M / 2, y + VOXEL_M / 2)
            recentered += 1
    peaks = _apart(peaks, cells, SEARCH.covered_m)
    for row in people[len(known) : count]:
        peaks = _outside(peaks, predicted, row, grid)
    again = again[:recentered]
    return people[:count], _stacked(again, nms(_apart(peaks, again, SPACING_M), SPACING_M)), peaks


@kernel
def free_peaks(peaks: Peaks, people: Predictions, sure: NDArray[np.bool_], grid: Grid) -> Peaks:
    """Those that are neither part of a sure person nor near enough to be their head."""
    cell = np.empty((1, 2), np.int64)
    for row in range(len(sure)):
        if sure[row]:
            cell[0, CELL_X], cell[0, CELL_Y] = cell_of(grid, people.body[row, X], people.body[row, Y])
            peaks = _outside(_apart(peaks, cell, SEARCH.dark_spacing_m), people, row, grid)
    return peaks


@kernel
def _outside(peaks: Peaks, people: Predictions, row: int, grid: Grid) -> Peaks:
    """The peaks that are no part of that person."""
    body, support = people.body[row], np.empty(people.support.shape[1:], np.float32)
    for index, value in np.ndenumerate(people.support[row]):
        support[index] = value + people.sigma[row][index]
    kept = np.ones(len(peaks), np.bool_)
    for n in range(len(peaks)):
        dx = (peaks[n, CELL_X] + 0.5) * VOXEL_M + grid.origin_m[X] - body[X]
        dy = (peaks[n, CELL_Y] + 0.5) * VOXEL_M + grid.origin_m[Y] - body[Y]
        z = peaks[n, LEVEL] * VOXEL_M
        if dx * dx + dy * dy < 2 and z < body[TOP] + 2 * SEARCH.explained_m:
            s = slice_at(z, body[BASE], body[TOP])
            for near in range(max(0, s - 1), min(s + 2, SLICES)):
                kept[n] &= beyond_m(support[near], dx, dy) >= SEARCH.explained_m
    return _rows(peaks, kept)


@kernel
def _apart(rows: Cells, others: Cells, radius_m: float) -> Cells:
    """The rows that have none of the others within the radius."""
    kept, limit = np.ones(len(rows), np.bool_), (radius_m / VOXEL_M) ** 2
    for n in range(len(rows)):
        for c in range(len(others)):
            dx, dy = rows[n, CELL_X] - others[c, CELL_X], rows[n, CELL_Y] - others[c, CELL_Y]
            kept[n] &= dx * dx + dy * dy >= limit
    return _rows(rows, kept)


@bare_kernel
def _voxels_near(cell: NDArray[np.int64], peaks: Peaks) -> int:
    total = 0
    for n in range(len(peaks)):
        dx, dy = peaks[n, CELL_X] - cell[CELL_X], peaks[n, CELL_Y] - cell[CELL_Y]
        total += peaks[n, VOXELS] * (dx * dx + dy * dy < (SPACING_M / VOXEL_M) ** 2)
    return total


@kernel
def _rows(matrix: Cells, kept: NDArray[np.bool_]) -> Cells:
    chosen, count = np.empty(matrix.shape, np.int64), 0
    for n in range(len(matrix)):
        for column in range(matrix.shape[1]):
            chosen[count, column] = matrix[n, column]
        count += kept[n]
    return chosen[:count]


@kernel
def _stacked(first: Cells, second: Cells) -> Cells:
    """The cells of both."""
    cells = np.empty((len(first) + len(second), 2), np.int64)
    for n in range(len(cells)):
        row = first[n] if n < len(first) else second[n - len(first)]
        cells[n, CELL_X], cells[n, CELL_Y] = row[CELL_X], row[CELL_Y]
    return cells
