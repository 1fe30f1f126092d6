"""Where to look: the high points of the top-down map, highest first, thinned."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.fusion.voxels import VOXEL_M, Columns, count_of, top_of
from mmptrack.jit import kernel

BLOCK = 4  # cells a side; each block offers its highest cell
HEAD_ROOM = np.uint64(2**40 - 1)  # of a column's upper word: up to 2.08 m, which leaves out ceilings
_LOWEST_TOP = round(0.14 / VOXEL_M)
_FEWEST_VOXELS = 16  # in a block and its neighbours

Peaks = NDArray[np.int64]
"""(n, 4): the cell's x and y, its top in levels, and the number of voxels near it."""


@kernel
def find_peaks(columns: Columns, cells: NDArray[np.int16]) -> Peaks:
    """The highest cell of each block that holds enough to be part of a person, highest first."""
    if len(cells) == 0:
        return np.empty((0, 4), np.int64)
    x0, y0 = cells[:, 0].min() // BLOCK - 1, cells[:, 1].min() // BLOCK - 1
    blocks = np.zeros((cells[:, 0].max() // BLOCK - x0 + 2, cells[:, 1].max() // BLOCK - y0 + 2, 4), np.int16)
    for n in range(len(cells)):
        i, j = cells[n, 0], cells[n, 1]
        low, high = columns[i, j, 0], columns[i, j, 1] & HEAD_ROOM
        a, b, top = i // BLOCK - x0, j // BLOCK - y0, top_of(low, high)
        blocks[a, b, 3] += count_of(low, high)
        if top > blocks[a, b, 2]:
            blocks[a, b, 0], blocks[a, b, 1], blocks[a, b, 2] = i, j, top
    peaks, count = np.empty((len(cells), 4), np.int64), 0
    for a in range(1, blocks.shape[0] - 1):
        for b in range(1, blocks.shape[1] - 1):
            if blocks[a, b, 2] < _LOWEST_TOP or blocks[a, b, 3] < 3:
                continue
            near = 0
            for da in range(-1, 2):
                near += blocks[a + da, b - 1, 3] + blocks[a + da, b, 3] + blocks[a + da, b + 1, 3]
            if near >= _FEWEST_VOXELS:
                for field in range(3):
                    peaks[count, field] = blocks[a, b, field]
                peaks[count, 3] = near
                count += 1
    return peaks[np.argsort(-peaks[:count, 2], kind="mergesort")]


@kernel
def thin(cells: NDArray[np.int64], radius_m: float) -> NDArray[np.int64]:
    """Indices of the cells with no earlier chosen one within the radius.

    On peaks these are the local maxima, with ties broken, and enough further places to cover flat tops and slopes.
    """
    chosen, count = np.empty(len(cells), np.int64), 0
    limit = (radius_m / VOXEL_M) ** 2
    for n in range(len(cells)):
        for c in chosen[:count]:
            if (cells[c, 0] - cells[n, 0]) ** 2 + (cells[c, 1] - cells[n, 1]) ** 2 < limit:
                break
        else:
            chosen[count] = n
            count += 1
    return chosen[:count]


@kernel
def room_peaks(columns: Columns) -> Peaks:
    """Peaks of everything that stands above the floor."""
    cells, count = np.empty((columns.shape[0] * columns.shape[1], 2), np.int16), 0
    for i in range(columns.shape[0]):
        for j in range(columns.shape[1]):
            if (columns[i, j, 0] >> np.uint64(_LOWEST_TOP)) | (columns[i, j, 1] & HEAD_ROOM):
                cells[count] = i, j
                count += 1
    return find_peaks(columns, cells[:count])
