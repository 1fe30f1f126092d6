"""Hierarchical tracklet linking, across short gaps and close encounters, knowing what comes after as well as before.

The surest links go first, so that each round compares longer tracklets, whose features are better known.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.observations.observations import Detection
from mmptrack.rows import floor_m, from_columns
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.assignment import best_matching, confidence_of, margins
from mmptrack.tracking.motion import link_log_odds
from mmptrack.tracking.partition import DECISION, Decision, Partition
from mmptrack.tracking.reid import CueSamples


@dataclass(frozen=True)
class LinkingModel:
    longest_gap_s: float = 1.0  # after a longer one it may be anyone who is away, which the gallery weighs
    velocity_s: float = 0.35  # over which the velocity at each end of a tracklet is measured
    gate_log_odds: float = -6.0  # from motion; no likeness makes up for less
    hindsight_log_odds: float = 1.5  # the end is now known to have no other sequel, and people seldom vanish
    least_reid_log_odds: float = -3.5  # sitting down changes appearance, so it must not break an unrivalled link
    reid_knee: float = 2.0  # beyond it likeness counts by its logarithm, or skipping short tracklets would pay
    confidences: tuple[float, ...] = (0.999, 0.99, 0.97, 0.9, 0, 0)  # that a link needs in each round


LINKING = LinkingModel()


def link_tracklets(
    detections: NDArray[Detection], tracklets: Partition, samples: CueSamples, fps: float, settings: TrackingSettings
) -> tuple[Partition, NDArray[Decision]]:
    """Longer tracklets, and a decision for each link."""
    decisions, knee = [np.empty(0, DECISION)], LINKING.reid_knee
    for needed in LINKING.confidences:
        first, last, count = tracklets.first, tracklets.last, len(tracklets)
        ends, starts, gains = _candidates(detections, tracklets, fps, settings.max_speed_m_s)
        if not len(gains):
            break
        likeness = samples.pool(tracklets.of, count).log_odds(ends, starts)
        likeness = likeness.clip(LINKING.least_reid_log_odds, knee * np.log1p(likeness.clip(0) / knee))
        gains += LINKING.hindsight_log_odds + likeness
        ends, starts, gains = ends[gains > 0], starts[gains > 0], gains[gains > 0]
        chosen = best_matching(ends, starts, gains)
        margin, rival = margins(ends, starts, gains, chosen)
        made = chosen & (confidence_of(margin) >= max(needed, settings.min_join_confidence))
        ends, starts = ends[made], starts[made]
        decisions.append(
            from_columns(
                DECISION,
                len(ends),
                detection=first[starts],
                previous=last[ends],
                confidence=confidence_of(margin[made]),
                rival=np.append(last, -1)[rival[made]],
            )
        )
        earliest = np.arange(count)
        for end, start in zip(ends.tolist(), starts.tolist(), strict=True):  # in order of time
            earliest[start] = earliest[end]
        tracklets = tracklets.relabelled(earliest)
    return tracklets, np.concatenate(decisions)


def _end_velocities(detections: NDArray[Detection], tracklets: Partition, fps: float) -> list[NDArray[np.float64]]:
    """At the end of each tracklet, and at its start; NaN for one too short to tell."""
    window = max(1, round(LINKING.velocity_s * fps))
    begin, end = tracklets.bounds[:-1], tracklets.bounds[1:] - 1
    velocities = []
    for a, b in ((np.maximum(begin, end - window), end), (begin, np.minimum(end, begin + window))):
        before, after = detections[tracklets.members[a]], detections[tracklets.members[b]]
        seconds = (after["frame"] - before["frame"]) / fps
        seconds[seconds < LINKING.velocity_s / 3] = np.nan
        velocities.append((floor_m(after) - floor_m(before)) / seconds[:, None])
    return velocities


def _candidates(
    detections: NDArray[Detection], tracklets: Partition, fps: float, max_speed_m_s: float
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Each tracklet that ends and each that starts within its gate, and the log-odds of that link from motion."""
    first, last = tracklets.first, tracklets.last
    start_frames, end_frames = detections["frame"][first], detections["frame"][last]
    soonest = np.searchsorted(start_frames, end_frames + 1)
    counts = np.searchsorted(start_frames, end_frames + 2 + max(1, int(LINKING.longest_gap_s * fps))) - soonest
    ends = np.repeat(np.arange(len(tracklets)), counts)
    starts = np.arange(len(ends)) + np.repeat(soonest + counts - np.cumsum(counts), counts)
    leaving, arriving = _end_velocities(detections, tracklets, fps)
    forward, backward = (
        link_log_odds(detections, last[ends], first[starts], velocities, fps, max_speed_m_s)
        for velocities in (leaving[ends], arriving[starts])
    )
    gains = (forward + backward) / 2
    inside = gains > LINKING.gate_log_odds
    return ends[inside], starts[inside], gains[inside]
