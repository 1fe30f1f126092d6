"""One camera's heads as pieces of path, which can be read at any time."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.people.heads import Heads
from mmptrack.geometry.poses import Pose
from mmptrack.jit import kernel
from mmptrack.rows import runs, take

WALKING_M_S = 0.35
_FASTEST_M_S, _JITTER_M = 2.2, 0.15
LONGEST_STEP_S = 0.7
_HEIGHT_WEIGHT = 2.5  # in every distance, since a head's height tells people apart


@dataclass(frozen=True, eq=False)
class Paths:
    """In a frame with Z up."""

    heads: Heads
    following: NDArray[np.int64]  # for each head, the same one in the next picture, or -1

    @staticmethod
    def of(heads: Heads) -> "Paths":
        """Links mutual nearest neighbours in successive pictures."""
        following, weighted = np.full(len(heads.times_s), -1), heads.points_m * (1, 1, _HEIGHT_WEIGHT)
        for now, then in itertools.pairwise(runs(heads.times_s)):
            seconds = heads.times_s[then.start] - heads.times_s[now.start]
            if seconds <= LONGEST_STEP_S:
                apart_m = np.linalg.norm(
                    weighted[now.start : now.stop, None] - weighted[then.start : then.stop], axis=2
                )
                nearest = apart_m.argmin(axis=1)
                mutual = apart_m.argmin(axis=0)[nearest] == np.arange(len(now))
                linked = mutual & (apart_m.min(axis=1) < _JITTER_M + _FASTEST_M_S * seconds)
                following[now.start : now.stop] = np.where(linked, then.start + nearest, -1)
        return Paths(heads, following)

    def moved(self, new_from_old: Pose) -> "Paths":
        return Paths(self.heads.moved(new_from_old), self.following)

    def retimed(self, times_s: NDArray[np.float64]) -> "Paths":
        """A clock that steps back stands still instead, which ends the paths."""
        times_s = np.maximum.accumulate(times_s)
        return Paths(
            Heads(times_s, self.heads.points_m), np.where(times_s[self.following] > times_s, self.following, -1)
        )

    @cached_property
    def velocities_m_s(self) -> NDArray[np.float64]:
        """Toward the next picture; 0 at the end of a path."""
        times_s, points_m = self.heads
        seconds = np.where(self.following >= 0, times_s[self.following] - times_s, np.inf)
        return (points_m[self.following] - points_m) / seconds[:, None]

    @cached_property
    def is_walking(self) -> NDArray[np.bool_]:
        return np.linalg.norm(self.velocities_m_s[:, :2], axis=1) > WALKING_M_S

    def during(self, start_s: float, end_s: float) -> "Paths":
        first, end = self.heads.times_s.searchsorted([start_s, end_s])
        following = self.following[first:end]
        return Paths(
            take(self.heads, slice(first, end)), np.where((following >= 0) & (following < end), following - first, -1)
        )

    @cached_property
    def pictures(self) -> tuple[NDArray[np.float64], NDArray[np.int64], float]:
        """The time of each picture that has heads, where its heads begin, and how near a time counts as its own."""
        times_s, starts = np.unique(self.heads.times_s, return_index=True)
        slack_s = min(0.05, float(np.median(np.diff(times_s))) / 2) if len(times_s) > 1 else 0.05
        return times_s, np.append(starts, len(self.following)), slack_s

    def nearest(
        self, times_s: NDArray[np.float64], points_m: NDArray[np.float64]
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """For each time and point: the head whose path is nearest then, or -1, and the offset from it to the point."""
        picture_times_s, starts, slack_s = self.pictures
        pictures = picture_times_s.searchsorted(times_s + slack_s, "right") - 1
        since_s = times_s - picture_times_s[pictures] if len(picture_times_s) else times_s
        paths = starts, slack_s, self.heads.points_m, self.velocities_m_s, self.following
        return _nearest(pictures, since_s, np.ascontiguousarray(points_m), *paths)


def distances_m(offsets_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """Infinite for what `nearest` did not find."""
    return np.sqrt(offsets_m**2 @ (1, 1, _HEIGHT_WEIGHT**2))


@kernel
def _nearest(
    pictures: NDArray[np.intp],
    since_s: NDArray[np.float64],
    points_m: NDArray[np.float64],
    starts: NDArray[np.int64],
    slack_s: float,
    heads_m: NDArray[np.float64],
    velocities_m_s: NDArray[np.float64],
    following: NDArray[np.int64],
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    found, offsets_m = np.empty(len(pictures), np.int64), np.empty((len(pictures), 3))
    offsets_m.fill(np.inf)
    for n in range(len(pictures)):
        found[n], least = -1, np.inf
        if pictures[n] < 0:
            continue
        seconds = since_s[n]
        for head in range(starts[pictures[n]], starts[pictures[n] + 1]):
            if following[head] >= 0 or seconds <= slack_s:
                dx = points_m[n, 0] - heads_m[head, 0] - seconds * velocities_m_s[head, 0]
                dy = points_m[n, 1] - heads_m[head, 1] - seconds * velocities_m_s[head, 1]
                dz = points_m[n, 2] - heads_m[head, 2] - seconds * velocities_m_s[head, 2]
                squared = dx * dx + dy * dy + (_HEIGHT_WEIGHT * dz) ** 2
                if squared < least:
                    found[n], least = head, squared
                    offsets_m[n, 0], offsets_m[n, 1], offsets_m[n, 2] = dx, dy, dz
    return found, offsets_m
