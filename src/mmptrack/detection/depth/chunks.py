"""Step 2: read, fuse and detect one stretch of frames. What it gives depends on the frame numbers alone."""

import itertools

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.detections import DETECTION, SIGHTING, Stretch
from mmptrack.appearance.describe import sample_looks
from mmptrack.detection.depth.background_model import BackgroundModel
from mmptrack.detection.depth.detector import Detector, Found
from mmptrack.detection.depth.interpolation import interpolate, pair_up
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, pack
from mmptrack.pipeline.job import Job
from mmptrack.rows import join

_LOOK_WIDTH_PX = 320  # colour pictures are decoded no smaller than this
_TORSO = slice(SLICES // 2, SLICES - 2)


def detect_stretch(job: Job, survey: BackgroundModel, frames: range) -> Stretch:
    """Looks at key frames, and at those between only where the keys leave any doubt about them."""
    observer = _Observer(job, survey, frames.start)
    step = max(1, int(job.settings.interval_s * job.session.timeline.fps))
    keys = sorted({*frames[::step], frames[-1]})
    found = {keys[0]: observer.look(keys[0])}
    for first, last in itertools.pairwise(keys):
        before, after = found[first], observer.look(last)
        found[last] = after
        pair = pair_up(before, after) if before and after and observer.may_skip(first, last) else None
        for frame in range(first + 1, last):
            found[frame] = interpolate(*pair, (frame - first) / (last - first)) if pair else observer.look(frame)
    return _stretch({frame: people for frame in frames if (people := found[frame])}, observer)


class _Observer:
    def __init__(self, job: Job, survey: BackgroundModel, first_frame: int) -> None:
        self._job, self._timeline = job, job.session.timeline
        self._scene, self._detector = survey.scene, Detector(job.network, survey.still)
        self._period = max(1, round(job.settings.color_interval_s * self._timeline.fps * len(job.streams)))
        self._turns = [self._turn(camera, first_frame - 1) if first_frame else -2 for camera in range(len(job.streams))]
        self.looks: list[tuple[int, int, NDArray[np.float32]]] = []  # frame, camera, a look for each person
        self.unread = np.zeros((len(job.streams), 2), np.int64)

    def look(self, frame: int) -> Found | None:
        """None if no camera has depth for that frame."""
        depths = self._job.read_depths(frame)
        for camera, name in enumerate(self._job.streams):
            self.unread[camera, 0] += depths[camera] is None and self._timeline.depth[name][frame] >= 0
        if all(depth is None for depth in depths):
            return None
        for camera, (name, stream) in enumerate(self._job.streams.items()):
            if frame not in self._job.running[name]:
                # What only a stopped camera saw, such as someone who never moved, is no longer known to be there.
                depths[camera] = np.zeros((stream.lens.height, stream.lens.width), np.uint16)
        self._scene.fuse(depths)
        found = self._detector.detect(self._scene, frame / self._timeline.fps)
        for camera, (name, depth) in enumerate(zip(self._job.streams, depths, strict=True)):
            if depth is not None and len(found.score) and self._turn(camera, frame) > self._turns[camera]:
                self._sample_colors(frame, camera, name, depth, found)
        return found

    def may_skip(self, first: int, last: int) -> bool:
        """Whether the keys have every camera that the frames between have, and no damage there would go unsaid."""
        for name, stream in self._job.streams.items():
            indices = self._timeline.depth[name][first : last + 1].tolist()
            between = [index for index in indices[1:-1] if index >= 0]
            if between and (min(indices[0], indices[-1]) < 0 or not all(map(stream.is_whole, between))):
                return False
        return True

    def _turn(self, camera: int, frame: int) -> int:
        """Decoding colour costs as much as a whole frame's depth, so the cameras take turns."""
        return (frame - camera * self._period // len(self._job.streams)) // self._period

    def _sample_colors(self, frame: int, number: int, name: str, depth: NDArray[np.uint16], found: Found) -> None:
        camera = self._job.session.cameras[name]
        if camera.color is None or (index := int(self._timeline.color[name][frame])) < 0:
            return
        self._turns[number] = self._turn(number, frame)
        if (picture := camera.color.read(index, camera.color.reduction_for(_LOOK_WIDTH_PX))) is None:
            self.unread[number, 1] += 1
            return
        colored = picture, camera.color.lens, self._job.calibration.color_from_depth(camera)
        self.looks.append(
            (frame, number, sample_looks(depth, self._job.views[name], *colored, found.bodies, found.reach))
        )


def _stretch(found: dict[int, Found], observer: _Observer) -> Stretch:
    nobody = Found(
        np.empty(0, np.float32), np.empty((0, 4)), np.empty((0, SLICES, DIRECTIONS), np.float32), np.empty(0)
    )
    people = join([nobody, *found.values()])
    rows = np.empty(len(people.score), DETECTION)
    rows["frame"] = np.repeat(list(found), [len(frame.score) for frame in found.values()] or 0)
    rows["x_m"], rows["y_m"], rows["base_m"], rows["height_m"] = people.bodies.T
    rows["score"], rows["moving"] = people.score, people.moving
    rows["girth_m"] = people.reach[:, _TORSO].mean(axis=(1, 2))

    parts = [np.empty(0, SIGHTING)]
    for frame, camera, looks in observer.looks:
        seen = np.flatnonzero(~np.isnan(looks).all(axis=(1, 2)))
        parts.append(np.empty(len(seen), SIGHTING))
        parts[-1]["detection"] = np.searchsorted(rows["frame"], frame) + seen
        parts[-1]["camera"], parts[-1]["colors"] = camera, looks[seen]
    sightings = np.concatenate(parts)
    return Stretch(
        rows,
        sightings[np.argsort(sightings["detection"], kind="stable")],
        pack(people.reach),
        np.array(list(found), np.int64),
        observer.unread,
    )
