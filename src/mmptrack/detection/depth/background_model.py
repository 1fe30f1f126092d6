"""Step 1: sample the recording, to learn the empty room and to check that the cameras stand where they did."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.room.drift import check_camera, check_views
from mmptrack.calibration.room.overlap import StaticView
from mmptrack.depth.background import Background, learn_background, sample_depth
from mmptrack.detection.depth.still import Still, find_still_places
from mmptrack.errors import MmptrackError
from mmptrack.files import replacing
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.parallel import ordered_map
from mmptrack.pipeline.job import Job
from mmptrack.rows import spread_indices


@dataclass(frozen=True)
class BackgroundModel:
    room: Room
    still: Still
    _threads: threading.local = field(default_factory=threading.local)

    @property
    def scene(self) -> Scene:
        """This thread's own. Fresh memory for each stretch would cost as much as several frames."""
        if not hasattr(self._threads, "scene"):
            self._threads.scene = Scene(self.room)
        return self._threads.scene

    def save(self, path: Path) -> None:
        backgrounds = [np.stack(list(vars(background).values())) for background in self.room.backgrounds]
        with replacing(path) as scratch:
            np.savez(scratch, self.still.places, *backgrounds)

    @staticmethod
    def load(path: Path, job: Job) -> "BackgroundModel":
        with np.load(path) as stored:
            still_places, *backgrounds = stored.values()
        room = _room(job, [Background(*layers) for layers in backgrounds])
        return BackgroundModel(room, Still.at(still_places, room))


def take_survey(job: Job, workers: int | None) -> BackgroundModel:
    backgrounds, views, readings = zip(*ordered_map(lambda name: _sample(job, name), job.streams, workers), strict=True)
    if not any(readings):
        raise MmptrackError(f"No depth picture of {job.session.folder} has a reading. Run `mmptrack inspect` on it.")
    check_views({name: view for name, view in zip(job.streams, views, strict=True) if view is not None})
    room = _room(job, list(backgrounds))
    return BackgroundModel(room, Still.at(find_still_places(room, job.network, workers), room))


def room_depths_m(job: Job, room: Room) -> dict[str, NDArray[np.float32]]:
    return {
        name: background.depth * np.float32(view.unit_m)
        for name, view, background in zip(job.views, room.views, room.backgrounds, strict=True)
    }


def _room(job: Job, backgrounds: list[Background]) -> Room:
    return Room.build(list(job.views.values()), backgrounds, job.settings.range_m)


def _sample(job: Job, name: str) -> tuple[Background, StaticView | None, bool]:
    stream, timeline = job.streams[name], job.session.timeline
    frames = job.span.start + np.flatnonzero(timeline.depth[name][job.span.start : job.span.stop] >= 0)
    frames = frames[spread_indices(len(frames), job.settings.room_samples)]
    samples = sample_depth(stream, timeline.depth[name][frames].tolist())
    camera = job.session.cameras[name]
    checked = job.settings.check_rig and len(frames)
    view = check_camera(camera, job.calibration, timeline.times_s[frames], samples) if checked else None
    return learn_background(samples, stream.unit_m), view, bool(samples[:, ::4, ::4].any())
