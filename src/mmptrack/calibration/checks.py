"""Measuring a calibration against its recording."""

from collections.abc import Iterator, Mapping
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.poses.graph import Rig
from mmptrack.calibration.room.surfaces import Surface, match, noise_m
from mmptrack.geometry.planes import GROUND, grow_plane, height, move_plane, on_plane
from mmptrack.geometry.poses import Pose, invert
from mmptrack.session.camera import Camera

_RANGE_M = 5.0
_MIN_PATCHES = 150


def floor_fit(world_from_depth: Pose, surface: Surface) -> tuple[float, float] | None:
    """How high above Z = 0, in metres, and how tilted, in degrees, this camera sees the floor."""
    near = surface.points[:, 2] < _RANGE_M
    points, normals = surface.points[near], surface.normals[near]
    ground = plane = move_plane(invert(world_from_depth), GROUND)
    for slack_m in (0.15, 0.06, 0.01):
        tolerance = slack_m + 2 * noise_m(points[:, 2])
        plane = grow_plane(plane, points, normals, tolerance, rounds=3)
    floor = points[on_plane(plane, points, normals, tolerance)]
    # A strip of floor does not show its tilt.
    if len(floor) < _MIN_PATCHES or np.linalg.eigvalsh(np.cov(floor.T))[1] < 0.15**2:
        return None
    return float(np.median(height(ground, floor))), float(np.degrees(np.arccos(np.clip(plane[:3] @ ground[:3], -1, 1))))


def cloud_distances_m(world_from_depth: Mapping[str, Pose], surfaces: Mapping[str, Surface]) -> dict[str, float]:
    """From each camera's static surfaces to those of the others: the median for level or for upright ones.

    The worse of the two counts, since a floor that fits hides any shift along it.
    """
    found: dict[str, list[NDArray[np.float64]]] = {name: [] for name in surfaces}
    for a, b in permutations(surfaces, 2):
        near = np.flatnonzero(surfaces[a].points[:, 2] < _RANGE_M)[::2]
        b_from_a = invert(world_from_depth[b]) @ world_from_depth[a]
        pairs = match(surfaces[a].points[near], surfaces[a].normals[near], b_from_a, surfaces[b], within_m=0.3)
        level = np.abs(pairs.normals @ world_from_depth[b][2, :3]) > 0.7
        rows = np.column_stack([np.abs(pairs.distance_m), level])[pairs.targets[:, 2] < _RANGE_M]
        found[a].append(rows)
        found[b].append(rows)
    distances = {}
    for name, parts in found.items():
        distance_m, level = np.concatenate(parts or [np.zeros((0, 2))]).T
        if kinds := [distance_m[level == kind] for kind in (0, 1) if np.sum(level == kind) >= _MIN_PATCHES]:
            distances[name] = max(float(np.median(kind)) for kind in kinds)
    return distances


def reprojection_px(rig: Rig) -> dict[str, float]:
    """The root mean square for each camera."""
    errors = rig.errors_px()
    return {
        name: float(np.sqrt(np.mean([error**2 for sighting, error in errors.items() if sighting.camera == name])))
        for name in {sighting.camera for sighting in errors}
    }


def odd_intrinsics(camera: Camera) -> Iterator[str]:
    """A principal point far from the middle is rare in a lens, and usual in numbers for another resolution."""
    for key, stream in (("color_intrinsics", camera.color), ("depth_intrinsics", camera.depth)):
        if stream is None:
            continue
        lens = stream.lens
        if max(abs(lens.cx / lens.width - 0.5), abs(lens.cy / lens.height - 0.5)) > 0.11:
            yield (
                f"{camera.name}: its {key} look like those of another image size, about {2 * lens.cx:.0f} x "
                f"{2 * lens.cy:.0f}, while its pictures are {lens.width} x {lens.height}. Unless the pictures are "
                "cropped, scale fx, fy, cx and cy to them."
            )
