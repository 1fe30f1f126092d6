"""Step 1: sample the recording, to learn the empty room and to check that the cameras stand where they did."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.drift import StaticView, check_camera, check_views
from mmptrack.detection.still import Still, find_still_places
from mmptrack.files import replacing
from mmptrack.fusion.room import Background, Room, empty_depth, sample_depth
from mmptrack.parallel import ordered_map
from mmptrack.pipeline.job import Job


@dataclass(frozen=True)
class Survey:
    room: Room
    still: Still

    def save(self, path: Path) -> None:
        backgrounds = [np.stack(list(vars(background).values())) for background in self.room.backgrounds]
        with replacing(path) as scratch:
            np.savez(scratch, self.still.places, *backgrounds)

    @staticmethod
    def load(path: Path, job: Job) -> "Survey":
        with np.load(path) as stored:
            still_places, *backgrounds = stored.values()
        room = _room(job, [Background(*layers) for layers in backgrounds])
        return Survey(room, Still.at(still_places, room))


def take_survey(job: Job, workers: int | None) -> Survey:
    backgrounds, views = zip(*ordered_map(lambda name: _sample(job, name), job.streams, workers), strict=True)
    check_views({name: view for name, view in zip(job.streams, views, strict=True) if view is not None})
    room = _room(job, list(backgrounds))
    return Survey(room, Still.at(find_still_places(room, job.network, workers), room))


def room_depths_m(job: Job, room: Room) -> dict[str, NDArray[np.float32]]:
    return {
        name: background.depth * np.float32(view.unit_m)
        for name, view, background in zip(job.views, room.views, room.backgrounds, strict=True)
    }


def _room(job: Job, backgrounds: list[Background]) -> Room:
    return Room.build(list(job.views.values()), backgrounds, job.settings.range_m)


def _sample(job: Job, name: str) -> tuple[Background, StaticView | None]:
    stream, timeline = job.streams[name], job.session.timeline
    frames = job.span.start + np.flatnonzero(timeline.depth[name][job.span.start : job.span.stop] >= 0)
    frames = frames[np.linspace(0, len(frames) - 1, min(len(frames), job.settings.room_samples)).round().astype(int)]
    samples = sample_depth(stream, timeline.depth[name][frames].tolist())
    camera = job.session.cameras[name]
    view = check_camera(camera, job.calibration, timeline.times_s[frames], samples) if job.settings.check_rig else None
    return empty_depth(samples, stream.unit_m), view
