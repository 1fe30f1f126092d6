"""People in a frame between two key frames, by linear interpolation, when nothing has happened there."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.detector import FrameBodies
from mmptrack.detection.depth.proposals import SEARCH
from mmptrack.detection.depth.sightings import FrameDetections
from mmptrack.geometry.shapes import TOP, Bodies, X, Y
from mmptrack.jit import kernel


class InterpolationModel(NamedTuple):
    """The most that a person may change between two key frames."""

    step_m: float = 0.3
    rise_m: float = 0.15
    clearance_m: float = 0.15  # by which everyone else must be farther than a person's own next place


CALM = InterpolationModel()


def pair_up(before: FrameBodies, after: FrameBodies) -> NDArray[np.int64] | None:
    """(n, 2): each person's row in both frames; None if a sure one came, went, hurried or could be confused.

    Weak detections are paired too, since the tracker may want them. One without a partner is left out.
    """
    pairs, lone = _calm_pairs(before.bodies, before.score, after.bodies, after.score)
    return None if lone else pairs


@kernel
def _calm_pairs(
    before: Bodies, scores: NDArray[np.float32], after: Bodies, later_scores: NDArray[np.float32]
) -> tuple[NDArray[np.int64], int]:
    """Nearest neighbours, both sure or both weak, that have no rival and changed little. Counts the sure left over."""
    partners, suitors = np.empty(len(before), np.int64), np.zeros(len(after), np.int64)
    distances_m, lone = np.empty(len(after)), 0
    for a in range(len(before)):
        least_m, near = CALM.step_m, 0
        for b in range(len(after)):
            alike = (scores[a] >= SEARCH.sure_score) == (later_scores[b] >= SEARCH.sure_score)
            distances_m[b] = math.hypot(before[a, X] - after[b, X], before[a, Y] - after[b, Y]) if alike else np.inf
            least_m = min(least_m, distances_m[b])
        for b in range(len(after)):
            if distances_m[b] < least_m + CALM.clearance_m:
                partners[a], suitors[b], near = b, suitors[b] + 1, near + 1
        if near != 1 or least_m >= CALM.step_m or abs(before[a, TOP] - after[partners[a], TOP]) >= CALM.rise_m:
            partners[a] = -1
        lone += scores[a] >= SEARCH.sure_score
    for b in range(len(after)):
        lone += later_scores[b] >= SEARCH.sure_score
    pairs, count = np.empty((len(before), 2), np.int64), 0
    for a in range(len(before)):
        if partners[a] >= 0 and suitors[partners[a]] == 1:
            pairs[count, 0], pairs[count, 1] = a, partners[a]
            count, lone = count + 1, lone - 2 * (scores[a] >= SEARCH.sure_score)
    return pairs[:count], lone


def interpolate(before: FrameDetections, after: FrameDetections, shares: NDArray[np.float64]) -> FrameDetections:
    """Row by row. A share of 0 gives the first."""
    between = FrameDetections._make(
        (a.T + shares.astype(a.dtype) * (b - a).T).T
        for a, b in zip(map(np.asarray, before), map(np.asarray, after), strict=True)
    )
    # Someone who is wholly hidden at one end has a visible box only at the other.
    np.copyto(between.sightings, np.fmax(before.sightings, after.sightings), where=np.isnan(between.sightings))
    return between
