"""Join pieces across short gaps and close encounters, knowing what comes after as well as before.

The surest links go first, so that each round compares longer chains, whose traits are better known.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

from mmptrack.jit import kernel
from mmptrack.settings.annotate import TrackingSettings
from mmptrack.tracking.motion import is_reachable, margins, step_gain
from mmptrack.tracking.partition import DECISION, Partition, positions
from mmptrack.tracking.reid import Samples

_LONGEST_GAP_S = 1.0  # after a longer one it may be anyone who is away, which `identities` weighs
_HOPELESS = -6.0  # log-odds from motion that no likeness makes up for
_HINDSIGHT = 1.5  # log-odds: the end is now known to have no other sequel, and people seldom vanish
_LEAST_EVIDENCE = -3.5
_PARTS_AT_ONCE = 1000
_VELOCITY_S = 0.35
_CONFIDENCES = (0.999, 0.99, 0.97, 0.9)


def chain(
    detections: NDArray[np.void], groups: Partition, samples: Samples, fps: float, settings: TrackingSettings
) -> tuple[Partition, NDArray[np.void]]:
    """The chains, and a decision for each link."""
    decisions = [np.empty(0, DECISION)]
    for needed in (*_CONFIDENCES, 0, 0):
        first, last = groups.first, groups.last
        ends, starts, gains = _moves(detections, groups, fps, settings.max_speed_m_s)
        if not len(gains):
            break
        evidence = samples.pool(groups.of, len(groups)).compare(ends, starts).sum(axis=1)
        # Likeness counts once for a person, not for each link: in full, it would pay to skip the short pieces.
        # Unlikeness decides between rivals, but cannot break a path that has none: sitting down changes a look.
        gains += _HINDSIGHT + np.clip(evidence, _LEAST_EVIDENCE, 2 * np.log1p(evidence.clip(0) / 2))
        ends, starts, gains = ends[gains > 0], starts[gains > 0], gains[gains > 0]
        chosen = _best_matching(ends, starts, gains)
        margin, rival = margins(ends, starts, gains, chosen)
        confidence = 1 / (1 + np.exp(-margin.clip(-30)))
        made = chosen & (confidence >= max(needed, settings.min_join_confidence))
        fields = first[starts[made]], last[ends[made]], confidence[made], np.append(last, -1)[rival[made]]
        decisions.append(np.rec.fromarrays(fields, dtype=DECISION))
        links = sparse.coo_array((gains[made], (ends[made], starts[made])), shape=(len(groups), len(groups)))
        groups = groups.relabelled(connected_components(links, directed=False)[1])
    return groups, np.concatenate(decisions)


def _end_velocities(detections: NDArray[np.void], groups: Partition, fps: float) -> list[NDArray[np.float64]]:
    """At the end of each group, and at its start; NaN for a group too short to tell."""
    window = max(1, round(_VELOCITY_S * fps))
    begin, end = groups.bounds[:-1], groups.bounds[1:] - 1
    velocities = []
    for a, b in ((np.maximum(begin, end - window), end), (begin, np.minimum(end, begin + window))):
        before, after = detections[groups.members[a]], detections[groups.members[b]]
        seconds = (after["frame"] - before["frame"]) / fps
        seconds[seconds < _VELOCITY_S / 3] = np.nan
        velocities.append((positions(after) - positions(before)) / seconds[:, None])
    return velocities


def _moves(
    detections: NDArray[np.void], groups: Partition, fps: float, max_speed_m_s: float
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Every end and start that motion allows to be linked, and the log-odds."""
    ends, starts = detections[groups.last], detections[groups.first]
    soonest = np.searchsorted(starts["frame"], ends["frame"] + 1)
    counts = np.searchsorted(starts["frame"], ends["frame"] + 2 + max(1, int(_LONGEST_GAP_S * fps))) - soonest
    rows = np.repeat(np.arange(len(ends)), counts)
    columns = np.arange(len(rows)) + np.repeat(soonest + counts - np.cumsum(counts), counts)
    leaving, arriving = _end_velocities(detections, groups, fps)
    gains = _gains(ends, starts, leaving, arriving, rows, columns, fps, max_speed_m_s)
    return rows[gains > _HOPELESS], columns[gains > _HOPELESS], gains[gains > _HOPELESS]


@kernel
def _gains(
    ends: NDArray[np.void],
    starts: NDArray[np.void],
    leaving: NDArray[np.float64],
    arriving: NDArray[np.float64],
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    fps: float,
    max_speed_m_s: float,
) -> NDArray[np.float64]:
    gains = np.empty(len(rows))
    for link in range(len(rows)):
        i, j = rows[link], columns[link]
        a, b = ends[i], starts[j]
        dx, dy, dh = b["x_m"] - a["x_m"], b["y_m"] - a["y_m"], b["height_m"] - a["height_m"]
        seconds = (b["frame"] - a["frame"]) / fps
        forward = step_gain(dx, dy, dh, seconds, leaving[i, 0], leaving[i, 1], seconds - 1 / fps)
        backward = step_gain(dx, dy, dh, seconds, arriving[j, 0], arriving[j, 1], seconds - 1 / fps)
        gains[link] = (forward + backward) / 2 if is_reachable(math.hypot(dx, dy), seconds, max_speed_m_s) else -np.inf
    return gains


def _best_matching(
    rows: NDArray[np.int64], columns: NDArray[np.int64], gains: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Which links make the matching of most gain. The solver is quadratic, so it gets separate parts in turn."""
    count = max(rows.max(initial=0), columns.max(initial=0)) + 1
    parts = connected_components(
        sparse.coo_array((gains, (rows, count + columns)), shape=(2 * count, 2 * count)), directed=False
    )[1]
    batches, chosen = parts[rows] // _PARTS_AT_ONCE, np.zeros(len(gains), bool)
    order = np.argsort(batches, kind="stable")
    for links in np.split(order, np.flatnonzero(np.diff(batches[order])) + 1) if len(gains) else ():
        row, column = (np.unique(side[links], return_inverse=True)[1] for side in (rows, columns))
        # Each row also has a column of its own, which means no link.
        own = np.arange(row.max() + 1)
        places = np.append(row, own).astype(np.int32), np.append(column, column.max() + 1 + own).astype(np.int32)
        weights = sparse.csr_array((np.append(gains[links], np.zeros(len(own))) + 1, places))
        chosen[links] = min_weight_full_bipartite_matching(weights, maximize=True)[1][row] == column
    return chosen
