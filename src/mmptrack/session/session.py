"""A session: one recording by a rig of cameras."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.documents import read_yaml
from mmptrack.errors import MmptrackError
from mmptrack.session.camera import Camera
from mmptrack.session.description import CameraEntry, Description, Markers
from mmptrack.session.discovery import discover_cameras
from mmptrack.session.locate import DESCRIPTION, RECORDINGS, find_description, is_session
from mmptrack.session.problems import warn
from mmptrack.session.readers.table import reader_for
from mmptrack.session.timeline import Mend, Timeline, build_timeline

_PATH_KEYS = ("recording", "device_calibration", "depth", "color", "timestamps", "color_timestamps", "detections")


@dataclass(frozen=True, eq=False)
class Session:
    folder: Path
    cameras: dict[str, Camera]
    markers: Markers = field(default_factory=Markers)
    zones: tuple[NDArray[np.float64], ...] = ()  # excluded polygons of the floor, each (corners, 2) in metres
    discovered: Mapping[str, CameraEntry] = field(default_factory=dict)  # where session.yaml lists no cameras
    mends: Mapping[str, Mend] = field(default_factory=dict)  # by camera

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def has_depth(self) -> bool:
        return any(camera.depth is not None for camera in self.cameras.values())

    @cached_property
    def timeline(self) -> Timeline:
        """Raises unless the cameras' clocks are tied together."""
        return build_timeline(list(self.cameras.values()), self.folder / DESCRIPTION).mended(self.mends)

    def mended(self, mends: Mapping[str, Mend]) -> "Session":
        return self if mends == self.mends else replace(self, mends=mends)


def open_session(folder: Path, quiet: bool = False) -> Session:
    """Unless `quiet`, logs the problems that do not stop the session from being used."""
    folder = folder if folder.name else folder.absolute()  # "." reads badly in a message
    if not is_session(folder):
        fault = f"holds neither {RECORDINGS} nor a {DESCRIPTION}" if folder.is_dir() else "is not a folder"
        raise MmptrackError(f"{folder.resolve()} {fault}. Name the folder of one recording.")
    source = find_description(folder)
    description = read_description(folder)
    cameras, discovered = {}, {} if description.cameras else discover_cameras(folder)
    for name, entry in (description.cameras or discovered).items():
        cameras[name] = _open_camera(name, entry, folder, description.fps, f"{source or folder}: cameras.{name}")
    if not quiet:
        warn(problem for camera in cameras.values() for problem in camera.problems)
    if any(camera.detections for camera in cameras.values()):
        from mmptrack.session.readers.detections import run_to_the_end

        run_to_the_end(cameras.values())
    zones = tuple(np.array(zone.exclude) for zone in description.zones.values() if zone.exclude)
    return Session(folder, cameras, description.markers, zones, discovered)


def read_description(folder: Path) -> Description:
    source = find_description(folder)
    return read_yaml(source, Description) if source else Description()


def description_digest(folder: Path) -> str:
    """Of all in `session.yaml` that labels depend on. Moving the recordings leaves it the same."""
    description = read_description(folder)
    excluded = {name: zone for name, zone in description.zones.items() if zone.exclude}
    meant = description.model_copy(update={"zones": excluded}).model_dump(
        exclude={"environment": True, "markers": True, "cameras": {"__all__": set(_PATH_KEYS)}}, exclude_defaults=True
    )
    return hashlib.sha256(json.dumps(meant, sort_keys=True).encode()).hexdigest()[:16]


def _open_camera(name: str, entry: CameraEntry, folder: Path, fps: float | None, where: str) -> Camera:
    paths = {key: _find(folder, text, f"{where}.{key}") for key in _PATH_KEYS if (text := getattr(entry, key))}
    camera = reader_for(paths).load().open_camera(name, entry, paths, fps, where)
    return replace(camera, time_offset_s=entry.time_offset_s, detections=paths.get("detections"))


def _find(folder: Path, text: str, where: str) -> Path:
    """A path that was typed on Windows works elsewhere too."""
    for path in (folder / text, folder / text.replace("\\", "/")):
        if path.is_dir() or path.is_file():
            return path
    raise MmptrackError(f"{where}: there is no {folder / text}. Paths are absolute, or relative to {DESCRIPTION}.")
