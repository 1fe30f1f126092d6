"""What a camera's depth says of the markers that its colour sees."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.markers.sightings import MarkerSighting
from mmptrack.calibration.room.surfaces import noise_m
from mmptrack.geometry.planes import Plane, Points, height, move_plane
from mmptrack.geometry.poses import invert, transform
from mmptrack.rows import spread_indices
from mmptrack.session.camera import Camera

_PICTURES = 4
_MAX_DELAY_S = 0.1
_MIN_POINTS = 20


@dataclass(frozen=True, eq=False)
class Reading:
    points: Points  # on the marker, in the depth frame
    plane: Plane  # through them, in the colour frame
    range_m: float  # the colour frame's z of the marker's middle


def read_markers(
    camera: Camera, color_indices: NDArray[np.intp], sightings: Iterable[MarkerSighting]
) -> dict[MarkerSighting, Reading]:
    """From depth pictures of the same moments, since the marker may have been moved or held in a hand."""
    depth, color = camera.depth, camera.color
    if depth is None or color is None:
        return {}

    @lru_cache(maxsize=4 * _PICTURES)
    def picture_at(moment: int) -> NDArray[np.uint16] | None:
        delays_s = np.abs(depth.times_s - color.times_s[color_indices[moment]])
        return depth.read(int(delays_s.argmin())) if delays_s.min() < _MAX_DELAY_S else None

    readings = {}
    for sighting in sorted(sightings, key=lambda sighting: min(sighting.moments)):
        moments = sorted(sighting.moments)
        pictures = [picture_at(moments[index]) for index in spread_indices(len(moments), _PICTURES)]
        if reading := _read(camera, sighting, [picture for picture in pictures if picture is not None]):
            readings[sighting] = reading
    return readings


def _read(camera: Camera, sighting: MarkerSighting, pictures: list[NDArray[np.uint16]]) -> Reading | None:
    assert camera.depth is not None
    lens = camera.depth.lens
    a, b, c, d = sighting.rays
    middle = np.cross(np.cross(a, c), np.cross(b, d))
    middle /= middle[2]
    # Black ink often returns no depth, so take in the white margin.
    outline, range_m = middle + 1.15 * (sighting.rays - middle), 2.0
    for _ in range(3):
        quad = lens.project(transform(invert(camera.color_from_depth), outline * range_m))
        if not pictures or np.isnan(quad).any() or not lens.contains(quad.mean(axis=0)):
            return None
        mask = cv2.fillConvexPoly(np.zeros_like(pictures[0], np.uint8), (quad * 16).astype(np.int32), 1, shift=4)
        u, v = cv2.findNonZero(mask).reshape(-1, 2).T
        points = np.concatenate([lens.rays[v, u] * (p[v, u, None] * camera.depth.unit_m) for p in pictures])
        points = points[(points[:, 2] > 0) & ~np.isnan(points[:, 0])]
        if len(points) < max(_MIN_POINTS, 0.1 * len(u) * len(pictures)):
            return None
        range_m = float(np.median(points[:, 2]))

    for _ in range(3):
        plane = _plane_along_rays(points)
        off_m = np.abs(height(plane, points))
        points = points[off_m <= 3.5 * np.median(off_m) + 1e-4]
    if np.median(off_m) > 2 * noise_m(range_m):
        return None
    plane_in_color = move_plane(camera.color_from_depth, plane)
    range_m = float(-plane_in_color[3] / (plane_in_color[:3] @ middle))
    few = points[spread_indices(len(points), 100)]
    few *= (-plane[3] / (few @ plane[:3]))[:, None]
    return Reading(few, plane_in_color, range_m) if range_m > 0 else None


def _plane_along_rays(points: Points) -> Plane:
    """Depth errs along the ray. A fit across the plane would turn a small noisy patch toward the line of sight."""
    rays = points / points[:, 2:]
    inverse = np.linalg.lstsq(rays, 1 / points[:, 2])[0]
    return np.append(-inverse, 1) / np.linalg.norm(inverse)
