"""One frame's voxels, kept as the empty room and what differs from it, since few pixels differ.

Each step is a short loop without branches, so that the processor can wait for many pixels' memory at once.
"""

from collections.abc import Sequence

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from mmptrack.fusion.room import FLYING_JUMP, Room
from mmptrack.fusion.voxels import LEVELS, VOXEL_M, DepthView, bit_of, locate
from mmptrack.jit import bare_kernel

_FLOOR_LEVELS = 2
_SAMPLING_M = 0.7 * VOXEL_M  # readings closer together than this mostly set the same voxels


class Layer:
    """Columns that are quick to empty, since the filled ones are listed."""

    def __init__(self, room: Room) -> None:
        self.columns = room.grid.columns()
        self._filled, self._count = np.empty(self.columns.size // 2 + 1, np.int32), 0

    @property
    def cells(self) -> NDArray[np.int32]:
        """The filled cells, as indices into the flattened grid."""
        return self._filled[: self._count]

    def clear(self) -> None:
        _clear(self.columns.ravel(), self.cells)
        self._count = 0

    def without(self, voxels: NDArray[np.int64]) -> NDArray[np.int64]:
        """Those of the voxels that are not in this layer."""
        return voxels[(self.columns.ravel().view(np.uint8)[voxels >> 3] >> (voxels & 7)) & 1 == 0]

    def add(self, voxels: NDArray[np.int64], lowest: int = 0) -> None:
        self._count = _add(self.columns.ravel(), voxels, lowest, self._filled, self._count)


class Scene:
    """A buffer that one thread fills again for each frame.

    The frame's voxels are `(room.columns & ~gone) | changed`. Someone who never moves is part of the room.
    """

    def __init__(self, room: Room) -> None:
        self.room, self.changed, self.gone = room, Layer(room), Layer(room)
        self.depths: Sequence[NDArray[np.uint16] | None] = [None] * len(room.views)
        self.new_voxels = [np.empty(0, np.int64)] * len(room.views)  # of each camera, with -1 among them
        self._least = [_least_depths(view) for view in room.views]
        most = max(view.lens.width * view.lens.height for view in room.views)
        self._flags, self._pixels = np.empty((2, most // 8 + 1), np.uint64), np.empty(most + 8, np.int64)

    def fuse(self, depths: Sequence[NDArray[np.uint16] | None]) -> None:
        """Take one picture of each camera. Where there is none, the room stays as it was."""
        self.changed.clear()
        self.gone.clear()
        room, self.depths, self.new_voxels = self.room, depths, []
        for depth, view, background, witnesses, least in zip(
            depths, room.views, room.backgrounds, room.witnesses, self._least, strict=True
        ):
            if depth is None:
                self.new_voxels.append(np.empty(0, np.int64))
                continue
            new, lost = self._flags[0, : depth.size // 8 + 1], self._flags[1, : depth.size // 8 + 1]
            new[-1] = lost[-1] = 0
            _compare(
                depth, background.near, background.far, least, witnesses.role, new.view(np.uint8), lost.view(np.uint8)
            )
            pixels = self._pixels[: _list(new, self._pixels)].copy()
            locate(pixels, depth, view, room.grid, FLYING_JUMP)
            self.new_voxels.append(pixels)
            self.changed.add(pixels, _FLOOR_LEVELS)
            self.gone.add(witnesses.voxel.take(self._pixels[: _list(lost, self._pixels)]))


def _least_depths(view: DepthView) -> NDArray[np.uint16]:
    """For even rows and for odd ones, the depth beyond which each pixel is used: a quarter, a half or all of them."""
    all_from = min(_SAMPLING_M * view.lens.fx / view.unit_m / np.sqrt(2), 65535)
    pattern = np.array([[0, all_from], [all_from, all_from / np.sqrt(2)]]).astype(np.uint16)
    return np.ascontiguousarray(pattern[:, np.arange(view.lens.width) % 2])


@bare_kernel
def _compare(
    depth: NDArray[np.uint16],
    near: NDArray[np.uint16],
    far: NDArray[np.uint16],
    least: NDArray[np.uint16],
    role: NDArray[np.uint8],
    new: NDArray[np.uint8],
    lost: NDArray[np.uint8],
) -> None:
    """The only loop over every pixel; it compiles to vector instructions."""
    width = depth.shape[1]
    for v in range(depth.shape[0]):
        row, low, high, beyond, roles = depth[v], near[v], far[v], least[v & 1], role[v]
        new_row, lost_row = new[v * width :], lost[v * width :]
        for u in range(width):
            other = (row[u] < low[u]) | (row[u] > high[u])
            new_row[u] = other & (row[u] > beyond[u])
            lost_row[u] = other & (roles[u] > np.uint8(row[u] == 0))


@bare_kernel
def _list(flags: NDArray[np.uint64], pixels: NDArray[np.int64]) -> int:
    """List and count the bytes that are set, skipping eight clear ones at a time."""
    count = 0
    for block in range(len(flags)):
        word = flags[block]
        while word:
            pixels[count] = 8 * block + np.int64(trailing_zeros(word)) // 8
            word &= word - np.uint64(1)
            count += 1
    return count


@bare_kernel
def _add(
    words: NDArray[np.uint64], voxels: NDArray[np.int64], lowest: int, filled: NDArray[np.int32], count: int
) -> int:
    for voxel in voxels:
        if voxel >= 0 and voxel % LEVELS >= lowest:
            cell = voxel // LEVELS
            filled[count] = cell
            count += (words[2 * cell] | words[2 * cell + 1]) == 0
            words[voxel // 64] |= bit_of(voxel)
    return count


@bare_kernel
def _clear(words: NDArray[np.uint64], cells: NDArray[np.int32]) -> None:
    for cell in cells:
        words[2 * cell] = words[2 * cell + 1] = 0
