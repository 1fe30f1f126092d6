"""The network's input: 50 x 50 cells of the top-down map, with what lies below the top and what is new."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import Columns, byte_counts, top_of
from mmptrack.jit import bare_kernel

CROP = 50
CHANNELS = 16
"""0: the height map, in levels. 1: that of what differs from the empty room.
2 to 11: voxels in each of ten height bands. 12 to 15: differing voxels in each of four."""

_BELOW_CEILING = np.uint64(2**48 - 1)  # of a column's upper word: up to 2.24 m


def cut_crops(scene: Scene, cells: NDArray[np.int64]) -> NDArray[np.uint8]:
    """(n, CHANNELS, CROP, CROP), centred on the lower corner of each cell."""
    cells = np.ascontiguousarray(cells)
    scene.find_gone(cells, CROP // 2)
    crops = np.zeros((len(cells), CHANNELS, CROP, CROP), np.uint8)
    _cut(scene.room.columns, scene.gone.columns, scene.changed.columns, cells, crops)
    return crops


def symmetries(crops: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Each crop eight times in a row: turned and mirrored in every way."""
    turned = [np.rot90(side, quarter, (2, 3)) for side in (crops, crops[..., ::-1]) for quarter in range(4)]
    return np.stack(turned, axis=1).reshape(-1, CHANNELS, CROP, CROP)


@bare_kernel
def _band(counts: np.uint64, byte: int) -> np.uint64:
    return (counts >> np.uint64(8 * byte)) & np.uint64(255)


@bare_kernel
def _cut(room: Columns, gone: Columns, changed: Columns, cells: NDArray[np.int64], crops: NDArray[np.uint8]) -> None:
    for n in range(len(cells)):
        out = crops[n]
        for a in range(CROP):
            i = cells[n, 0] + a - CROP // 2
            for b in range(CROP):
                j = cells[n, 1] + b - CROP // 2
                new_low, new_high = changed[i, j, 0], changed[i, j, 1] & _BELOW_CEILING
                low = (room[i, j, 0] & ~gone[i, j, 0]) | new_low
                high = (room[i, j, 1] & ~gone[i, j, 1] & _BELOW_CEILING) | new_high
                if not low | high:
                    continue
                out[0, a, b] = top_of(low, high)
                low, high = byte_counts(low), byte_counts(high)
                out[2, a, b] = _band(low, 0) + _band(low, 1)
                out[3, a, b] = _band(low, 2) + _band(low, 3)
                for band in range(4):
                    out[4 + band, a, b] = _band(low, 4 + band)
                for band in range(3):
                    out[8 + band, a, b] = _band(high, band)
                out[11, a, b] = _band(high, 3) + _band(high, 4)
                if new_low | new_high:
                    out[1, a, b] = top_of(new_low, new_high)
                    low, high = byte_counts(new_low), byte_counts(new_high)
                    out[12, a, b] = _band(low, 0) + _band(low, 1) + _band(low, 2)
                    out[13, a, b] = _band(low, 3) + _band(low, 4) + _band(low, 5)
                    out[14, a, b] = _band(low, 6) + _band(low, 7) + _band(high, 0)
                    out[15, a, b] = _band(high, 1) + _band(high, 2) + _band(high, 3) + _band(high, 4)
