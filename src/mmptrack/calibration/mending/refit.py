"""Poses and clocks from the people of a take, where those that were given do not bring them together."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.checks import floor_fit
from mmptrack.calibration.people.agreement import Conflict, PeopleView, conflicts, matched_heads
from mmptrack.calibration.people.clocks import WINDOW_S, Lags, late_frames, on_time
from mmptrack.calibration.people.follow import follow_people, own_level
from mmptrack.calibration.people.network import CameraNetwork, solve_network, tie_cameras
from mmptrack.calibration.poses.joint import Solution
from mmptrack.calibration.poses.worlds import common_world
from mmptrack.calibration.room.scan import Scan, scan_camera
from mmptrack.depth.rig import DepthRig
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import Pose, angle_between_deg
from mmptrack.parallel import ordered_map
from mmptrack.rows import runs
from mmptrack.session.camera import Camera, DepthStream

_TIED_S = 40.0  # the busiest stretch, from which the poses are solved
_LEVEL = (0.05, 1.5)  # metres and degrees, within which a pose's floor serves for finding heads
_TURNED_DEG, _SHIFTED_M = 0.6, 0.03
_SURE_M = 0.06
_CONFLICT_S = 10.0
_GAIN = 1.05  # in some camera's matched heads, without which the poses stay


class Refit(NamedTuple):
    poses: dict[str, Pose]  # `world_from_depth` of the cameras that need another
    late: dict[str, tuple[tuple[int, int], ...]]  # as in `Mend`
    conflicts: list[Conflict]  # that remain


class _Trial(NamedTuple):
    poses: dict[str, Pose]
    lags: dict[str, Lags]
    views: dict[str, PeopleView]
    matched: NDArray[np.float64]


class _Excerpt(DepthStream):
    def __init__(self, whole: DepthStream, indices: NDArray[np.int32], times_s: NDArray[np.float64]) -> None:
        self._whole, self._indices = whole, indices
        self.lens, self.unit_m, self.files, self.times_s = whole.lens, whole.unit_m, whole.files, times_s

    def read(self, index: int) -> NDArray[np.uint16] | None:
        return self._whole.read(int(self._indices[index]))


def refit(rig: DepthRig, names: list[str], frames: range, workers: int | None) -> Refit:
    """Re-estimate those cameras' clocks, and their poses too if that fits clearly better than clocks alone."""
    timeline = rig.session.timeline
    given = {name: rig.views[name].world_from_depth for name in names}
    views = ordered_map(lambda name: _follow(rig, name, frames), names, workers)
    followed = {name: view for name, view in zip(names, views, strict=True) if view is not None}
    if len(names := list(followed)) < 2:
        return Refit({}, {}, [])
    starts = np.array(frames[:: max(1, round(WINDOW_S * timeline.fps))])
    starts_s = timeline.times_s[starts]

    def timed(poses: Mapping[str, Pose], steady: Mapping[str, int]) -> _Trial:
        """Fit the lags under those poses, starting from the `steady` ones."""
        lags = {name: np.full(len(starts), steady.get(name, 0)) for name in names}
        placed = {name: view.placed((given | dict(poses))[name]) for name, view in followed.items()}

        def retimed() -> dict[str, PeopleView]:
            return {name: on_time(view, lags[name], starts_s, timeline.fps) for name, view in placed.items()}

        for name, further in late_frames(retimed(), starts_s, timeline.fps).items():
            lags[name] += further
        views = retimed()
        return _Trial(dict(poses), lags, views, matched_heads(views))

    best = timed({}, {})
    if network := _tie_busiest(followed, workers):
        solution, network = solve_network(network, rig.session.cameras)
        steady = _steady_lags(network.offsets_s, timeline.fps)
        # One lag for the whole take is the simpler account, so it wins unless it fits clearly worse.
        if steady and (trial := timed({}, steady)).matched.sum() * _GAIN > best.matched.sum():
            best = trial
        if moved := _moved(solution, given):
            trial = timed(moved, steady)
            if trial.matched.sum() > best.matched.sum() and (trial.matched > _GAIN * best.matched).any():
                best = trial
    late = {name: _steps(starts, lags) for name, lags in best.lags.items() if lags.any()}
    return Refit(best.poses, late, conflicts(best.views, _CONFLICT_S))


def _steady_lags(offsets_s: Mapping[str, float], fps: float) -> dict[str, int]:
    """Lags in frames from the camera in step with most others. One-frame lags are left to `late_frames`."""
    by_reference = [
        {name: lag for name, own_s in offsets_s.items() if abs(lag := round((reference_s - own_s) * fps)) > 1}
        for reference_s in offsets_s.values()
    ]
    return min(by_reference, key=lambda lags: (len(lags), sum(map(abs, lags.values()))))


def _steps(starts: NDArray[np.int64], lags: Lags) -> tuple[tuple[int, int], ...]:
    changes = [run.start for run in runs(lags)]
    frames = np.maximum.accumulate(starts[changes] - lags[changes])
    return tuple(zip(frames.tolist(), lags[changes].tolist(), strict=True))


def _excerpt(rig: DepthRig, name: str, frames: range) -> Camera | None:
    """With only its live pictures of those frames; None if there are none."""
    timeline, own = rig.session.timeline, rig.live_frames(name, frames)
    if not len(own):
        return None
    stream = _Excerpt(rig.streams[name], timeline.depth[name][own], timeline.times_s[own])
    return replace(rig.session.cameras[name], depth=stream)


def _level(camera: Camera, scan: Scan, pose: Pose) -> Pose:
    """That pose, unless the camera sees another floor than it gives."""
    if not (fit := floor_fit(pose, scan.surface)) or (np.abs(fit) > _LEVEL).any():
        with suppress(MmptrackError):
            return own_level(camera, scan, quiet=True)
    return pose


def on_own_floor(rig: DepthRig, name: str, frames: range) -> Pose | None:
    """For a camera that no other can check: its pose, if a floor that it plainly sees lies well off the given one."""
    camera, given = _excerpt(rig, name, frames), rig.views[name].world_from_depth
    if camera is None:
        return None
    level = _level(camera, scan := scan_camera(camera), given)
    pose = common_world([(given, level)]) @ level
    is_off = abs(pose[2, 3] - given[2, 3]) > 2 * _LEVEL[0] or angle_between_deg(pose, given) > 2 * _LEVEL[1]
    return pose if is_off and floor_fit(pose, scan.surface) else None


def _follow(rig: DepthRig, name: str, frames: range) -> PeopleView | None:
    if (camera := _excerpt(rig, name, frames)) is None:
        return None
    assert camera.depth is not None
    level = _level(camera, scan := scan_camera(camera), rig.views[name].world_from_depth)
    return follow_people(camera.depth, camera.depth.times_s, scan.surface, level)


def _tie_busiest(views: Mapping[str, PeopleView], workers: int | None) -> CameraNetwork | None:
    walking_s = np.sort(np.concatenate([view.paths.heads.times_s[view.paths.is_walking] for view in views.values()]))
    if not len(walking_s):
        return None
    start_s = walking_s[np.argmax(walking_s.searchsorted(walking_s + _TIED_S) - np.arange(len(walking_s)))]
    network = tie_cameras({name: view.during(start_s, start_s + _TIED_S) for name, view in views.items()}, workers)
    return network if len(network.views) > 1 else None


def _moved(solution: Solution, given: Mapping[str, Pose]) -> dict[str, Pose]:
    """The solved poses that differ from the given ones, in the world of the cameras that agree."""
    solved = {name: pose for name, pose in solution.world_from_depth.items() if solution.uncertainty_m[name] < _SURE_M}
    if len(solved) < 2:
        return {}
    given_from_solved = common_world([(given[name], pose) for name, pose in solved.items()])
    poses = {name: given_from_solved @ pose for name, pose in solved.items()}
    return {
        name: pose
        for name, pose in poses.items()
        if angle_between_deg(pose, given[name]) > _TURNED_DEG
        or np.linalg.norm(pose[:3, 3] - given[name][:3, 3]) > max(_SHIFTED_M, 1.5 * solution.uncertainty_m[name])
    }
