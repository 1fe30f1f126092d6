"""Re-identification: someone who leaves and returns is matched against a gallery of those who are away."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.observations.observations import Detection
from mmptrack.rows import R, floor_m
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.motion import is_reachable, log_density
from mmptrack.tracking.partition import DECISION, Decision, Partition
from mmptrack.tracking.reid import Cues


@dataclass(frozen=True)
class ReturnModel:
    """The prior on who a new tracklet is. Its place is a mixture: anywhere, near where they vanished, or just there."""

    return_odds: float = 2.0  # that whoever appears has been here before
    recent_s: float = 30.0  # a return is less likely the longer someone is away, on this scale
    anywhere_share: float = 0.4
    near_share: float = 0.45
    near_m: float = 0.3  # the scale of "near" at first
    near_m_s: float = 0.4  # by which it grows
    farthest_near_m: float = 1.2
    there_share: float = 0.15
    there_m: float = 0.2
    entry_area_m2: float = 30.0  # over which "anywhere" is spread: doors and the rim of the view, not the whole floor
    same_person_log_odds: float = 2.0  # a runner-up this like the best match may be the same person, and is no rival
    confidences: tuple[float, ...] = (0.99, 0.93, 0)  # that a match needs in each round


RETURNS = ReturnModel()

_RIVALS = 12
_REMEMBERED = 1000  # tracklets back, so that time grows in proportion to length


class Candidates(NamedTuple):
    """Everyone who is away, and could be a given person."""

    latest: NDArray[np.int64]  # the last tracklet of each
    prior_odds: NDArray[np.float64]  # from time and place
    likelihoods: NDArray[np.float64]  # from their cues, as ratios to that of just anyone
    stranger: float  # the same for someone new


class Match(NamedTuple):
    """Tracklets, or -1 for none."""

    previous: int  # the one that a person most likely continues
    probability: float
    rival: int  # the next likeliest, if that is likelier than a stranger


def identify(
    detections: NDArray[Detection], tracklets: Partition, cues: Cues, fps: float, settings: TrackingSettings
) -> tuple[Partition, NDArray[Decision]]:
    """The people, and a decision for each tracklet. `cues` are those of the tracklets, and are used up."""
    first, last = tracklets.first, np.append(tracklets.last, -1)
    gallery = Gallery(detections[first], detections[tracklets.last], cues, fps, settings.max_speed_m_s)
    decisions = np.zeros(len(tracklets), DECISION)
    # Sure matches go first: each says who else a doubtful tracklet cannot be.
    for needed in RETURNS.confidences:
        for person in np.unique(gallery.person):
            previous, confidence, rival = gallery.best_match(person)
            if previous >= 0 and confidence >= max(needed, settings.min_join_confidence):
                gallery.join(gallery.person[previous], person)
            else:
                previous, confidence, rival = -1, 1 - confidence, previous
            decisions[person] = first[person], last[previous], confidence, last[rival]
    return tracklets.relabelled(gallery.person), decisions


class Gallery:
    """Who each tracklet is. A person is named after their first tracklet."""

    def __init__(self, starts: NDArray[R], ends: NDArray[R], cues: Cues, fps: float, max_speed_m_s: float) -> None:
        """The first and last row of each tracklet, in order of start, with `frame, x_m, y_m`."""
        self.person = np.arange(len(starts))
        self._cues, self._tracklets = cues, [[tracklet] for tracklet in range(len(starts))]
        self._starts_s, self._starts_m = starts["frame"] / fps, floor_m(starts)
        self._ends_s, self._ends_m = ends["frame"] / fps, floor_m(ends)
        self._exclusions = self._find_exclusions(max_speed_m_s)

    def _find_exclusions(self, max_speed_m_s: float) -> list[list[int]]:
        """For each tracklet, those that overlap it in time, or follow too soon and too far away."""
        exclusions: list[list[int]] = [[] for _ in self.person]
        places_m = np.concatenate([self._starts_m, self._ends_m])
        crossing_s = np.hypot(*np.ptp(places_m, axis=0)) / max_speed_m_s if len(places_m) else 0
        for a, horizon in enumerate(np.searchsorted(self._starts_s, self._ends_s + crossing_s, "right").tolist()):
            later = np.arange(a + 1, horizon)
            seconds = self._starts_s[later] - self._ends_s[a]
            distances_m = np.linalg.norm(self._starts_m[later] - self._ends_m[a], axis=1)
            for b in later[(seconds <= 0) | ~is_reachable(distances_m, seconds, max_speed_m_s)].tolist():
                exclusions[a].append(b)
                exclusions[b].append(a)
        return exclusions

    def join(self, person: int, other: int) -> None:
        self.person[self._tracklets[other]] = person
        self._tracklets[person] += self._tracklets[other]
        self._exclusions[person] += self._exclusions[other]
        self._cues.absorb(person, other)

    def _others(self, person: int) -> NDArray[np.int64]:
        """Those who cannot be this person, having been somewhere else at the time."""
        return np.unique(self.person[self._exclusions[person]])

    def _prior_odds(self, latest: NDArray[np.int64], person: int) -> NDArray[np.float64]:
        """That the person continues each of those tracklets, against being a stranger, from time and place."""
        model, seconds = RETURNS, self._starts_s[person] - self._ends_s[latest]
        distances_m = np.linalg.norm(self._ends_m[latest] - self._starts_m[person], axis=1)
        near_m = np.minimum(model.near_m + model.near_m_s * seconds, model.farthest_near_m)
        densities = model.near_share * _density(distances_m, near_m)
        densities += model.there_share * _density(distances_m, model.there_m)
        recency = 1 / (1 + seconds / model.recent_s)
        recency /= max(1.0, recency.sum())
        return model.return_odds * recency * (model.anywhere_share + model.entry_area_m2 * densities)

    def candidates(self, person: int) -> Candidates:
        recent = np.arange(person - 1, max(person - _REMEMBERED, 0) - 1, -1)
        absent, where = np.unique(self.person[recent], return_index=True)
        others = self._others(person)
        free = ~np.isin(absent, others)
        absent, latest = absent[free], recent[where[free]]
        likelihoods = np.exp(self._cues.log_odds(absent, np.array([person])))
        # Where people who are surely others wear the same, as in uniforms, a stranger may well do so too.
        alike = np.exp(self._cues.appearance.log_odds(others, np.array([person])))
        stranger = (1 + alike.sum()) / (1 + len(alike)) if alike.sum() > len(alike) else 1.0
        return Candidates(latest, self._prior_odds(latest, person), likelihoods, stranger)

    def best_match(self, person: int) -> Match:
        latest, prior_odds, likelihoods, stranger = self.candidates(person)
        if not len(latest):
            return Match(-1, 0.0, -1)
        absent, odds = self.person[latest], prior_odds * likelihoods
        order = np.argsort(-odds, kind="stable")[:_RIVALS]
        best, runners = order[0], order[1:]
        likeness = self._cues.log_odds(absent[runners], absent[[best]])
        same = likeness > math.log(stranger) + RETURNS.same_person_log_odds
        rivals = runners[~same | np.isin(absent[runners], self._others(absent[best]))]
        rival = latest[rivals[0]] if len(rivals) and odds[rivals[0]] > stranger else -1
        return Match(latest[best], odds[best] / (odds[best] + odds[rivals].sum() + stranger), rival)


def _density(distances_m: NDArray[np.float64], scales_m: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return np.exp(log_density(distances_m**2 / scales_m**2, scales_m**4))
