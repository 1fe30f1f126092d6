"""The whole method, from recordings to `annotations/`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.exchange import check_replaceable
from mmptrack.annotations.migration import SessionChanged, open_for_corrections
from mmptrack.annotations.raw import RAW, save_witness
from mmptrack.annotations.result import write_result
from mmptrack.annotations.spans import Span
from mmptrack.annotations.stamp import TablesEdited
from mmptrack.annotations.store import FOLDER, Annotations, is_annotated, open_annotations
from mmptrack.appearance.reid import WithReid
from mmptrack.calibration.mending.take import CheckedSpan
from mmptrack.editing.correct import prepare_for_a_new_run
from mmptrack.errors import MmptrackError, NewerFormat
from mmptrack.labelling.blindness import warn_of_lost_depth
from mmptrack.labelling.coverage import Coverage
from mmptrack.observations.observations import Observations
from mmptrack.observations.people import TrackingResult
from mmptrack.observations.witness import Witness
from mmptrack.pipeline.earlier import take_over
from mmptrack.pipeline.mirrors import find_reflections
from mmptrack.pipeline.observe import observe
from mmptrack.pipeline.pictures.check import PictureCheck
from mmptrack.pipeline.rig_check import check_rig
from mmptrack.pipeline.sources import choose_color, open_source
from mmptrack.pipeline.spans import add_span, asked_span
from mmptrack.pipeline.update import warn_of_lapsed, write_corrected
from mmptrack.pipeline.workspace import Workspace, open_workspace
from mmptrack.progress import Progress, silent
from mmptrack.session.calibration import load_calibration, with_lenses
from mmptrack.session.problems import Problem, Severity, skipped, warn
from mmptrack.session.session import Session, open_session
from mmptrack.session.timing import timing_problems
from mmptrack.settings import Settings
from mmptrack.settings.annotate import ColorUse
from mmptrack.tracking.tracker import excluded_people, track

log = logging.getLogger(__name__)

_BLIND_SHARE = 0.05


@dataclass(frozen=True)
class Annotated:
    folder: Path
    frames: int
    people: int
    frames_detected: int  # in this run; the rest were left by an earlier one
    damaged_pictures: int
    color: ColorUse  # as it was used


def annotate(
    folder: Path,
    settings: Settings,
    *,
    calibration: Path | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Annotated:
    """With `start_s` or `end_s`, those frames are added to the ones that are annotated already."""
    session = open_session(folder)
    warn(problem for _, problem in timing_problems(list(session.cameras.values()), session.timeline))
    given = load_calibration(session, calibration)
    session = with_lenses(session, given)
    asked = asked_span(session, given, settings.detection, start_s, end_s)
    with open_workspace(session) as workspace:
        earlier = _earlier_result(session, start_s is not None or end_s is not None)
        asked = replace(asked, detection=choose_color(session, asked.detection, workspace.answers))
        asked, spans = add_span(session, earlier.spans if earlier else [], asked)
        zones = take_over(session, earlier, asked, given)
        # 1. Check and mend the rig, and learn the empty room on the way.
        progress("Checking the rig", 0, 1)
        checked = check_rig(session, spans, asked, workers)
        progress("Checking the rig", 1, 1)
        pictures = PictureCheck(session, asked, workers)
        return _run(session, asked, checked, pictures, zones, settings, workspace, workers, scheduler, progress)


def _run(
    session: Session,
    asked: Span,
    checked: Sequence[CheckedSpan],
    pictures: PictureCheck,
    zones: Sequence[NDArray[np.float64]],
    settings: Settings,
    workspace: Workspace,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Annotated:
    # 2. Observe.
    spans, backgrounds = zip(*checked, strict=True)
    sources = [open_source(session, *pair, workspace.answers) for pair in zip(spans, backgrounds, strict=True)]
    observations, frames_detected = observe(spans, sources, workspace, workers, scheduler, progress)

    # 3. Track, 4. check with colour, and keep that raw result.
    progress("Tracking and labelling", 0, 2)
    appearance = sources[0].appearance
    reflected, mirrors = find_reflections(session, spans, backgrounds, observations.detections, zones)

    def tracker(seen: Observations, left_out: NDArray[np.bool_] | bool = False) -> TrackingResult:
        return track(seen, appearance, session.timeline.fps, settings.tracking, zones, reflected | left_out)

    tracks, witness = tracker(observations), Witness()
    if mended := pictures.without_wrong(checked, observations, tracks):  # they have spoilt the observations too
        again = _run(session, asked, mended, pictures, zones, settings, workspace, workers, scheduler, progress)
        return replace(again, frames_detected=max(frames_detected, again.frames_detected))
    if colored := [pair for pair in zip(spans, backgrounds, strict=True) if pair[0].detection.color != "off"]:
        from mmptrack.pipeline.checking.check import check_with_color  # slow to import, like all that uses colour
        from mmptrack.pipeline.checking.views import SpanViews

        views = [SpanViews(session, *pair, [*zones, *mirrors]) for pair in colored]
        tracks, witness = check_with_color(views, observations, tracks, tracker, workspace.answers, workers, progress)
        witness = witness._replace(excluded=excluded_people(observations, settings.tracking, zones, reflected))
    frames = _labelled_frames(observations, spans, settings.tracking.max_gap_s * session.timeline.fps)
    depths = [{name: background.depth for name, background in each.items()} for each in backgrounds]
    longest = max(
        (span for span in spans if span.frames.start in asked.frames), key=lambda span: len(span.frames), default=asked
    )
    write_result(
        workspace.new,
        session,
        _within(tracks, frames),
        frames,
        spans,
        depths,
        longest.calibration,
        settings,
        workers,
        zones,
        mirrors,
        appearance.digest if isinstance(appearance, WithReid) else None,
    )
    save_witness(workspace.new / RAW, witness)
    annotations = Annotations.at(session.folder, workspace.new)
    progress("Tracking and labelling", 1, 2)

    # 5. Correct, 6. label and 7. write. An edit repeats these three, in `update`.
    stamp = write_corrected(annotations, workers)
    progress("Tracking and labelling", 2, 2)

    warn_of_lapsed(annotations, stamp)
    warn_of_lost_depth(annotations, session.timeline)
    _warn_of_blind_cameras(annotations, annotations.span_at(asked.frames.start))
    found, damaged = len(np.unique(annotations.raw.people["id"])), _count_damage(session, observations)
    count = sum(len(span.frames) for span in spans)
    return Annotated(session.folder / FOLDER, count, found, frames_detected, damaged, annotations.summary.color)


def _earlier_result(session: Session, adding: bool) -> Annotations | None:
    """The one to add to. Refuses now if the last result cannot be replaced, rather than after the work."""
    try:
        previous = open_annotations(session.folder) if is_annotated(session.folder) else None
        check_replaceable(session.folder, session.cameras)
        if previous:
            prepare_for_a_new_run(previous)
        # Reading the spans here shows any damage to them.
        return previous if previous and adding and previous.spans else None
    except (NewerFormat, TablesEdited):
        raise
    except MmptrackError as error:
        check_replaceable(session.folder, session.cameras)  # even a damaged result must be replaceable
        if adding:
            raise MmptrackError(f"Cannot add to the annotations; leave out --start and --end. {error}") from error
        if isinstance(error, SessionChanged) and (previous := open_for_corrections(session.folder)):
            prepare_for_a_new_run(previous)
        return None


def _labelled_frames(observations: Observations, spans: Sequence[Span], longest_gap: float) -> NDArray[np.int64]:
    """Those observed, and gaps short enough to fill. Any other would pass for a picture with nobody in it."""
    observed, asked = observations.observed_frames, np.concatenate([span.frames for span in spans])
    if not len(observed):
        raise MmptrackError("No picture of those frames can be read. Run `mmptrack inspect` on the session.")
    frames = asked[(observed[0] <= asked) & (asked <= observed[-1])]
    gaps = observed[np.searchsorted(observed, frames)] - observed[np.searchsorted(observed, frames, "right") - 1]
    frames = frames[gaps - 1 <= longest_gap]
    if left_out := len(asked) - len(frames):
        lacking = "picture" if spans[0].detection.color == "label" else "depth"
        log.warning("Left out of the annotations, for having no %s: %d of %d frames.", lacking, left_out, len(asked))
    return frames


def _within(tracks: TrackingResult, frames: NDArray[np.int64]) -> TrackingResult:
    kept = np.isin(tracks.people["frame"], frames, kind="table")
    return tracks if kept.all() else replace(tracks, people=tracks.people[kept])


def _count_damage(session: Session, observations: Observations) -> int:
    warn(
        skipped(f"{name}: skipped {depth} damaged depth and {color} damaged colour pictures", depth + color)
        for name, (depth, color, _) in zip(session.cameras, observations.damage.tolist(), strict=True)
        if depth or color
    )
    return int(observations.damage["depth"].sum() + observations.damage["color"].sum())


def _warn_of_blind_cameras(annotations: Annotations, span: Span) -> None:
    color_only = [camera for camera in annotations.cameras.values() if camera.depth is None]
    if not color_only or span.detection.color == "label":
        return
    room_m, range_m = annotations.backgrounds_m(span), span.detection.range_m
    coverage = Coverage.of(annotations.cameras, span.calibration, room_m, range_m=range_m)
    problems = []
    for camera in color_only:
        share = coverage.in_view(camera.labelled.lens, span.calibration.world_from_labelled(camera), across=48).mean()
        if share > _BLIND_SHARE:
            fact = f"{camera.name} has no depth, and {100 * share:.0f} % of its view looks through space"
            advice = "People there get no box, and what stands there is not known to hide anyone."
            problems.append(Problem(Severity.WRONG, f"{fact} that no depth camera sees", advice))
    warn(problems)
