"""Fit each body's volume to its voxels. The network says which voxels are the body's, and supplies what is hidden."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import MARGIN, VOXEL_M, Columns
from mmptrack.geometry.shapes import COS, DIRECTIONS, SIN, SLICES, outside_m, slice_at
from mmptrack.jit import kernel

_GATE_SPREADS, _GATE_M = 4.0, 0.03  # how far outside the guessed volume a voxel may be, and still be the body's
_NOISE_M = 0.01  # by which the outermost voxel overshoots the surface
_ROOM_FLOOR_M = 0.1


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
    return _measure(scene.room.columns, scene.gone, scene.changed, local, reach, gate)


@kernel
def _anothers(
    p: int,
    x: float,
    y: float,
    z: float,
    bodies: NDArray[np.float64],
    reach: NDArray[np.float32],
    near: NDArray[np.int64],
) -> bool:
    mine = outside_m(reach[p], bodies[p, 2], bodies[p, 3], x - bodies[p, 0], y - bodies[p, 1], z)
    for q in near:
        if outside_m(reach[q], bodies[q, 2], bodies[q, 3], x - bodies[q, 0], y - bodies[q, 1], z) < mine:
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
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    measured = np.full(reach.shape, -9, np.float32)
    moving = np.zeros(len(bodies), np.float32)
    along = np.empty(DIRECTIONS, np.float32)
    for p in range(len(bodies)):
        px, py, base, height = bodies[p]
        apart = np.hypot(bodies[:, 0] - px, bodies[:, 1] - py)
        near = np.flatnonzero((apart > 0) & (apart < 1.5))
        ci, cj = int(px / VOXEL_M), int(py / VOXEL_M)
        east, north, west, south = [min(int(gate[p, :, 4 * k].max() / VOXEL_M) + 1, MARGIN - 1) for k in range(4)]
        new, old = 0, 0
        for i in range(ci - west, ci + east + 1):
            for j in range(cj - south, cj + north + 1):
                x, y = (i + 0.5) * VOXEL_M, (j + 0.5) * VOXEL_M
                for half in range(2):
                    fresh = changed[i, j, half]
                    word = fresh | (room[i, j, half] & ~gone[i, j, half])
                    if not word:
                        continue
                    for k in range(DIRECTIONS):
                        along[k] = (x - px) * COS[k] + (y - py) * SIN[k]
                    last = -1
                    while word:
                        bit = np.uint64(trailing_zeros(word))
                        word &= word - np.uint64(1)
                        z = (64 * half + np.int64(bit) + 0.5) * VOXEL_M
                        is_new = (fresh >> bit) & np.uint64(1)
                        s = slice_at(z, base, height)
                        if s == last or z > height + 0.1 or z < base - 0.1 or not (is_new or z > _ROOM_FLOOR_M):
                            continue
                        last = s
                        # The room's voxels count only inside the guess: they are mostly furniture.
                        limit = gate[p, s] if is_new else reach[p, s]
                        beyond = 0
                        for k in range(DIRECTIONS):
                            beyond += along[k] > limit[k]
                        if beyond or (len(near) and _anothers(p, x, y, z, bodies, reach, near)):
                            continue
                        if s >= SLICES // 2:
                            new, old = new + (is_new > 0), old + (is_new == 0)
                        if is_new:
                            for k in range(DIRECTIONS):
                                measured[p, s, k] = max(measured[p, s, k], along[k])
        moving[p] = new / max(1, new + old)
    return measured, moving
