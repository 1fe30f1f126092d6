"""Whether cameras see the same people in the same places."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.people.heads import Heads
from mmptrack.calibration.people.paths import LONGEST_STEP_S, Paths, distances_m
from mmptrack.calibration.room.surfaces import Surface
from mmptrack.geometry.poses import Pose, invert, transform

SAME_HEAD_M = 0.25  # farther apart, two cameras' clouds of one person are detected as two
_HEAD_LOST_M = 0.35
_CLOSE_M = 0.2
_LEAST_FOUND = 0.4  # sound pairs find 0.6 to 1, since people hide one another
_NEAREST_M, _CLEAR_M = 0.8, 0.25
_MARGIN = 0.04  # of the picture's width, within which a head may be cut off


@dataclass(frozen=True, eq=False)
class PeopleView:
    """The people as one depth camera has them, under some pose and clock."""

    world_from_depth: Pose
    paths: Paths  # in that world
    sampled_s: NDArray[np.float64]  # the times of the pictures that were searched
    room: Surface

    @staticmethod
    def of(heads: Heads, sampled_s: NDArray[np.float64], room: Surface, world_from_depth: Pose) -> "PeopleView":
        """From heads in the camera's own frame."""
        return PeopleView(world_from_depth, Paths.of(heads.moved(world_from_depth)), sampled_s, room)

    def placed(self, world_from_depth: Pose) -> "PeopleView":
        paths = self.paths.moved(world_from_depth @ invert(self.world_from_depth))
        return replace(self, world_from_depth=world_from_depth, paths=paths)

    def retimed(self, offsets_s: Callable[[NDArray[np.float64]], NDArray[np.float64] | float]) -> "PeopleView":
        """With those offsets added to its times."""
        times_s, sampled_s = (each + offsets_s(each) for each in (self.paths.heads.times_s, self.sampled_s))
        return replace(self, paths=self.paths.retimed(times_s), sampled_s=np.sort(sampled_s))

    def during(self, start_s: float, end_s: float) -> "PeopleView":
        sampled_s = self.sampled_s[(start_s <= self.sampled_s) & (self.sampled_s < end_s)]
        return replace(self, paths=self.paths.during(start_s, end_s), sampled_s=sampled_s)

    @cached_property
    def _range_m(self) -> float:
        """The depth up to which it is known to find heads."""
        depths_m = transform(invert(self.world_from_depth), self.paths.heads.points_m)[:, 2]
        return float(np.quantile(depths_m, 0.9)) if len(depths_m) else 0.0

    @cached_property
    def _lit(self) -> NDArray[np.bool_]:
        """The cells well within those where it has readings: many sensors leave the corners of the picture dark."""
        read = ~np.isnan(self.room.grid[..., 2])
        read[self.room.cells_under(transform(invert(self.world_from_depth), self.paths.heads.points_m))[1]] = True
        lit = np.zeros(read.shape, np.uint8)
        if read.any():
            cv2.fillConvexPoly(lit, cv2.convexHull(np.argwhere(read)[:, ::-1].astype(np.int32)), 1)
        side = 2 * round(_MARGIN * self.room.smooth.shape[1]) + 1
        return cv2.erode(lit, np.ones((side, side), np.uint8), borderValue=[0]) > 0

    def should_see(self, heads: Heads) -> NDArray[np.bool_]:
        """Which of another camera's heads lie in plain view of this one, at a time that it was searched."""
        points = transform(invert(self.world_from_depth), heads.points_m)
        index, cells = self.room.cells_under(points)
        depths_m = points[index, 2]
        plain = self._lit[cells] & (depths_m > _NEAREST_M) & (depths_m < self._range_m)
        seen = np.bincount(index, plain & ~(self.room.grid[cells][:, 2] < depths_m + _CLEAR_M), len(points)) > 0
        sampled_s = np.r_[-np.inf, self.sampled_s, np.inf]
        after = sampled_s.searchsorted(heads.times_s + 1e-4)
        covered = (heads.times_s - sampled_s[after - 1] < 1e-3) | (np.diff(sampled_s)[after - 1] < LONGEST_STEP_S)
        return seen & covered


class Agreement(NamedTuple):
    expected: int  # heads of one camera that the other should see, in the direction that has fewer
    found_share: float  # of those, in the better direction: a camera that misses heads is not misplaced
    apart_m: NDArray[np.float64]  # on the floor, for each that was found
    both_ways: int  # expected in the two directions together

    def is_below(self, share: float, sigmas: float) -> bool:
        """Whether `found_share` is under that by more than chance gives."""
        return self.expected > 0 and self.found_share + sigmas * 0.5 / self.expected**0.5 < share

    @property
    def is_conflict(self) -> bool:
        """Whether most people would be found twice."""
        return self.is_below(_LEAST_FOUND, sigmas=2)


def agreement(a: PeopleView, b: PeopleView, walkers_only: bool = False) -> Agreement:
    counts, shares, apart_m = [], [], []
    for seen, by in ((a, b), (b, a)):
        heads = seen.paths.heads
        chosen = by.should_see(heads) & (seen.paths.is_walking if walkers_only else first_in_place(heads))
        _, offsets_m = by.paths.nearest(heads.times_s[chosen], heads.points_m[chosen])
        # Dark hair may return no depth to one camera, which then takes the shoulders for the head.
        found = (np.linalg.norm(offsets_m[:, :2], axis=1) < SAME_HEAD_M) & (np.abs(offsets_m[:, 2]) < _HEAD_LOST_M)
        counts.append(len(found))
        shares.append(found.sum() / max(1, len(found)))
        apart_m.append(np.linalg.norm(offsets_m[found, :2], axis=1))
    return Agreement(min(counts), float(max(shares)), np.concatenate(apart_m), sum(counts))


def first_in_place(heads: Heads) -> NDArray[np.bool_]:
    """Marks the first head in each floor cell, so that someone who stands, or a coat on a chair, counts once."""
    firsts = np.unique(np.floor(heads.points_m[:, :2] / SAME_HEAD_M) @ (1, 1j), return_index=True)[1]
    return np.bincount(firsts, minlength=len(heads.times_s)) > 0


def agreements(views: Mapping[str, PeopleView], walkers_only: bool = False) -> dict[tuple[str, str], Agreement]:
    return {(a, b): agreement(views[a], views[b], walkers_only) for a, b in combinations(views, 2)}


def pooled(pairs: Mapping[tuple[str, str], Agreement], name: str) -> Agreement:
    """That camera's agreement with all others together, in both directions."""
    own = [each for pair, each in pairs.items() if name in pair]
    expected, apart_m = sum(each.both_ways for each in own), np.concatenate([np.empty(0), *(e.apart_m for e in own)])
    return Agreement(expected, len(apart_m) / max(1, expected), apart_m, expected)


def closeness(offsets_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 for a head that is met exactly, falling to 0 for one that is missed."""
    return (1 - (distances_m(offsets_m) / _CLOSE_M) ** 2).clip(0)


def matched_heads(views: Mapping[str, PeopleView]) -> NDArray[np.float64]:
    """For each camera, the `closeness` of all its heads to those of all others."""
    return np.array(
        [
            sum(
                closeness(other.paths.nearest(*view.paths.heads)[1]).sum()
                for other in views.values()
                if other is not view
            )
            for view in views.values()
        ]
    )


def agreements_in_time(
    views: Mapping[str, PeopleView], length_s: float
) -> Iterator[tuple[tuple[float, float], dict[tuple[str, str], Agreement]]]:
    """In windows of about that length, which overlap by half."""
    times_s = np.concatenate([np.empty(0), *(view.sampled_s for view in views.values())])
    if len(times_s):
        halves = max(2, round(2 * np.ptp(times_s) / length_s))
        edges_s = np.linspace(times_s.min(), times_s.max() + 1e-3, halves + 1).tolist()
        for window_s in zip(edges_s, edges_s[2:], strict=False):
            yield window_s, agreements({name: view.during(*window_s) for name, view in views.items()})


class Conflict(NamedTuple):
    """Two cameras would find most people twice."""

    cameras: tuple[str, str]
    window_s: tuple[float, float] | None  # None where they disagree about the room


def conflicts(views: Mapping[str, PeopleView], length_s: float) -> list[Conflict]:
    windows = agreements_in_time(views, length_s)
    return [Conflict(pair, window_s) for window_s, pairs in windows for pair, each in pairs.items() if each.is_conflict]
