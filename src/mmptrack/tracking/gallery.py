"""Give someone who leaves and returns the same id."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import kernel
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.motion import is_reachable, log_density
from mmptrack.tracking.partition import DECISION, Partition, positions
from mmptrack.tracking.reid import ReidFeatures

_RETURN_ODDS = 2.0  # that whoever appears has been here before
_RECENT_S = 30.0  # a return is less likely the longer someone is away, on this scale
_FLOOR_M2 = 30.0
_CONFIDENCES = (0.99, 0.93)
_RIVALS = 12
_REMEMBERED = 1000  # chains back, so that time grows in proportion to length


def identify(
    detections: NDArray[np.void], chains: Partition, traits: ReidFeatures, fps: float, settings: TrackingSettings
) -> tuple[Partition, NDArray[np.void]]:
    """The people, and a decision for each chain. `traits` are those of the chains, and are used up."""
    census = _Census(detections, chains, traits, fps, settings.max_speed_m_s)
    decisions = np.zeros(len(chains), DECISION)
    decisions["detection"] = chains.first
    # Sure joins go first: each says who else a doubtful chain cannot be.
    for needed in (*_CONFIDENCES, 0):
        for person in np.unique(census.person):
            previous, confidence, rival = census.who_is(person)
            if previous >= 0 and confidence >= max(needed, settings.min_join_confidence):
                census.join(census.person[previous], person)
            else:
                previous, confidence, rival = -1, 1 - confidence, previous
            decisions[person] = chains.first[person], census.last[previous], confidence, census.last[rival]
    return chains.relabelled(census.person), decisions


class _Census:
    """Who each chain is. A person is named after their first chain."""

    def __init__(
        self, detections: NDArray[np.void], chains: Partition, traits: ReidFeatures, fps: float, speed: float
    ) -> None:
        self.person = np.arange(len(chains))
        self.last = np.append(chains.last, -1)
        self._traits = traits
        first, last = detections[chains.first], detections[chains.last]
        self._starts = np.column_stack([first["frame"] / fps, positions(first)])
        self._ends = np.column_stack([last["frame"] / fps, positions(last)])
        self._chains = [[chain] for chain in range(len(chains))]
        self._apart = _incompatible(self._starts, self._ends, speed)

    def join(self, person: int, other: int) -> None:
        self.person[self._chains[other]] = person
        self._chains[person] += self._chains[other]
        self._apart[person] += self._apart[other]
        self._traits.absorb(person, other)

    def _others(self, person: int) -> NDArray[np.int64]:
        """Those who cannot be this person, having been somewhere else at the time."""
        return np.unique(self.person[self._apart[person]])

    def who_is(self, person: int) -> tuple[int, float, int]:
        """The chain that this person most likely continues, the probability, and the next likeliest; -1 for none."""
        recent = np.arange(person - 1, max(person - _REMEMBERED, 0) - 1, -1)
        absent, where = np.unique(self.person[recent], return_index=True)
        others = self._others(person)
        free = ~np.isin(absent, others)
        absent, latest = absent[free], recent[where[free]]
        if not len(absent):
            return -1, 0.0, -1
        recency, place = _returns(self._ends[latest], self._starts[person])
        evidence = self._traits.compare(absent, np.full(len(absent), person)).sum(axis=1)
        odds = _RETURN_ODDS * recency / max(1.0, recency.sum()) * place * np.exp(evidence)
        # Where people who are surely others wear the same, as in uniforms, a stranger may well do so too.
        alike = np.exp(self._traits.compare(others, np.full(len(others), person))[:, 0])
        stranger = (1 + alike.sum()) / (1 + len(alike)) if alike.sum() > len(alike) else 1.0

        best, *runners = np.argsort(-odds, kind="stable")[:_RIVALS]
        # A runner-up who may be the same person as the best is no reason for doubt.
        same = (
            self._traits.compare(absent[runners], np.full(len(runners), absent[best])).sum(axis=1)
            > math.log(stranger) + 2
        )
        same &= ~np.isin(absent[runners], self._others(absent[best]))
        rivals = np.array(runners, int)[~same]
        confidence = odds[best] / (odds[best] + odds[rivals].sum() + stranger)
        rival = latest[rivals[0]] if len(rivals) and odds[rivals[0]] > stranger else -1
        return latest[best], confidence, rival


def _incompatible(starts: NDArray[np.float64], ends: NDArray[np.float64], max_speed_m_s: float) -> list[list[int]]:
    """For each chain, those that overlap it in time, or follow too soon and too far away."""
    apart: list[list[int]] = [[] for _ in starts]
    horizons = np.searchsorted(starts[:, 0], ends[:, 0] + 5)
    for a, horizon in enumerate(horizons.tolist()):
        for b in range(a + 1, horizon):
            seconds, dx, dy = (starts[b] - ends[a]).tolist()
            if seconds <= 0 or not is_reachable(math.hypot(dx, dy), seconds, max_speed_m_s):
                apart[a].append(b)
                apart[b].append(a)
    return apart


@kernel
def _returns(ends: NDArray[np.float64], start: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How recent each departure is, and how well its place fits: people tend to come back where they vanished."""
    recency, place = np.empty(len(ends)), np.empty(len(ends))
    for n in range(len(ends)):
        seconds, distance_m = start[0] - ends[n, 0], math.hypot(start[1] - ends[n, 1], start[2] - ends[n, 2])
        recency[n] = 1 / (1 + seconds / _RECENT_S)
        near = 0.45 * math.exp(log_density(distance_m, min(0.3 + 0.4 * seconds, 1.2)))
        place[n] = 0.4 + _FLOOR_M2 * (near + 0.15 * math.exp(log_density(distance_m, 0.2)))
    return recency, place
