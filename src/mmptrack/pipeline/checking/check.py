"""The check of a run's tracks against its colour pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.writing import Box
from mmptrack.detection.color.detector import PersonDetector
from mmptrack.detection.color.feeds import TableFeed
from mmptrack.detection.color.footage import Footage, Shot
from mmptrack.detection.color.mosaic import TILE_MEGAPIXELS
from mmptrack.detection.color.search import Search
from mmptrack.detection.color.testimony import Testimony
from mmptrack.observations.observations import Observations
from mmptrack.observations.people import TrackingResult
from mmptrack.observations.witness import CHECKED, SEEN_BOX, Basis, Witness
from mmptrack.parallel import ordered_map
from mmptrack.pipeline.checking.tracks import Tracker, judge_tracks
from mmptrack.pipeline.checking.views import SpanViews, edges
from mmptrack.pipeline.sources import open_detector
from mmptrack.progress import Progress
from mmptrack.rows import from_columns, in_frame, join
from mmptrack.session.readers.detections import read_detections

_STRETCH_S = 60.0  # which shares one background, and is held in memory
_USUAL_CAMERAS, _LEAST_MINUTES = 4, 1.5  # a smaller rig or a shorter take has as large a budget
_LEAST_LOG_ODDS = -1.5  # of a box of the user's


class _Stretch(NamedTuple):
    """Of one camera."""

    view: SpanViews
    name: str
    frames: range
    labels: NDArray[Box]
    awaited: NDArray[Box]
    unseen: NDArray[np.bool_]
    detector: PersonDetector


def check_with_color(
    views: Sequence[SpanViews],
    observations: Observations,
    tracks: TrackingResult,
    track: Tracker,
    answers: Path,
    workers: int | None,
    progress: Progress,
) -> tuple[TrackingResult, Witness]:
    """`views` are of the spans that use colour. In those of `label`, the tracks have had its verdict already."""
    if not views:
        return tracks, Witness()
    progress("Checking with colour", 0, 1)
    detectors = {view: open_detector(view.session, view.span.detection, answers) for view in views}
    parts, looks = [Witness()], 0
    checked = [view for view in views if view.span.detection.color == "check"]
    if checked and (detector := detectors[checked[-1]]):
        tracks, parts[0], looks = judge_tracks(checked, observations, tracks, track, detector, workers)

    stretches = []
    for view, detector in detectors.items():
        span = view.span.frames
        ends = np.linspace(span.start, span.stop, 1 + max(1, round(len(span) / _fps(view) / _STRETCH_S))).astype(int)
        awaited = view.awaited(tracks)
        for name, labels in view.boxes(tracks.people, tracks).items():
            if view.span.detection.color == "label" and (path := view.session.cameras[name].detections):
                parts.append(_as_the_user_detected(view, name, path))
            elif detector:
                own = map(range, ends[:-1], ends[1:])
                stretches += [
                    _Stretch(view, name, frames, labels, awaited[name], view.unseen[name], detector) for frames in own
                ]

    # Each stretch gets the same share of the budget for each second.
    minutes = sum(len(each.frames) / _fps(each.view) for each in stretches) / 60
    cameras = len({each.name for each in stretches})
    usual = max(_LEAST_MINUTES, minutes / min(cameras or 1, _USUAL_CAMERAS))

    def search(stretch: _Stretch) -> Witness:
        budget = usual * stretch.view.span.detection.check_megapixels
        share = len(stretch.frames) / _fps(stretch.view) / 60 / minutes
        return _search(stretch, tracks, share * max(budget / 2, budget - looks * TILE_MEGAPIXELS))

    for done, part in enumerate(ordered_map(search, stretches, workers), 1):
        parts.append(part)
        progress("Checking with colour", done, len(stretches))
    progress("Checking with colour", 1, 1)
    return tracks, join(parts)


def _fps(view: SpanViews) -> float:
    return view.session.timeline.fps


def _search(stretch: _Stretch, tracks: TrackingResult, megapixels: float) -> Witness:
    view, name, frames, labels, awaited, unseen, detector = stretch
    shots = []
    for frame in np.intersect1d(view.frames[name], frames).tolist():
        own = in_frame(labels, frame)
        known = edges(own), edges(own, "visible_"), view.outlines(name, own, tracks)
        shots.append(Shot(frame, view.picture(name, frame), *known, edges(in_frame(awaited, frame), "visible_")))
    footage, witness = Footage(view.streams[name], shots, unseen), Witness()
    if footage.shots:
        search = Search(footage, detector, _fps(view))
        search.run(megapixels)
        witness = Testimony(footage, view.number(name), frames, _fps(view)).witness(
            *search.findings(), detector.even_score
        )
    return witness._replace(checked=np.array([(frames.start, frames.stop, view.number(name))], CHECKED))


def _as_the_user_detected(view: SpanViews, name: str, path: Path) -> Witness:
    """Their detector has seen every picture."""
    session, frames, camera = view.session, view.span.frames, view.number(name)
    table, even_score = read_detections(path), view.span.detection.even_score
    boxes = TableFeed(table, even_score, view.streams[name], session.timeline.color[name], 1).boxes(frames)
    columns = {"frame": boxes.frame, "end_frame": boxes.frame + 1, "xyxy": boxes.xyxy}
    seen = from_columns(SEEN_BOX, len(boxes.frame), camera=camera, basis=Basis.DETECTED, **columns)
    return Witness(np.array([(frames.start, frames.stop, camera)], CHECKED), seen[boxes.log_odds > _LEAST_LOG_ODDS])
