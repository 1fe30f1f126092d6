"""The empty room as any camera sees it, from the points of all depth cameras."""

import math
from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.view import FLYING_JUMP, DepthView, is_flying
from mmptrack.geometry.lens import FX, Lens, pixel_of
from mmptrack.geometry.poses import Pose, invert, move
from mmptrack.jit import bare_kernel, kernel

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
    squares, depths = np.empty((4, _BATCH), np.int32), np.empty(_BATCH, np.float32)
    lefts, rights, tops, bottoms = squares[0], squares[1], squares[2], squares[3]
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH].reshape(-1)  # vector loads need a constant stride
        for n in range(len(batch) // 4):
            x, y, z = move(m, batch[4 * n], batch[4 * n + 1], batch[4 * n + 2])
            u, v = pixel_of(x, y, z, p)
            radius = min(max(0.5, 0.55 * batch[4 * n + 3] * p[FX] / z), 8.0)
            left, right = max(np.ceil(u - radius), 0.0), min(np.floor(u + radius), width - 1.0)
            top, bottom = max(np.ceil(v - radius), 0.0), min(np.floor(v + radius), height - 1.0)
            shows = (left <= right) & (top <= bottom) & (z > _MOUNT_M) & (not math.isnan(u))
            lefts[n], tops[n], rights[n], bottoms[n] = (left, top, right, bottom) if shows else (0.0, 0.0, 0.0, 0.0)
            depths[n] = np.inf if not shows else z if batch[4 * n + 2] > _FLOOR_M else _FAR
        for n in range(len(batch) // 4):
            if depths[n] < np.inf:
                _draw_square(squares[:, n], depths[n], depth)


@bare_kernel
def _draw_square(edges: NDArray[np.int32], z: np.float32, depth: NDArray[np.float32]) -> None:
    """Most are one or two cells wide, and loops of such a length are often mispredicted."""
    left, right, top, bottom = np.uint32(edges[0]), np.uint32(edges[1]), np.uint32(edges[2]), np.uint32(edges[3])
    if (right <= left + 1) & (bottom <= top + 1):
        a, b, c, d = depth[top, left], depth[top, right], depth[bottom, left], depth[bottom, right]
        depth[top, left], depth[top, right] = min(a, z), min(b, z)
        depth[bottom, left], depth[bottom, right] = min(c, z), min(d, z)
    else:
        for row in range(top, bottom + np.uint32(1)):
            for column in range(left, right + np.uint32(1)):
                depth[row, column] = min(depth[row, column], z)
