"""Colour pictures that repeat while someone walks in view. They do not show the people of their frames.

A repeat alone proves nothing, since a still scene repeats too, once it is compressed. And decoding is dear: so the
stream's signatures say where to look, then the tracks whether the picture should change, and only then the pixels.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.spans import Span
from mmptrack.appearance.changes import read_small
from mmptrack.calibration.mending.take import CheckedSpan
from mmptrack.depth.health import frozen_pictures
from mmptrack.depth.rig import DepthRig
from mmptrack.depth.viewpoint import NO_READINGS, Viewpoint, cell_lens
from mmptrack.depth.visibility import VISIBILITY, VISIBLE, look
from mmptrack.labelling.projector import volumes_of
from mmptrack.observations.people import TrackingResult
from mmptrack.pipeline.rig_check import Backgrounds
from mmptrack.rows import floor_m, frames_with, in_frame, in_frames, indices_at_rate, runs, spread_indices
from mmptrack.session.camera import ColorStream
from mmptrack.session.problems import Problem, Severity, named_times, warn
from mmptrack.session.session import Session
from mmptrack.session.timeline import Mend

_PROBE_S, _VIDEO_PROBE_S = 4.0, 10.0  # between the pictures that are decoded anyhow, for about 1 % of a run's time
_STEP_S = 0.6  # at most, between the pictures that are compared while someone walks
_STRIDE_M = 0.12  # in each of two steps, so that a camera which lags by one of them has still seen motion
_SHOWN, _FEWEST_CELLS = 0.5, 24  # the share of a walker that is visible, and the area of that part's box
_CENTRAL = 0.9  # of the picture, for that box's centre: an error of calibration can bring a sliver into view
_SAME_LEVELS, _STRAYS = 12, 8  # by which encoding again may change a cell; and the cells that may change more
_REMEMBERED = 8  # pictures


def without_frozen_color(
    session: Session, checked: Sequence[CheckedSpan], tracks: TrackingResult
) -> list[CheckedSpan] | None:
    """The same spans, as if their cameras had dropped those pictures. None if there are none."""
    mended, lost, whole = [], defaultdict[str, list[range]](list), Mend(usable=(0, len(session.timeline)))
    for span, backgrounds in checked:
        rig, mends = DepthRig(session.mended(span.mends), span.calibration), dict(span.mends)
        walkers = _Walkers(rig, backgrounds, tracks)
        for name in session.timeline.color:
            if found := list(_frozen_runs(rig.session, span, name, walkers)):
                mends[name], lost[name] = mends.get(name, whole).without_color(found), lost[name] + found
        mended.append(CheckedSpan(replace(span, mends=mends), backgrounds))
    warn(_problem(session, name, own) for name, own in lost.items())
    return mended if lost else None


def _problem(session: Session, name: str, lost: Sequence[range]) -> Problem:
    times_s, period_s = session.timeline.times_s, 1 / session.timeline.fps
    times = named_times([(times_s[frames[0]], times_s[frames[-1]] + period_s) for frames in lost])
    advice = "Those pictures count as dropped, and get no labels. Look at the camera's cable and power."
    return Problem(Severity.LOST, f"The colour of {name} is frozen {times}", advice, sum(map(len, lost)))


class _Walkers:
    def __init__(self, rig: DepthRig, backgrounds: Backgrounds, tracks: TrackingResult) -> None:
        self._rig, self._backgrounds, self._tracks = rig, backgrounds, tracks

    @cached_property
    def _views(self) -> dict[str, Viewpoint]:
        return self._rig.viewpoints(self._backgrounds)

    def show(self, name: str, before: int, frame: int, after: int) -> bool:
        """Whether that camera sees someone in that frame who walks both before and after it.

        By geometry alone: the visibility that was measured trusts the pictures.
        """
        people = in_frame(self._tracks.people, frame)
        walking = people["guessed"] == 0
        for first, last in ((before, frame - 1), (frame + 1, after)):
            others = in_frames(self._tracks.people, first, last)
            apart_m = np.linalg.norm(floor_m(people)[:, None] - floor_m(others), axis=2)
            walking &= ((people["id"][:, None] == others["id"]) & (apart_m > _STRIDE_M)).any(axis=1)
        if not walking.any():
            return False
        everyone = np.array([0, len(people)]), np.ones(1, bool), np.zeros(len(people), bool)
        figures = look(view := self._views[name], NO_READINGS, *volumes_of(people, self._tracks.shapes), *everyone)
        starts, ends = np.hsplit(figures[:, VISIBLE], 2)
        large = (ends - starts).prod(axis=1) >= _FEWEST_CELLS * view.cell_px**2
        central = (np.abs((starts + ends) / (view.right, view.bottom) - 1) < _CENTRAL).all(axis=1)
        return bool((walking & large & central & (figures[:, VISIBILITY] > _SHOWN)).any())


def _frozen_runs(session: Session, span: Span, name: str, walkers: _Walkers) -> Iterator[range]:
    """Of frames."""
    stream, own = session.cameras[name].color, session.timeline.color[name]
    frames = frames_with(own, span.frames)
    if stream is None or not stream.has_pictures or len(frames) < 3:
        return
    pictures, last = _Pictures(stream, own[frames]), -1
    for before, at, after in sorted(triple for pair in pictures.suspects() for triple in pictures.triples(*pair)):
        if (
            before > last
            and walkers.show(name, *frames[[before, at, after]].tolist())
            and pictures.are_alike(before, at)
            and pictures.are_alike(before, after)
        ):
            first, last = pictures.reach(before, before - at), pictures.reach(after, after - at)
            # The picture that froze is right for its own frame, unless it is another, such as a black one.
            yield range(int(frames[first + (pictures.changed(first - 1, first).mean() < 0.5)]), int(frames[last]) + 1)


class _Pictures:
    """Those of a stream that have these indices. Each is known by its place among them."""

    def __init__(self, stream: ColorStream, indices: NDArray[np.int32]) -> None:
        self._stream, self._indices, self._times_s = stream, indices, stream.times_s[indices]
        self._cells = cells = cell_lens(stream.lens)[1]
        self._read = lru_cache(_REMEMBERED)(
            lambda at: read_small(stream, int(indices[at]), cells) if 0 <= at < len(indices) else None
        )

    def suspects(self) -> Iterator[tuple[int, int]]:
        """The ends of each stretch that may be one picture, for longer than a slow camera repeats its own."""
        step, keys = frozen_pictures(self._times_s), self._stream.key_pictures
        if (signatures := self._stream.signatures(self._indices[::step])) is not None:
            same = signatures[1:] == signatures[:-1]
            yield from ((step * run.start, step * run.stop) for run in runs(same) if len(run) > 1 and same[run.start])
        # At a constant bit rate a frozen video is as large as a live one, so some of its key frames are decoded too.
        if signatures is None or keys is not None:
            cheap, interval_s = (self._indices, _PROBE_S) if keys is None else (keys, _VIDEO_PROBE_S)
            places = np.flatnonzero(np.isin(self._indices, cheap))
            probed = places[indices_at_rate(self._times_s[places], 1 / interval_s)].tolist()
            yield from (pair for pair in itertools.pairwise(probed) if self.are_alike(*pair))

    def triples(self, first: int, last: int) -> Iterator[tuple[int, int, int]]:
        """Each three in a row, of even steps through that stretch."""
        steps = max(2, math.ceil((self._times_s[last] - self._times_s[first]) / _STEP_S))
        places = (first + spread_indices(last - first + 1, steps + 1)).tolist()
        return zip(places, places[1:], places[2:], strict=False)

    def changed(self, a: int, b: int) -> NDArray[np.bool_]:
        """For each cell; all of them if either picture is lacking."""
        first, second = self._read(a), self._read(b)
        if first is None or second is None:
            return np.ones((self._cells.height, self._cells.width), bool)
        return cv2.absdiff(cv2.blur(first, (3, 3)), cv2.blur(second, (3, 3))).max(axis=2) > _SAME_LEVELS

    def are_alike(self, a: int, b: int) -> bool:
        return bool(self.changed(a, b).sum() <= _STRAYS)

    def reach(self, start: int, step: int) -> int:
        """The farthest repeat in that direction. The steps do not grow, or someone could pass between two."""
        at = start
        while step:
            at, step = (at + step, step) if self.are_alike(start, at + step) else (at, int(step / 2))
        return at
