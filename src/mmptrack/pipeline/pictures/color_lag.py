"""Colour pictures that are out of step with their own camera's depth. They do not show the people of their frames."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.mending.take import FALSE_ALARM, CheckedSpan
from mmptrack.calibration.video.faults import Video, find_color_lags
from mmptrack.depth.rig import DepthRig
from mmptrack.observations.people import People, is_detected
from mmptrack.pipeline.pictures.video_check import is_walking
from mmptrack.session.problems import Problem, Severity, warn
from mmptrack.session.session import Session
from mmptrack.session.timeline import Mend


def without_lagging_color(
    session: Session, checked: Sequence[CheckedSpan], suspects: NDArray[np.bool_], people: People
) -> list[CheckedSpan] | None:
    """The same spans, as if the cameras had dropped those pictures. None if there are none.

    Decoding is dear, so only the cameras that are `suspects` are tested.
    """
    names = [name for name in compress(session.cameras, suspects) if name in session.timeline.depth]
    fps, whole = session.timeline.fps, Mend(usable=(0, len(session.timeline)))
    walkers = people[is_walking(people, fps) & is_detected(people)]
    mended, problems = [], []
    for span, backgrounds in checked:
        rig, mends = DepthRig(session.mended(span.mends), span.calibration), dict(span.mends)
        views = rig.viewpoints(backgrounds)
        for name in names if span.detection.check_rig else ():
            camera, view = session.cameras[name], views[name]
            video = Video(camera, rig.session.timeline.color[name], view.world_from_camera, view.room_m)
            for frames, lag_s in find_color_lags(video, span.frames, fps, walkers):
                mends[name] = mends.get(name, whole).without_color([frames])
                problems.append(_problem(name, frames, fps, lag_s))
        mended.append(CheckedSpan(replace(span, mends=mends), backgrounds))
    warn(problems)
    return mended if problems else None


def _problem(name: str, frames: range, fps: float, lag_s: float) -> Problem:
    fact = (
        f"The colour of {name} is about {abs(lag_s):.1f} s {'behind' if lag_s > 0 else 'ahead of'} its depth "
        f"from {frames.start / fps:.1f} s to {frames.stop / fps:.1f} s"
    )
    advice = (
        "Those pictures count as dropped, and get no labels. Restore any lost images, or give the camera timestamps "
        f"and color_timestamps, with about {-lag_s:+.1f} s added to those pictures' times. {FALSE_ALARM}"
    )
    return Problem(Severity.LOST, fact, advice, len(frames))
