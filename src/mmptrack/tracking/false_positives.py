"""Which detections are people. One frame may mistake a coat on a chair; a whole recording seldom does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import kernel
from mmptrack.observations.observations import Detection
from mmptrack.rows import floor_m
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.partition import Partition

_BRIEF_S, _GLIMPSE_S = 0.5, 1.0
_TRAVELLED_M = 0.6
_IN_THE_ROOM = 0.3  # with less of it differing from the empty room, a body was there for most of the recording
_PLACE_M = 0.15
_PRESENT_SHARE = 0.4
_SHADOW_M = 0.36


@dataclass(frozen=True)
class Clock:
    """The frames that were looked at."""

    fps: float
    span: range
    duty: float = 1.0  # the share of them in which the slowest camera has a picture

    def still_score(self, settings: TrackingSettings) -> float:
        """Staying put counts against being a person, but less so in a recording too short for anyone to move."""
        moment = (settings.min_score + 2 * settings.min_still_score) / 3
        return float(np.interp((len(self.span) - 1) / self.fps, (0, 3), (moment, settings.min_still_score)))

    def is_confirmed(self, groups: Partition) -> NDArray[np.bool_]:
        """Whether each group is more than a flicker, as far as the recording is long enough to tell."""
        return groups.sizes >= min(max(2, round(self.duty * _BRIEF_S * self.fps)), (len(self.span) + 1) // 2)


def is_furniture(detections: NDArray[Detection], clock: Clock, settings: TrackingSettings) -> NDArray[np.bool_]:
    """A room has hundreds of places, so what is part of it must convince far more, and in many frames."""
    furniture = detections["foreground"] < _IN_THE_ROOM
    still = detections[furniture]
    # Each detection counts in its own square of the floor and in the eight round it.
    squares = np.floor(floor_m(still) / _PLACE_M).astype(np.int64) @ [2**20, 1]
    places, place_of, counts = np.unique(squares, return_inverse=True, return_counts=True)
    sums = np.column_stack([counts, np.bincount(place_of, still["score"], len(places))])
    near = np.zeros_like(sums, float)
    for step in (np.arange(-1, 2)[:, None] * 2**20 + np.arange(-1, 2)).flat:
        _, here, there = np.intersect1d(places + step, places, return_indices=True)
        near[here] += sums[there]
    count, total = near[place_of].T
    person = (total >= clock.still_score(settings) * count) & (count >= _PRESENT_SHARE * clock.duty * len(clock.span))
    # Someone who leans on a wall or a shelf is mostly the room too, but is a clear person and partly new.
    furniture[furniture] = ~(person | (still["score"] > 0.95) & (still["foreground"] > _IN_THE_ROOM / 3))
    return furniture


def drop_flickers(
    detections: NDArray[Detection], groups: Partition, clock: Clock, settings: TrackingSettings
) -> Partition:
    """A weak detection, or a second one on a person, may bridge sound ones, but not begin or end a chain."""
    frames, crowded = detections["frame"], _is_crowded(detections, groups.of)
    crowded &= (frames > clock.span.start) & (frames < clock.span.stop - 1)
    sound = (detections["score"] >= settings.min_score) & ~crowded
    begins = np.append(groups.reduce(np.minimum, np.where(sound, frames, np.inf)), 0)[groups.of]
    ends = np.append(groups.reduce(np.maximum, np.where(sound, frames, -np.inf)), 0)[groups.of]
    groups = Partition.from_labels(np.where((begins <= frames) & (frames <= ends), groups.of, -1))
    return groups.where(clock.is_confirmed(groups))


def drop_things(
    detections: NDArray[Detection], groups: Partition, clock: Clock, settings: TrackingSettings
) -> Partition:
    """What goes nowhere, like a moved chair, must convince in most of its frames; what travels, a little less."""
    lasted = detections["frame"][groups.last] - detections["frame"][groups.first] + 1
    score, density = groups.mean(detections["score"]), groups.sizes / (lasted * clock.duty)
    extents = [groups.reduce(np.maximum, axis) - groups.reduce(np.minimum, axis) for axis in floor_m(detections).T]
    travelled = np.hypot(*extents) > _TRAVELLED_M
    needed = np.where(travelled, (2 * settings.min_score + settings.min_still_score) / 3, clock.still_score(settings))
    return groups.where((score >= needed) & (density >= _PRESENT_SHARE))


def drop_glimpses(detections: NDArray[Detection], people: Partition, clock: Clock) -> Partition:
    """A moment that belongs to nobody is nearly always a scrap of some track, unless the recording cut it short."""
    frames = detections["frame"]
    cut_short = (frames[people.first] == clock.span.start) | (frames[people.last] == clock.span.stop - 1)
    return people.where(cut_short | (people.sizes >= clock.duty * _GLIMPSE_S * clock.fps))


@kernel
def _is_crowded(detections: NDArray[Detection], groups: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each detection has another, of some group, so near that they may be of one body."""
    crowded = np.zeros(len(detections), np.bool_)
    for i in range(len(detections)):
        for j in range(i + 1, len(detections)):
            a, b = detections[i], detections[j]
            if a["frame"] != b["frame"]:
                break
            if groups[i] >= 0 and groups[j] >= 0 and np.hypot(a["x_m"] - b["x_m"], a["y_m"] - b["y_m"]) < _SHADOW_M:
                crowded[i] = crowded[j] = True
    return crowded
