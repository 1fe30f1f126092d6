"""What each camera's labelled picture shows of each body, measured in the frame itself."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background
from mmptrack.depth.occluders import splat
from mmptrack.depth.rig import DepthRig
from mmptrack.depth.visibility import NO_READINGS, VISIBILITY, VISIBLE, WHOLE, Readings, Viewpoint, look, viewpoints
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M, Columns
from mmptrack.geometry.boxes import edge_shares
from mmptrack.geometry.shapes import Bodies, X, Y, beyond_m, pack
from mmptrack.jit import kernel, trailing_zeros

_OWN_M = 0.1  # what changed this near a body's footprint is the body
_EVERY_OTHER = np.uint64(0x5555555555555555)


@dataclass(frozen=True)
class SightingMeter:
    """Both are by camera, in the session's order."""

    views: dict[str, Viewpoint]
    readings: dict[str, Readings]  # of the depth cameras

    @staticmethod
    def of(rig: DepthRig, backgrounds: Mapping[str, Background]) -> "SightingMeter":
        room_m = {name: backgrounds[name].depth * np.float32(view.unit_m) for name, view in rig.views.items()}
        views = viewpoints(rig.session.cameras, rig.calibration, room_m)
        return SightingMeter(
            views, {name: Readings.of(view, backgrounds[name], views[name]) for name, view in rig.views.items()}
        )

    def measure(self, scene: Scene, bodies: Bodies, support: NDArray[np.float32]) -> NDArray[np.float64]:
        """(bodies, cameras, 5): the visibility, then the visible box's edges as shares of the whole box."""
        local = bodies - (*scene.room.grid.origin_m, 0, 0)
        things = _things(scene.changed.columns, scene.changed.cells, local, support.max(axis=1))
        things[:, :2] += scene.room.grid.origin_m
        depths = dict(zip(self.readings, scene.depths, strict=True))
        frame = bodies, pack(support), np.array([0, len(bodies)]), np.ones(1, bool)
        figures = np.empty((len(bodies), len(self.views), VISIBLE.stop))
        for number, (name, view) in enumerate(self.views.items()):
            splat(things, view.camera_from_world, view.cell_lens, room_m := view.room_m.copy())
            depth = depths.get(name)
            readings = NO_READINGS if depth is None else self.readings[name]._replace(depth=depth)
            figures[:, number] = look(view._replace(room_m=room_m), readings, *frame)
        rows = figures.reshape(-1, VISIBLE.stop)
        rows[:, VISIBLE] = edge_shares(rows[:, VISIBLE], rows[:, WHOLE])
        rows[np.isnan(rows[:, VISIBILITY]), VISIBILITY] = 0
        return figures[..., VISIBILITY:]


@kernel
def _things(
    columns: Columns, cells: NDArray[np.int32], bodies: Bodies, footprints: NDArray[np.float32]
) -> NDArray[np.float32]:
    """What changed and is nobody, such as a door or a cart, as points for `splat`. All is from the grid's origin."""
    points, count = np.empty((64 * len(cells), 4), np.float32), 0
    for cell in cells:
        i, j = divmod(cell, columns.shape[1])
        x, y, someone = (i + 0.5) * VOXEL_M, (j + 0.5) * VOXEL_M, False
        for p in range(len(bodies)):
            dx, dy = x - bodies[p, X], y - bodies[p, Y]
            someone = someone or (dx * dx + dy * dy < 2 and beyond_m(footprints[p], dx, dy) < _OWN_M)
        for half in range(0 if someone else 2):
            # One point for each pair of filled voxels, which also leaves out stray ones.
            pairs = columns[i, j, half] & (columns[i, j, half] >> np.uint64(1)) & _EVERY_OTHER
            while pairs:
                z = (64 * half + np.int64(trailing_zeros(pairs)) + 1) * VOXEL_M
                points[count, 0], points[count, 1], points[count, 2], points[count, 3] = x, y, z, 2 * VOXEL_M
                pairs &= pairs - np.uint64(1)
                count += 1
    return points[:count]
