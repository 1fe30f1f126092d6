"""Poses and clocks from the people of a take, where those that were given do not bring them together."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.checks import floor_fit
from mmptrack.calibration.people.agreement import PeopleView, matched_heads
from mmptrack.calibration.people.clocks import WINDOW_S, Lags, late_frames, on_time
from mmptrack.calibration.people.follow import follow_people, own_level
from mmptrack.calibration.people.network import solve_network, tie_cameras
from mmptrack.calibration.poses.worlds import common_world
from mmptrack.calibration.room.scan import scan_camera
from mmptrack.depth.rig import DepthRig
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import Pose, angle_between_deg
from mmptrack.parallel import ordered_map
from mmptrack.session.camera import Camera, DepthStream

_TIED_S = 40.0  # the busiest stretch, from which the poses are solved
_LEVEL = (0.05, 1.5)  # metres and degrees, within which a pose's floor serves for finding heads
_TURNED_DEG, _SHIFTED_M = 0.6, 0.03
_SURE_M = 0.06
_GAIN = 1.05  # in some camera's matched heads, without which the poses stay


class Refit(NamedTuple):
    poses: dict[str, Pose]  # `world_from_depth` of the cameras that need another
    late: dict[str, tuple[tuple[int, int], ...]]  # as in `Mend`


class _Excerpt(DepthStream):
    def __init__(self, whole: DepthStream, indices: NDArray[np.int32], times_s: NDArray[np.float64]) -> None:
        self._whole, self._indices = whole, indices
        self.lens, self.unit_m, self.files, self.times_s = whole.lens, whole.unit_m, whole.files, times_s

    def read(self, index: int) -> NDArray[np.uint16] | None:
        return self._whole.read(int(self._indices[index]))


def refit(rig: DepthRig, names: list[str], frames: range, workers: int | None) -> Refit:
    """Of those cameras. Clocks alone are tried first, and poses too only win if they fit clearly better."""
    timeline = rig.session.timeline
    given = {name: rig.views[name].world_from_depth for name in names}
    followed = dict(zip(names, ordered_map(lambda name: _follow(rig, name, frames), names, workers), strict=True))
    starts = np.array(frames[:: max(1, round(WINDOW_S * timeline.fps))])
    starts_s = timeline.times_s[starts]

    def timed(poses: Mapping[str, Pose]) -> tuple[dict[str, Lags], NDArray[np.float64]]:
        views = {name: view.placed(poses[name]) for name, view in followed.items()}
        late = late_frames(views, starts_s, timeline.fps)
        return late, matched_heads(
            views | {name: on_time(views[name], lags, starts_s, timeline.fps) for name, lags in late.items()}
        )

    late, matched = timed(given)
    if moved := _moved_cameras(followed, rig.session.cameras, given):
        late_if_moved, matched_if_moved = timed(given | moved)
        if matched_if_moved.sum() > matched.sum() and (matched_if_moved > _GAIN * matched).any():
            late = late_if_moved
        else:
            moved = {}
    return Refit(moved, {name: _steps(starts, lags) for name, lags in late.items()})


def _steps(starts: NDArray[np.int64], lags: Lags) -> tuple[tuple[int, int], ...]:
    changes = np.flatnonzero(np.r_[True, np.diff(lags) != 0])
    frames = np.maximum.accumulate(starts[changes] - lags[changes])
    return tuple(zip(frames.tolist(), lags[changes].tolist(), strict=True))


def _follow(rig: DepthRig, name: str, frames: range) -> PeopleView:
    """On the floor that its pose gives, unless it sees another."""
    timeline, own, pose = rig.session.timeline, rig.frames_of(name, frames), rig.views[name].world_from_depth
    stream = _Excerpt(rig.streams[name], timeline.depth[name][own], timeline.times_s[own])
    camera = replace(rig.session.cameras[name], depth=stream)
    scan = scan_camera(camera)
    if not (fit := floor_fit(pose, scan.surface)) or (np.abs(fit) > _LEVEL).any():
        with suppress(MmptrackError):
            pose = own_level(camera, scan)
    return follow_people(stream, stream.times_s, scan.surface, pose)


def _moved_cameras(
    views: Mapping[str, PeopleView], cameras: Mapping[str, Camera], given: Mapping[str, Pose]
) -> dict[str, Pose]:
    """As `calibrate` would solve them, in the world of the cameras that agree with the given poses."""
    walking_s = np.sort(np.concatenate([view.paths.heads.times_s[view.paths.is_walking] for view in views.values()]))
    if not len(walking_s):
        return {}
    start_s = walking_s[np.argmax(walking_s.searchsorted(walking_s + _TIED_S) - np.arange(len(walking_s)))]
    busiest = {name: view.during(start_s, start_s + _TIED_S) for name, view in views.items()}
    network = tie_cameras(busiest, dict.fromkeys(views, ""))
    if len(network.views) < 2:
        return {}
    solution, _ = solve_network(network, cameras)
    solved = {name: pose for name, pose in solution.world_from_depth.items() if solution.uncertainty_m[name] < _SURE_M}
    if len(solved) < 2:
        return {}
    given_from_solved = common_world([(given[name], pose) for name, pose in solved.items()])
    poses = {name: given_from_solved @ pose for name, pose in solved.items()}

    def has_moved(name: str) -> bool:
        shift_m = np.linalg.norm(poses[name][:3, 3] - given[name][:3, 3])
        return angle_between_deg(poses[name], given[name]) > _TURNED_DEG or bool(
            shift_m > max(_SHIFTED_M, 1.5 * solution.uncertainty_m[name])
        )

    return {name: pose for name, pose in poses.items() if has_moved(name)}
