"""A calibration's figures for each camera, their limits, and what to do about one that is over its limit."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmptrack.geometry.poses import Pose
from mmptrack.session.camera import Camera
from mmptrack.settings.calibrate import CalibrationSettings

_USUAL_FOCAL_PX = 640
_HEAD_LIMIT_CM = 12.0
_COMFORTABLE = 0.6  # of a limit

Limits = dict[str, float]  # by field of `CameraFigures`, on its absolute value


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
    walked_m: float | None = None  # on paths that it shares with other cameras
    head_distance_cm: float | None = None  # between its walkers and theirs
    focal_px: float | None = None  # where it was estimated


def pitch_deg(world_from_camera: Pose) -> float:
    return float(-np.degrees(np.arcsin(np.clip(world_from_camera[2, 2], -1, 1))))


class Column(NamedTuple):
    heading: str  # short enough for a terminal
    words: str
    style: str
    unit: str = ""
    remedy: str = ""  # "{more}" is how to tie the camera more firmly

    def show(self, value: float | None) -> str:
        return "-" if value is None else f"{value:{self.style}} {self.unit}".rstrip()

    def show_limit(self, limit: float) -> str:
        return self.show(limit).removeprefix("+")


COLUMNS = {
    "height_m": Column("Height m", "Its height above the floor", ".3f", "m"),
    "pitch_deg": Column("Pitch deg", "How far it looks down", ".1f", "degrees"),
    "focal_px": Column("Focal px", "Its estimated focal length", ".0f", "px"),
    "markers": Column("Seen", "Its sightings of markers", "d"),
    "walked_m": Column("Walked m", "The paths that it shares with other cameras", ".0f", "m"),
    "reprojection_px": Column(
        "Corners px",
        "The error of its marker corners",
        ".2f",
        "px",
        "Check its color_intrinsics, and that the markers are flat and the cameras still.",
    ),
    "head_distance_cm": Column(
        "Heads cm",
        "The distance of its walkers from the others'",
        ".1f",
        "cm",
        "Check its depth_intrinsics and depth_unit_m, and that its clock does not drift.",
    ),
    "scale_error": Column(
        "Depth scale",
        "The error of its depth against the markers' distances",
        "+z.1%",
        "",
        "Check its depth_unit_m and the focal lengths in its intrinsics.",
    ),
    "floor_offset_cm": Column(
        "Floor cm",
        "The height of its floor above the common one",
        "+z.1f",
        "cm",
        "Check its depth_intrinsics and color_from_depth, and {more}.",
    ),
    "floor_tilt_deg": Column(
        "Tilt deg",
        "The tilt of its floor against the common one",
        ".2f",
        "degrees",
        "Check its depth_intrinsics and color_from_depth, and {more}.",
    ),
    "cloud_distance_cm": Column(
        "Clouds cm", "The distance of its cloud from the others'", ".1f", "cm", "Check its intrinsics, and {more}."
    ),
    "color_offset_cm": Column("Colour cm", "How far the device misstates its colour sensor, 2 m ahead", ".1f", "cm"),
    "uncertainty_cm": Column(
        "Uncertainty cm", "The uncertainty of its pose", ".1f", "cm", "To tie it more firmly, {more}."
    ),
}


def limits_of(camera: Camera, settings: CalibrationSettings, roughness: float) -> Limits:
    """Those on depth grow with the `roughness` of the rig's sensors."""
    return {
        "reprojection_px": settings.max_reprojection_px * max(1, camera.labelled.lens.fx / _USUAL_FOCAL_PX),
        "head_distance_cm": _HEAD_LIMIT_CM,
        "scale_error": settings.max_scale_error,
        "floor_offset_cm": 100 * settings.max_floor_offset_m * roughness,
        "floor_tilt_deg": settings.max_floor_tilt_deg,
        "cloud_distance_cm": 100 * settings.max_cloud_distance_m * roughness**2,
        "uncertainty_cm": 100 * settings.max_uncertainty_m,
    }


def shares(figures: CameraFigures, limits: Limits) -> dict[str, float]:
    """Each measured figure as a share of its limit."""
    return {key: abs(value) / limit for key, limit in limits.items() if (value := getattr(figures, key)) is not None}


def faults(name: str, figures: CameraFigures, limits: Limits) -> Iterator[str]:
    if figures.height_m <= 0:
        yield f"{name} comes out under the floor. Lay some markers flat on the floor, face up."
    for key, share in shares(figures, limits).items():
        if share > 1:
            yield f"{name}: {_statement(key, figures, limits)}. {_remedy(key, figures)}"


def weakest(figures: Mapping[str, CameraFigures], limits: Mapping[str, Limits]) -> str | None:
    """The camera that comes nearest to a limit, or goes farthest past one, and what to do."""
    measured = [(share, name, key) for name, own in figures.items() for key, share in shares(own, limits[name]).items()]
    if not measured:
        return None
    share, name, key = max(measured)
    remedy = _remedy(key, figures[name])
    if share <= 1:
        remedy = "It can stay as it is." if share < _COMFORTABLE else f"That is good enough to use. {remedy}"
    subject = f"The weakest camera is {name}" if len(figures) > 1 else f"The weakest figure of {name}"
    return f"{subject}: {_statement(key, figures[name], limits[name])}. {remedy}"


def _statement(key: str, figures: CameraFigures, limits: Limits) -> str:
    column = COLUMNS[key]
    words = column.words[0].lower() + column.words[1:]
    return f"{words} is {column.show(getattr(figures, key))}, and the limit is {column.show_limit(limits[key])}"


def _remedy(key: str, figures: CameraFigures) -> str:
    where = "where both it and its neighbours see"
    more = f"add larger markers, well apart, {where} them" if figures.markers else f"walk for longer {where} you"
    return COLUMNS[key].remedy.format(more=more)


def measured_columns(figures: Mapping[str, CameraFigures]) -> dict[str, Column]:
    return {
        key: column
        for key, column in COLUMNS.items()
        if any(getattr(each, key) is not None and (key != "markers" or each.markers) for each in figures.values())
    }


def tabulate(figures: Mapping[str, CameraFigures]) -> list[list[str]]:
    """Headings, then a row for each camera."""
    columns = measured_columns(figures)
    rows = [
        [name, *(column._replace(unit="").show(getattr(own, key)) for key, column in columns.items())]
        for name, own in figures.items()
    ]
    return [["Camera", *(column.heading for column in columns.values())], *rows]
