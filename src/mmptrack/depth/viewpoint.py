"""A camera's labelled picture as a coarse grid of cells, and what is known of each cell's line of sight."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background
from mmptrack.depth.occluders import occluder_depth, room_points
from mmptrack.depth.view import DepthView
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera

_CELLS = 214  # along the longer side of the picture


class Viewpoint(NamedTuple):
    """One camera's labelled picture, in the form that kernels take."""

    lens: NDArray[np.float64]
    camera_from_world: Pose
    world_from_camera: Pose
    right: float
    bottom: float
    cell_px: float
    cell_lens: NDArray[np.float64]
    rays: NDArray[np.float32]  # of each cell
    room_m: NDArray[np.float32]  # the depth of what stands in each cell
    clear_m: NDArray[
        np.float32
    ]  # how far each cell is known to see; `look` adds what it learns, unless that is negative
    changed: NDArray[np.bool_]  # the cells in which this frame's colour picture shows someone; empty if not looked at


class Readings(NamedTuple):
    """A camera's own depth picture of one frame, as its labelled picture's cells find it."""

    depth: NDArray[np.uint16]
    near: NDArray[np.uint16]  # as in `Background`
    far: NDArray[np.uint16]
    unit_m: float
    world_from_depth: Pose
    rays: NDArray[np.int32]  # packed
    pixels: NDArray[np.float32]  # for each cell, u and v at infinity, and their parallax at 1 m

    @staticmethod
    def of(view: DepthView, background: Background, viewpoint: Viewpoint) -> "Readings":
        """Of the empty room. A frame's picture replaces `depth`."""
        depth_from_camera = view.depth_from_world @ viewpoint.world_from_camera
        far, near = (view.lens.project(transform(depth_from_camera, z * viewpoint.rays)) for z in (1e3, 2.0))
        pixels = np.dstack([far + 0.5, 2 * (near - far)]).astype(np.float32)
        limits = background.depth, background.near, background.far
        return Readings(*limits, view.unit_m, view.world_from_depth, view.packed_rays, pixels)

    def room_m(self) -> NDArray[np.float32]:
        """The depth of each cell, or 0."""
        u, v = np.nan_to_num(self.pixels[..., :2] - 0.5, nan=-1).transpose(2, 0, 1)
        return cv2.remap(self.depth, u, v, cv2.INTER_NEAREST) * np.float32(self.unit_m)


_NO_PIXELS, _NO_CELLS = np.zeros((0, 0), np.uint16), np.zeros((0, 0, 0), np.float32)
NO_READINGS = Readings(_NO_PIXELS, _NO_PIXELS, _NO_PIXELS, 0.0, np.eye(4), np.zeros(0, np.int32), _NO_CELLS)


def cell_lens(lens: Lens) -> tuple[int, Lens]:
    """The side of a cell in pixels, and the lens whose pixels are the cells."""
    side = math.ceil(max(lens.width, lens.height) / _CELLS)
    return side, lens.reduced(side)


def viewpoints(
    cameras: Mapping[str, Camera], calibration: Calibration, room_m: Mapping[str, NDArray[np.float32]]
) -> dict[str, Viewpoint]:
    """`room_m` is each depth camera's picture of the empty room."""
    points = {
        name: room_points(DepthView(camera.depth.lens, calibration.world_from_depth(camera)), room_m[name])
        for name, camera in cameras.items()
        if camera.depth is not None and name in room_m
    }
    found = {}
    for name, camera in cameras.items():
        lens, pose = camera.labelled.lens, np.array(calibration.world_from_labelled(camera), order="C")
        side, cells = cell_lens(lens)
        image = lens.parameters, np.array(invert(pose), order="C"), pose, lens.width - 1.0, lens.height - 1.0
        room = occluder_depth(name, cells, pose, points)
        found[name] = Viewpoint(
            *image, float(side), cells.parameters, cells.rays, room, np.zeros_like(room), np.zeros((0, 0), bool)
        )
    return found
