"""One frame's voxels, kept as the empty room and what differs from it, since few pixels differ.

Each step is a short loop without branches, so that the processor can wait for many pixels' memory at once. One kernel
calls them all, since a thread that returns to Python may have to wait for the GIL.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.smoothing import gather_far
from mmptrack.depth.view import FLYING_JUMP, DepthView
from mmptrack.fusion.room import Room
from mmptrack.fusion.voxels import LEVELS, TILE, VOXEL_M, bit_of, to_voxels
from mmptrack.jit import bare_kernel, kernel, trailing_zeros

_LOWEST_FOREGROUND_LEVEL = 2  # below it, a change is noise on the floor
_SAMPLING_M = 0.7 * VOXEL_M  # readings closer together than this mostly set the same voxels
_GATHER = np.uint64(0x0102040810204080)  # a product with it has the lowest bit of each byte in its top byte

_Parts = tuple[NDArray[np.uint64], NDArray[np.int32], NDArray[np.int64]]  # a layer, as kernels take it


class Layer:
    """Columns that are quick to empty, since the filled ones are listed."""

    def __init__(self, room: Room) -> None:
        self.columns = room.grid.columns()
        self._filled, self._count = np.empty(self.columns.size // 2 + 1, np.int32), np.zeros(1, np.int64)
        self.parts: _Parts = self.columns.ravel(), self._filled, self._count

    @property
    def cells(self) -> NDArray[np.int32]:
        """The filled cells, as indices into the flattened grid."""
        return self._filled[: self._count[0]]

    def clear(self) -> None:
        _clear(self.columns.ravel(), self.cells)
        self._count[0] = 0

    def without(self, voxels: NDArray[np.int64]) -> NDArray[np.int64]:
        """Those of the voxels that are not in this layer."""
        return voxels[(self.columns.ravel().view(np.uint8)[voxels >> 3] >> (voxels & 7)) & 1 == 0]


class Scene:
    """A buffer that one thread fills again for each frame.

    The frame's voxels are `(room.columns & ~gone) | changed`. Someone who never moves is part of the room.
    What is gone is worked out only where someone asks, with `find_gone`.
    """

    def __init__(self, room: Room) -> None:
        self.room, self.changed, self.gone = room, Layer(room), Layer(room)
        self.depths: list[NDArray[np.uint16] | None] = [None] * len(room.views)
        self.new_voxels = [np.empty(0, np.int64)] * len(room.views)  # of each camera, with -1 among them
        self._checked = np.zeros((room.grid.shape[0] // TILE, room.grid.shape[1] // TILE), bool)
        self._tiles = np.empty(self._checked.size, np.int64)
        self._lost = np.empty(max(len(voxel_pixels.voxels) for voxel_pixels in room.voxel_pixels) + 1, np.int64)
        self._least = [_least_depths(view) for view in room.views]
        self._grid_from_depths = [room.grid.from_depth(view) for view in room.views]
        self._pixels = [np.empty(view.lens.width * view.lens.height, np.int64) for view in room.views]

    def fuse(self, depths: Sequence[NDArray[np.uint16] | None]) -> None:
        """Take one picture of each camera. Where there is none, the room stays as it was."""
        self.changed.clear()
        self.gone.clear()
        self._checked.fill(False)
        self.depths = list(depths)
        for n, depth in enumerate(depths):
            self.new_voxels[n] = self._pixels[n][:0]
            if depth is None:
                continue
            view, room, pixels = self.room.views[n], self.room.backgrounds[n], self._pixels[n]
            limits, scale = (room.near, room.far, self._least[n]), (view.unit_m, float(view.lens.fx))
            place = view.packed_rays, self._grid_from_depths[n], *self.room.grid.shape
            depth = np.ascontiguousarray(depth)
            self.depths[n], count = _fuse(depth, limits, room.sharp, scale, place, pixels, self.changed.parts)
            self.new_voxels[n] = pixels[:count]

    def find_gone(self, cells: NDArray[np.int64], radius: int) -> None:
        """Make `gone` right within that many cells of those."""
        count = _unchecked_tiles(cells, radius, self._checked, self._tiles)
        for depth, voxel_pixels in zip(self.depths, self.room.voxel_pixels, strict=True):
            if depth is not None and count:
                _add_lost(self._tiles[:count], *voxel_pixels, depth.ravel(), self._lost, self.gone.parts)


def _least_depths(view: DepthView) -> NDArray[np.uint16]:
    """Subsampling by distance: for even rows and for odd ones, the depth beyond which each pixel is used."""
    all_from = min(_SAMPLING_M * view.lens.fx / view.unit_m / np.sqrt(2), 65535)
    pattern = np.array([[0, all_from], [all_from, all_from / np.sqrt(2)]]).astype(np.uint16)
    return np.ascontiguousarray(pattern[:, np.arange(view.lens.width) % 2])


@kernel
def _fuse(
    depth: NDArray[np.uint16],
    limits: tuple[NDArray[np.uint16], NDArray[np.uint16], NDArray[np.uint16]],
    sharp: bool,
    scale: tuple[float, float],
    place: tuple[NDArray[np.int32], NDArray[np.float64], int, int],
    pixels: NDArray[np.int64],
    layer: _Parts,
) -> tuple[NDArray[np.uint16], int]:
    """Add one picture's foreground. Gives the picture as it was used, and the number of voxels now in `pixels`."""
    (near, far, least), (rays, grid_from_depth, nx, ny) = limits, place
    flags = np.zeros((depth.shape[1] + 63) // 64 * 8, np.uint64)
    found = pixels[: _differing(depth, near, far, least, flags, flags.view(np.uint8), pixels)]
    gathered = np.empty(len(found), np.uint16)
    if not sharp and gather_far(found, depth, near, far, *scale, gathered):
        smoothed = depth.copy()
        for n in range(len(found)):
            smoothed[divmod(found[n], depth.shape[1])] = gathered[n]
        depth = smoothed
    to_voxels(found, depth.reshape(-1), rays, depth.shape[1], grid_from_depth, FLYING_JUMP, nx, ny)
    _add(layer, found, _LOWEST_FOREGROUND_LEVEL)
    return depth, len(found)


@bare_kernel
def _differing(
    depth: NDArray[np.uint16],
    near: NDArray[np.uint16],
    far: NDArray[np.uint16],
    least: NDArray[np.uint16],
    eights: NDArray[np.uint64],
    flags: NDArray[np.uint8],
    pixels: NDArray[np.int64],
) -> int:
    """Background subtraction: list and count the foreground pixels. This is the only loop over all of them.

    `flags` and `eights` are the same row of bytes: set by vector instructions, and then packed into bits.
    """
    width, count = depth.shape[1], np.uint64(0)
    for v in range(depth.shape[0]):
        row, low, high, beyond = depth[v], near[v], far[v], least[v & 1]
        for u in range(width):
            flags[u] = ((row[u] < low[u]) | (row[u] > high[u])) & (row[u] > beyond[u])
        for block in range(len(eights) // 8):
            word = np.uint64(0)
            for byte in range(8):
                word |= (eights[8 * block + byte] * _GATHER >> np.uint64(56)) << np.uint64(8 * byte)
            while word:
                pixels[count] = v * width + 64 * block + np.int64(trailing_zeros(word))
                word &= word - np.uint64(1)
                count += np.uint64(1)
    return int(np.int64(count))


@bare_kernel
def _unchecked_tiles(
    cells: NDArray[np.int64], radius: int, checked: NDArray[np.bool_], tiles: NDArray[np.int64]
) -> int:
    count = 0
    for n in range(len(cells)):
        for i in range((cells[n, 0] - radius) // TILE, (cells[n, 0] + radius) // TILE + 1):
            for j in range((cells[n, 1] - radius) // TILE, (cells[n, 1] + radius) // TILE + 1):
                if not checked[i, j]:
                    checked[i, j], tiles[count] = True, i * checked.shape[1] + j
                    count += 1
    return count


@bare_kernel
def _add_lost(
    tiles: NDArray[np.int64],
    pixels: NDArray[np.uint32],
    near: NDArray[np.uint16],
    far: NDArray[np.uint16],
    voxels: NDArray[np.int64],
    starts: NDArray[np.int64],
    depth: NDArray[np.uint16],
    lost: NDArray[np.int64],
    layer: _Parts,
) -> None:
    count = 0
    for tile in tiles:
        for n in range(np.uint64(starts[tile]), np.uint64(starts[tile + 1])):
            lost[np.uint64(count)] = voxels[n]
            count += (depth[pixels[n]] < near[n]) | (depth[pixels[n]] > far[n])
    _add(layer, lost[:count], 0)


@bare_kernel
def _add(layer: _Parts, voxels: NDArray[np.int64], lowest: int) -> None:
    words, filled, count = layer[0], layer[1], layer[2][0]
    for voxel in voxels:
        if voxel >= 0 and voxel % LEVELS >= lowest:
            word = np.uint64(voxel // 64)
            filled[np.uint64(count)] = voxel // LEVELS
            count += (words[word] | words[word ^ np.uint64(1)]) == 0
            words[word] |= bit_of(voxel)
    layer[2][0] = count


@bare_kernel
def _clear(words: NDArray[np.uint64], cells: NDArray[np.int32]) -> None:
    for cell in cells:
        words[2 * cell] = words[2 * cell + 1] = 0
