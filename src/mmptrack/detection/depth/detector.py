"""One frame's voxels to people."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.bodies import fit_bodies
from mmptrack.detection.depth.crops import cut_crops
from mmptrack.detection.depth.network import Network, Predictions
from mmptrack.detection.depth.proposals import SPACING_M, Peaks, find_peaks, nms
from mmptrack.detection.depth.still import Still
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, beyond_m, slice_at
from mmptrack.jit import kernel
from mmptrack.rows import join, take

LOWEST_SCORE = 0.2  # weaker detections are dropped; the tracker decides on the rest
_COVERED_M = 0.75 * SPACING_M
_ROUNDS = 4
_FIRST_SPACING_M = 0.6
_CENTERED_M = 0.2  # a person who is farther from the crop's centre gets a second look
_SAME_PERSON_M = 0.2
_EXPLAINED_M = 0.12
_QUIET_S, _QUIET_SCORE = 1.5, 0.08

_NOBODY = Predictions(
    *(np.empty((0, *shape), np.float32) for shape in ((), (4,), (SLICES, DIRECTIONS), (SLICES, DIRECTIONS)))
)


class Found(NamedTuple):
    """The people in one frame."""

    score: NDArray[np.float32]
    bodies: NDArray[np.float64]  # (n, 4): world x and y of the floor point, base, height
    reach: NDArray[np.float32]
    moving: NDArray[np.float64]  # the share of the upper body that differs from the empty room


class Detector:
    """Follows one run of frames, and remembers for a moment which places held nobody."""

    def __init__(self, network: Network, still: Still) -> None:
        self._network = network
        self._still = still
        self._last = np.empty((0, 2), np.int64)  # the cells of the last frame's people
        self._quiet = np.empty((0, 4), np.int64)  # cell x and y, the voxels near it, the ms until which it is trusted

    def detect(self, scene: Scene, time_s: float) -> Found:
        people = self.guess(scene, time_s)
        bodies = people.body.astype(np.float64)
        return Found(people.score, *fit_bodies(scene, self._still.voxels, bodies, people.reach, people.spread))

    def guess(self, scene: Scene, time_s: float) -> Predictions:
        """The network's guess for each person, with the floor point in the world."""
        grid, kept = scene.room.grid, _NOBODY
        everything = find_peaks(scene.changed.columns, scene.changed.cells)
        # A place that held nobody a moment ago needs no new look, unless more has come into it.
        quiet = self._quiet[self._quiet[:, 3] > 1000 * time_s]
        quiet = quiet[_voxels_near(quiet, everything) <= 1.2 * quiet[:, 2] + 300]
        peaks = everything[_apart(everything, quiet, _COVERED_M)]
        # The first round looks where people just were, and at the heads of anyone else. That explains most peaks.
        still = self._still.places[_apart(self._still.places, np.concatenate([self._last, quiet[:, :2]]), SPACING_M)]
        expected = np.concatenate([self._last, still])
        fresh = peaks[_apart(peaks, expected, _FIRST_SPACING_M)]
        cells = np.concatenate([expected, fresh[nms(fresh, _FIRST_SPACING_M), :2]])
        for _ in range(_ROUNDS):
            if not len(cells):
                break
            guesses = self._network(cut_crops(scene, cells))
            offsets = np.hypot(guesses.body[:, 0], guesses.body[:, 1])
            guesses.body[:, :2] += cells * VOXEL_M + grid.origin_m
            accepted, again = _sort_out(guesses, offsets, kept)
            kept = join([kept, take(guesses, accepted)])
            if len(empty := cells[guesses.score < _QUIET_SCORE]):
                until_ms = np.full(len(empty), round(1000 * (time_s + _QUIET_S)))
                quiet = np.concatenate([quiet, np.column_stack([empty, _voxels_near(empty, everything), until_ms])])
            unexplained = _unexplained(peaks, np.subtract(kept.body, (*grid.origin_m, 0, 0)), kept.reach + kept.spread)
            peaks = peaks[_apart(peaks, cells, _COVERED_M) & unexplained]
            second_looks = grid.cells(guesses.body[again, :2] + VOXEL_M / 2)
            cells = np.concatenate([second_looks, peaks[:, :2]])
            further = nms(cells, SPACING_M)
            cells = np.concatenate([second_looks, cells[further[further >= len(again)]]])
        self._quiet, self._last = quiet, grid.cells(kept.body[kept.score > 0.5, :2] + VOXEL_M / 2)
        return kept


def _sort_out(guesses: Predictions, offsets_m: NDArray[np.float32], known: Predictions) -> tuple[list[int], list[int]]:
    """Which guesses are new people, and which are worth a crop centred on them. The best centred come first."""
    taken, places = known.body[:, :2].tolist(), guesses.body[:, :2].tolist()
    accepted: list[int] = []
    again: list[int] = []
    for n in np.argsort(offsets_m - guesses.score * 0.2, kind="stable").tolist():
        if guesses.score[n] >= LOWEST_SCORE and all(math.dist(places[n], other) >= _SAME_PERSON_M for other in taken):
            (accepted if offsets_m[n] < _CENTERED_M else again).append(n)
            taken.append(places[n])
    return accepted, again


@kernel
def _apart(cells: NDArray[np.int64], others: NDArray[np.int64], radius_m: float) -> NDArray[np.bool_]:
    """Which cells have none of the others within the radius."""
    apart = np.empty(len(cells), np.bool_)
    for n in range(len(cells)):
        apart[n] = True
        for c in range(len(others)):
            apart[n] &= (cells[n, 0] - others[c, 0]) ** 2 + (cells[n, 1] - others[c, 1]) ** 2 >= (
                radius_m / VOXEL_M
            ) ** 2
    return apart


@kernel
def _unexplained(peaks: Peaks, bodies: NDArray[np.float64], reach: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which peaks are part of no body. Bodies are given from the grid's origin."""
    keep = np.empty(len(peaks), np.bool_)
    for n in range(len(peaks)):
        x, y, z = (peaks[n, 0] + 0.5) * VOXEL_M, (peaks[n, 1] + 0.5) * VOXEL_M, peaks[n, 2] * VOXEL_M
        keep[n] = True
        for p in range(len(bodies)):
            dx, dy, base, height = x - bodies[p, 0], y - bodies[p, 1], bodies[p, 2], bodies[p, 3]
            if keep[n] and dx * dx + dy * dy < 2 and z < height + 2 * _EXPLAINED_M:
                s = slice_at(z, base, height)
                for near in range(max(0, s - 1), min(s + 2, SLICES)):
                    keep[n] &= beyond_m(reach[p, near], dx, dy) >= _EXPLAINED_M
    return keep


@kernel
def _voxels_near(cells: NDArray[np.int64], peaks: Peaks) -> NDArray[np.int64]:
    totals = np.zeros(len(cells), np.int64)
    for c in range(len(cells)):
        for n in range(len(peaks)):
            if (peaks[n, 0] - cells[c, 0]) ** 2 + (peaks[n, 1] - cells[c, 1]) ** 2 < (SPACING_M / VOXEL_M) ** 2:
                totals[c] += peaks[n, 3]
    return totals
