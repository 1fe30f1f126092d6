"""The check of a run's tracks against its colour pictures."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.writing import Box
from mmptrack.detection.color.audit import audit
from mmptrack.detection.color.detector import PersonDetector
from mmptrack.detection.color.feeds import Boxes, DetectorFeed, TableFeed
from mmptrack.detection.color.footage import Footage, Shot
from mmptrack.detection.color.mosaic import TILE_MEGAPIXELS
from mmptrack.detection.color.search import Search
from mmptrack.detection.color.testimony import Testimony
from mmptrack.observations.chunks import CHUNK_FRAMES, key_step
from mmptrack.observations.observations import Observations
from mmptrack.observations.people import TrackingResult
from mmptrack.observations.witness import CHECKED, SEEN_BOX, Basis, SeenBox, Witness
from mmptrack.parallel import ordered_map
from mmptrack.pipeline.checking.tracks import Tracker, judge_tracks
from mmptrack.pipeline.checking.views import SpanViews, edges
from mmptrack.pipeline.sources import open_detector
from mmptrack.progress import Progress
from mmptrack.rows import from_columns, in_frame, join
from mmptrack.session.problems import Problem, Severity, warn
from mmptrack.session.readers.detections import read_detections

_STRETCH_S = 60.0  # a stretch shares one background, and is held in memory
_OVERLAP_S = 10.0  # audits overlap, to notice someone whom the table loses right at their boundary
_USUAL_CAMERAS, _LEAST_MINUTES = 4, 1.5  # a smaller rig or a shorter take gets the budget of this one
_LEAST_LOG_ODDS = -1.5  # of a box that labels were made from


class _Stretch(NamedTuple):
    """Of one camera."""

    view: SpanViews
    name: str
    frames: range
    labels: NDArray[Box]
    awaited: NDArray[Box]
    unseen: NDArray[np.bool_]
    detector: PersonDetector | None
    given: NDArray[SeenBox] | None  # by the user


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
        view.read_round_visits(tracks)
        awaited = view.awaited(tracks)
        for name, labels in view.boxes(tracks.people, tracks).items():
            if (given := _given_boxes(view, name)) is not None:
                parts.append(Witness(seen=given))
            if detector or given is not None:
                shared = labels, awaited[name], view.unseen[name], detector, given
                stretches += [_Stretch(view, name, frames, *shared) for frames in map(range, ends[:-1], ends[1:])]

    # Each stretch gets the same share of the budget for each second.
    minutes = sum(len(each.frames) / _fps(each.view) for each in stretches) / 60
    cameras = len({each.name for each in stretches})
    usual = max(_LEAST_MINUTES, minutes / min(cameras or 1, _USUAL_CAMERAS))

    def search(stretch: _Stretch) -> tuple[Witness, str | None]:
        if not stretch.detector:
            return _audit(stretch, tracks)
        budget = usual * stretch.view.span.detection.check_megapixels
        share = len(stretch.frames) / _fps(stretch.view) / 60 / minutes
        megapixels = share * max(budget / 2, budget - looks * TILE_MEGAPIXELS)
        found = _search(stretch, stretch.detector, tracks, megapixels)
        return join([found, Witness(seen=_fused_boxes(stretch, stretch.detector))]), None

    faults: dict[str, str] = {}
    for done, (stretch, (part, fault)) in enumerate(
        zip(stretches, ordered_map(search, stretches, workers), strict=True), 1
    ):
        parts.append(part)
        if fault:
            faults.setdefault(stretch.name, fault)
        progress("Checking with colour", done, len(stretches))
    progress("Checking with colour", 1, 1)
    advice = "--blur-heads refuses such a camera."
    warn(
        Problem(Severity.LOST, f"The detections of {name} may miss someone who keeps still: {fault}", advice)
        for name, fault in faults.items()
    )
    checked_runs = [
        (each.frames.start, each.frames.stop, each.view.number(each.name))
        for each in stretches
        if each.name not in faults
    ]
    return tracks, join(parts)._replace(checked=np.array(checked_runs, CHECKED))


def _fps(view: SpanViews) -> float:
    return view.session.timeline.fps


def _footage(stretch: _Stretch, frames: range, tracks: TrackingResult) -> Footage:
    view, name, shots = stretch.view, stretch.name, []
    for frame in np.intersect1d(view.frames[name], frames).tolist():
        own = in_frame(stretch.labels, frame)
        known = edges(own), edges(own, "visible_"), view.outlines(name, own, tracks)
        awaited = edges(in_frame(stretch.awaited, frame), "visible_")
        shots.append(Shot(frame, view.picture(name, frame), *known, awaited))
    return Footage(view.streams[name], shots, stretch.unseen)


def _testimony(stretch: _Stretch, footage: Footage, frames: range) -> Testimony:
    return Testimony(footage, stretch.view.number(stretch.name), frames, _fps(stretch.view))


def _search(stretch: _Stretch, detector: PersonDetector, tracks: TrackingResult, megapixels: float) -> Witness:
    if not (footage := _footage(stretch, stretch.frames, tracks)).shots:
        return Witness()
    search = Search(footage, detector, _fps(stretch.view))
    search.run(megapixels)
    return _testimony(stretch, footage, stretch.frames).witness(*search.findings(), detector.even_score)


def _audit(stretch: _Stretch, tracks: TrackingResult) -> tuple[Witness, str | None]:
    """The findings, and the reason if the user's boxes cannot be trusted."""
    path = stretch.view.session.cameras[stretch.name].detections
    assert path and stretch.given is not None
    fps, (start, end) = _fps(stretch.view), (stretch.frames.start, stretch.frames.stop)
    frames = range(start, min(end + round(_OVERLAP_S * fps), stretch.view.span.frames.stop))
    if not (footage := _footage(stretch, frames, tracks)).shots:
        return Witness(), None
    changes, fault = audit(footage, [in_frame(stretch.given, frame)["xyxy"] for frame in footage.frames], fps)
    if read_detections(path).stride > 1:
        fault = "the table skips pictures"
    seen = _testimony(stretch, footage, frames).witness((), changes, 1).seen
    return Witness(seen=seen[seen["frame"] < end]), fault


def _given_boxes(view: SpanViews, name: str) -> NDArray[SeenBox] | None:
    """None unless the camera's labels come from a table of the user's."""
    session, settings = view.session, view.span.detection
    if settings.color != "label" or (path := session.cameras[name].detections) is None:
        return None
    feed = TableFeed(read_detections(path), settings.even_score, view.streams[name], session.timeline.color[name], 1)
    return _seen(feed.boxes(view.span.frames), view.number(name), Basis.DETECTED)


def _fused_boxes(stretch: _Stretch, detector: PersonDetector) -> NDArray[SeenBox]:
    """Those that the camera's labels were made from, if any. The detector has kept its answers."""
    view, name, settings = stretch.view, stretch.name, stretch.view.span.detection
    if settings.color != "label" or stretch.given is not None:
        return Witness().seen
    step = key_step(settings.interval_s, _fps(view))
    feed = DetectorFeed(detector, view.streams[name], view.session.timeline.color[name], step)
    parts = (stretch.frames[start:][:CHUNK_FRAMES] for start in range(0, len(stretch.frames), CHUNK_FRAMES))
    return _seen(join(feed.read(frames).boxes for frames in parts), view.number(name), Basis.FUSED)


def _seen(boxes: Boxes, camera: int, basis: Basis) -> NDArray[SeenBox]:
    columns = {"frame": boxes.frame, "end_frame": boxes.frame + 1, "xyxy": boxes.xyxy}
    seen = from_columns(SEEN_BOX, len(boxes.frame), camera=camera, basis=basis, **columns)
    return seen[boxes.log_odds > _LEAST_LOG_ODDS]
