"""The rig check of cameras without depth. It comes after tracking, since it needs the people."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.calibration.mending.take import FALSE_ALARM, CheckedSpan
from mmptrack.calibration.video.faults import Fault, Video, find_faults
from mmptrack.depth.rig import DepthRig
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import invert, transform
from mmptrack.observations.observations import Observations, SourceKind
from mmptrack.observations.people import People, is_detected
from mmptrack.parallel import ordered_map
from mmptrack.rows import floor_m, runs
from mmptrack.session.problems import Problem, Severity, warn
from mmptrack.session.readers.detections import LONGEST_STRIDE_S
from mmptrack.session.session import Session
from mmptrack.session.timeline import UNUSABLE, Mend

_WALKING_M_S, _STRIDE_S = 0.3, 0.5
_WITNESSES = 2  # one camera alone may be the one at fault
_LEAST_CONFIRMED, _FEWEST_TO_CONFIRM = 0.2, 200  # in a crowd, some boxes agree by chance
_REMEDY = f"Run `mmptrack calibrate` again, or correct session.yaml. {FALSE_ALARM}"


def without_wrong_videos(
    session: Session,
    checked: Sequence[CheckedSpan],
    asked: Span,
    observations: Observations,
    people: People,
    workers: int | None,
) -> list[CheckedSpan] | None:
    """The spans, cut wherever a camera must be left out. None if all are sound, or were checked by earlier runs."""
    new = [each for each in checked if each.span.detection is asked.detection]
    if not new or not asked.detection.check_rig:
        return None
    span, rooms = max(new, key=lambda each: len(each.span.frames))
    views = DepthRig(session, span.calibration).viewpoints(rooms)
    videos = {
        number: Video(camera, _pictures(session, checked, name), view.world_from_camera, view.room_m if rooms else None)
        for number, ((name, camera), view) in enumerate(zip(session.cameras.items(), views.values(), strict=True))
        if camera.depth is None
    }
    unusable = unusable_frames(videos, asked.sampled, session.timeline.fps, observations, people, workers)
    if not session.has_depth:
        _require_agreement(videos, observations, people)
    if not unusable:
        return None

    parts, changes = [], np.diff(list(unusable.values()), prepend=False).any(axis=0).cumsum()
    for span, rooms in checked:
        for run in runs(changes[span.frames.start : span.frames.stop]):
            part = span.frames[run.start : run.stop]
            left_out = {name: UNUSABLE for name, flags in unusable.items() if flags[part.start]}
            parts.append(CheckedSpan(replace(span, frames=part, mends={**span.mends, **left_out}), rooms))
    return parts


def unusable_frames(
    videos: Mapping[int, Video],
    frames: range,
    fps: float,
    observations: Observations,
    people: People,
    workers: int | None,
) -> dict[str, NDArray[np.bool_]]:
    """For each camera at fault, in which of the session's frames. `videos` are numbered as in `observations`."""
    if (cameras := observations.observed.shape[1]) == 1:
        return {}
    witnesses = np.column_stack([_shown(observations), observations.detections["source"] == SourceKind.DEPTH])
    detected = people[is_detected(people)]
    walkers = people[is_walking(people, fps)]
    # Cameras need not look in the same frames. Were a walker known only in the witnesses' own, a clock that is off by
    # a frame would explain more of the pictures than the right one.
    lately = _at_about_that_time(witnesses[detected["shape"]], detected, walkers, math.ceil(LONGEST_STRIDE_S / 2 * fps))
    by_video, by_depth = lately[:, :-1], lately[:, -1]

    def check(number: int) -> list[Fault]:
        vouched = by_depth | (by_video.sum(axis=1) - by_video[:, number] >= min(_WITNESSES, cameras - 1))
        others = {each.camera.name: each.world_from_color for n, each in videos.items() if n != number}
        return find_faults(videos[number], frames, fps, walkers[vouched], others)

    unusable: dict[str, NDArray[np.bool_]] = {}
    facts = []
    for video, faults in zip(videos.values(), ordered_map(check, videos, workers), strict=True):
        for own, cause in faults:
            name = video.camera.name
            unusable.setdefault(name, np.zeros(len(video.pictures), bool))[own.start : own.stop] = True
            when = "" if len(own) == len(video.pictures) else f" from {own.start / fps:.1f} s to {own.stop / fps:.1f} s"
            facts.append(f"Camera {name} does not show people where the others found them{when}: {cause}")
    if len(videos) == cameras and unusable and 2 * np.sum(list(unusable.values()), axis=0).max() >= cameras:
        raise MmptrackError(f"{'. '.join(facts)}. Too few cameras agree to tell which are right. {_REMEDY}")
    warn(Problem(Severity.LOST, fact, f"Those pictures are not used, and get no boxes. {_REMEDY}") for fact in facts)
    return unusable


def _at_about_that_time(flags: NDArray[np.bool_], flagged: People, people: People, within: int) -> NDArray[np.bool_]:
    """For each of `people`, the flags that the same person has in any row of `flagged` within so many frames."""
    known, asked = ((each["id"].astype(np.int64) << 32) + each["frame"] for each in (flagged, people))
    order = np.argsort(known)
    counts = np.pad(flags[order], ((1, 0), (0, 0))).cumsum(axis=0, dtype=np.int32)
    before, after = counts[known[order].searchsorted([asked - within, asked + within + 1])]
    return np.greater(after, before)


def _shown(observations: Observations) -> NDArray[np.bool_]:
    """(detections, cameras)"""
    shown: NDArray[np.bool_] = ~np.isnan(observations.sightings["xyxy"][..., 0])
    shown[observations.views["detection"], observations.views["camera"]] = True
    return shown


def _require_agreement(videos: Mapping[int, Video], observations: Observations, people: People) -> None:
    """Where no two cameras agree, there are no witnesses against any."""
    people = people[is_detected(people)]
    middles = np.column_stack([floor_m(people), people["height_m"] / 2])
    expected = observations.observed[people["frame"] - observations.frames.start]
    for number, video in videos.items():
        lens = video.camera.labelled.lens
        expected[:, number] &= lens.contains(lens.project(transform(invert(video.world_from_color), middles)))
    confirmed = _shown(observations)[people["shape"][expected.sum(axis=1) > 1]].sum(axis=1) > 1
    if len(confirmed) >= _FEWEST_TO_CONFIRM and (share := confirmed.mean()) < _LEAST_CONFIRMED:
        raise MmptrackError(
            f"The cameras do not agree on where people are: of those whom two should see, two find only "
            f"{100 * share:.0f} %. Poses, intrinsics, clocks or the pixels of the boxes are wrong. {_REMEDY}"
        )


def _pictures(session: Session, checked: Sequence[CheckedSpan], name: str) -> NDArray[np.int32]:
    """In each frame. Lost ones have their own warning. Those that an earlier run left out are evidence again."""
    lost = tuple(ends for span, _ in checked if name in span.mends for ends in span.mends[name].lost_color)
    return Mend(usable=(0, len(session.timeline)), lost_color=lost).applied_to_color(session.timeline.color[name])


def is_walking(people: People, fps: float) -> NDArray[np.bool_]:
    """Whoever stands is left out: the background has learnt them."""
    order, step = np.lexsort((people["frame"], people["id"])), max(1, round(_STRIDE_S * fps / 2))
    before, after = (people[np.roll(order, shift)] for shift in (step, -step))
    walking = np.empty(len(people), bool)
    walking[order] = (
        (before["id"] == after["id"])
        & (after["frame"] - before["frame"] == 2 * step)
        & (np.linalg.norm(floor_m(after) - floor_m(before), axis=1) > _WALKING_M_S * 2 * step / fps)
    )
    return walking
