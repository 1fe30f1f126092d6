"""The offsets between cameras' clocks, from the motion of the people whom they both see."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline

from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import Pose, invert
from mmptrack.inspection.lags import Lag, Record, lag_by_activity, lag_by_place
from mmptrack.inspection.motion import Motion, read_motion
from mmptrack.progress import Progress
from mmptrack.session.calibration import check_calibration, read_calibration
from mmptrack.session.camera import Camera
from mmptrack.session.clocks import clock_groups, rig_times_s
from mmptrack.session.locate import find_calibration
from mmptrack.session.session import Session
from mmptrack.session.timing import pace_of, reference_of

_WINDOWS_S = (60.0, 480.0)  # the second is read only for cameras that the first leaves in doubt
_MAX_RATE = 15.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OffsetEstimate:
    time_offset_s: float | None  # the value for session.yaml; None if nothing matched
    relative_to: str
    sure: bool
    clarity: float  # it is sure from 1 up


def estimate_offsets(session: Session, every: bool, threads: Executor, progress: Progress) -> dict[str, OffsetEstimate]:
    """For the cameras outside the largest group that shares a clock, or for `every` camera but one."""
    base, *pending = _groups(list(session.cameras.values()), every)
    poses = _poses(session) if pending else {}
    rate = min(_MAX_RATE, *(max(pace_of(camera.leading).fps for camera in group) for group in (base, *pending)))
    reference = reference_of(base).name
    estimates = {camera.name: OffsetEstimate(None, reference, False, 0.0) for group in pending for camera in group}
    duration_s = max(np.ptp(camera.leading.times_s) for camera in session.cameras.values())
    for window_s in _WINDOWS_S:
        known, *unknown = _read([base, *pending], window_s, rate, threads, progress)
        # The clearest group goes first, and then helps with those whose view it shares.
        while known and (unknown := [group for group in unknown if group]):
            lags = [_lag(known, group, poses, rate) for group in unknown]
            best = max(range(len(lags)), key=lambda index: lags[index].clarity)
            group, lag = unknown.pop(best), lags[best]
            for camera in next(cameras for cameras in pending if group[0].camera in cameras):
                if lag.clarity > estimates[camera.name].clarity:
                    offset_s = round((camera.time_offset_s or 0.0) + lag.lag_s, 3)
                    estimates[camera.name] = OffsetEstimate(offset_s, reference, lag.sure, round(lag.clarity, 2))
            if lag.sure:
                known += [replace(motion, times_s=motion.times_s + lag.lag_s) for motion in group]
        if all(estimate.sure for estimate in estimates.values()) or duration_s <= window_s:
            break
    return estimates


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


def _poses(session: Session) -> dict[Camera, Pose]:
    """The world from each camera's leading stream, if the rig is calibrated."""
    try:
        path = find_calibration(session.folder)
        calibration = read_calibration(path)
        check_calibration(calibration, session, path)
    except MmptrackError:
        log.info("Matching motion without a calibration. With one, a few seconds of it are enough.")
        return {}
    return {camera: calibration.world_from_depth(camera) for camera in session.cameras.values()}


def _read(
    groups: Sequence[Sequence[Camera]], window_s: float, rate: float, threads: Executor, progress: Progress
) -> list[list[Motion]]:
    until_s = {}
    for group in groups:
        until_s |= dict.fromkeys(group, min(rig_times_s(camera, camera.leading)[0] for camera in group) + window_s)
    motions = {}
    for camera, motion in zip(until_s, threads.map(lambda c: read_motion(c, until_s[c], rate), until_s), strict=True):
        motions[camera] = motion
        progress(f"Following motion for up to {window_s:g} s", len(motions), len(until_s))
    return [[motion for camera in group if (motion := motions[camera])] for group in groups]


def _lag(known: Sequence[Motion], group: Sequence[Motion], poses: dict[Camera, Pose], rate: float) -> Lag:
    """The seconds to add to the group's times."""
    moments_s = {}
    for side in (known, group):
        first_s, last_s = min(motion.times_s[0] for motion in side), max(motion.times_s[-1] for motion in side)
        moments_s |= dict.fromkeys(side, first_s + np.arange(int((last_s - first_s) * rate) + 2) / rate)

    def record(motion: Motion, view: Motion) -> Record:
        """The people of one camera, as the same or another camera would see them."""
        if motion is view:
            return _resampled(motion.cells(), motion.times_s, moments_s[motion])
        cells = motion.cells_seen_by(view, invert(poses[view.camera]) @ poses[motion.camera])
        return _resampled(cells, motion.times_s, moments_s[motion])

    # Each pair is compared in the picture of a camera that the other has the depth to project into.
    views = [
        (a, b, b if a.depth_m is not None else a) for a in known for b in group if a.camera.depth or b.camera.depth
    ]
    lag = Lag(0.0, 0.0)
    if poses and views:
        lag = lag_by_place([(record(a, view), record(b, view)) for a, b, view in views], rate)
    if not lag.sure:
        unplaced = lag_by_activity([record(a, a) for a in known], [record(b, b) for b in group], rate)
        lag = max(lag, unplaced, key=lambda each: each.clarity)
    return replace(lag, lag_s=float(lag.lag_s + moments_s[known[0]][0] - moments_s[group[0]][0]))


def _resampled(cells: Record, times_s: NDArray[np.float64], moments_s: NDArray[np.float64]) -> Record:
    return make_interp_spline(times_s, cells, k=1)(moments_s.clip(times_s[0], times_s[-1])).astype(np.float32)
