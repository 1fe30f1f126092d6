"""A calibration's figures, and what is wrong with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.poses.graph import Rig
from mmptrack.calibration.room.surfaces import Surface, match, noise_m
from mmptrack.geometry.planes import GROUND, grow_plane, height, move_plane, on_plane
from mmptrack.geometry.poses import Pose, invert
from mmptrack.session.camera import Camera
from mmptrack.settings.calibrate import CalibrationSettings

_RANGE_M = 5.0
_MIN_PATCHES = 150
_USUAL_FOCAL_PX = 640


@dataclass(frozen=True)
class CameraFigures:
    """None where there was nothing to measure."""

    height_m: float
    pitch_deg: float  # below the horizon
    markers: int
    reprojection_px: float | None = None
    scale_error: float | None = None  # of its depth against the distances that the solved markers give
    floor_offset_cm: float | None = None
    floor_tilt_deg: float | None = None
    cloud_distance_cm: float | None = None
    color_offset_cm: float | None = None  # of the device's `color_from_depth`, two metres ahead
    uncertainty_cm: float | None = None


_COLUMNS = {
    "height_m": ("Height m", ".3f"),
    "pitch_deg": ("Pitch deg", ".1f"),
    "markers": ("Seen", "d"),
    "reprojection_px": ("Corners px", ".2f"),
    "scale_error": ("Depth scale", "+z.1%"),
    "floor_offset_cm": ("Floor cm", "+z.1f"),
    "floor_tilt_deg": ("Tilt deg", ".2f"),
    "cloud_distance_cm": ("Clouds cm", ".1f"),
    "color_offset_cm": ("Colour cm", ".1f"),
    "uncertainty_cm": ("Doubt cm", ".1f"),
}


def tabulate(figures: Mapping[str, CameraFigures]) -> list[list[str]]:
    """Headings, then a row for each camera. Columns with nothing in them are left out."""
    columns = [["Camera", *figures]]
    for key, (heading, style) in _COLUMNS.items():
        values = [getattr(camera, key) for camera in figures.values()]
        if any(value is not None for value in values):
            columns.append([heading, *("-" if value is None else format(value, style) for value in values)])
    return [list(row) for row in zip(*columns, strict=True)]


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


def faults(camera: Camera, figures: CameraFigures, settings: CalibrationSettings, roughness: float) -> Iterator[str]:
    """The limits on depth grow with the `roughness` of the rig's sensors."""
    name = camera.name
    limit_px = settings.max_reprojection_px * max(1, camera.labelled.lens.fx / _USUAL_FOCAL_PX)
    if figures.height_m <= 0:
        yield f"{name} comes out under the floor. Lay some markers flat on the floor, face up."
    if (figures.reprojection_px or 0) > limit_px:
        yield (
            f"{name}: marker corners are {figures.reprojection_px:.1f} px from where they should be (limit "
            f"{limit_px:.1f}). Check its color_intrinsics, and that the markers are flat and the cameras still."
        )
    if abs(figures.scale_error or 0) > settings.max_scale_error:
        yield (
            f"{name}: its depth reads {figures.scale_error:+.1%} against the distances of the markers. Check its "
            "depth_unit_m and the focal lengths in its intrinsics."
        )
    offset_cm, tilt_deg = figures.floor_offset_cm or 0, figures.floor_tilt_deg or 0
    if abs(offset_cm) > 100 * settings.max_floor_offset_m * roughness or tilt_deg > settings.max_floor_tilt_deg:
        yield (
            f"{name} sees the floor {offset_cm:+.1f} cm from the common one, and tilted by {tilt_deg:.1f} degrees. "
            "Check its depth_intrinsics and color_from_depth, and spread more markers over its view."
        )
    if (figures.cloud_distance_cm or 0) > (limit_cm := 100 * settings.max_cloud_distance_m * roughness**2):
        yield (
            f"{name}: its cloud lies {figures.cloud_distance_cm:.1f} cm from the others' (limit "
            f"{limit_cm:.1f}). Check its intrinsics, and add markers that it shares with them."
        )
    if (figures.uncertainty_cm or 0) > 100 * settings.max_uncertainty_m:
        yield (
            f"{name} is tied to the rig too weakly: it could be {figures.uncertainty_cm:.0f} cm out. Add larger "
            "markers, well apart, where both it and its neighbours see them."
        )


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
