"""What one depth camera saw during the calibration recording: the static room, and who moved through it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.room.fingerprint import coarse
from mmptrack.calibration.room.surfaces import Surface
from mmptrack.depth.background import learn_background, sample_depth
from mmptrack.errors import MmptrackError
from mmptrack.geometry.planes import Points
from mmptrack.rows import spread_indices
from mmptrack.session.camera import Camera

_SAMPLES = 16
_BODY_AREA_M2 = (0.1, 1.2)


@dataclass(frozen=True, eq=False)
class Scan:
    """In the depth camera's frame."""

    times_s: NDArray[np.float64]
    cells: NDArray[np.uint16]  # the `coarse` picture at each of those times
    room_m: NDArray[np.float32]
    surface: Surface
    movers: list[Points]  # things of a person's size that are not part of the room


def scan_camera(camera: Camera) -> Scan:
    stream = camera.depth
    assert stream is not None
    indices = spread_indices(len(stream), _SAMPLES)
    samples = sample_depth(stream, indices)
    room_m = learn_background(samples, stream.unit_m).depth * np.float32(stream.unit_m)
    if not room_m.any():
        raise MmptrackError(f"Camera {camera.name} has no depth readings. Check it with `mmptrack inspect`.")
    surface = Surface.from_depth(room_m, stream.lens)
    few = np.s_[:: surface.step, :: surface.step]
    pixel_m2 = surface.step**2 / (stream.lens.fx * stream.lens.fy)
    movers = [
        mover
        for sample in samples
        for mover in _movers(sample[few] * stream.unit_m, room_m[few], stream.lens.rays[few], pixel_m2)
    ]
    return Scan(stream.times_s[indices], coarse(samples, stream.lens), room_m, surface, movers)


def _movers(depth_m: NDArray, room_m: NDArray, rays: NDArray, pixel_m2: float) -> list[Points]:
    """`pixel_m2` is the area that a pixel covers at a depth of one metre."""
    square = np.ones((3, 3), np.uint8)
    even = cv2.dilate(depth_m, square) - depth_m < 0.3
    ahead = (depth_m > 0) & ((room_m == 0) | (depth_m < 0.95 * room_m - 0.05)) & even & ~np.isnan(rays[..., 0])
    count, labels, stats, _ = cv2.connectedComponentsWithStats(ahead.astype(np.uint8), connectivity=4)
    area_m2 = np.bincount(labels.ravel(), depth_m.ravel() ** 2, count) * pixel_m2
    sized = (area_m2 > _BODY_AREA_M2[0]) & (area_m2 < _BODY_AREA_M2[1]) & (stats[:, cv2.CC_STAT_AREA] > 60)
    return [rays[labels == label] * depth_m[labels == label, None] for label in np.flatnonzero(sized) if label]
