"""Association with hindsight, for detections too coarse to be matched one frame at a time.

At each doubtful frame, all tracks are cut there and their heads and tails are matched again; then that frame's
detections are shared out again. Each step knows the whole of both ends, through Kalman filters run towards the cut.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmptrack.jit import bare_kernel, kernel
from mmptrack.observations.observations import Detection
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.assignment import confidence_of, margins
from mmptrack.tracking.kalman import COLUMNS, FILTER, VALUE, Limits, first_states, in_reach, joined_value, update
from mmptrack.tracking.partition import Partition


@dataclass(frozen=True)
class RefinementModel:
    sweeps: int = 3
    sure_confidence: float = 0.9  # a link with less is left to linking, which knows appearance too
    least_gain: float = 1e-3


REFINEMENT = RefinementModel()

Links = NDArray[np.int64]
"""For each detection the one before it, or the one after; -1 for none. A last entry takes what is written to -1."""


def refine(
    detections: NDArray[Detection], sure: NDArray[np.int64], fps: float, settings: TrackingSettings
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """From each detection's sure tracklet to its track, and to the same cut at every link that is still not sure."""
    tracks = _Tracks(detections, Partition.from_labels(sure), fps, settings)
    for _ in range(REFINEMENT.sweeps):
        for window in tracks.sweep():
            tracks.match_ends(window)
            tracks.share_out(window)
    kept = tracks.before.copy()
    for window in tracks.sweep():
        kept[tracks.doubtful_tails(window)] = -1
    return _first_detections(tracks.before), _first_detections(kept)


@dataclass(frozen=True)
class _Window:
    """The detections of one frame, from `first` to `end`, and those within the longest gap of it."""

    earliest: int
    first: int
    end: int
    latest: int


class _Tracks:
    def __init__(self, detections: NDArray[Detection], sure: Partition, fps: float, settings: TrackingSettings) -> None:
        frames, members = np.ascontiguousarray(detections["frame"]), sure.members
        linked = sure.of[members[1:]] == sure.of[members[:-1]]
        earlier, later = members[:-1][linked], members[1:][linked]
        self.before, self._after = np.full((2, len(frames) + 1), -1)
        self.before[later], self._after[earlier] = earlier, later
        steps_m = np.abs(detections["height_m"][later] - detections["height_m"][earlier])
        self._found = first_states(detections, float(np.median(steps_m)) if len(steps_m) else 0, fps)
        self._heads, self._tails = np.zeros((2, len(frames), COLUMNS))
        self._limits, gap = Limits(float(fps), float(settings.max_speed_m_s)), int(FILTER.longest_gap_s * fps) + 1
        doubtful = np.intersect1d(
            frames, np.concatenate([frames[sure.first], frames[sure.last], frames[sure.last] + 1])
        )
        bounds = np.column_stack([frames.searchsorted(doubtful + offset) for offset in (-gap, 0, 1, gap + 1)])
        self._windows = [_Window(*each) for each in bounds.tolist()]

    def sweep(self) -> Iterator[_Window]:
        """Forwards in time. A window's heads are filtered as they now stand; its tails have not changed yet."""
        _filter(self._found, self._after, len(self._found) - 1, -1, -1, self._limits.fps, self._tails)
        done = 0
        for window in self._windows:
            _filter(self._found, self.before, done, window.first, 1, self._limits.fps, self._heads)
            done = window.first
            yield window

    def _ends(self, window: _Window) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
        """The last detections before the cut, the first ones after it, and the gain of each link between them."""
        following = self._after[window.earliest : window.first]
        heads = window.earliest + np.flatnonzero((following < 0) | (following >= window.first))
        tails = window.first + np.flatnonzero(self.before[window.first : window.latest] < window.first)
        return heads, tails, _link_gains(self._heads[heads], self._tails[tails], self._limits)

    def _link(self, earlier: NDArray[np.int64], later: NDArray[np.int64]) -> None:
        self._after[earlier], self.before[later] = later, earlier

    def match_ends(self, window: _Window) -> None:
        heads, tails, gains = self._ends(window)
        self.before[self._after[heads]] = self._after[self.before[tails]] = -1
        self._after[heads] = self.before[tails] = -1
        rows, columns = _matched(gains)
        self._link(heads[rows], tails[columns])

    def share_out(self, window: _Window) -> None:
        """Each track near the frame, taken without its detection there, may have any one of them or none."""
        now, following = np.arange(window.first, window.end), self._after[window.earliest : window.first]
        passing = window.earliest + np.flatnonzero((following < 0) | (following >= window.end))
        coming = window.end + np.flatnonzero(self.before[window.end : window.latest] < 0)
        heads = np.concatenate([self.before[now], passing, self.before[coming]])
        tails = np.concatenate([self._after[now], self._after[passing], coming])
        gains = _detection_gains(self._heads, self._tails, heads, tails, self._found[now], self._limits)
        rows, columns = _matched(gains)
        self.before[now] = self._after[now] = -1
        self._link(heads, tails)
        self._link(heads[rows], now[columns])
        self._link(now[columns], tails[rows])

    def doubtful_tails(self, window: _Window) -> NDArray[np.int64]:
        heads, tails, gains = self._ends(window)
        rows, columns = np.divmod(np.flatnonzero(gains), max(1, len(tails)))
        chosen = self._after[heads[rows]] == tails[columns]
        margin, _ = margins(rows, columns, gains[rows, columns], chosen)
        sure = chosen & (confidence_of(margin) >= REFINEMENT.sure_confidence)
        return np.delete(tails, columns[sure])


def _matched(gains: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    rows, columns = linear_sum_assignment(gains, maximize=True)
    made = gains[rows, columns] > REFINEMENT.least_gain
    return rows[made], columns[made]


@kernel
def _first_detections(before: Links) -> NDArray[np.int64]:
    firsts = np.empty(len(before) - 1, np.int64)
    for n in range(len(firsts)):
        firsts[n] = firsts[before[n]] if before[n] >= 0 else n
    return firsts


@bare_kernel
def _filter(
    found: NDArray[np.float64],
    previous: Links,
    start: int,
    stop: int,
    step: int,
    fps: float,
    states: NDArray[np.float64],
) -> None:
    for n in range(start, stop, step):
        if previous[n] >= 0:
            update(states[previous[n]], found[n], fps, states[n])
        else:
            for column in range(COLUMNS):
                states[n, column] = found[n, column]


@bare_kernel
def _worth(value: float) -> float:
    """Of a track that may also be all false."""
    return max(value, 0) + math.log1p(math.exp(-abs(value)))


@kernel
def _link_gains(heads: NDArray[np.float64], tails: NDArray[np.float64], limits: Limits) -> NDArray[np.float64]:
    gains, scratch = np.empty((len(heads), len(tails))), np.empty(COLUMNS)
    for i in range(len(heads)):
        for j in range(len(tails)):
            apart = _worth(heads[i, VALUE]) + _worth(tails[j, VALUE])
            gains[i, j] = max(0, _worth(joined_value(heads[i], tails[j], limits, scratch)) - apart)
    return gains


@kernel
def _detection_gains(
    head_states: NDArray[np.float64],
    tail_states: NDArray[np.float64],
    heads: NDArray[np.int64],
    tails: NDArray[np.int64],
    found: NDArray[np.float64],
    limits: Limits,
) -> NDArray[np.float64]:
    """For each track and detection. A track may lack its head or its tail."""
    gains, longer, scratch = np.empty((len(heads), len(found))), np.empty(COLUMNS), np.empty(COLUMNS)
    for i in range(len(heads)):
        head, tail, has_head, has_tail = head_states[heads[i]], tail_states[tails[i]], heads[i] >= 0, tails[i] >= 0
        without = has_head * _worth(head[VALUE]) + has_tail * _worth(tail[VALUE])
        if has_head and has_tail:
            without = max(without, _worth(joined_value(head, tail, limits, scratch)))
        for j in range(len(found)):
            value = -np.inf
            if has_head and in_reach(head, found[j], limits):
                update(head, found[j], limits.fps, longer)
                value = joined_value(longer, tail, limits, scratch) if has_tail else longer[VALUE]
            elif has_tail and not has_head:
                value = joined_value(found[j], tail, limits, scratch)
            gains[i, j] = max(0, _worth(value) - without)
    return gains
