"""Short tracks of things that are seen frame by frame, in the picture or on the floor."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmptrack.rows import runs

_APART = 1e6


def link_tracklets(
    times_s: NDArray[np.float64], places: NDArray[np.float64], gates: NDArray[np.float64]
) -> list[NDArray[np.intp]]:
    """The rows of each tracklet, by Hungarian matching between neighbouring frames at constant velocity.

    Rows are in order of time. A tracklet continues within the gate of its last row, and ends at its first miss.
    """
    ids, velocities = np.arange(len(times_s)), np.zeros_like(places)
    frames = [np.array(run) for run in runs(times_s)]
    for before, now in pairwise(frames):
        step_s = times_s[now[0]] - times_s[before[0]]
        expected = places[before] + velocities[before] * step_s
        costs = np.linalg.norm(expected[:, None] - places[now], axis=2) / gates[before, None]
        rows, columns = linear_sum_assignment(np.where(costs < 1, costs, _APART))
        linked = costs[rows, columns] < 1
        old, new = before[rows[linked]], now[columns[linked]]
        ids[new] = ids[old]
        velocities[new] = (velocities[old] + (places[new] - places[old]) / step_s) / 2
    order = np.argsort(ids, kind="stable")
    return [order[run.start : run.stop] for run in runs(ids[order])]


def nearest_indices(times_s: NDArray[np.float64], wanted_s: NDArray[np.float64]) -> NDArray[np.intp]:
    """Of the nearest of sorted times."""
    return np.searchsorted((times_s[1:] + times_s[:-1]) / 2, wanted_s)


def paced_indices(times_s: NDArray[np.float64], span_s: tuple[float, float], step_s: float) -> NDArray[np.intp]:
    """Of the times within a span, thinned evenly to about one in each step."""
    indices = np.flatnonzero((times_s >= span_s[0]) & (times_s <= span_s[1]) & (np.diff(times_s, prepend=-np.inf) > 0))
    if len(indices) < 2:
        return indices
    return indices[:: max(1, round(step_s / float(np.median(np.diff(times_s[indices])))))]
