"""One frame's voxels to people: propose, classify, suppress duplicates, and propose again what is unexplained."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.bodies import STILL_FOREGROUND, fit_bodies, foreground_shares
from mmptrack.detection.depth.crops import cut_crops
from mmptrack.detection.depth.dark import find_dark_people
from mmptrack.detection.depth.doubles import find_doubles
from mmptrack.detection.depth.network import NO_PREDICTIONS, Network, Predictions
from mmptrack.detection.depth.proposals import (
    CELL,
    CELL_X,
    CELL_Y,
    LEVEL,
    SEARCH,
    SPACING_M,
    VOXELS,
    Peaks,
    find_peaks,
    nms,
)
from mmptrack.detection.depth.still import Still
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M
from mmptrack.geometry.shapes import BASE, SLICES, TOP, XY, Bodies, X, Y, beyond_m, slice_at
from mmptrack.jit import kernel
from mmptrack.rows import join, take


class FrameBodies(NamedTuple):
    """The people in one frame, in the world."""

    score: NDArray[np.float32]
    bodies: Bodies
    support: NDArray[np.float32]  # (n, SLICES, DIRECTIONS)
    foreground: NDArray[np.float64]  # the share of the upper body that differs from the background
    dark: NDArray[np.bool_]  # found from a head and a hole, so that the volume is a guess


class _EmptyPlaces(NamedTuple):
    """A negative cache: places that held nobody a moment ago."""

    cells: NDArray[np.int64]
    voxels: NDArray[np.int64]  # near each, at the time
    until_ms: NDArray[np.int64]

    @staticmethod
    def at(cells: NDArray[np.int64], peaks: Peaks, time_s: float) -> "_EmptyPlaces":
        until_ms = np.full(len(cells), round(1000 * (time_s + SEARCH.empty_s)))
        return _EmptyPlaces(cells, _voxels_near(cells, peaks), until_ms)

    def unchanged(self, peaks: Peaks, time_s: float) -> "_EmptyPlaces":
        most = SEARCH.empty_growth * self.voxels + SEARCH.empty_extra_voxels
        return take(self, (self.until_ms > 1000 * time_s) & (_voxels_near(self.cells, peaks) <= most))


class Detector:
    """Follows one run of frames, and remembers for a moment which places held someone, and which nobody."""

    def __init__(self, network: Network, still: Still) -> None:
        self._network, self._still = network, still
        self._occupied = np.empty((0, 2), np.int64)
        self._empty = _EmptyPlaces(self._occupied, np.empty(0, np.int64), np.empty(0, np.int64))

    def detect(self, scene: Scene, time_s: float) -> FrameBodies:
        peaks, grid = find_peaks(scene.changed.columns, scene.changed.cells), scene.room.grid
        people = self.predict(scene, peaks, time_s)
        bodies = people.body.astype(np.float64)
        foreground = foreground_shares(scene, bodies, people.support)
        sure = (people.score > SEARCH.sure_score) & (foreground > 0)
        dark = _dark_people(scene, peaks, take(people, sure))
        replaced = ~_apart(grid.cells(people.body[:, XY]), grid.cells(dark.body[:, XY]), SEARCH.dark_spacing_m)
        kept = ~find_doubles(scene, bodies, people.support, people.score) & (sure | ~replaced)
        # For those in dark clothes, it is their hole that differs from the background.
        people, foreground = join([dark, take(people, kept)]), np.append(np.ones(len(dark.score)), foreground[kept])
        still = foreground < STILL_FOREGROUND
        bodies, support = fit_bodies(
            scene, self._still.voxels, still, people.body.astype(np.float64), people.support, people.sigma
        )
        return FrameBodies(people.score, bodies, support, foreground, np.arange(len(bodies)) < len(dark.score))

    def predict(self, scene: Scene, all_peaks: Peaks, time_s: float) -> Predictions:
        """The network's prediction for each person, with the floor point in the world."""
        grid, kept = scene.room.grid, NO_PREDICTIONS
        self._empty = self._empty.unchanged(all_peaks, time_s)
        peaks = all_peaks[_apart(all_peaks, self._empty.cells, SEARCH.covered_m)]
        cells = self._first_proposals(peaks)
        for _ in range(SEARCH.rounds):
            if not len(cells):
                break
            predicted = self._network(cut_crops(scene, cells))
            offsets_m = np.hypot(predicted.body[:, X], predicted.body[:, Y])
            predicted.body[:, XY] += cells * VOXEL_M + grid.origin_m
            accepted, off_center = _suppress(predicted, offsets_m, kept)
            kept = join([kept, take(predicted, accepted)])
            if len(empty := cells[predicted.score < SEARCH.empty_score]):
                self._empty = join([self._empty, _EmptyPlaces.at(empty, all_peaks, time_s)])
            on_grid = np.subtract(kept.body, (*grid.origin_m, 0, 0))
            peaks = peaks[
                _apart(peaks, cells, SEARCH.covered_m) & _unexplained(peaks, on_grid, kept.support + kept.sigma)
            ]
            cells = _next_proposals(grid.cells(predicted.body[off_center, XY] + VOXEL_M / 2), peaks)
        self._occupied = grid.cells(kept.body[kept.score > SEARCH.sure_score, XY] + VOXEL_M / 2)
        return kept

    def _first_proposals(self, peaks: Peaks) -> NDArray[np.int64]:
        """Where people just were, and the heads of anyone else. That explains most peaks."""
        known = np.concatenate([self._occupied, self._empty.cells])
        expected = np.concatenate([self._occupied, self._still.places[_apart(self._still.places, known, SPACING_M)]])
        new = peaks[_apart(peaks, expected, SEARCH.first_spacing_m)]
        return np.concatenate([expected, new[nms(new, SEARCH.first_spacing_m), CELL]])


def _dark_people(scene: Scene, peaks: Peaks, sure: Predictions) -> Predictions:
    on_grid = np.subtract(sure.body, (*scene.room.grid.origin_m, 0, 0))
    peaks = peaks[_apart(peaks, scene.room.grid.cells(sure.body[:, XY]), SEARCH.dark_spacing_m)]
    return find_dark_people(
        scene, peaks[_unexplained(peaks, on_grid, sure.support + sure.sigma)], sure.body.astype(np.float64)
    )


def _next_proposals(recentered: NDArray[np.int64], peaks: Peaks) -> NDArray[np.int64]:
    """All of those cells, and the peaks that their crops do not cover."""
    cells = np.concatenate([recentered, peaks[:, CELL]])
    chosen = nms(cells, SPACING_M)
    return np.concatenate([recentered, cells[chosen[chosen >= len(recentered)]]])


def _suppress(
    predicted: Predictions, offsets_m: NDArray[np.float32], known: Predictions
) -> tuple[list[int], list[int]]:
    """Non-maximum suppression, best centred first. Gives the new people, and those who need a crop centred on them."""
    taken, places = known.body[:, XY].tolist(), predicted.body[:, XY].tolist()
    accepted: list[int] = []
    off_center: list[int] = []
    for n in np.argsort(offsets_m - predicted.score * SEARCH.centered_m, kind="stable").tolist():
        if predicted.score[n] >= SEARCH.lowest_score and all(math.dist(places[n], xy) >= SEARCH.nms_m for xy in taken):
            (accepted if offsets_m[n] < SEARCH.centered_m else off_center).append(n)
            taken.append(places[n])
    return accepted, off_center


@kernel
def _apart(cells: NDArray[np.int64], others: NDArray[np.int64], radius_m: float) -> NDArray[np.bool_]:
    """Which cells have none of the others within the radius."""
    apart, limit = np.empty(len(cells), np.bool_), (radius_m / VOXEL_M) ** 2
    for n in range(len(cells)):
        apart[n] = True
        for c in range(len(others)):
            dx, dy = cells[n, CELL_X] - others[c, CELL_X], cells[n, CELL_Y] - others[c, CELL_Y]
            apart[n] &= dx * dx + dy * dy >= limit
    return apart


@kernel
def _unexplained(peaks: Peaks, bodies: Bodies, support: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which peaks are part of no body. Bodies are given from the grid's origin."""
    keep = np.empty(len(peaks), np.bool_)
    for n in range(len(peaks)):
        x, y, z = (peaks[n, CELL_X] + 0.5) * VOXEL_M, (peaks[n, CELL_Y] + 0.5) * VOXEL_M, peaks[n, LEVEL] * VOXEL_M
        keep[n] = True
        for p in range(len(bodies)):
            dx, dy, base, top = x - bodies[p, X], y - bodies[p, Y], bodies[p, BASE], bodies[p, TOP]
            if keep[n] and dx * dx + dy * dy < 2 and z < top + 2 * SEARCH.explained_m:
                s = slice_at(z, base, top)
                for near in range(max(0, s - 1), min(s + 2, SLICES)):
                    keep[n] &= beyond_m(support[p, near], dx, dy) >= SEARCH.explained_m
    return keep


@kernel
def _voxels_near(cells: NDArray[np.int64], peaks: Peaks) -> NDArray[np.int64]:
    totals = np.zeros(len(cells), np.int64)
    for c in range(len(cells)):
        for n in range(len(peaks)):
            dx, dy = peaks[n, CELL_X] - cells[c, CELL_X], peaks[n, CELL_Y] - cells[c, CELL_Y]
            if dx * dx + dy * dy < (SPACING_M / VOXEL_M) ** 2:
                totals[c] += peaks[n, VOXELS]
    return totals
