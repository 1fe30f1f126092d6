"""One frame's voxels, kept as the empty room and what differs from it, since few pixels differ."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.fusion.room import FLYING_JUMP, Room
from mmptrack.fusion.voxels import Columns, bit_of, is_flying, voxel_of
from mmptrack.jit import kernel

FLOOR_LEVELS = 2


class Scene:
    """A buffer that one thread fills again for each frame.

    The frame's voxels are `(room.columns & ~gone) | changed`. Someone who never moves is part of the room.
    """

    def __init__(self, room: Room) -> None:
        self.room = room
        self.changed = room.grid.columns()
        self.gone = room.grid.columns()
        self._matrices = [room.grid.from_depth(view) for view in room.views]
        self._touched = np.empty((2, room.grid.shape[0] * room.grid.shape[1], 2), np.int16)
        self._counts = np.zeros(2, np.int64)

    @property
    def changed_cells(self) -> NDArray[np.int16]:
        return self._touched[0, : self._counts[0]]

    def fuse(self, depths: Sequence[NDArray[np.uint16] | None]) -> None:
        """Take one picture of each camera. Where there is none, the room stays as it was."""
        _clear(self.changed, self.changed_cells)
        _clear(self.gone, self._touched[1, : self._counts[1]])
        self._counts[:] = 0
        room = self.room
        for depth, view, background, witness, matrix in zip(
            depths, room.views, room.backgrounds, room.witnesses, self._matrices, strict=True
        ):
            if depth is not None:
                known = background.depth, background.near, background.far, witness
                filled = self.changed, self.gone, self._touched, self._counts
                flags = np.zeros(depth.shape[1] // 8 + 1, np.uint64)
                _fuse(depth, *known, view.lens.rays, matrix, *filled, flags.view(np.uint8), flags)


@kernel
def _clear(columns: Columns, cells: NDArray[np.int16]) -> None:
    for n in range(len(cells)):
        columns[cells[n, 0], cells[n, 1], 0] = columns[cells[n, 0], cells[n, 1], 1] = 0


@kernel
def _set(columns: Columns, i: int, j: int, k: int, touched: NDArray[np.int16], count: int) -> int:
    if not columns[i, j, 0] | columns[i, j, 1]:
        touched[count, 0], touched[count, 1] = i, j
        count += 1
    columns[i, j, k >> 6] |= bit_of(k)
    return count


@kernel
def _fuse(
    depth: NDArray[np.uint16],
    empty: NDArray[np.uint16],
    near: NDArray[np.uint16],
    far: NDArray[np.uint16],
    witness: NDArray[np.bool_],
    rays: NDArray[np.float32],
    m: NDArray[np.float64],
    changed: Columns,
    gone: Columns,
    touched: NDArray[np.int16],
    counts: NDArray[np.int64],
    differs: NDArray[np.uint8],
    eights: NDArray[np.uint64],
) -> None:
    """`differs` and `eights` are one zeroed row of flags: set with vector instructions, skipped eight at a time."""
    height, width = depth.shape
    nx, ny = changed.shape[:2]
    changed_cells, gone_cells, changes, losses = touched[0], touched[1], counts[0], counts[1]
    for v in range(height):
        row, low, high, watching = depth[v], near[v], far[v], witness[v]
        for u in range(width):
            differs[u] = ((row[u] < low[u]) | (row[u] > high[u])) & ((row[u] != 0) | watching[u])
        for block in range(len(eights)):
            if not eights[block]:
                continue
            for u in range(8 * block, 8 * block + 8):
                if not differs[u]:
                    continue
                x, y = rays[v, u, 0], rays[v, u, 1]
                if watching[u]:
                    i, j, k = voxel_of(empty[v, u], x, y, m, nx, ny)
                    losses = _set(gone, i, j, k, gone_cells, losses)
                if row[u] and not is_flying(depth, v, u, FLYING_JUMP):
                    i, j, k = voxel_of(row[u], x, y, m, nx, ny)
                    if k >= FLOOR_LEVELS:
                        changes = _set(changed, i, j, k, changed_cells, changes)
    counts[0], counts[1] = changes, losses
