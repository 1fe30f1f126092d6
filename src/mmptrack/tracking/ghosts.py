"""Which chains are people. One frame may mistake a coat on a chair; a whole recording seldom does."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import kernel
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.groups import Groups, positions

_TRAVELLED_M = 0.6
_BRIEF_S = 0.35
_STILL_SCORE = 0.7
_IN_THE_ROOM = 0.3  # with less of it differing from the empty room, a body was there for most of the recording
_SHADOW_M = 0.4
_PLACE_M = 0.25


def is_confirmed(groups: Groups, fps: float, duty: float, span: range) -> NDArray[np.bool_]:
    """Whether each group lasts long enough to be more than a flicker, as far as the recording lets it."""
    return groups.sizes >= np.round(duty * min(_BRIEF_S * fps, len(span) / 2))


def drop_ghosts(
    detections: NDArray[np.void], groups: Groups, fps: float, duty: float, span: range, settings: TrackingSettings
) -> Groups:
    groups = _trimmed(detections, groups, settings.min_score)
    if not len(groups):
        return groups
    frames = detections["frame"]
    lasted = frames[groups.last] - frames[groups.first] + 1
    score = groups.mean(detections["score"])
    extents = [groups.reduce(np.maximum, axis) - groups.reduce(np.minimum, axis) for axis in positions(detections).T]
    travelled = np.hypot(*extents) > _TRAVELLED_M
    in_the_room = groups.mean(detections["moving"]) < _IN_THE_ROOM

    real = is_confirmed(groups, fps, duty, span) & (score >= settings.min_score)
    # What never goes anywhere must convince in most frames. If it is part of the room, that means of all frames.
    steady = np.where(
        in_the_room, _standing_scores(detections, groups, in_the_room) / len(span), score * groups.sizes / lasted
    )
    real &= travelled | (steady / duty >= (settings.min_score if len(span) == 1 else _STILL_SCORE - 0.1 * in_the_room))
    # A brief second detection on someone is an arm or a bag.
    shadowed = groups.mean(_is_shadowed(detections, np.append(groups.sizes * real, 0)[groups.of])) > 0.6
    real &= ~shadowed | (lasted / fps > 2) & (score > 0.9)
    return groups.relabelled(np.where(real, np.arange(len(groups)), -1))


def _trimmed(detections: NDArray[np.void], groups: Groups, min_score: float) -> Groups:
    """Weak detections may bridge strong ones, but not begin or end a chain."""
    if not len(groups):
        return groups
    frames, strong = detections["frame"], detections["score"] >= min_score
    begins = groups.reduce(np.minimum, np.where(strong, frames, np.inf))[groups.of]
    ends = groups.reduce(np.maximum, np.where(strong, frames, -np.inf))[groups.of]
    return Groups.from_labels(np.where((begins <= frames) & (frames <= ends), groups.of, -1))


def _standing_scores(detections: NDArray[np.void], groups: Groups, wanted: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For the wanted groups, the sum of the scores of all such groups at the same place."""
    places = np.column_stack([groups.mean(axis) for axis in positions(detections).T])[wanted]
    totals = groups.reduce(np.add, detections["score"])[wanted]
    sums = np.zeros(len(groups))
    sums[wanted] = [totals[np.hypot(*(places - place).T) < _PLACE_M].sum() for place in places]
    return sums


@kernel
def _is_shadowed(detections: NDArray[np.void], support: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Whether each detection has one of a much longer chain right beside it."""
    shadowed = np.zeros(len(detections), np.bool_)
    for i in range(len(detections)):
        for j in range(i + 1, len(detections)):
            a, b = detections[i], detections[j]
            if a["frame"] != b["frame"]:
                break
            if np.hypot(a["x_m"] - b["x_m"], a["y_m"] - b["y_m"]) < _SHADOW_M:
                shadowed[i] |= support[j] > 2 * support[i]
                shadowed[j] |= support[i] > 2 * support[j]
    return shadowed
