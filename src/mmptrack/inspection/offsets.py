"""The offsets between cameras' clocks, from the motion of the people whom they both see."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.people.agreement import PeopleView
from mmptrack.calibration.people.follow import follow_alone
from mmptrack.calibration.people.network import solve_network, tie_cameras
from mmptrack.calibration.room.scan import scan_camera
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import Pose, invert
from mmptrack.inspection.lags import Lag, Record, lag_by_activity, lag_by_place
from mmptrack.inspection.motion import Motion, read_motion
from mmptrack.parallel import ordered_map
from mmptrack.progress import Progress, silent
from mmptrack.session.calibration import load_calibration, with_lenses
from mmptrack.session.camera import Camera
from mmptrack.session.clocks import clock_groups, rig_times_s
from mmptrack.session.session import Session
from mmptrack.session.timing import pace_of, reference_of

_WINDOWS_S = (60.0, 240.0)  # the second is read only for cameras that the first leaves in doubt
_MAX_RATE = 15.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OffsetEstimate:
    time_offset_s: float | None  # the value for session.yaml; None if nothing matched
    relative_to: str
    sure: bool
    clarity: float  # it is sure from 1 up


def estimate_offsets(
    session: Session, every: bool = False, workers: int | None = None, progress: Progress = silent
) -> dict[str, OffsetEstimate]:
    """For the cameras outside the largest group that shares a clock, or for `every` camera but one."""
    if len(session.cameras) == 1:
        return {}
    session, poses = _calibrated(session)
    groups = _groups(list(session.cameras.values()), every)
    rate = min(_MAX_RATE, *(max(pace_of(camera.leading).fps for camera in group) for group in groups))
    duration_s = max(np.ptp(camera.leading.times_s) for camera in session.cameras.values())
    lags = {index: Lag() for index in range(1, len(groups))}
    for window_s in _WINDOWS_S:
        until_s = _ends_s(groups, window_s)
        lags |= _lags_by_heads(groups, until_s, workers)
        motions = [] if all(lag.sure for lag in lags.values()) else _read(groups, until_s, rate, workers, progress)
        # A group that is tied helps in its turn, since not every view overlaps the first.
        tied = [0, *(index for index, lag in lags.items() if lag.sure)]
        for known in tied:
            for index in [index for index, lag in lags.items() if not lag.sure and motions[index] and motions[known]]:
                lag = _lag(motions[known], motions[index], poses, rate)
                if lag.clarity > lags[index].clarity:
                    lags[index] = replace(lag, lag_s=lag.lag_s + lags.get(known, Lag()).lag_s)
                    tied += [index] * lag.sure
                progress("Matching motion", len(tied) - 1, len(lags))
        if len(tied) == len(groups) or duration_s <= window_s:
            break
    lags[0] = Lag(0.0, np.inf)
    first = _in_step_with_most(groups, lags, rate) if every else 0
    return {
        camera.name: OffsetEstimate(
            round((camera.time_offset_s or 0.0) + lag.lag_s - lags[first].lag_s, 3) if lag.clarity else None,
            reference_of(groups[first]).name,
            lag.sure,
            round(min(lag.clarity, lags[first].clarity), 2),
        )
        for index, lag in sorted(lags.items())
        if index != first
        for camera in groups[index]
    }


def _in_step_with_most(groups: Sequence[Sequence[Camera]], lags: dict[int, Lag], rate: float) -> int:
    """The group to keep its times, so that one late camera puts no other out of step."""
    sure = [index for index, lag in sorted(lags.items()) if lag.sure and groups[index][0].clock == groups[0][0].clock]
    return max(sure, key=lambda index: sum(abs(lags[other].lag_s - lags[index].lag_s) < 0.5 / rate for other in sure))


def _lags_by_heads(
    groups: Sequence[Sequence[Camera]], until_s: dict[Camera, float], workers: int | None
) -> dict[int, Lag]:
    """As `calibrate` finds them, for the groups whose depth cameras it can tie to the first."""

    def follow(camera: Camera) -> PeopleView | None:
        try:
            return follow_alone(camera, scan_camera(camera), until_s[camera])
        except MmptrackError:
            return None  # it finds no floor

    cameras = [camera for camera in until_s if camera.depth is not None]
    followed = ordered_map(follow, cameras, workers) if len(cameras) > 1 else [None] * len(cameras)
    views = {camera.name: view for camera, view in zip(cameras, followed, strict=True) if view}
    if not views or len((network := tie_cameras(views, workers)).views) < 2:
        return {}
    offsets_s = solve_network(network, {camera.name: camera for camera in cameras})[1].offsets_s
    found_s = [[offsets_s[camera.name] for camera in group if camera.name in offsets_s] for group in groups]
    return {
        index: Lag(float(np.mean(own) - np.mean(found_s[0])), 1.0)
        for index, own in enumerate(found_s)
        if index and own and found_s[0]
    }


def _groups(cameras: list[Camera], every: bool) -> list[list[Camera]]:
    """Cameras whose times already agree. The first group keeps its times."""
    groups = [
        [camera for camera in clock if camera.time_offset_s == offset_s]
        for clock in clock_groups(cameras).values()
        for offset_s in dict.fromkeys(camera.time_offset_s for camera in clock)
    ]
    groups.sort(key=lambda group: (group[0].time_offset_s is not None, -sum(c.depth is not None for c in group)))
    if every or len(groups) == 1:
        first = reference_of(groups[0])
        return [[first], *([camera] for camera in cameras if camera is not first)]
    return groups


def _calibrated(session: Session) -> tuple[Session, dict[Camera, Pose]]:
    """With any estimated lenses, and the world from each camera's leading stream, if the rig is calibrated."""
    try:
        calibration = load_calibration(session)
        session = with_lenses(session, calibration)
    except MmptrackError:
        log.info("Matching motion without a calibration. With one, a few seconds of it are enough.")
        return session, {}
    return session, {camera: calibration.world_from_depth(camera) for camera in session.cameras.values()}


def _ends_s(groups: Sequence[Sequence[Camera]], window_s: float) -> dict[Camera, float]:
    until_s: dict[Camera, float] = {}
    for group in groups:
        until_s |= dict.fromkeys(group, min(rig_times_s(camera, camera.leading)[0] for camera in group) + window_s)
    return until_s


def _read(
    groups: Sequence[Sequence[Camera]],
    until_s: dict[Camera, float],
    rate: float,
    workers: int | None,
    progress: Progress,
) -> list[list[Motion]]:
    motions: dict[Camera, Motion | None] = {}
    read = ordered_map(lambda camera: read_motion(camera, until_s[camera], rate), until_s, workers)
    for camera, motion in zip(until_s, read, strict=True):
        motions[camera] = motion
        progress("Following motion", len(motions), len(until_s))
    return [[motion for camera in group if (motion := motions[camera])] for group in groups]


def _lag(known: Sequence[Motion], group: Sequence[Motion], poses: dict[Camera, Pose], rate: float) -> Lag:
    """The seconds to add to the group's times, by the first method that is sure, or else the clearest."""
    moments_s: dict[Motion, NDArray[np.float64]] = {}
    for side in (known, group):
        first_s, last_s = min(motion.times_s[0] for motion in side), max(motion.times_s[-1] for motion in side)
        moments_s |= dict.fromkeys(side, first_s + np.arange(int((last_s - first_s) * rate) + 1) / rate)
    best = Lag()
    for lag in _attempts(
        known, group, poses, rate, lambda motion, record: _resampled(record, motion, moments_s[motion])
    ):
        best = max(best, lag, key=lambda each: each.clarity)
        if best.sure:
            break
    return replace(best, lag_s=float(best.lag_s + moments_s[known[0]][0] - moments_s[group[0]][0]))


def _attempts(
    known: Sequence[Motion],
    group: Sequence[Motion],
    poses: dict[Camera, Pose],
    rate: float,
    evenly: Callable[[Motion, Record], Record],
) -> Iterator[Lag]:
    """For cameras whose heads cannot be compared: with their poses if those are known, then without."""

    def shown(motion: Motion, view: Motion) -> Record:
        if motion is view:
            return evenly(motion, motion.cells)
        return evenly(motion, motion.cells_seen_by(view, invert(poses[view.camera]) @ poses[motion.camera]))

    pairs = list(itertools.product(known, group))
    # Each pair is compared in the picture of a camera that the other has the depth to project into.
    if poses and (views := [(a, b, b if a.camera.depth else a) for a, b in pairs if a.camera.depth or b.camera.depth]):
        yield lag_by_place([(shown(a, view), shown(b, view)) for a, b, view in views], rate)
    yield lag_by_activity([shown(a, a) for a in known], [shown(b, b) for b in group], rate)


def _resampled(record: Record, motion: Motion, moments_s: NDArray[np.float64]) -> Record:
    at = np.interp(moments_s, motion.times_s, np.arange(len(record)))
    before = np.minimum(at.astype(int), len(record) - 2)
    share = (at - before).astype(np.float32)
    return (record[before].T * (1 - share) + record[before + 1].T * share).T
