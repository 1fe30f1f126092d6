"""A scenario, written as an ordinary session with exact truth."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from mmptrack.annotations.exchange import users_files
from mmptrack.annotations.stamp import FRAMES, TRACKS, boxes_name
from mmptrack.annotations.truth import GROUPS, writing_truth
from mmptrack.errors import MmptrackError
from mmptrack.files import nearest_existing, read_text, require_writable, write_text
from mmptrack.parallel import ordered_map
from mmptrack.progress import Progress, silent
from mmptrack.session.calibration import Calibration, write_calibration
from mmptrack.session.locate import CALIBRATION, CORRECTIONS, DESCRIPTION
from mmptrack.settings.simulate import SimulationSettings
from mmptrack.simulation.outputs import output_for
from mmptrack.simulation.scenario import Scenario, make_scenario
from mmptrack.simulation.sensors.color import encode_jpeg
from mmptrack.simulation.sensors.markers import DICTIONARY
from mmptrack.simulation.sensors.render import Triangles
from mmptrack.simulation.sensors.rigs import displaced
from mmptrack.simulation.truth import TruthRow, box_rows, group_rows, track_rows

STAMP = "simulation.json"
_SIGNATURE = "mmptrack simulate"
_OURS = re.compile(r"cam\d+(\.mkv)?|\.\w{8}-cam\d+\.mkv|truth|annotations|session\.yaml|calibration\.json")
_MARKER_FRAMES = 10


def simulate(
    folder: Path, settings: SimulationSettings | None = None, workers: int | None = None, progress: Progress = silent
) -> Path:
    """Write a simulated session, and return its folder. The files depend on the settings alone.

    In the `session` layout that is `folder` itself, with a calibration. In the `project` layout it is `data/take`,
    beside the marker recording `data/calibration`, and the calibration is left for `calibrate` to find.
    """
    settings, folder = settings or SimulationSettings(), Path(folder)
    project = settings.layout == "project"
    takes = [folder / "data" / "take", folder / "data" / "calibration"] if project else [folder]
    for take in takes:
        _check_replaceable(take)
        require_writable(take)
    with threadpool_limits(1):
        scenario = make_scenario(settings)
        _check_space(takes[0], scenario, settings)
        for take in takes:
            _clear(take, settings)
        record(takes[0], scenario, settings, workers, progress)
        if project:
            _record_markers(takes[1], scenario, settings, workers)
        else:
            write_calibration(folder / CALIBRATION, _calibration(scenario, settings.calibration_error_m, settings.seed))
    return takes[0]


def record(
    folder: Path,
    scenario: Scenario,
    settings: SimulationSettings,
    workers: int | None = None,
    progress: Progress = silent,
) -> None:
    """Film a scenario into an empty folder."""
    output, names = output_for(settings), [camera.name for camera in scenario.cameras]
    with ExitStack() as stack:
        truth = stack.enter_context(writing_truth(folder / "truth", names))
        sinks = {
            camera.name: stack.enter_context(output.writing(folder, camera, number, settings))
            for number, camera in enumerate(scenario.cameras)
        }
        written = Counter[str]()
        shots = ordered_map(lambda frame: _shoot(scenario, settings, frame), range(settings.frames), workers)
        for frame, shot in enumerate(shots):
            truth[TRACKS].writerows(shot.tracks)
            truth[GROUPS].writerows(shot.groups)
            for name, images in shot.images.items():
                sinks[name](frame / settings.fps, images)
                truth[FRAMES].writerow((frame, f"{frame / settings.fps:.6f}", name, written[name]))
                truth[boxes_name(name)].writerows(shot.boxes[name])
                written[name] += 1
            progress("Simulating", frame + 1, settings.frames)
    write_calibration(folder / "truth" / CALIBRATION, _calibration(scenario))
    markers = {marker.id: marker.corners_m.tolist() for marker in scenario.markers}
    write_text(folder / "truth" / "markers.json", json.dumps({"version": 1, "corners_m": markers}))
    description = {
        "fps": settings.fps,
        "environment": settings.room,
        "markers": {"dictionary": DICTIONARY, "size_m": settings.marker_size_m},
        "cameras": {camera.name: output.describe(camera) for camera in scenario.cameras},
    }
    write_text(folder / DESCRIPTION, yaml.safe_dump(description, sort_keys=False, default_flow_style=None))


def true_masks(folder: Path, frames: Iterable[int]) -> Iterator[dict[str, NDArray[np.int32]]]:
    """For each of those frames of a simulated session, by camera: the id of the person in each pixel, or 0.

    They are drawn again from the session's settings, so the furniture and the bodies must be where they were.
    """
    settings = SimulationSettings(**json.loads(read_text(folder / STAMP, 2**20))["settings"])
    scenario = make_scenario(settings)
    for frame in frames:
        moment = scenario.play(frame / settings.fps)
        scene, ids = Triangles.of(moment), np.array([0, *(person.id for person in moment.people)], np.int32)
        yield {camera.name: ids[camera.labelled.owners(scene)] for camera in scenario.cameras}


@dataclass(frozen=True)
class _Shot:
    images: dict[str, dict[str, bytes]]  # by camera and track; a camera that missed the frame is absent
    tracks: list[TruthRow]
    groups: list[TruthRow]
    boxes: dict[str, list[TruthRow]]


def _shoot(scenario: Scenario, settings: SimulationSettings, frame: int) -> _Shot:
    rng, time_s = np.random.default_rng([settings.seed, frame, 1]), frame / settings.fps
    moment = scenario.play(time_s)
    scene, people = Triangles.of(moment), moment.people
    # Every camera has the first and the last frame, so that truth and a reader count the same frames.
    kept = rng.random(len(scenario.cameras)) >= settings.dropped * (0 < frame < settings.frames - 1)
    cameras = [camera for camera, keep in zip(scenario.cameras, kept, strict=True) if keep]
    images, extents = {camera.name: dict[str, bytes]() for camera in cameras}, {}
    depth_px = np.zeros(len(people), np.int64)
    for camera in cameras:
        if camera.depth:
            canvas, extents[camera.name] = camera.depth.view.render(scene)
            depth_mm, owners = camera.depth.measure(canvas, rng)
            depth_px += cv2.calcHist([owners], [0], None, [256], [0, 256]).ravel()[1 : len(people) + 1].astype(int)
            images[camera.name]["DEPTH"] = output_for(settings).encode_depth(depth_mm)
        if camera.color:
            picture, extents[camera.name] = camera.color.photograph(scene, rng)
            images[camera.name]["COLOR"] = encode_jpeg(picture)
    boxes = {c.name: box_rows(frame, people, depth_px, extents[c.name], c.labelled.lens) for c in cameras}
    return _Shot(images, track_rows(frame, time_s, people, depth_px), group_rows(frame, people), boxes)


def _record_markers(folder: Path, scenario: Scenario, settings: SimulationSettings, workers: int | None) -> None:
    frames = _MARKER_FRAMES * (4 if settings.people_among_markers else 1)
    if not settings.people_among_markers:
        empty = replace(scenario.play(0), people=(), props=tuple(door.opened(0) for door in scenario.room.doors))
        scenario = replace(scenario, play=lambda _: empty)
    record(folder, scenario, settings.model_copy(update={"duration_s": frames / settings.fps}), workers)


def _calibration(scenario: Scenario, error_m: float = 0.0, seed: int = 0) -> Calibration:
    rng, cameras = np.random.default_rng([seed, 0, 2]), scenario.cameras
    poses = {camera.name: displaced(camera.labelled.world_from_camera, error_m, rng) for camera in cameras}
    return Calibration(poses, frozenset(camera.name for camera in cameras if not camera.color))


def _check_replaceable(folder: Path) -> None:
    stamp = folder / STAMP
    ours = stamp.is_file() and _SIGNATURE in read_text(stamp, 2**20)
    if folder.exists() and not ours and (folder.is_file() or any(folder.iterdir())):
        raise MmptrackError(f"{folder} exists, and `simulate` did not write it. Name a new or an empty folder.")
    if (folder / CORRECTIONS).exists():
        raise MmptrackError(f"{folder} holds {CORRECTIONS}, which a new session would void. Name another folder.")
    if own := users_files(folder):
        raise MmptrackError(
            f"A new session would delete what was changed or added by hand: {', '.join(map(str, own[:5]))}"
            f"{' and more' if own[5:] else ''}. Move that away, or name another folder."
        )


def _earlier(folder: Path) -> list[Path]:
    """What an earlier simulation left in its folder, with the annotations made from it."""
    return [path for path in folder.glob("*") if _OURS.fullmatch(path.name)]


def _clear(folder: Path, settings: SimulationSettings) -> None:
    for path in _earlier(folder):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    stamp = {"version": 1, "written_by": _SIGNATURE, "settings": settings.model_dump(mode="json")}
    write_text(folder / STAMP, json.dumps(stamp, indent=1))


def _check_space(folder: Path, scenario: Scenario, settings: SimulationSettings) -> None:
    first = _shoot(scenario, settings, 0).images.values()
    needed = sum(len(image) for images in first for image in images.values()) * settings.frames
    free = shutil.disk_usage(nearest_existing(folder)).free
    free += sum(
        file.stat().st_size for path in _earlier(folder) for file in (path, *path.rglob("*.*")) if file.is_file()
    )
    if needed > free:
        raise MmptrackError(
            f"The session needs about {needed / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free. "
            "Shorten --duration, or name a folder on another disk."
        )
