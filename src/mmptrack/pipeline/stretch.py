"""Step 2: read, fuse and detect one stretch of frames. What it gives depends on the frame numbers alone."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.detections import DETECTION, SIGHTING, Stretch
from mmptrack.detection.detector import Detector, Found
from mmptrack.fusion.scene import Scene
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, pack
from mmptrack.pipeline.job import Job
from mmptrack.pipeline.survey import Survey
from mmptrack.tracking.appearance import sample_looks

_LOOK_WIDTH_PX = 320  # colour pictures are decoded no smaller than this
_TORSO = slice(SLICES // 2, SLICES - 2)


def detect_stretch(job: Job, survey: Survey, frames: range) -> Stretch:
    timeline = job.session.timeline
    scene, detector = Scene(survey.room), Detector(job.network, survey.still)
    detections, sightings = [np.empty(0, DETECTION)], [np.empty(0, SIGHTING)]
    shapes, count = [np.empty((0, SLICES, DIRECTIONS), np.int8)], 0
    unread = np.zeros((len(job.streams), 2), np.int64)
    for frame in frames:
        depths = job.read_depths(frame)
        for camera, name in enumerate(job.streams):
            unread[camera, 0] += depths[camera] is None and timeline.depth[name][frame] >= 0
        if all(depth is None for depth in depths):
            continue
        scene.fuse(depths)
        found = detector.detect(scene, frame / timeline.fps)
        for camera, looks in _looks(job, frame, depths, found):
            if looks is None:
                unread[camera, 1] += 1
                continue
            seen = np.flatnonzero(~np.isnan(looks).all(axis=(1, 2)))
            rows = np.empty(len(seen), SIGHTING)
            rows["detection"], rows["camera"], rows["colors"] = count + seen, camera, looks[seen]
            sightings.append(rows)
        detections.append(_rows(frame, found))
        shapes.append(pack(found.reach))
        count += len(found.score)
    sighted = np.concatenate(sightings)
    sighted = sighted[np.argsort(sighted["detection"], kind="stable")]
    return Stretch(np.concatenate(detections), sighted, np.concatenate(shapes), unread)


def _rows(frame: int, found: Found) -> NDArray[np.void]:
    rows = np.empty(len(found.score), DETECTION)
    rows["x_m"], rows["y_m"], rows["base_m"], rows["height_m"] = found.bodies.T
    rows["frame"], rows["score"], rows["moving"] = frame, found.score, found.moving
    rows["girth_m"] = found.reach[:, _TORSO].mean(axis=(1, 2))
    return rows


def _looks(
    job: Job, frame: int, depths: list[NDArray[np.uint16] | None], found: Found
) -> Iterator[tuple[int, NDArray[np.float32] | None]]:
    """Decoding colour costs more than all the rest, so the cameras take turns. None stands for a damaged picture."""
    timeline = job.session.timeline
    period = max(1, round(job.settings.color_interval_s * timeline.fps * len(depths)))
    for number, ((name, view), depth) in enumerate(zip(job.views.items(), depths, strict=True)):
        camera = job.session.cameras[name]
        if camera.color is None or depth is None or timeline.color[name][frame] < 0 or not len(found.score):
            continue
        # Its first picture in each period is the one, so that a slower camera never misses its turn.
        turn = frame - (frame - number * period // len(depths)) % period
        since = slice(max(turn, 0), frame)
        if ((timeline.color[name][since] >= 0) & (timeline.depth[name][since] >= 0)).any():
            continue
        reduction = max(r for r in (1, 2, 4, 8) if r == 1 or camera.color.lens.width >= r * _LOOK_WIDTH_PX)
        picture = camera.color.read(int(timeline.color[name][frame]), reduction)
        if picture is None:
            yield number, None
        else:
            colored = picture, camera.color.lens, job.calibration.color_from_depth(camera)
            yield number, sample_looks(depth, view, *colored, found.bodies, found.reach)
