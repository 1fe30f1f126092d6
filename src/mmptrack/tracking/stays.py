"""People who keep one place for so long that the background learns them.

There they score like furniture. But a track that fades into the background at that place, or emerges from it, shows
that it is a person: people do not vanish in the middle of a room.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.observations.observations import Detection
from mmptrack.rows import floor_m
from mmptrack.tracking.false_positives import EVIDENCE
from mmptrack.tracking.partition import Partition


@dataclass(frozen=True)
class StayModel:
    fading_share: float = 0.5  # of foreground, in the last detection before a stay or the first after it
    place_m: float = 0.2
    handover_s: float = 1.0  # between that detection and the stay's nearest
    contrast: float = 4.0  # the place must be detected so many times as often during the stay as at other times


STAY = StayModel()


def find_stays(
    rejected: NDArray[Detection], detections: NDArray[Detection], people: Partition, frames: range, fps: float
) -> NDArray[np.bool_]:
    """Which of the `rejected` detections continue one of those people."""
    stays, background = np.zeros(len(rejected), bool), rejected["foreground"] < EVIDENCE.background_share
    if not background.any():
        return stays
    tracked = detections[people.of >= 0]
    tracked_m, places_m = floor_m(tracked), floor_m(rejected)
    for end, sign, own_frames in _fading_ends(detections, people, fps):
        at_m = floor_m(detections[end : end + 1])
        here = np.flatnonzero(background & (np.linalg.norm(places_m - at_m, axis=1) < STAY.place_m))
        # It lasts until that person is detected again, or anyone is at that place.
        others = tracked["frame"][np.linalg.norm(tracked_m - at_m, axis=1) < STAY.place_m]
        later, stops = (
            sign * (each - detections["frame"][end]) for each in (rejected["frame"][here], np.r_[own_frames, others])
        )
        during = (later > 0) & (later < stops[stops > 0].min(initial=len(frames)))
        if during.any() and later[during].min() <= max(1, STAY.handover_s * fps):
            length = later[during].max()
            if during.sum() / length > STAY.contrast * (~during).sum() / max(1, len(frames) - length):
                stays[here[during]] = True
    return stays


def _fading_ends(
    detections: NDArray[Detection], people: Partition, fps: float
) -> Iterator[tuple[int, int, NDArray[np.int32]]]:
    """Each detection before (1) or after (-1) which its person is missing, and all of that person's frames."""
    for members in np.split(people.members, people.bounds[1:-1]) if len(people) else ():
        own = detections["frame"][members]
        breaks = np.diff(own) > STAY.handover_s * fps
        for sign, ends in ((1, members[np.r_[breaks, True]]), (-1, members[np.r_[True, breaks]])):
            yield from ((end, sign, own) for end in ends[detections["foreground"][ends] < STAY.fading_share].tolist())
