"""Proposals: the local maxima of the top-down map, highest first, and non-maximum suppression."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.fusion.voxels import LEVELS, VOXEL_M, Columns, count_of, top_of
from mmptrack.jit import kernel

SPACING_M = 0.3  # every peak is this near to a crop's centre, or belongs to someone already found
BLOCK = 4  # cells a side; each block offers its highest cell
HEAD_ROOM = np.uint64(2**40 - 1)  # of a column's upper word: up to 2.08 m, which leaves out ceilings
_LOWEST_TOP = round(0.14 / VOXEL_M)
_FEWEST_VOXELS = 16  # in a block and its neighbours


class SearchModel(NamedTuple):
    """Where the network is asked, and which of its answers are kept."""

    lowest_score: float = 0.2  # weaker detections are dropped; the tracker decides on the rest
    sure_score: float = 0.5  # such a detection is looked for again in the next frame
    hint_score: float = 0.1  # a place in the background that scores this is tested for someone who never moves
    rounds: int = 4
    first_spacing_m: float = 0.6  # between the proposals of the first round, which are mostly heads
    covered_m: float = 0.75 * SPACING_M  # a peak this near a crop's centre needs no crop of its own
    centered_m: float = 0.2  # a person who is farther from the crop's centre gets a second crop
    nms_m: float = 0.2  # two predictions this close are one person
    explained_m: float = 0.12  # a peak this near a body's surface is part of it
    dark_spacing_m: float = 0.35  # a head this near a sure person is theirs
    empty_score: float = 0.08  # a place that scores less is not asked about again
    empty_s: float = 1.5  # for this long,
    empty_growth: float = 1.2  # unless its voxels grow by this factor
    empty_extra_voxels: int = 300  # and this many more


SEARCH = SearchModel()

Peaks = NDArray[np.int64]
"""(n, 4): the cell's x and y, its top in levels, and the number of voxels near it."""
CELL_X, CELL_Y, LEVEL, VOXELS = range(4)
CELL = slice(CELL_X, CELL_Y + 1)


@kernel
def find_peaks(columns: Columns, cells: NDArray[np.int32]) -> Peaks:
    """The highest cell of each block that holds enough to be part of a person, highest first.

    `cells` are the filled ones, as indices into the flattened grid.
    """
    blocks = np.zeros((columns.shape[0] // BLOCK, columns.shape[1] // BLOCK, 4), np.int16)
    filled, used = np.empty((len(cells), 2), np.int64), 0
    for n in range(len(cells)):
        i, j = divmod(cells[n], columns.shape[1])
        low, high = columns[i, j, 0], columns[i, j, 1] & HEAD_ROOM
        a, b, top = i // BLOCK, j // BLOCK, top_of(low, high)
        if top and not blocks[a, b, VOXELS]:
            filled[used, 0], filled[used, 1] = a, b
            used += 1
        blocks[a, b, VOXELS] += count_of(low, high)
        if top > blocks[a, b, LEVEL]:
            blocks[a, b, CELL_X], blocks[a, b, CELL_Y], blocks[a, b, LEVEL] = i, j, top
    totals, ends = np.zeros(used, np.int64), np.zeros(LEVELS + 2, np.int64)
    for n in range(used):
        a, b, near = filled[n, 0], filled[n, 1], 0
        for da in range(-1, 2):
            near += blocks[a + da, b - 1, VOXELS] + blocks[a + da, b, VOXELS] + blocks[a + da, b + 1, VOXELS]
        if blocks[a, b, LEVEL] >= _LOWEST_TOP and blocks[a, b, VOXELS] >= 3 and near >= _FEWEST_VOXELS:
            totals[n] = near
            ends[blocks[a, b, LEVEL]] += 1
    for level in range(LEVELS, -1, -1):  # a counting sort
        ends[level] += ends[level + 1]
    peaks = np.empty((ends[0], 4), np.int64)
    for n in range(used - 1, -1, -1):
        if totals[n]:
            block = blocks[filled[n, 0], filled[n, 1]]
            ends[block[LEVEL]] -= 1
            for field in range(4):
                peaks[ends[block[LEVEL]], field] = block[field] if field != VOXELS else totals[n]
    return peaks


@kernel
def nms(rows: NDArray[np.int64], radius_m: float) -> NDArray[np.int64]:
    """Greedy non-maximum suppression: the rows, which begin with a cell, with no earlier chosen one within the radius.

    On peaks these are the local maxima, with ties broken, and enough further places to cover flat tops and slopes.
    """
    chosen, count, limit = np.empty(rows.shape, np.int64), 0, (radius_m / VOXEL_M) ** 2
    for n in range(len(rows)):
        for c in range(count):
            if (chosen[c, CELL_X] - rows[n, CELL_X]) ** 2 + (chosen[c, CELL_Y] - rows[n, CELL_Y]) ** 2 < limit:
                break
        else:
            for column in range(rows.shape[1]):
                chosen[count, column] = rows[n, column]
            count += 1
    return chosen[:count]


def room_peaks(columns: Columns) -> Peaks:
    """Peaks of everything that stands above the floor, one for each crop."""
    return nms(find_peaks(columns, _standing_cells(columns)), SPACING_M)


@kernel
def _standing_cells(columns: Columns) -> NDArray[np.int32]:
    cells, count = np.empty(columns.shape[0] * columns.shape[1], np.int32), 0
    for i in range(columns.shape[0]):
        for j in range(columns.shape[1]):
            if (columns[i, j, 0] >> np.uint64(_LOWEST_TOP)) | (columns[i, j, 1] & HEAD_ROOM):
                cells[count] = i * columns.shape[1] + j
                count += 1
    return cells[:count]
