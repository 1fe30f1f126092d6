"""The network's input: 50 x 50 cells of the top-down map, with what lies below the top and what is new."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import byte_counts, top_of
from mmptrack.jit import bare_kernel

CROP = 50
CHANNELS = 16
"""0: the height map, in levels. 1: that of what differs from the empty room.
2 to 11: voxels in each of ten height bands. 12 to 15: differing voxels in each of four."""

_AREA = CROP * CROP
_BELOW_CEILING = np.uint64(2**48 - 1)  # of a column's upper word: up to 2.24 m


def cut_crops(scene: Scene, cells: NDArray[np.int64]) -> NDArray[np.uint8]:
    """(n, CHANNELS, CROP, CROP), centred on the lower corner of each cell."""
    cells = np.ascontiguousarray(cells)
    scene.find_gone(cells, CROP // 2)
    crops = np.empty((len(cells), CHANNELS, CROP, CROP), np.uint8)
    layers = scene.room.columns, scene.gone.columns, scene.changed.columns
    room, gone, changed = (columns.reshape(len(columns), -1) for columns in layers)
    _cut(room, gone, changed, cells, crops.ravel())
    return crops


def symmetries(crops: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Each crop eight times in a row: turned and mirrored in every way."""
    turned = [np.rot90(side, quarter, (2, 3)) for side in (crops, crops[..., ::-1]) for quarter in range(4)]
    return np.stack(turned, axis=1).reshape(-1, CHANNELS, CROP, CROP)


@bare_kernel
def _bands(counts: np.uint64, first: int, end: int) -> np.uint64:
    """The sum of those bytes, in the lowest one."""
    total = np.uint64(0)
    for byte in range(first, end):
        total += counts >> np.uint64(8 * byte)
    return total


@bare_kernel
def _cut(
    room: NDArray[np.uint64],
    gone: NDArray[np.uint64],
    changed: NDArray[np.uint64],
    cells: NDArray[np.int64],
    crops: NDArray[np.uint8],
) -> None:
    """Without branches, and with every channel at a constant offset, so that a row becomes vector instructions."""
    for n in range(len(cells)):
        for a in range(CROP):
            i, j = cells[n, 0] + a - CROP // 2, cells[n, 1] - CROP // 2
            old, lost, new = room[i, 2 * j :], gone[i, 2 * j :], changed[i, 2 * j :]
            out = crops[(n * CHANNELS * CROP + a) * CROP :]
            for b in range(CROP):
                new_low, new_high = new[2 * b], new[2 * b + 1] & _BELOW_CEILING
                low = (old[2 * b] & ~lost[2 * b]) | new_low
                high = (old[2 * b + 1] & ~lost[2 * b + 1] & _BELOW_CEILING) | new_high
                out[b], out[b + _AREA] = top_of(low, high), top_of(new_low, new_high)
                low, high = byte_counts(low), byte_counts(high)
                out[b + 2 * _AREA], out[b + 3 * _AREA] = _bands(low, 0, 2), _bands(low, 2, 4)
                for band in range(4):
                    out[b + (4 + band) * _AREA] = _bands(low, 4 + band, 5 + band)
                for band in range(3):
                    out[b + (8 + band) * _AREA] = _bands(high, band, band + 1)
                out[b + 11 * _AREA] = _bands(high, 3, 5)
                low, high = byte_counts(new_low), byte_counts(new_high)
                out[b + 12 * _AREA], out[b + 13 * _AREA] = _bands(low, 0, 3), _bands(low, 3, 6)
                out[b + 14 * _AREA], out[b + 15 * _AREA] = _bands(low, 6, 8) + _bands(high, 0, 1), _bands(high, 1, 5)
