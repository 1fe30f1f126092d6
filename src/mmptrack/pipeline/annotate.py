"""The whole method, from recordings to `annotations/`."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray

from mmptrack import __version__
from mmptrack.annotations.detections import Stretch, load_stretches
from mmptrack.annotations.raw import RawResult
from mmptrack.annotations.store import FOLDER, Annotations, Summary
from mmptrack.detection.depth.background_model import BackgroundModel, room_depths_m, take_survey
from mmptrack.detection.depth.chunks import detect_stretch
from mmptrack.editing.publish import publish
from mmptrack.labelling.coverage import Coverage
from mmptrack.labelling.tables import write_frames
from mmptrack.parallel import ordered_map
from mmptrack.pipeline.cluster import detect_on_cluster
from mmptrack.pipeline.job import Job
from mmptrack.pipeline.workspace import Workspace, open_workspace
from mmptrack.progress import Progress, silent
from mmptrack.session.calibration import write_calibration
from mmptrack.session.timing import timing_problems
from mmptrack.settings import Settings
from mmptrack.tracking.false_positives import Clock
from mmptrack.tracking.tracker import track

log = logging.getLogger(__name__)

_BLIND_SHARE = 0.05


@dataclass(frozen=True)
class Annotated:
    folder: Path
    frames: int
    people: int
    frames_detected: int  # in this run; the rest were left by an earlier one
    damaged_pictures: int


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
    job = Job.open(folder, calibration, settings.detection, start_s, end_s)
    session = job.session
    for _, problem in timing_problems(list(session.cameras.values()), session.timeline):
        log.warning("%s", problem)
    with open_workspace(session.folder, job.key) as workspace:
        # 1. The empty room.
        progress("Sampling the room", 0, 1)
        if workspace.survey.is_file():
            survey = BackgroundModel.load(workspace.survey, job)
        else:
            survey = take_survey(job, workers)
            survey.save(workspace.survey)
        progress("Sampling the room", 1, 1)

        # 2. Each stretch by itself: fuse, then detect.
        frames_detected = _detect(job, survey, workspace, workers, scheduler, progress)

        # 3. Link the detections, replay the corrections, and project into each camera.
        people, damaged = _label(job, survey, workspace, settings, workers, progress)
    return Annotated(session.folder / FOLDER, len(job.span), people, frames_detected, damaged)


def _detect(
    job: Job,
    survey: BackgroundModel,
    workspace: Workspace,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> int:
    """Fill in the stretches that no earlier run finished, and count their frames."""
    missing = [frames for frames in job.stretches if not workspace.stretch(frames).is_file()]
    if scheduler and missing:
        runs = detect_on_cluster(job, workspace, missing, scheduler)
    else:
        runs = ordered_map(lambda s: detect_stretch(job, survey, s).save(workspace.stretch(s)), missing, workers)
    wanted, total = sum(map(len, missing)), sum(map(len, job.stretches))
    done = total - wanted
    if done:
        log.info("Reusing the detections of %d of %d frames from an earlier run.", done, total)
    progress("Finding people", done, total)
    for _, frames in zip(runs, missing, strict=True):
        done += len(frames)
        progress("Finding people", done, total)
    return wanted


def _label(
    job: Job, survey: BackgroundModel, workspace: Workspace, settings: Settings, workers: int | None, progress: Progress
) -> tuple[int, int]:
    """Write the result, and count the people and the damaged pictures."""
    progress("Tracking and projecting", 0, 2)
    found = load_stretches([workspace.stretch(frames) for frames in job.stretches], workspace.cache / "shapes.npy")
    clock = Clock(job.session.timeline.fps, job.span, job.duty)
    tracks = track(found.detections, found.sightings, clock, settings.tracking, job.session.zones)
    frames = _labelled_frames(job, found.frames, settings.tracking.max_gap_s)
    tracks = tracks._replace(people=_within(tracks.people, frames))
    automatic = RawResult(**tracks._asdict(), shapes=found.shapes, room_m=room_depths_m(job, survey.room))
    progress("Tracking and projecting", 1, 2)
    with workspace.staging() as staging:
        publish(job.session, _store(staging, job, settings, automatic, frames), workers)
    progress("Tracking and projecting", 2, 2)
    _report(job, found, automatic)
    return int(automatic.people["id"].max(initial=0)), int(found.unread.sum())


def _labelled_frames(job: Job, with_depth: NDArray[np.int64], max_gap_s: float) -> NDArray[np.int64]:
    """Those with depth, and gaps short enough to fill. Any other would pass for a picture with nobody in it."""
    frames = np.arange(with_depth[0], with_depth[-1] + 1)
    gaps = (
        with_depth[np.searchsorted(with_depth, frames)] - with_depth[np.searchsorted(with_depth, frames, "right") - 1]
    )
    frames = frames[gaps - 1 <= max_gap_s * job.session.timeline.fps]
    if left_out := len(job.span) - len(frames):
        log.warning("Left out of the annotations, for having no depth: %d of %d frames.", left_out, len(job.span))
    return frames


def _within(people: NDArray[np.void], frames: NDArray[np.int64]) -> NDArray[np.void]:
    kept = np.isin(people["frame"], frames, kind="table")
    return people if kept.all() else people[kept]


def _store(folder: Path, job: Job, settings: Settings, automatic: RawResult, frames: NDArray[np.int64]) -> Annotations:
    automatic.save(folder / "automatic")
    write_calibration(folder / "calibration.json", job.calibration)
    write_frames(folder, job.session, frames)
    used = settings.model_dump(mode="json", include={"detection", "tracking", "boxes"})
    (folder / "settings.yaml").write_text(yaml.safe_dump(used, sort_keys=False), encoding="utf-8")
    run = hashlib.sha256(automatic.people.view(np.uint8).data)
    run.update(repr(used).encode() + (folder / "calibration.json").read_bytes())
    summary = Summary(
        made_by=f"mmptrack {__version__}",
        run=run.hexdigest()[:16],
        fps=job.session.timeline.fps,
        first_frame=job.span.start,
        end_frame=job.span.stop,
    )
    (folder / "annotations.json").write_text(summary.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return Annotations(folder, summary)


def _report(job: Job, found: Stretch, automatic: RawResult) -> None:
    for name, (depth, color) in zip(job.streams, found.unread.tolist(), strict=True):
        if depth or color:
            log.warning("%s: skipped %d damaged depth and %d damaged colour pictures.", name, depth, color)
    if not (color_only := [camera for camera in job.session.cameras.values() if camera.depth is None]):
        return
    coverage = Coverage.of(job.session.cameras, job.calibration, automatic.room_m, range_m=job.settings.range_m)
    for camera in color_only:
        share = coverage.in_view(camera.labelled.lens, job.calibration.world_from_labelled(camera), across=48).mean()
        if share > _BLIND_SHARE:
            log.warning(
                "%s has no depth, and %.0f %% of its view looks through space that no depth camera sees. "
                "People there get no box, and what stands there is not known to hide anyone.",
                camera.name,
                100 * share,
            )
