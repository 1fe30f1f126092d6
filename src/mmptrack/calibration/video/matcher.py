"""The walkers as depth and a video see them, and the stages of a fit between the two."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.video.align import Overlap, align, measure, unhidden
from mmptrack.calibration.video.estimate import FOCAL, POSE_AND_CLOCK, UNKNOWNS, WITH_FOCAL, Estimate
from mmptrack.calibration.video.fit import VideoFit
from mmptrack.calibration.video.search import Ballot
from mmptrack.calibration.video.silhouettes import Silhouettes
from mmptrack.calibration.video.walkers import Points, WalkerClouds
from mmptrack.rows import take

_FINALISTS, _BODIES = 8, 500
_FEW_POINTS, _SOME_POINTS, _MANY_POINTS = 1000, 5000, 30000
# The scale of the loss at each step, in cells.
_ROUGH, _MIDDLE, _FINE = np.geomspace(12, 4, 10), np.geomspace(5, 1.5, 8), np.geomspace(1.5, 0.7, 12)
_ROUNDS = 3


class Matcher:
    def __init__(self, silhouettes: Silhouettes, walkers: WalkerClouds) -> None:
        self.silhouettes, self.walkers, self.ballot = silhouettes, walkers, Ballot(silhouettes, walkers)

    def best(self, hypotheses: Sequence[Estimate]) -> Estimate | None:
        """Coarse to fine, with fewer hypotheses and more points at each stage."""
        if not hypotheses:
            return None
        rough = [
            align(each, self._points(each, _FEW_POINTS), self.silhouettes, _ROUGH, WITH_FOCAL) for each in hypotheses
        ]
        # At a coarse scale, hidden legs drag even a good hypothesis away, so the first few also go on as they came.
        finalists = [*sorted(rough, key=self.ballot.votes, reverse=True)[:_FINALISTS], *hypotheses[: _FINALISTS // 2]]
        finalists = [self._align(each, self._points(each, _SOME_POINTS), _MIDDLE, UNKNOWNS) for each in finalists]
        matches = [self._match(each, _SOME_POINTS, UNKNOWNS) for each in finalists]
        scores = [match.agreement * match.points**0.25 for match in matches]  # a few points can agree by luck
        return self.refine(finalists[int(np.argmax(scores))], UNKNOWNS)

    def refine(self, estimate: Estimate, free: int) -> Estimate:
        if free == POSE_AND_CLOCK:  # a change of lens can throw the walkers far off
            estimate = self._align(estimate, self._points(estimate, _SOME_POINTS), _MIDDLE, free)
        return self._align(estimate, self._bodies(estimate), _FINE, free, whole_bodies=True)

    def figures(self, estimate: Estimate, free: int) -> VideoFit:
        match = self._match(estimate, _MANY_POINTS, free)
        first, second = self._halves(estimate, free)
        walkers = self._visible(estimate, self._points(estimate, _SOME_POINTS)).places
        focal_variance = match.covariance[FOCAL, FOCAL] + (first.step_to(second)[FOCAL] / 2) ** 2
        return VideoFit(
            source="people",
            lens=estimate.lens,
            world_from_color=estimate.world_from_color,
            time_offset_s=estimate.offset_s,
            count=len(self._visible(estimate, self.walkers.heads).times_s),
            error_px=match.error_px,
            uncertainty_m=max(estimate.uncertainty_m(match.covariance), first.apart_m(second, walkers)),
            focal_uncertainty=2 * float(np.sqrt(focal_variance)),
            agreement=match.agreement,
        )

    def _halves(self, estimate: Estimate, free: int) -> list[Estimate]:
        """Fits to the earlier and the later walkers, which differ by about twice the whole fit's standard deviation.

        They also leave a false minimum, which no derivative shows.
        """
        points = self._bodies(estimate)
        seen_s = self._visible(estimate, points).times_s
        early = points.times_s < (np.median(seen_s) if len(seen_s) else 0)
        scales = np.concatenate([_MIDDLE, _FINE[::2]])
        return [self._align(estimate, take(points, half), scales, free, whole_bodies=True) for half in (early, ~early)]

    def _bodies(self, estimate: Estimate) -> Points:
        """All points of some bodies in view."""
        points = self._points(estimate, len(self.walkers.points.places))
        return take(points, np.isin(points.bodies, np.unique(self._visible(estimate, points).bodies)[:_BODIES]))

    def _points(self, estimate: Estimate, count: int) -> Points:
        """Some of those that the video has pictures of."""
        first_s, last_s = self.silhouettes.times_s[[0, -1]] + estimate.offset_s
        times_s = self.walkers.points.times_s
        return take(self.walkers.points, np.flatnonzero((times_s > first_s - 1) & (times_s < last_s + 1))[:count])

    def _visible(self, estimate: Estimate, points: Points) -> Points:
        return unhidden(estimate, points, self.silhouettes, self.walkers.room)

    def _match(self, estimate: Estimate, count: int, free: int) -> Overlap:
        return measure(estimate, self._visible(estimate, self._points(estimate, count)), self.silhouettes, free)

    def _align(
        self, estimate: Estimate, points: Points, scales: NDArray[np.float64], free: int, whole_bodies: bool = False
    ) -> Estimate:
        """What the room hides depends on the pose, so it is worked out again on the way."""
        for _ in range(_ROUNDS):
            estimate = align(estimate, self._visible(estimate, points), self.silhouettes, scales, free, whole_bodies)
            scales = np.full(len(scales), scales[-1])
        return estimate
