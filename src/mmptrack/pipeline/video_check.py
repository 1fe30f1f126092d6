"""The rig check of cameras without depth. It comes after tracking, since it needs the people."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.calibration.mending.take import CheckedSpan
from mmptrack.calibration.video.faults import Fault, Video, find_faults
from mmptrack.depth.rig import DepthRig
from mmptrack.depth.viewpoint import viewpoints
from mmptrack.errors import MmptrackError
from mmptrack.observations.observations import Observations, SourceKind
from mmptrack.observations.people import Origin, People
from mmptrack.parallel import ordered_map
from mmptrack.rows import floor_m, runs
from mmptrack.session.problems import Problem, Severity, warn
from mmptrack.session.session import Session
from mmptrack.session.timeline import Mend

_WALKING_M_S, _STRIDE_S = 0.3, 0.5
_WITNESSES = 2  # one camera alone may be the one at fault
_REMEDY = (
    "Run `mmptrack calibrate` again, or correct session.yaml. If you are sure that this is a false alarm, set "
    "detection.check_rig to false in a --config file."
)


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
    views = viewpoints(session.cameras, span.calibration, DepthRig(session, span.calibration).room_m(rooms))
    videos = {
        number: Video(camera, _pictures(session, checked, name), view.world_from_camera, view.room_m if rooms else None)
        for number, ((name, camera), view) in enumerate(zip(session.cameras.items(), views.values(), strict=True))
        if camera.depth is None
    }
    if not (unusable := unusable_frames(videos, asked.sampled, session.timeline.fps, observations, people, workers)):
        return None

    parts, changes = [], np.diff(list(unusable.values()), prepend=False).any(axis=0).cumsum()
    for span, rooms in checked:
        for run in runs(changes[span.frames.start : span.frames.stop]):
            part = span.frames[run.start : run.stop]
            left_out = {name: Mend(usable=(0, 0)) for name, flags in unusable.items() if flags[part.start]}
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
    walkers = people[is_walking(people, fps) & (people["origin"] <= Origin.INTERPOLATED)]
    by_depth = observations.detections["source"][walkers["shape"]] == SourceKind.DEPTH
    shown = ~np.isnan(observations.sightings["xyxy"][..., 0])
    shown[observations.views["detection"], observations.views["camera"]] = True
    shown = shown[walkers["shape"]]

    def check(number: int) -> list[Fault]:
        vouched = by_depth | (shown.sum(axis=1) - shown[:, number] >= min(_WITNESSES, cameras - 1))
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


def _pictures(session: Session, checked: Sequence[CheckedSpan], name: str) -> NDArray[np.int32]:
    """In each frame. Frozen ones have their own warning. Those that an earlier run left out are evidence again."""
    frozen = tuple(ends for span, _ in checked if name in span.mends for ends in span.mends[name].frozen)
    return Mend(usable=(0, len(session.timeline)), frozen=frozen).applied_to_color(session.timeline.color[name])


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
