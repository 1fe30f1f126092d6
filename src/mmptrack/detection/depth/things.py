"""What differs from the empty room in a frame, as each camera's cells see it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.occluders import splat
from mmptrack.depth.viewpoint import Viewpoint
from mmptrack.detection.depth.network import NO_PREDICTIONS
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M, Columns, Grid
from mmptrack.geometry.shapes import Bodies, X, Y, beyond_m, footprints_of
from mmptrack.jit import bare_kernel, kernel, trailing_zeros

_OWN_M = 0.1  # what changed this near a body's footprint is the body
_EVERY_OTHER = np.uint64(0x5555555555555555)
_NEAR = np.ones((5, 5), np.uint8)
_NO_BODIES = np.empty((0, 4))


def find_things(
    scene: Scene, bodies: Bodies = _NO_BODIES, support: NDArray[np.float32] = NO_PREDICTIONS.support
) -> NDArray[np.float32]:
    """What changed and is none of those bodies, such as a door or a cart, as points for `drawn`."""
    return _things(scene.changed.columns, scene.changed.cells, scene.room.grid, bodies, support)


def drawn(
    things: NDArray[np.float32], view: Viewpoint, over_m: NDArray[np.float32] | None = None
) -> NDArray[np.float32]:
    """A z-buffer of the things: alone, or in a copy of another."""
    depth_m = np.full_like(view.room_m, np.inf) if over_m is None else over_m.copy()
    splat(things, view.camera_from_world, view.cell_lens, depth_m)
    return depth_m


def near_cells(depth_m: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Those that may show what was drawn, of which depth sees only a part."""
    return cv2.dilate(np.isfinite(depth_m).view(np.uint8), _NEAR) > 0


@kernel
def _things(
    columns: Columns, cells: NDArray[np.int32], grid: Grid, bodies: Bodies, support: NDArray[np.float32]
) -> NDArray[np.float32]:
    points, count = np.empty((64 * len(cells), 4), np.float32), 0
    footprints, owner = footprints_of(support), 0
    for cell in cells:
        i, j = divmod(cell, columns.shape[1])
        x, y = grid.origin_m[X] + (i + 0.5) * VOXEL_M, grid.origin_m[Y] + (j + 0.5) * VOXEL_M
        someone, owner = _is_of_a_body(x, y, bodies, footprints, owner)
        for half in range(0 if someone else 2):
            # One point for each pair of filled voxels, which also leaves out stray ones.
            pairs = columns[i, j, half] & (columns[i, j, half] >> np.uint64(1)) & _EVERY_OTHER
            while pairs:
                z = (64 * half + np.int64(trailing_zeros(pairs)) + 1) * VOXEL_M
                points[count, 0], points[count, 1], points[count, 2], points[count, 3] = x, y, z, 2 * VOXEL_M
                pairs &= pairs - np.uint64(1)
                count += 1
    return points[:count]


@bare_kernel
def _is_of_a_body(x: float, y: float, bodies: Bodies, footprints: NDArray[np.float32], p: int) -> tuple[bool, int]:
    """And of which. The search begins at body p, since cells come in the order of pixels."""
    for _ in range(len(bodies)):
        dx, dy = x - bodies[p, X], y - bodies[p, Y]
        if dx * dx + dy * dy < 2 and beyond_m(footprints[p], dx, dy) < _OWN_M:
            return True, p
        p = p + 1 if p + 1 < len(bodies) else 0
    return False, p
