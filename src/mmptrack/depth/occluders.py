"""The empty room as any camera sees it, from the points of all depth cameras."""

import math
from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.view import FLYING_JUMP, DepthView, is_flying
from mmptrack.geometry.lens import FX, Lens, pixel_of
from mmptrack.geometry.poses import Pose, invert, move
from mmptrack.jit import kernel

_FLOOR_M = 0.1  # lower points hide nobody
_MOUNT_M = 0.4  # nearer points are the camera itself, or the wall that it hangs on
_FAR = np.float32(1e6)
_BATCH = 256


def room_points(view: DepthView, depth_m: NDArray[np.float32]) -> NDArray[np.float32]:
    """(n, 4): world points of a depth picture, each with the width of the patch that it stands for."""
    stride = max(1, round(view.lens.fx / 200))
    depth_mm = (depth_m * 1000).clip(0, 65535).astype(np.uint16)
    return _points(depth_mm, view.lens.rays, view.world_from_depth, stride, view.lens.fx)


def occluder_depth(
    name: str, lens: Lens, world_from_camera: Pose, points: Mapping[str, NDArray[np.float32]]
) -> NDArray[np.float32]:
    """For each pixel of that lens, the depth of what stands in the room; very far where nothing is known to.

    A camera's own depth has no calibration error, so the others only fill in what it does not see.
    """
    own, others = np.full((2, lens.height, lens.width), 2 * _FAR, np.float32)
    for source, cloud in points.items():
        splat(cloud, invert(world_from_camera), lens.parameters, own if source == name else others)
    # Seen from elsewhere, a camera's points leave gaps that the surface does not have.
    others = cv2.morphologyEx(others, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return np.where(own <= _FAR, own, others)


@kernel
def _points(
    depth_mm: NDArray[np.uint16], rays: NDArray[np.float32], m: Pose, stride: int, f: float
) -> NDArray[np.float32]:
    points, count = np.empty((depth_mm.size, 4), np.float32), 0
    readings, width = depth_mm.reshape(-1), depth_mm.shape[1]
    for v in range(0, depth_mm.shape[0], stride):
        for u in range(0, depth_mm.shape[1], stride):
            d, x, y = depth_mm[v, u] / 1000, rays[v, u, 0], rays[v, u, 1]
            if d > 0 and not math.isnan(x) and not is_flying(readings, v * width + u, width, FLYING_JUMP):
                points[count, 0], points[count, 1], points[count, 2] = move(m, d * x, d * y, d)
                points[count, 3] = stride * d / f * (1 + 0.5 * (x * x + y * y))
                count += 1
    return points[:count]


@kernel
def splat(points: NDArray[np.float32], m: Pose, p: NDArray[np.float64], depth: NDArray[np.float32]) -> None:
    """Draw points, as `room_points` gives them, into a z-buffer, for `camera_from_world` m and lens parameters p.

    Two loops for each batch: one becomes vector instructions, and the other writes all over the picture.
    """
    height, width = depth.shape
    squares = np.empty((5, _BATCH), np.float32)
    lefts, rights, tops, bottoms, values = squares[0], squares[1], squares[2], squares[3], squares[4]
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        for n in range(len(batch)):
            x, y, z = move(m, batch[n, 0], batch[n, 1], batch[n, 2])
            u, v = pixel_of(x, y, z, p)
            radius = min(max(0.5, 0.55 * batch[n, 3] * p[FX] / z), 8.0)
            lefts[n], rights[n] = max(np.ceil(u - radius), 0.0), min(np.floor(u + radius), width - 1.0)
            tops[n], bottoms[n] = max(np.ceil(v - radius), 0.0), min(np.floor(v + radius), height - 1.0)
            values[n] = math.nan if z <= _MOUNT_M else z if batch[n, 2] > _FLOOR_M else _FAR
        for n in range(len(batch)):
            if not ((lefts[n] <= rights[n]) & (tops[n] <= bottoms[n]) & (values[n] > 0)):
                continue
            left, right = np.uint32(lefts[n]), np.uint32(rights[n])
            for row in range(np.uint32(tops[n]), np.uint32(bottoms[n]) + np.uint32(1)):
                line = depth[row]
                # Most squares are one or two cells wide, and a loop of such a length is often mispredicted.
                line[left], line[right] = min(line[left], values[n]), min(line[right], values[n])
                for column in range(left + 1, right):
                    line[column] = min(line[column], values[n])
