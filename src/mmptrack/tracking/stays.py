"""People who keep one place, and score like furniture there: they lie down, or the background learns them.

Their track shows that it is a person, since people do not vanish in the middle of a room.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.observations.observations import Detection
from mmptrack.tracking.false_positives import EVIDENCE
from mmptrack.tracking.partition import Partition


@dataclass(frozen=True)
class StayModel:
    handover_s: float = 1.0  # between a track's last detection and the first of the stay, and likewise after it
    fading_share: float = 0.5  # of foreground, in the last detection before a stay or the first after it
    place_m: float = 0.2
    contrast: float = 4.0  # the place must be detected so many times as often during the stay as at other times
    low_share: float = 0.7  # of their usual height, for someone who sits, crouches or lies
    low_place_m: float = 0.45  # the middle of such a body is less certain


STAY = StayModel()


def find_stays(
    rejected: NDArray[Detection], detections: NDArray[Detection], people: Partition, frames: range, fps: float
) -> NDArray[np.bool_]:
    """Which of the `rejected` detections continue someone who fades into the background, or emerges from it."""
    stays, handover = np.zeros(len(rejected), bool), max(1, STAY.handover_s * fps)
    background = _Places(rejected, rejected["foreground"] < EVIDENCE.background_share)
    tracked = _Places(detections, people.of >= 0)
    for own, breaks in _tracks(detections, people, handover):
        for sign, ends in ((1, own[np.r_[breaks, -1]]), (-1, own[np.r_[0, breaks + 1]])):
            for end in ends[ends["foreground"] < STAY.fading_share]:
                here, detected = background.near(end)
                # It lasts until that person is detected again, or anyone is at that place.
                others = np.r_[own["frame"], tracked.near(end)[1]]
                later, stops = (sign * (each - end["frame"]) for each in (detected, others))
                during = (later > 0) & (later < stops[stops > 0].min(initial=len(frames)))
                if during.any() and later[during].min() <= handover:
                    length = later[during].max()
                    if during.sum() / length > STAY.contrast * (~during).sum() / max(1, len(frames) - length):
                        stays[here[during]] = True
    return stays


def bridge_low_gaps(detections: NDArray[Detection], people: Partition, fps: float, min_score: float) -> Partition:
    """Give each person what is detected throughout a gap in their track, where they went down or got up.

    A door that they leave and return by is not low. A box beside it is, but then they are not.
    """
    owners, handover = people.of.copy(), max(1, STAY.handover_s * fps)
    frames, scores = np.ascontiguousarray(detections["frame"]), detections["score"]
    for person, (own, breaks) in enumerate(_tracks(detections, people, handover)):
        low_m = STAY.low_share * np.median(own["height_m"])
        for before, after in zip(own[breaks], own[breaks + 1], strict=True):
            lower = min(before, after, key=lambda end: end["height_m"])
            if lower["height_m"] >= low_m or _distances_m(before, after) > 2 * STAY.low_place_m:
                continue
            rows = np.arange(frames.searchsorted(before["frame"], "right"), frames.searchsorted(after["frame"]))
            rows = rows[(owners[rows] < 0) & (detections["height_m"][rows] < low_m)]
            rows = rows[_distances_m(detections[rows], lower) < STAY.low_place_m]
            rows = rows[np.argsort(-scores[rows], kind="stable")]
            rows = rows[np.unique(frames[rows], return_index=True)[1]]  # the best of each frame
            unbroken = np.diff(np.r_[before["frame"], frames[rows], after["frame"]]).max() <= handover
            if unbroken and scores[rows].mean() >= min_score:
                owners[rows] = person
    return Partition.from_labels(owners)


def _tracks(
    detections: NDArray[Detection], people: Partition, longest_step: float
) -> Iterator[tuple[NDArray[Detection], NDArray[np.intp]]]:
    """Each person's detections, and the indices of those that a longer step follows."""
    for members in people.groups:
        own = detections[members]
        yield own, np.flatnonzero(np.diff(own["frame"]) > longest_step)


class _Places:
    """Some of the detections, to be found by where they are."""

    def __init__(self, detections: NDArray[Detection], which: NDArray[np.bool_]) -> None:
        self._detections, self._which = detections, which

    @cached_property
    def _by_x(self) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
        rows = np.flatnonzero(self._which)
        rows = rows[np.argsort(self._detections["x_m"][rows])]
        return rows, self._detections["x_m"][rows]

    def near(self, at: Detection) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
        """The rows at that detection's place, and their frames."""
        rows, x_m = self._by_x
        rows = rows[x_m.searchsorted(at["x_m"] - STAY.place_m) : x_m.searchsorted(at["x_m"] + STAY.place_m)]
        rows = rows[_distances_m(self._detections[rows], at) < STAY.place_m]
        return rows, self._detections["frame"][rows]


def _distances_m(detections: NDArray[Detection] | Detection, at: Detection) -> NDArray[np.float32]:
    return np.hypot(detections["x_m"] - at["x_m"], detections["y_m"] - at["y_m"])
