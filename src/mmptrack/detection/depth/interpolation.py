"""People in a frame between two key frames, by linear interpolation, when nothing has happened there."""

from typing import NamedTuple

import numpy as np

from mmptrack.detection.depth.proposals import SEARCH
from mmptrack.detection.depth.sightings import FrameDetections
from mmptrack.geometry.shapes import TOP, XY
from mmptrack.rows import join, take


class InterpolationModel(NamedTuple):
    """The most that a person may change between two key frames."""

    step_m: float = 0.3
    rise_m: float = 0.15
    clearance_m: float = 0.15  # by which everyone else must be farther than a person's own next place


CALM = InterpolationModel()


def pair_up(before: FrameDetections, after: FrameDetections) -> tuple[FrameDetections, FrameDetections] | None:
    """The same people in both frames, row by row; None if a sure one came, went, hurried or could be confused.

    Weak detections are paired too, since the tracker may want them. One without a partner is left out.
    """
    sure = [take(each, each.score >= SEARCH.sure_score) for each in (before, after)]
    pairs = _calm_pairs(*sure)
    if any(len(paired.score) < len(each.score) for paired, each in zip(pairs, sure, strict=True)):
        return None
    weak = [take(each, each.score < SEARCH.sure_score) for each in (before, after)]
    if not all(len(each.score) for each in weak):
        return pairs
    weak_before, weak_after = _calm_pairs(*weak)
    return join([pairs[0], weak_before]), join([pairs[1], weak_after])


def _calm_pairs(before: FrameDetections, after: FrameDetections) -> tuple[FrameDetections, FrameDetections]:
    """Nearest neighbours that have no rival, and changed little."""
    distances_m = np.linalg.norm(before.bodies[:, None, XY] - after.bodies[:, XY], axis=2)
    near = distances_m < distances_m.min(axis=1, keepdims=True, initial=CALM.step_m) + CALM.clearance_m
    unrivalled = near & (near.sum(axis=0) == 1) & (near.sum(axis=1, keepdims=True) == 1)
    rises_m = np.abs(before.bodies[:, None, TOP] - after.bodies[:, TOP])
    rows, columns = np.nonzero(unrivalled & (distances_m < CALM.step_m) & (rises_m < CALM.rise_m))
    return take(before, rows), take(after, columns)


def interpolate(before: FrameDetections, after: FrameDetections, share: float) -> FrameDetections:
    between = FrameDetections._make(
        a + share * (b - a) for a, b in zip(map(np.asarray, before), map(np.asarray, after), strict=True)
    )
    # Someone who is wholly hidden at one end has a visible box only at the other.
    np.copyto(between.sightings, np.fmax(before.sightings, after.sightings), where=np.isnan(between.sightings))
    return between
