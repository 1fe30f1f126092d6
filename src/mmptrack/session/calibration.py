"""`calibration.json`: where each camera stands."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pydantic

from mmptrack.documents import Document, read_json
from mmptrack.errors import MmptrackError
from mmptrack.files import write_text
from mmptrack.geometry.poses import Pose, invert
from mmptrack.session.camera import Camera
from mmptrack.session.fields import MAX_CAMERAS, CameraName, PoseRows, pose_of

if TYPE_CHECKING:
    from mmptrack.session.session import Session

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Calibration:
    poses: dict[str, Pose]  # `world_from_color`, but `world_from_depth` for the cameras in `of_depth`
    of_depth: frozenset[str] = frozenset()
    extras: dict[str, dict[str, Any]] = field(default_factory=dict)  # further JSON for each camera

    @classmethod
    def from_color_poses(
        cls,
        poses: Mapping[str, Pose],
        extras: Mapping[str, dict[str, Any]] | None = None,
        depth_only: Iterable[str] = (),
    ) -> Self:
        """The cameras named in `depth_only` have no colour: theirs is the pose of the depth sensor."""
        return cls(dict(poses), frozenset(depth_only), dict(extras or {}))

    def world_from_depth(self, camera: Camera) -> Pose:
        pose = self.poses[camera.name]
        return pose if camera.name in self.of_depth else pose @ camera.color_from_depth

    def world_from_color(self, camera: Camera) -> Pose:
        pose = self.poses[camera.name]
        return pose @ invert(camera.color_from_depth) if camera.name in self.of_depth else pose

    def world_from_labelled(self, camera: Camera) -> Pose:
        return self.world_from_color(camera) if camera.color is not None else self.world_from_depth(camera)


class _Entry(Document):
    model_config = pydantic.ConfigDict(extra="allow")

    world_from_color: PoseRows | None = None
    world_from_depth: PoseRows | None = None

    @pydantic.model_validator(mode="after")
    def _has_one_pose(self) -> Self:
        if (self.world_from_color is None) == (self.world_from_depth is None):
            others = "".join(f"; {key!r} is neither" for key in list(self.model_extra or {})[:1])
            raise ValueError(f"give exactly one of world_from_color and world_from_depth{others}")
        return self


class _File(Document):
    model_config = pydantic.ConfigDict(extra="ignore")

    version: int = FORMAT_VERSION
    cameras: dict[CameraName, _Entry] = pydantic.Field(min_length=1, max_length=MAX_CAMERAS)


def read_calibration(path: Path) -> Calibration:
    cameras = read_json(path, _File).cameras
    return Calibration(
        {name: pose_of(entry.world_from_color or entry.world_from_depth or []) for name, entry in cameras.items()},
        frozenset(name for name, entry in cameras.items() if entry.world_from_depth),
        {name: entry.model_extra for name, entry in cameras.items() if entry.model_extra},
    )


def write_calibration(path: Path, calibration: Calibration) -> None:
    cameras = {
        name: {
            "world_from_depth" if name in calibration.of_depth else "world_from_color": pose.tolist(),
            **calibration.extras.get(name, {}),
        }
        for name, pose in calibration.poses.items()
    }
    text = json.dumps({"version": FORMAT_VERSION, "cameras": cameras}, indent=2, ensure_ascii=False, allow_nan=False)
    one_row_a_line = re.sub(r"\[\n[-+\d\s.,e]*\]", lambda row: json.dumps(json.loads(row[0])), text)
    write_text(path, one_row_a_line + "\n")


def check_calibration(calibration: Calibration, session: "Session", path: Path) -> None:
    """Refuse a calibration that is not of this session's cameras. It may hold further cameras."""
    if missing := [name for name in session.cameras if name not in calibration.poses]:
        raise MmptrackError(
            f"{path} has no pose for {', '.join(missing)} of {session.folder}; it calibrates "
            f"{', '.join(calibration.poses)}. Give the cameras the same names in both, name another file with "
            "--calibration, or run `mmptrack calibrate`."
        )
