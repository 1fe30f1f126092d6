"""What `mmptrack inspect` finds out about a session."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mmptrack.errors import MmptrackError
from mmptrack.inspection.faults import DepthFault, depth_faults, fault_problems
from mmptrack.inspection.offsets import OffsetEstimate, estimate_offsets
from mmptrack.parallel import ordered_map
from mmptrack.progress import Progress, silent
from mmptrack.rows import spread_indices
from mmptrack.session.camera import STREAM_WORDS, Camera, Stream
from mmptrack.session.clocks import clock_groups, rig_times_s
from mmptrack.session.problems import Problem, Severity
from mmptrack.session.session import Session
from mmptrack.session.timeline import Timeline
from mmptrack.session.timing import (
    dropped_pictures,
    on_several_computers,
    pace_of,
    reference_of,
    sync_offset_s,
    timing_problems,
)

_QUICK_PICTURES = 100
_RUN = 100  # pictures that one thread checks in a row, which suits videos


@dataclass(frozen=True)
class StreamReport:
    mode: str
    width: int
    height: int
    fps: float
    frames: int
    duration_s: float
    dropped: int
    checked: int
    damaged: int  # of those checked


@dataclass
class CameraReport:
    serial: str | None
    sync_role: str | None
    clock: str
    delay_s: float  # after the master, as it was set
    time_offset_s: float | None  # as session.yaml gives it
    depth: StreamReport | None = None
    color: StreamReport | None = None
    start_s: float | None = None  # after the first camera of its clock
    measured_offset_s: float | None = None  # from that clock's frames, beyond `delay_s`, by the timestamps
    estimate: OffsetEstimate | None = None  # by people's motion
    depth_faults: list[DepthFault] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    """`fps`, `frames` and `duration_s` are None until the cameras share a clock."""

    session: str
    synchronised: bool
    fps: float | None
    frames: int | None
    duration_s: float | None
    cameras: dict[str, CameraReport]
    problems: list[str]  # of the rig as a whole


def inspect_session(
    session: Session, quick: bool = False, motion: bool = False, workers: int | None = None, progress: Progress = silent
) -> Report:
    """`quick` looks for damage and dead depth in a sample only. `motion` also checks the clocks that seem to agree."""
    cameras = list(session.cameras.values())
    reports = _describe_cameras(cameras, quick, workers, progress)
    try:
        timeline, problems = session.timeline, []
    except MmptrackError as refusal:
        timeline, problems = None, [str(refusal)]
    faults = ordered_map(
        lambda each: depth_faults(each, timeline, _QUICK_PICTURES if quick else None), cameras, workers
    )
    for done, (camera, own) in enumerate(zip(cameras, faults, strict=True), 1):
        reports[camera.name].depth_faults = own
        reports[camera.name].problems += fault_problems(camera.name, own)
        progress("Checking depth", done, len(cameras))
    groups = [cameras] if timeline else list(clock_groups(cameras).values())
    for group in groups:
        _add_timing(reports, session, group, timeline)
    motion = motion or on_several_computers(cameras)
    if motion or timeline is None:
        for name, estimate in estimate_offsets(session, motion, workers, progress).items():
            reports[name].estimate = estimate
    if timeline is None:
        return Report(session.name, False, None, None, None, reports, problems)
    duration_s = round(timeline.times_s[-1] + 1 / timeline.fps, 3)
    return Report(session.name, True, timeline.fps, len(timeline), duration_s, reports, problems)


def _describe_cameras(
    cameras: Sequence[Camera], quick: bool, workers: int | None, progress: Progress
) -> dict[str, CameraReport]:
    chosen = {
        stream: spread_indices(len(stream), _QUICK_PICTURES if quick else len(stream)).tolist()
        for camera in cameras
        for stream in camera.streams.values()
    }
    runs = [(stream, at[start : start + _RUN]) for stream, at in chosen.items() for start in range(0, len(at), _RUN)]
    damaged: dict[Stream, list[int]] = {stream: [] for stream in chosen}
    found = ordered_map(lambda run: [index for index in run[1] if not run[0].is_whole(index)], runs, workers)
    for done, ((stream, _), indices) in enumerate(zip(runs, found, strict=True), 1):
        damaged[stream] += indices
        progress("Checking pictures", done, len(runs))

    reports = {}
    clocks = {camera: clock for clock, group in clock_groups(cameras).items() for camera in group}
    for camera in cameras:
        role = camera.device.sync_role if camera.device else None
        report = CameraReport(camera.serial, role, clocks[camera], camera.labelled.delay_s, camera.time_offset_s)
        report.problems += camera.problems
        for key, stream in camera.streams.items():
            mode = getattr(camera.device, f"{key}_mode", None)
            setattr(report, key, _describe_stream(stream, mode, len(chosen[stream]), len(damaged[stream])))
            if indices := damaged[stream]:
                listed = ", ".join(map(str, indices[:8])) + ", ..." * (len(indices) > 8)
                share = len(indices) / len(chosen[stream])
                fact = f"{camera.name} has {len(indices)} damaged {STREAM_WORDS[key]} pictures, which are skipped"
                advice = "Copy them again if the originals are whole; if not, lighten the recorder's load."
                report.problems.append(Problem(Severity.of_lacking(share), f"{fact}: {listed}", advice, share))
        reports[camera.name] = report
    return reports


def _describe_stream(stream: Stream, mode: str | None, checked: int, damaged: int) -> StreamReport:
    width, height, fps = stream.lens.width, stream.lens.height, pace_of(stream).fps
    duration_s = round(float(np.ptp(stream.times_s)) + 1 / fps, 3)
    mode = mode or f"{width}x{height}"
    return StreamReport(mode, width, height, fps, len(stream), duration_s, dropped_pictures(stream), checked, damaged)


def _add_timing(
    reports: dict[str, CameraReport], session: Session, group: list[Camera], timeline: Timeline | None
) -> None:
    starts_s = {camera: rig_times_s(camera, camera.leading)[0] for camera in group}
    for camera in group:
        reports[camera.name].start_s = round(starts_s[camera] - min(starts_s.values()), 6)
        if len(group) > 1:
            reports[camera.name].measured_offset_s = round(sync_offset_s(camera, reference_of(group)), 6) + 0.0
    try:
        timeline = timeline or replace(session, cameras={camera.name: camera for camera in group}).timeline
    except MmptrackError:
        return  # the rig's own refusal is in the report
    for name, problem in timing_problems(group, timeline):
        reports[name].problems.append(problem)
