"""`calibration.json`: where each camera stands, and the lenses that `calibrate` estimated."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pydantic
from numpy.typing import NDArray

from mmptrack.documents import Document, read_json
from mmptrack.errors import MmptrackError
from mmptrack.files import write_text
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.session.camera import Camera
from mmptrack.session.description import Intrinsics
from mmptrack.session.fields import MAX_CAMERAS, CameraName, PoseRows, pose_of
from mmptrack.session.locate import find_calibration

if TYPE_CHECKING:
    from mmptrack.session.session import Session

FORMAT_VERSION = 2
_VERSION_WITHOUT_LENSES = 1  # written where it suffices, so that earlier releases can read the file


@dataclass(frozen=True, eq=False)
class Calibration:
    poses: dict[str, Pose]  # `world_from_color`, but `world_from_depth` for the cameras in `of_depth`
    of_depth: frozenset[str] = frozenset()
    extras: dict[str, dict[str, Any]] = field(default_factory=dict)  # further JSON for each camera
    lenses: dict[str, Lens] = field(default_factory=dict)  # of colour cameras without stated intrinsics

    def moved(self, new_from_old: Pose) -> "Calibration":
        """The same rig in another world."""
        return replace(self, poses={name: new_from_old @ pose for name, pose in self.poses.items()})

    def with_camera_at(self, camera: Camera, world_from_depth: Pose) -> "Calibration":
        """What that camera saw from its former place is dropped."""
        pose = world_from_depth @ invert(self.world_from_depth(camera)) @ self.poses[camera.name]
        own = {key: value for key, value in self.extras.get(camera.name, {}).items() if key != "room"}
        return replace(self, poses=self.poses | {camera.name: pose}, extras=self.extras | {camera.name: own})

    def agrees_with(self, other: "Calibration", cameras: Iterable[Camera]) -> bool:
        """Whether both put those cameras' sensors in the same places, with the same estimated lenses."""
        return all(
            np.allclose(pose(self, camera), pose(other, camera), rtol=0, atol=1e-6)
            and self.lenses.get(camera.name) == other.lenses.get(camera.name)
            for camera in cameras
            for pose in (Calibration.world_from_depth, Calibration.world_from_color)
        )

    def color_from_depth(self, camera: Camera) -> Pose:
        """As `calibrate` measured it, or else as the device states it."""
        measured = self.extras.get(camera.name, {}).get("color_from_depth")
        both = camera.color is not None and camera.depth is not None
        return pose_of(measured) if measured and both else camera.color_from_depth

    def world_from_depth(self, camera: Camera) -> Pose:
        pose = self.poses[camera.name]
        return pose if camera.name in self.of_depth else pose @ self.color_from_depth(camera)

    def world_from_color(self, camera: Camera) -> Pose:
        pose = self.poses[camera.name]
        return pose @ invert(self.color_from_depth(camera)) if camera.name in self.of_depth else pose

    def world_from_labelled(self, camera: Camera) -> Pose:
        return self.world_from_color(camera) if camera.color is not None else self.world_from_depth(camera)


class _Entry(Document):
    model_config = pydantic.ConfigDict(extra="allow")

    world_from_color: PoseRows | None = None
    world_from_depth: PoseRows | None = None
    color_from_depth: PoseRows | None = None
    estimated_intrinsics: Intrinsics | None = None

    @pydantic.model_validator(mode="after")
    def _has_one_pose(self) -> Self:
        if (self.world_from_color is None) == (self.world_from_depth is None):
            others = "".join(f"; {key!r} is neither" for key in list(self.model_extra or {})[:1])
            raise ValueError(f"give exactly one of world_from_color and world_from_depth{others}")
        return self

    def extras(self) -> dict[str, Any]:
        return self.model_dump(
            exclude={"world_from_color", "world_from_depth", "estimated_intrinsics"}, exclude_unset=True
        )


class _File(Document):
    model_config = pydantic.ConfigDict(extra="ignore")

    version: int = FORMAT_VERSION
    cameras: dict[CameraName, _Entry] = pydantic.Field(min_length=1, max_length=MAX_CAMERAS)


def read_calibration(path: Path) -> Calibration:
    cameras = read_json(path, _File).cameras
    return Calibration(
        {name: pose_of(entry.world_from_color or entry.world_from_depth or []) for name, entry in cameras.items()},
        frozenset(name for name, entry in cameras.items() if entry.world_from_depth),
        {name: extras for name, entry in cameras.items() if (extras := entry.extras())},
        {name: entry.estimated_intrinsics.lens for name, entry in cameras.items() if entry.estimated_intrinsics},
    )


def write_calibration(path: Path, calibration: Calibration) -> None:
    lenses = {
        name: {"estimated_intrinsics": Intrinsics.of(lens).model_dump()} for name, lens in calibration.lenses.items()
    }
    cameras = {
        name: {
            "world_from_depth" if name in calibration.of_depth else "world_from_color": pose.tolist(),
            **lenses.get(name, {}),
            **calibration.extras.get(name, {}),
        }
        for name, pose in calibration.poses.items()
    }
    version = FORMAT_VERSION if lenses else _VERSION_WITHOUT_LENSES
    text = json.dumps({"version": version, "cameras": cameras}, indent=2, ensure_ascii=False, allow_nan=False)
    one_row_a_line = re.sub(r"\[\n[-+\d\s.,e]*\]", lambda row: json.dumps(json.loads(row[0])), text)
    write_text(path, one_row_a_line + "\n")


def load_calibration(session: "Session", path: Path | None = None) -> Calibration:
    """That file, or else the nearest, once it is known to suit the session."""
    path = path or find_calibration(session.folder)
    calibration = read_calibration(path)
    check_calibration(calibration, session, path)
    return calibration


def with_lenses(session: "Session", calibration: Calibration) -> "Session":
    """The session with the lenses that the calibration estimated. Raises unless every camera then has its own."""
    cameras = {name: _with_lens(camera, calibration.lenses.get(name)) for name, camera in session.cameras.items()}
    return session if cameras == session.cameras else replace(session, cameras=cameras)


def _with_lens(camera: Camera, estimated: Lens | None) -> Camera:
    lens = camera.labelled.lens
    if estimated is None and not camera.lens_known:
        raise MmptrackError(
            f"{camera.name} has no color_intrinsics in session.yaml, and its calibration holds no estimate of them. "
            "Run `mmptrack calibrate`, which estimates them, or give the intrinsics that its pose was found with."
        )
    if estimated is None or (camera.lens_known and estimated == lens):
        return camera
    if camera.lens_known:
        raise MmptrackError(
            f"{camera.name} has stated intrinsics, but was calibrated without them, and its pose suits only the lens "
            "that was estimated then. Run `mmptrack calibrate` again, or remove its color_intrinsics from session.yaml."
        )
    if (estimated.width, estimated.height) != (lens.width, lens.height):
        raise MmptrackError(
            f"{camera.name} recorded pictures of {lens.width} x {lens.height}, but its lens was estimated from ones of "
            f"{estimated.width} x {estimated.height}. Run `mmptrack calibrate` on a recording of the same size."
        )
    return camera.with_color_lens(estimated)


def check_calibration(calibration: Calibration, session: "Session", path: Path) -> None:
    """Refuse a calibration that is not of this session's cameras. It may hold further cameras."""
    if missing := [name for name in session.cameras if name not in calibration.poses]:
        raise MmptrackError(
            f"{path} has no pose for {', '.join(missing)} of {session.folder}; it calibrates "
            f"{', '.join(calibration.poses)}. Give the cameras the same names in both, name another file with "
            "--calibration, or run `mmptrack calibrate`."
        )
    for camera in session.cameras.values():
        _check_device(calibration, camera, path)
        _check_pose(calibration, camera, path)


def _check_device(calibration: Calibration, camera: Camera, path: Path) -> None:
    serials = {name: str(extra["serial"]) for name, extra in calibration.extras.items() if extra.get("serial")}
    if camera.serial and serials.get(camera.name, camera.serial) != camera.serial:
        owners = [name for name, serial in serials.items() if serial == camera.serial]
        cause = (
            f"That device was calibrated as {owners[0]}, so the files are swapped: rename them."
            if owners
            else "It is a calibration of other cameras: run `mmptrack calibrate` on a marker recording of this rig."
        )
        raise MmptrackError(
            f"{camera.name} was recorded by the device with serial {camera.serial}, but in {path} "
            f"it is {serials[camera.name]}. {cause}"
        )


def _check_pose(calibration: Calibration, camera: Camera, path: Path) -> None:
    """An inverted pose is still a pose. Only the floor that the camera sees can give it away."""
    sensor = "depth" if camera.name in calibration.of_depth else "color"
    where = f"{path}: cameras.{camera.name}.world_from_{sensor}"
    pose = calibration.poses[camera.name]
    points = _some_points(camera)
    points = points if sensor == "depth" else transform(calibration.color_from_depth(camera), points)
    z_m, inverse_z_m = transform(pose, points)[:, 2], transform(invert(pose), points)[:, 2]

    def share(chosen: NDArray[np.bool_]) -> float:
        return chosen.sum() / max(len(chosen), 1)

    inverse_on_floor = share(np.abs(inverse_z_m) < 0.1)
    inverse_fits = inverse_on_floor > 0.03 and share(inverse_z_m < -0.2) < 0.1 * inverse_on_floor
    if inverse_fits and (share(np.abs(z_m) < 0.1) < inverse_on_floor / 4 or share(z_m < -0.5) > 0.2):
        raise MmptrackError(
            f"{where} is inverted: only its inverse puts the floor at Z = 0. "
            "Give the pose that takes camera points to the world, whose last column is the camera's place."
        )
    faults = {
        "the camera at or below the floor": pose[2, 3] <= 0,
        "most of what the camera sees below the floor": share(z_m < -0.5) > 0.6,
        "nearly all that the camera sees above people's heads": share(z_m > 2.6) > 0.97,
    }
    if any(faults.values()):
        raise MmptrackError(
            f"{where} puts {max(faults, key=faults.__getitem__)}. The world has Z up and the floor at Z = 0. Check "
            "that the pose is not inverted, that depth_unit_m is right and that the camera has not moved."
        )


def _some_points(camera: Camera) -> NDArray[np.float64]:
    """A sparse cloud in the depth camera's frame, from the picture of a few that sees farthest: one may be covered."""
    if camera.depth is None:
        return np.empty((0, 3))
    pictures = (camera.depth.read(int(share * len(camera.depth))) for share in (0.05, 0.5, 0.95))
    unsaturated = (each * (each < np.iinfo(np.uint16).max) for each in pictures if each is not None)
    picture = max(unsaturated, key=lambda each: each[::8, ::8].sum(), default=None)
    if picture is None:
        return np.empty((0, 3))
    step = max(1, len(picture) // 40)
    rows, columns = step * np.array(np.nonzero(picture[::step, ::step]))
    rays = camera.depth.lens.unproject(np.column_stack([columns, rows]))
    points = rays * picture[rows, columns, None] * camera.depth.unit_m
    return points[np.isfinite(points).all(axis=1)]
