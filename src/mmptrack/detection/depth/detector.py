"""One frame's voxels to people: propose, classify, suppress duplicates, and propose again what is unexplained."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.bodies import STILL_FOREGROUND, fit_bodies, foreground_shares
from mmptrack.detection.depth.crops import cut_crops
from mmptrack.detection.depth.dark import find_dark_people
from mmptrack.detection.depth.doubles import find_doubles
from mmptrack.detection.depth.network import NO_PREDICTIONS, Network, Predictions
from mmptrack.detection.depth.proposals import SEARCH, Peaks, find_peaks
from mmptrack.detection.depth.search import first_proposals, free_peaks, next_proposals, with_empty
from mmptrack.detection.depth.still import Still
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M
from mmptrack.geometry.shapes import XY, Bodies
from mmptrack.rows import join, take


class FrameBodies(NamedTuple):
    """The people in one frame, in the world."""

    score: NDArray[np.float32]
    bodies: Bodies
    support: NDArray[np.float32]  # (n, SLICES, DIRECTIONS)
    foreground: NDArray[np.float64]  # the share of the upper body that differs from the background
    dark: NDArray[np.bool_]  # found from a head and a hole, so that the volume is a guess


NOBODY = FrameBodies(NO_PREDICTIONS.score, np.empty((0, 4)), NO_PREDICTIONS.support, np.empty(0), np.empty(0, bool))


class Detector:
    """Follows one run of frames, and remembers for a moment which places held someone, and which nobody."""

    def __init__(self, network: Network, still: Still) -> None:
        self._network, self._still = network, still
        self._occupied, self._empty = np.empty((0, 2), np.int64), np.empty((0, 4), np.int64)

    def detect(self, scene: Scene, time_s: float) -> FrameBodies:
        peaks = find_peaks(scene.changed.columns, scene.changed.cells)
        people = self.predict(scene, peaks, time_s)
        bodies = people.body.astype(np.float64)
        foreground = foreground_shares(scene, bodies, people.support)
        sure = (people.score > SEARCH.sure_score) & (foreground > 0)
        dark = find_dark_people(scene, free_peaks(peaks, people, sure, scene.room.grid), bodies[sure])
        doubles = find_doubles(scene, bodies, people.support, people.score)
        if len(dark.score) or doubles.any():
            apart_m = np.linalg.norm(bodies[:, None, XY] - dark.body[:, XY], axis=2)
            kept = ~doubles & (sure | (apart_m >= SEARCH.dark_spacing_m).all(axis=1))
            # For those in dark clothes, it is their hole that differs from the background.
            people, foreground = join([dark, take(people, kept)]), np.append(np.ones(len(dark.score)), foreground[kept])
            bodies = people.body.astype(np.float64)
        still = foreground < STILL_FOREGROUND
        bodies, support = fit_bodies(scene, self._still.voxels, still, bodies, people.support, people.sigma)
        return FrameBodies(people.score, bodies, support, foreground, np.arange(len(bodies)) < len(dark.score))

    def predict(self, scene: Scene, all_peaks: Peaks, time_s: float) -> Predictions:
        """The network's prediction for each person, with the floor point in the world."""
        grid, predicted, rows = scene.room.grid, NO_PREDICTIONS, np.empty(0, np.int64)
        cells, peaks, self._empty = first_proposals(all_peaks, self._occupied, self._still.places, self._empty, time_s)
        for _ in range(SEARCH.rounds):
            if not len(cells):
                break
            answers = self._network(cut_crops(scene, cells))
            self._empty = with_empty(self._empty, cells, answers.score, all_peaks, time_s)
            predicted = join([predicted, answers]) if len(predicted.score) else answers
            rows, cells, peaks = next_proposals(predicted, rows, cells, peaks, grid)
        people = take(predicted, rows)
        self._occupied = grid.cells(people.body[people.score > SEARCH.sure_score, XY] + VOXEL_M / 2)
        return people
