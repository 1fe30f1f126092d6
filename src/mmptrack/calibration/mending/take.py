"""Checking a span against its own recording, and mending the cameras that are out of place or out of time."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.calibration.mending.probes import (
    Probes,
    is_confirmed,
    is_off_its_floor,
    probe_rig,
    room_conflicts,
    suspect_windows,
)
from mmptrack.calibration.mending.refit import Refit, on_own_floor, refit
from mmptrack.calibration.people.agreement import Conflict
from mmptrack.calibration.room.drift import check_not_swapped, describe_motion, relocate, stored_room
from mmptrack.calibration.room.fingerprint import coarse
from mmptrack.calibration.room.stances import Stance, find_stances
from mmptrack.calibration.room.surfaces import Surface
from mmptrack.depth.background import Background
from mmptrack.depth.rig import DepthRig
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import Pose, angle_between_deg, invert, transform
from mmptrack.parallel import ordered_map
from mmptrack.rows import common, runs
from mmptrack.session.problems import Problem, Severity, warn
from mmptrack.session.session import Session
from mmptrack.session.timeline import UNUSABLE, Mend

_ON_FLOOR_M = 0.05
_TRIALS = 3
_NAMED_STEPS = 3
FALSE_ALARM = "If you are sure that this is a false alarm, set detection.check_rig to false in a --config file."
_REMEDY = (
    "Run `mmptrack calibrate` on this take or on new markers, and `mmptrack inspect --motion` for its clocks. "
    f"{FALSE_ALARM}"
)


class CheckedSpan(NamedTuple):
    span: Span
    backgrounds: dict[str, Background]  # by depth camera


class _Anchor(NamedTuple):
    """What a camera shows from a pose that is known."""

    room: Surface
    world_from_depth: Pose


class TakeCheck:
    """The span is cut wherever a camera was bumped. The longest part comes first, and the others start from its rig."""

    def __init__(self, session: Session, span: Span, workers: int | None) -> None:
        self._session, self._span, self._workers = session, span, workers
        self._given = DepthRig(session, span.calibration)
        self._first_probes = self._probe(span, span.sampled)
        warn(
            Problem(Severity.LOST, f"Camera {name} has no depth readings, and finds nobody", "Was it covered?")
            for name, probes in self._first_probes.items()
            if len(probes.frames) and not probes.cells.any()
        )
        stances = zip(self._given.streams, ordered_map(self._find_stances, self._given.streams, workers), strict=True)
        self._stances = {name: own for name, own in stances if own}
        self._anchors = {name: self._anchor(name) for name in self._stances}
        self._late: dict[str, tuple[tuple[int, int], ...]] = {}

    def mended(self) -> list[CheckedSpan]:
        sampled, asked = self._span.sampled, self._span.frames
        cuts = {sampled.start, sampled.stop, *(stance.frames.start for own in self._stances.values() for stance in own)}
        checked = []
        for part in sorted(itertools.starmap(range, itertools.pairwise(sorted(cuts))), key=len, reverse=True):
            if frames := common(part, asked):
                span, backgrounds = self._mend(part)
                checked.append(CheckedSpan(replace(span, frames=frames), backgrounds))
        checked.sort(key=lambda each: each.span.frames.start)
        warn(problem for each in checked for problem in self._problems(each.span))
        return checked

    def _rig(self, span: Span) -> DepthRig:
        return DepthRig(self._session.mended(span.mends), span.calibration)

    def _probe(self, span: Span, frames: range) -> dict[str, Probes]:
        return probe_rig(self._rig(span), frames, span.sampled, span.detection.room_samples, self._workers)

    def _find_stances(self, name: str) -> list[Stance]:
        rig, probes = self._given, self._first_probes[name]
        stream, pose = rig.streams[name], rig.views[name].world_from_depth
        return find_stances(
            stream,
            pose,
            self._span.sampled,
            probes.frames,
            probes.cells,
            lambda frame: coarse(rig.sample(name, np.array([frame])), stream.lens),
        )

    def _anchor(self, name: str) -> _Anchor:
        """The room that `calibrate` stored, or else the longest stance of those whose floor suits the given pose."""
        calibration, pose = self._span.calibration, self._given.views[name].world_from_depth
        stances = sorted(self._stances[name], key=lambda stance: -len(stance.frames))
        check_not_swapped(name, stances[0].room, calibration, pose)
        on_floor = np.array([np.sum(np.abs(transform(pose, each.room.points)[:, 2]) < _ON_FLOOR_M) for each in stances])
        return _Anchor(
            stored_room(name, calibration) or stances[np.argmax(on_floor >= 0.8 * on_floor.max())].room, pose
        )

    def _mend(self, frames: range) -> CheckedSpan:
        stances = {
            name: [own[0], *(each for each in own if each.frames.start <= frames.start)][-1]
            for name, own in self._stances.items()
        }
        poses = {
            name: relocate(self._anchors[name].room, each.room, self._anchors[name].world_from_depth)
            for name, each in stances.items()
        }
        mends = {
            name: Mend(usable=self._usable(each.frames), late=self._late.get(name, ()))
            for name, each in stances.items()
        }
        lost = {name for name, pose in poses.items() if pose is None}
        span = self._part(frames, poses, mends)
        as_given = span.calibration is self._span.calibration and not span.mends and frames == self._span.sampled
        probes = self._first_probes if as_given else self._probe(span, frames)
        present = [name for name in stances if probes[name].cells.any()]

        found = Refit({}, {}, [])
        if len(present) > 1 and (lost or self._needs_refit(span, present, probes)):
            found = refit(self._rig(span), present, frames, self._workers)
        elif len(present) == 1 and not lost and is_off_its_floor(probes[name := present[0]]):
            pose = on_own_floor(self._rig(span), name, frames)
            found = found if pose is None else Refit({name: pose}, {}, [])
        if found.poses or found.late:
            self._anchors |= {name: _Anchor(stances[name].room, pose) for name, pose in found.poses.items()}
            mends |= {name: mends[name].later_by(late) for name, late in found.late.items()}
            self._late = {name: mend.late for name, mend in mends.items() if mend.late} | self._late
            probes = self._probe(span := self._part(frames, poses := poses | found.poses, mends), frames)

        lost = {name for name in lost if not is_confirmed(probes, name)}
        if left_out := self._left_out([*room_conflicts(probes), *found.conflicts], lost):
            probes = self._probe(span := self._part(frames, poses, mends | dict.fromkeys(left_out, UNUSABLE)), frames)
        return CheckedSpan(span, {name: each.background for name, each in probes.items()})

    def _needs_refit(self, span: Span, names: list[str], probes: Mapping[str, Probes]) -> bool:
        """Following everyone is slow, so in a long take a few trials must first find something to mend."""
        times_s = self._session.timeline.times_s
        trials = [range(*times_s.searchsorted(window_s).tolist()) for window_s in suspect_windows(probes)[:_TRIALS]]
        if 2 * sum(map(len, trials)) > len(span.frames):
            return True
        rig = self._rig(span)
        for frames in trials:
            present = [name for name in names if len(rig.frames_of(name, frames)) > 1]
            if len(present) > 1 and any(refit(rig, present, frames, self._workers)):
                return True
        return False

    def _usable(self, frames: range) -> tuple[int, int]:
        """A late clock needs pictures from beyond the span."""
        sampled, end = self._span.sampled, len(self._session.timeline)
        return 0 if frames.start == sampled.start else frames.start, end if frames.stop == sampled.stop else frames.stop

    def _part(self, frames: range, poses: Mapping[str, Pose | None], mends: Mapping[str, Mend]) -> Span:
        calibration, whole, moves = self._span.calibration, Mend(usable=self._usable(self._span.sampled)), {}
        for name, pose in poses.items():
            if pose is not None and not np.array_equal(pose, given := self._given.views[name].world_from_depth):
                calibration = calibration.with_camera_at(self._session.cameras[name], pose)
                moves[name] = math.dist(given[:3, 3], pose[:3, 3]), angle_between_deg(given, pose)
        needed = {name: mend for name, mend in mends.items() if mend != whole}
        return replace(self._span, frames=frames, calibration=calibration, mends=needed, moves=moves)

    def _left_out(self, found: Sequence[Conflict], lost: Collection[str]) -> set[str]:
        """A camera that is wrong for a while is left out for that time. One that may be always wrong is refused."""
        bumped = {name for name, own in self._stances.items() if len(own) > 1}
        if always := sorted(set(lost) - bumped):
            raise MmptrackError(
                f"Camera {always[0]} no longer shows the room that it showed when it was calibrated, and the people do "
                f"not show where it stands: it was moved or covered, or the calibration is of another rig. {_REMEDY}"
            )
        found = [conflict for conflict in found if not set(lost).intersection(conflict.cameras)]
        left_out = set(lost) | {name for conflict in found for name in bumped.intersection(conflict.cameras)}
        if unexplained := [conflict for conflict in found if not left_out.intersection(conflict.cameras)]:
            raise MmptrackError(_explain(unexplained))
        return left_out

    def _problems(self, span: Span) -> Iterator[Problem]:
        timeline, rig = self._session.timeline, self._rig(span)
        start_s, end_s = timeline.times_s[[span.frames[0], span.frames[-1]]] + (0, 1 / timeline.fps)
        when = "" if len(span.frames) == len(timeline) else f" from {start_s:.1f} s to {end_s:.1f} s"
        for name, view in rig.views.items():
            mend, given = span.mends.get(name), self._given.views[name].world_from_depth
            if mend == UNUSABLE:
                advice = "Its depth is left out for that time, and its pictures have no labels."
                fact = f"Camera {name} was moved or covered{when}, and could not be placed"
                yield Problem(Severity.LOST, fact, advice)
                continue
            if name in span.moves:
                motion = describe_motion(invert(given) @ view.world_from_depth)
                fact = f"Mended the pose of {name}{when}: it is {motion} from its calibration"
                yield Problem(Severity.MINOR, fact, "Calibrate again before the next take.")
            if mend and (lags_s := mend.late_at(np.array(span.frames)) / timeline.fps).any():
                fact = f"Mended the clock of {name}{when}: it is off by {_lags(lags_s, timeline.times_s[span.frames])}"
                yield Problem(Severity.MINOR, fact, "The labels use the mended times.")


def _lags(lags_s: NDArray[np.float64], times_s: NDArray[np.float64]) -> str:
    steps = runs(lags_s)
    if len(steps) > _NAMED_STEPS:
        return f"{lags_s[0]:+.2f} s at first and {lags_s[-1]:+.2f} s at last, in {len(steps) - 1} steps"
    return ", then by ".join(
        f"{lags_s[step[0]]:+.2f} s" + f" from {times_s[step[0]]:.0f} s" * (step[0] > 0) for step in steps
    )


def _explain(found: Sequence[Conflict]) -> str:
    pairs = list(dict.fromkeys(conflict.cameras for conflict in found))
    suspects = [name for name in pairs[0] if all(name in pair for pair in pairs)]
    blame = f" Most likely {' or '.join(suspects)} has the wrong pose or clock." if suspects else ""
    times_s = [time_s for conflict in found for time_s in conflict.window_s or ()]
    what = (
        f"have the people in different places between {min(times_s):.0f} s and {max(times_s):.0f} s"
        if times_s
        else "disagree about the room, where one sees through what the other sees as solid"
    )
    listed = "; ".join(" and ".join(pair) for pair in pairs[:6])
    return (
        f"Under this calibration some cameras ({listed}) {what}, so people would be labelled twice. The people do "
        f"not show how to mend that.{blame} {_REMEDY}"
    )
