"""Track the people of a session from its colour pictures."""

import hashlib
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmptrack.annotations.spans import Span
from mmptrack.appearance.network import ReidNetwork
from mmptrack.calibration.video.faults import Video
from mmptrack.detection.color.fusion import Eye
from mmptrack.detection.ground.layout import small_lens
from mmptrack.detection.ground.source import GroundSource, Watcher
from mmptrack.detection.reid import ReidSource
from mmptrack.detection.source import Source
from mmptrack.errors import MmptrackError
from mmptrack.evaluation.tracked import TrackRun
from mmptrack.export.takes import session_name
from mmptrack.geometry.poses import Pose
from mmptrack.inference.key_frames import at_every_frame, only_key_frames
from mmptrack.inference.results import check_folder, write_results
from mmptrack.labelling.projector import Projector
from mmptrack.locks import file_lock
from mmptrack.networks import Weights
from mmptrack.observations.chunks import key_step
from mmptrack.observations.observations import Observations
from mmptrack.observations.people import People
from mmptrack.pipeline.observe import observe
from mmptrack.pipeline.pictures.video_check import unusable_frames
from mmptrack.pipeline.spans import asked_span
from mmptrack.pipeline.workspace import Workspace
from mmptrack.progress import Progress, silent
from mmptrack.session.calibration import Calibration, load_calibration, with_lenses
from mmptrack.session.camera import Camera
from mmptrack.session.problems import Problem, Severity, warn
from mmptrack.session.session import Session, open_session
from mmptrack.session.timeline import Timeline
from mmptrack.session.timing import timing_problems
from mmptrack.settings import Settings
from mmptrack.settings.annotate import BoxSettings
from mmptrack.tracking import tracker
from mmptrack.tracking.online import track_online


@dataclass(frozen=True)
class Tracked:
    folder: Path
    frames: int
    people: int
    frames_detected: int  # in this run; the rest were left by an earlier one
    damaged_pictures: int


def track(
    folder: Path,
    weights: Path,
    out: Path,
    settings: Settings,
    *,
    calibration: Path | None = None,
    start_s: float | None = None,
    end_s: float | None = None,
    workers: int | None = None,
    progress: Progress = silent,
) -> Tracked:
    """Writes this session's files in the results folder `out`, and leaves those of other sessions alone."""
    network = Weights(weights, "ground", settings.track.device)
    session = open_session(folder)
    warn(problem for _, problem in timing_problems(list(session.cameras.values()), session.timeline))
    given = load_calibration(replace(session, cameras=_color_cameras(session)), calibration)
    span = asked_span(session, given, settings.detection, start_s, end_s)
    return track_span(session, span, network, out, settings, workers, progress, settings.detection.check_rig)


def track_span(
    session: Session,
    span: Span,
    network: Weights,
    out: Path,
    settings: Settings,
    workers: int | None,
    progress: Progress,
    check_rig: bool = False,
) -> Tracked:
    timeline, name, options = session.mended(span.mends).timeline, session_name(session.folder), settings.track
    source_path = hashlib.sha256(os.fsencode(session.folder.resolve())).hexdigest()[:16]
    check_folder(out, name, source_path)
    cameras = with_lenses(replace(session, cameras=_color_cameras(session)), span.calibration).cameras
    poses = {each: span.calibration.world_from_color(session.cameras[each]) for each in cameras}
    keys = span.frames[:: key_step(options.interval_s, timeline.fps)]
    work = out / f".tracking-{name}"
    workspace = Workspace(work)

    def follow(timeline: Timeline) -> tuple[Observations, People, int]:
        source = _open_source(cameras, poses, timeline, network, settings, keys)
        observations, frames_detected = observe([span], [source], workspace, workers, None, progress)
        if not observations.observed.any():
            raise MmptrackError("Every picture of those frames is blank or damaged. Were the cameras covered?")
        progress("Tracking", 0, 1)
        looks = only_key_frames(observations, keys)
        following = looks, source.appearance, timeline.fps / keys.step, settings.tracking, session.zones
        rows = track_online(*following) if options.online else tracker.track(*following).people
        return observations, at_every_frame(rows, keys, span.frames, options.online), frames_detected

    work.mkdir(parents=True, exist_ok=True)
    with file_lock(out / f"{work.name}.lease"):
        observations, people, frames_detected = follow(timeline)
        videos = dict(enumerate(Video(cameras[each], timeline.color[each], poses[each]) for each in cameras))
        if check_rig and (wrong := unusable_frames(videos, span.frames, timeline.fps, observations, people, workers)):
            usable = {each: np.where(flags, -1, timeline.color[each]) for each, flags in wrong.items()}
            observations, people, frames_detected = follow(timeline := replace(timeline, color=timeline.color | usable))
        projector = Projector(cameras, Calibration(poses), {}, BoxSettings())
        pictured = {each: timeline.color[each] >= 0 for each in cameras}
        sizes_px = {each: (own.labelled.lens.width, own.labelled.lens.height) for each, own in cameras.items()}
        frames = span.frames.start, span.frames.stop
        run = TrackRun(source=source_path, frames=frames, boxes=options.boxes, sizes_px=sizes_px)
        write_results(out, name, run, people, observations, projector, pictured)
        progress("Tracking", 1, 1)
        shutil.rmtree(work, ignore_errors=True)
    damaged = observations.damage["color"].tolist()
    advice = "Those are not used. Was it covered, or the room dark?"
    warn(
        Problem(Severity.of_lacking(count / len(keys)), f"{each} had {count} blank or damaged pictures", advice, count)
        for each, count in zip(cameras, damaged, strict=True)
        if count
    )
    return Tracked(out, len(span.frames), len(np.unique(people["id"])), frames_detected, sum(damaged))


def _open_source(
    cameras: dict[str, Camera],
    poses: dict[str, Pose],
    timeline: Timeline,
    network: Weights,
    settings: Settings,
    keys: range,
) -> Source:
    watchers = {
        name: Watcher(
            camera.color,
            timeline.color[name],
            Eye(small_lens(camera.color.lens, network.card["picture_px"]), poses[name]),
        )
        for name, camera in cameras.items()
        if camera.color is not None
    }
    source = GroundSource(watchers, network, settings.track, keys)
    if not settings.track.reid:
        return source
    reid = ReidNetwork(settings.track.reid, settings.track.device)
    return ReidSource(source, reid, cameras, timeline, Calibration(poses), settings.detection.color_interval_s)


def _color_cameras(session: Session) -> dict[str, Camera]:
    """Without their depth, so that nothing can read it."""
    if not (own := [each for each in session.cameras.values() if each.color is not None and each.color.has_pictures]):
        raise MmptrackError(f"{session.folder} has no colour pictures, which `track` needs. Use `mmptrack annotate`.")
    return {camera.name: replace(camera, depth=None) for camera in own}
