"""Holding the user's own boxes against the pictures, where there is no detector to ask.

A table may stop early, miss people, or be of other pictures. Background subtraction covers whoever moves. Whoever keeps
still becomes part of the background, so any sign that the table misses such a person is a fault.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.color.footage import ChangeBlob, Footage
from mmptrack.detection.color.search import QUESTIONS
from mmptrack.observations.witness import Basis

_STAYING_S = 2.0
_CHANGED_SHARE = 0.1  # of a box's core: with less, it shows the background


class Audit(NamedTuple):
    changes: list[tuple[ChangeBlob, Basis]]
    fault: str | None


def audit(footage: Footage, boxes: Sequence[NDArray[np.float64]], fps: float) -> Audit:
    """`boxes` has the user's for each shot."""
    boxed, on_background = np.zeros((2, *footage.changed.shape), bool)
    for mask, own in zip(boxed, boxes, strict=True):
        for box in own:
            mask[footage.region(box, QUESTIONS.margin, 1)] = True
    unexplained, idle = footage.changed & ~footage.accounted & ~boxed, []
    never_free = np.logical_or(boxed.all(axis=0), footage.changed.all(axis=0))  # says nothing about a box
    for shot, own in enumerate(boxes):
        for core in map(footage.core, own):
            if not never_free[core].all():
                idle.append(footage.changed[shot, *core].mean() < _CHANGED_SHARE)
                on_background[shot, *core] |= idle[-1]
    blobs = [blob for shot, mask in enumerate(unexplained) for blob in footage.blobs(shot, mask) if blob.suspect]
    if place := _staying(footage, on_background, fps):
        fault: str | None = f"the box {place} is missing at other times, when that place looks the same"
    elif sum(idle) > len(idle) / 2:
        fault = "most of the boxes lie on the background, as if they were of another size or time"
    else:
        fault = (place := _staying(footage, unexplained, fps)) and f"something without a box stays {place}"
    return Audit([(blob, Basis.UNSETTLED) for blob in blobs], fault)


def _staying(footage: Footage, masks: NDArray[np.bool_], fps: float) -> str | None:
    """The first place that stays in the shots' masks, in words."""
    since = np.full(masks.shape[1:], np.inf)
    for shot, (mask, frame) in enumerate(zip(masks, footage.frames, strict=True)):
        since = np.where(mask, np.minimum(since, frame), np.inf)
        for blob in footage.blobs(shot, since <= frame - _STAYING_S * fps):
            if blob.suspect:
                x, y = footage.box(blob.region).reshape(2, 2).mean(axis=0)
                return f"at pixel ({x:.0f}, {y:.0f}) of frame {frame}"
    return None
