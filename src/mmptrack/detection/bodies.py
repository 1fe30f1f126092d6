"""Fit each body's volume to its voxels. The network says which voxels are the body's, and supplies what is hidden."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M, Columns
from mmptrack.geometry.shapes import COS, DIRECTIONS, SIN, SLICES, outside_m, slice_at
from mmptrack.jit import kernel

_GATE_SPREADS, _GATE_M = 4.0, 0.03  # how far outside the guessed volume a voxel may be, and still be the body's
_NOISE_M = 0.01  # by which the outermost voxel overshoots the surface
_ALL, _ABOVE_FLOOR = np.uint64(2**64 - 1), np.uint64(2**64 - 2**5)


def fit_bodies(
    scene: Scene, bodies: NDArray[np.float64], reach: NDArray[np.float32], spread: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For bodies (n, 4) of x, y, base and height: the reach, and the share of voxels that are not the room's."""
    measured, moving = measure_bodies(scene, bodies, reach, spread)
    surplus = (measured - _NOISE_M - reach) / spread
    # Voxels that fall a little short of the guess correct it; far short, they are only the part that shows.
    return reach + spread * np.interp(surplus, (-6, -3, -1, 0, 4), (0, -0.3, -0.6, 0, 3)).astype(np.float32), moving


def measure_bodies(
    scene: Scene, bodies: NDArray[np.float64], reach: NDArray[np.float32], spread: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    local = bodies - (*scene.room.grid.origin_m, 0, 0)
    gate = reach + np.float32(_GATE_SPREADS) * spread + np.float32(_GATE_M)
    extents = (gate[:, :, :: DIRECTIONS // 4].max(axis=1) / VOXEL_M + 1).astype(np.int64)
    measured, counts = np.full(reach.shape, -9, np.float32), np.zeros((len(bodies), 2), np.int64)
    _measure(scene.room.columns, scene.gone, scene.changed, local, reach, gate, extents, measured, counts)
    return measured, (counts[:, 1] / np.maximum(1, counts.sum(axis=1))).astype(np.float32)


@kernel
def _anothers(p: int, x: float, y: float, z: float, bodies: NDArray[np.float64], reach: NDArray[np.float32]) -> bool:
    mine = outside_m(reach[p], bodies[p, 2], bodies[p, 3], x - bodies[p, 0], y - bodies[p, 1], z)
    for q in range(len(bodies)):
        dx, dy = x - bodies[q, 0], y - bodies[q, 1]
        if q != p and dx * dx + dy * dy < 1 and outside_m(reach[q], bodies[q, 2], bodies[q, 3], dx, dy, z) < mine:
            return True
    return False


@kernel
def _measure(
    room: Columns,
    gone: Columns,
    changed: Columns,
    bodies: NDArray[np.float64],
    reach: NDArray[np.float32],
    gate: NDArray[np.float32],
    extents: NDArray[np.int64],
    measured: NDArray[np.float32],
    counts: NDArray[np.int64],
) -> None:
    """Fills in each slice's reach over the new voxels, and counts the room's and the new ones in the upper body."""
    along = np.empty(DIRECTIONS, np.float32)
    for p in range(len(bodies)):
        px, py, base, height = bodies[p, 0], bodies[p, 1], bodies[p, 2], bodies[p, 3]
        ci, cj = int(px / VOXEL_M), int(py / VOXEL_M)
        for i in range(max(0, ci - extents[p, 2]), min(ci + extents[p, 0] + 1, room.shape[0])):
            for j in range(max(0, cj - extents[p, 3]), min(cj + extents[p, 1] + 1, room.shape[1])):
                x, y = (i + 0.5) * VOXEL_M, (j + 0.5) * VOXEL_M
                for half in range(2):
                    fresh = changed[i, j, half]
                    word = fresh | (room[i, j, half] & ~gone[i, j, half] & (_ABOVE_FLOOR if half == 0 else _ALL))
                    if not word:
                        continue
                    for k in range(DIRECTIONS):
                        along[k] = np.float32(x - px) * COS[k] + np.float32(y - py) * SIN[k]
                    last = -1
                    while word:
                        bit = np.uint64(trailing_zeros(word))
                        word &= word - np.uint64(1)
                        z = (64 * half + np.int64(bit) + 0.5) * VOXEL_M
                        s = slice_at(z, base, height)
                        if s == last or z > height + 0.1 or z < base - 0.1:
                            continue
                        last, is_new = s, np.int64((fresh >> bit) & np.uint64(1))
                        # The room's voxels count only inside the guess: they are mostly furniture.
                        beyond = further = doubtful = False
                        for k in range(DIRECTIONS):
                            beyond |= along[k] > gate[p, s, k]
                            doubtful |= along[k] > reach[p, s, k]
                            further |= along[k] > measured[p, s, k]
                        if not doubtful and s >= SLICES // 2:
                            counts[p, is_new] += 1
                        if is_new and further and not beyond and not _anothers(p, x, y, z, bodies, reach):
                            for k in range(DIRECTIONS):
                                measured[p, s, k] = max(measured[p, s, k], along[k])
