"""A simulated camera's pictures as files: a Kinect's MKV, or folders of images."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.files import write_text
from mmptrack.geometry.lens import Lens
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.matroska import TrackEntry, depth_bytes, writing_matroska
from mmptrack.simulation.scenario import SimulatedCamera

_FIRST_FRAME_US = 266_667
_SUBORDINATE_STEP_US = 160

Sink = Callable[[float, Mapping[str, bytes]], None]
"""Takes a capture's time in seconds, and its encoded `DEPTH` and `COLOR` pictures."""


@dataclass(frozen=True)
class Output:
    encode_depth: Callable[[NDArray[np.uint16]], bytes]
    writing: Callable[[Path, SimulatedCamera, int, SimulationSettings], AbstractContextManager[Sink]]
    describe: Callable[[SimulatedCamera], dict[str, Any]]  # its entry in session.yaml


@contextmanager
def _writing_mkv(folder: Path, camera: SimulatedCamera, number: int, settings: SimulationSettings) -> Iterator[Sink]:
    device, delay_us = camera.device, _SUBORDINATE_STEP_US * number
    tags = {
        "K4A_DEVICE_SERIAL_NUMBER": str(device.serial),
        "K4A_START_OFFSET_NS": str((_FIRST_FRAME_US + delay_us) * 1000),
        "K4A_WIRED_SYNC_MODE": "SUBORDINATE" if number else "MASTER",
    }
    if number:
        tags["K4A_SUBORDINATE_DELAY_NS"] = str(delay_us * 1000)
    if camera.color and camera.depth:
        tags["K4A_DEPTH_DELAY_NS"] = "0"
    tracks, color, depth = [], device.color_lens, device.depth_lens
    if camera.color:
        tracks.append(
            TrackEntry("COLOR", "MJPG", color.width, color.height, {"K4A_COLOR_MODE": f"MJPG_{settings.color}"})
        )
    if camera.depth:
        tracks.append(TrackEntry("DEPTH", "b16g", depth.width, depth.height, {"K4A_DEPTH_MODE": settings.sensor}))
    with writing_matroska(folder / f"{camera.name}.mkv", tracks, settings.fps, tags, device.factory_json) as writer:
        yield lambda time_s, images: writer.write(round(time_s * 1e6), images)


@contextmanager
def _writing_folders(
    folder: Path, camera: SimulatedCamera, number: int, settings: SimulationSettings
) -> Iterator[Sink]:
    times_s: list[float] = []

    def write(time_s: float, images: Mapping[str, bytes]) -> None:
        for name, image in images.items():
            path = folder / camera.name / name.lower() / f"{len(times_s):06d}.{'png' if name == 'DEPTH' else 'jpg'}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(image)
        times_s.append(time_s)

    yield write
    write_text(folder / camera.name / "times.txt", "".join(f"{time_s:.6f}\n" for time_s in times_s))


def _intrinsics(lens: Lens) -> dict[str, Any]:
    focal = {name: float(getattr(lens, name)) for name in ("fx", "fy", "cx", "cy")}
    return {"width": lens.width, "height": lens.height, **focal, "distortion": lens.coefficients.tolist()}


def _describe_folders(camera: SimulatedCamera) -> dict[str, Any]:
    entry: dict[str, Any] = {"timestamps": f"{camera.name}/times.txt"}
    for name, sensor in (("depth", camera.depth), ("color", camera.color)):
        if sensor:
            entry |= {name: f"{camera.name}/{name}", f"{name}_intrinsics": _intrinsics(sensor.view.lens)}
    if camera.color and camera.depth:
        entry["color_from_depth"] = camera.device.color_from_depth.tolist()
    return entry


def output_for(settings: SimulationSettings) -> Output:
    if settings.is_azure_kinect and settings.format != "folders":
        return Output(depth_bytes, _writing_mkv, lambda camera: {"recording": f"{camera.name}.mkv"})
    return Output(lambda depth: cv2.imencode(".png", depth)[1].tobytes(), _writing_folders, _describe_folders)
