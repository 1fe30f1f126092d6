"""People in a frame that lies between two close ones, when nothing has happened that needs a look."""

import numpy as np

from mmptrack.detection.depth.detector import FrameDetections
from mmptrack.geometry.shapes import TOP, XY
from mmptrack.rows import take

_SURE_SCORE = 0.5
_STEP_M, _RISE_M = 0.3, 0.15
_CLEARANCE_M = 0.15  # by which everyone else must be farther than a person's own next place


def pair_up(before: FrameDetections, after: FrameDetections) -> tuple[FrameDetections, FrameDetections] | None:
    """The same people in both frames, row by row; None if anyone came, went, hurried or could be confused."""
    before, after = take(before, before.score >= _SURE_SCORE), take(after, after.score >= _SURE_SCORE)
    if len(before.score) != len(after.score):
        return None
    if not len(before.score):
        return before, after
    distances = np.linalg.norm(before.bodies[:, None, XY] - after.bodies[:, XY], axis=2)
    steps, partners = distances.min(axis=1), distances.argmin(axis=1)
    near, after = distances < steps[:, None] + _CLEARANCE_M, take(after, partners)
    calm = steps.max() < _STEP_M and np.abs(before.bodies[:, TOP] - after.bodies[:, TOP]).max() < _RISE_M
    return (before, after) if calm and (near.sum(axis=0) == 1).all() and near.sum() == len(steps) else None


def interpolate(before: FrameDetections, after: FrameDetections, share: float) -> FrameDetections:
    return FrameDetections._make(
        a + share * (b - a) for a, b in zip(map(np.asarray, before), map(np.asarray, after), strict=True)
    )
