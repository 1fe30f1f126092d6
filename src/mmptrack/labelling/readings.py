"""The readings of one depth picture as points in the world, each with the person whom it belongs to."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background, learn_background
from mmptrack.depth.ownership import NOBODY, distance_to_body_m, owner_of
from mmptrack.depth.view import FLYING_JUMP, DepthView, is_flying
from mmptrack.geometry.lens import FX, pixel_of
from mmptrack.geometry.poses import Pose, move
from mmptrack.geometry.shapes import Bodies
from mmptrack.jit import bare_kernel, kernel
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera

_FOCAL_PX = 280  # a finer picture is thinned to about this
_REACH_M = 0.25  # how far outside its volume a changed reading may be a body's own
_SOLES_M = 0.04  # lower readings are the floor
_STILL_M, _STILL_SHARE = 0.04, 0.85  # how near a volume, and in how many of its sightings
_MOUNT_M = 0.3  # nearer points are the camera itself
_WIDEST_PX = 6.0


class FramePoints(NamedTuple):
    world_m: NDArray[np.float32]  # (n, 4): x, y, z, and the width of the patch that the point stands for
    owners: NDArray[np.int16]
    outside_m: NDArray[np.float32]  # of the owner's volume
    changed: NDArray[np.bool_]  # against the empty room
    pixels: NDArray[np.int32]  # counted row by row

    def only(self, kept: NDArray[np.bool_ | np.int32]) -> "FramePoints":
        rows = np.flatnonzero(kept) if kept.dtype == bool else kept
        return FramePoints(*(column.take(rows, axis=0) for column in self))  # type: ignore[arg-type]


def stored_room(camera: Camera, calibration: Calibration, room_m: NDArray[np.float32]) -> tuple[DepthView, Background]:
    """From a result's picture of the empty room."""
    assert camera.depth is not None
    view = DepthView(camera.depth.lens, calibration.world_from_depth(camera), camera.depth.unit_m)
    return view, learn_background((room_m[None] / view.unit_m).round().astype(np.uint16), view.unit_m)


def owned_points(
    view: DepthView, background: Background, depth: NDArray[np.uint16], bodies: Bodies, shapes: NDArray[np.int8]
) -> FramePoints:
    """Only a reading that differs from the background has an owner."""
    stride, support = max(1, round(view.lens.fx / _FOCAL_PX)), (shapes / 100).astype(np.float32)
    camera = view.lens.rays, view.world_from_depth, view.unit_m, view.lens.fx
    return FramePoints(*_points(depth, background.near, background.far, *camera, stride, bodies, support))


def without_still_people(
    view: DepthView, background: Background, samples: Iterable[tuple[NDArray[np.uint16], Bodies, NDArray[np.int8]]]
) -> Background:
    """Someone who hardly moves is part of the background. Forget each pixel that is read only from within a body."""
    nothing = replace(background, far=np.zeros_like(background.far))
    seen, owned = np.zeros((2, background.depth.size), np.int32)
    for depth, bodies, shapes in samples:
        unchanged = (background.near <= depth) & (depth <= background.far)
        points = owned_points(view, nothing, depth * unchanged, bodies, shapes)
        seen[points.pixels] += 1
        owned[points.pixels] += (points.owners != NOBODY) & (points.outside_m < _STILL_M)
    still = (owned > _STILL_SHARE * seen).reshape(background.depth.shape)
    return replace(background, far=background.far * ~still)


@kernel
def _points(
    depth: NDArray[np.uint16],
    near: NDArray[np.uint16],
    far: NDArray[np.uint16],
    rays: NDArray[np.float32],
    pose: Pose,
    unit_m: float,
    focal_px: float,
    stride: int,
    bodies: Bodies,
    support: NDArray[np.float32],
) -> tuple[NDArray[np.float32], NDArray[np.int16], NDArray[np.float32], NDArray[np.bool_], NDArray[np.int32]]:
    (height, width), readings, n = depth.shape, depth.reshape(-1), 0
    most = (height // stride + 1) * (width // stride + 1)
    world, owners, pixels = np.empty((most, 4), np.float32), np.empty(most, np.int16), np.empty(most, np.int32)
    outside, changed = np.zeros(most, np.float32), np.empty(most, np.bool_)
    for v in range(0, height, stride):
        for u in range(0, width, stride):
            d, across, down = depth[v, u] * unit_m, rays[v, u, 0], rays[v, u, 1]
            if d == 0 or math.isnan(across) or is_flying(readings, v * width + u, width, FLYING_JUMP):
                continue
            x, y, z = move(pose, d * across, d * down, d)
            world[n, 0], world[n, 1], world[n, 2] = x, y, z
            world[n, 3] = stride * d / focal_px * (1 + 0.5 * (across * across + down * down))
            changed[n] = z > _SOLES_M and not near[v, u] <= depth[v, u] <= far[v, u]
            owner = owner_of(x, y, z, pose, bodies, support, _REACH_M) if changed[n] else NOBODY
            if owner != NOBODY:
                outside[n] = distance_to_body_m(x, y, z, pose, bodies[owner], support[owner])
            owners[n], pixels[n] = owner, v * width + u
            n += 1
    return world[:n], owners[:n], outside[:n], changed[:n], pixels[:n]


@bare_kernel
def draw_points(
    world_m: NDArray[np.float32],
    values: NDArray[np.int32],
    camera_from_world: Pose,
    lens: NDArray[np.float64],
    z_m: NDArray[np.float32],
    drawn: NDArray[np.int32],
) -> None:
    """Z-buffer splatting: each pixel of `drawn` takes the value of the nearest point that covers it."""
    height, width = z_m.shape
    for n in range(len(world_m)):
        x, y, z = move(camera_from_world, world_m[n, 0], world_m[n, 1], world_m[n, 2])
        u, v = pixel_of(x, y, z, lens)
        radius = min(max(0.5, 0.55 * world_m[n, 3] * lens[FX] / z), _WIDEST_PX)
        if z > _MOUNT_M and -radius < u < width + radius and -radius < v < height + radius:
            for row in range(max(0, math.ceil(v - radius)), min(height, math.floor(v + radius) + 1)):
                for column in range(max(0, math.ceil(u - radius)), min(width, math.floor(u + radius) + 1)):
                    if z < z_m[row, column]:
                        z_m[row, column], drawn[row, column] = z, values[n]
