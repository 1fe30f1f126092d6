"""Which boxes of one frame show the same person: multi-dimensional assignment, by block coordinate ascent.

Each step splits every group between two sets of cameras, and pairs the halves up again by the Hungarian method.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from mmptrack.detection.color.edges import Edges
from mmptrack.detection.color.fit import COLUMNS, HEIGHT, LOG_EVIDENCE, MISFIT, XX, XY, YY, X, Y, fit_group, fit_groups
from mmptrack.jit import bare_kernel, kernel


class GroupingModel(NamedTuple):
    people_m2: float = 0.1  # the prior density. The rarer people are, the more it says that two boxes agree.
    usual_misfit: float = 3.0  # a lone box with more is shaped or sized like no person, and loses the rest in log-odds
    gate_m: float = 0.35  # by which a box may reach beyond a body that it is tried with,
    gate_sigmas: float = 3.0  # and by this much of the body's uncertainty
    sweeps: int = 3


GROUPING = GroupingModel()

Groups = NDArray[np.int64]
"""(people, cameras): each camera's box, or -1."""


class Grouper:
    def __init__(self, edges: Edges, cameras: NDArray[np.int64], log_odds: NDArray[np.float64], count: int) -> None:
        """Each box has one of `count` cameras, and the log-odds from its score that it is right."""
        self._edges, self._alone = edges, np.full((len(cameras), count), -1)
        self._alone[np.arange(len(cameras)), cameras] = np.arange(len(cameras))
        fits = fit_groups(edges, self._alone)
        # Each box's log-likelihood ratio against being a false box, which may lie wherever a person's may.
        self._worths = log_odds - (fits[:, MISFIT] - GROUPING.usual_misfit).clip(0)
        self._worths -= fits[:, LOG_EVIDENCE] + math.log(GROUPING.people_m2)
        self._splits = _splits(np.unique(cameras).tolist(), count)

    def group(self, boxes: NDArray[np.int64]) -> Groups:
        """Those boxes, which are of one frame."""
        groups, unchanged = self._alone[boxes], 0
        for split in self._splits * GROUPING.sweeps:
            if unchanged == len(self._splits):
                break
            firsts, seconds, before, gains = _halves(self._edges, self._worths, groups, split)
            rows, columns = linear_sum_assignment(gains, maximize=True)
            if gains[rows, columns].sum() > before + 1e-6:
                groups, unchanged = _joined(firsts, seconds, rows, columns, gains), 0
            unchanged += 1
        return groups

    def log_odds(self, groups: Groups, fits: NDArray[np.float64]) -> NDArray[np.float64]:
        """That each group is a person, and not all false boxes."""
        return np.append(self._worths, 0)[groups].sum(axis=1) + fits[:, LOG_EVIDENCE] + math.log(GROUPING.people_m2)


def _splits(cameras: list[int], count: int) -> list[NDArray[np.bool_]]:
    """Each camera against the rest, and then some pairs, which undo what no single camera can."""
    singles = [(camera,) for camera in (cameras[::-1] if len(cameras) > 2 else cameras[1:])]
    pairs = [(cameras[a], cameras[b]) for a, b in itertools.combinations(range(len(cameras) - 1), 2) if b - a <= 2]
    return [np.isin(np.arange(count), chosen) for chosen in singles + (pairs if len(cameras) > 3 else [])]


@kernel
def _halves(
    edges: Edges, worths: NDArray[np.float64], groups: Groups, split: NDArray[np.bool_]
) -> tuple[Groups, Groups, float, NDArray[np.float64]]:
    """The halves on each side of the split, the gain of their present pairing, and that of each possible pair."""
    size, cameras = groups.shape
    halves, owners = np.empty((2, size, cameras), np.int64), np.empty((2, size), np.int64)
    fits, values, counts = np.empty((2, size, COLUMNS)), np.empty((2, size)), [0, 0]
    for side in range(2):
        for owner in range(size):
            n, boxes = counts[side], 0
            for camera in range(cameras):
                halves[side, n, camera] = groups[owner, camera] if split[camera] == side else -1
                boxes += halves[side, n, camera] >= 0
            if boxes:
                values[side, n] = _value(edges, worths, halves[side, n], fits[side, n])
                owners[side, n], counts[side] = owner, n + 1

    gains, before = np.empty((counts[0], counts[1])), 0.0
    both, fit = np.empty(cameras, np.int64), np.empty(COLUMNS)
    for a in range(counts[0]):
        for b in range(counts[1]):
            gains[a, b], paired = 0, owners[0, a] == owners[1, b]
            if paired or _in_gate(edges, halves[0, a], fits[1, b]) or _in_gate(edges, halves[1, b], fits[0, a]):
                for camera in range(cameras):
                    both[camera] = max(halves[0, a, camera], halves[1, b, camera])
                gain = _value(edges, worths, both, fit) - values[0, a] - values[1, b]
                gains[a, b], before = gain if gain > 0 else 0, before + (gain if paired else 0)
    return halves[0, : counts[0]], halves[1, : counts[1]], before, gains


@bare_kernel
def _value(edges: Edges, worths: NDArray[np.float64], group: NDArray[np.int64], fit: NDArray[np.float64]) -> float:
    """The log-likelihood of a group that is a person or else all false, against its being false. Fills `fit`."""
    fit_group(edges, group, fit)
    log_odds = fit[LOG_EVIDENCE] + math.log(GROUPING.people_m2)
    for box in group:
        log_odds += worths[box] if box >= 0 else 0
    return max(log_odds, 0) + math.log1p(math.exp(-abs(log_odds)))


@bare_kernel
def _in_gate(edges: Edges, group: NDArray[np.int64], fit: NDArray[np.float64]) -> bool:
    """A box may be cut short of a body, but cannot reach far beyond it."""
    for box in group:
        for edge in range(4 if box >= 0 else 0):
            plane = edges.planes[box, edge]
            a, b = plane[0], plane[1]
            sigma_m = math.sqrt(a * a * fit[XX] + 2 * a * b * fit[XY] + b * b * fit[YY])
            overhang_m = a * fit[X] + b * fit[Y] + plane[2] * fit[HEIGHT] + plane[3]
            if overhang_m < -GROUPING.gate_m - GROUPING.gate_sigmas * sigma_m:
                return False
    return True


def _joined(
    firsts: Groups, seconds: Groups, rows: NDArray[np.intp], columns: NDArray[np.intp], gains: NDArray[np.float64]
) -> Groups:
    made, left = gains[rows, columns] > 0, np.ones(len(seconds), bool)
    rows, columns = rows[made], columns[made]
    firsts[rows], left[columns] = np.maximum(firsts[rows], seconds[columns]), False
    return np.concatenate([firsts, seconds[left]])
