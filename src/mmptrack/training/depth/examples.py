"""Crops with their right answers, cut by the code that `annotate` runs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.crops import cut_crops
from mmptrack.detection.depth.proposals import CELL, SPACING_M, find_peaks, nms
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M
from mmptrack.geometry.shapes import DIRECTIONS, SLICES, XY

PERSON_WITHIN_M, NOBODY_BEYOND_M = 0.38, 0.5  # from a crop's centre to a floor point; crops between are left out
_MOST_PEAKS = 24


class Examples(NamedTuple):
    crops: NDArray[np.uint8]
    person: NDArray[np.float32]  # 1 or 0
    body: NDArray[np.float32]  # as in `Predictions`, for the person nearest to the centre
    support: NDArray[np.float32]


class TrueBodies(NamedTuple):
    """Who is in a frame."""

    body: NDArray[np.float64]  # (n, 4): world x and y of the floor point, base, height
    support: NDArray[np.float32]
    clear: NDArray[np.bool_]  # false for someone so hidden that neither answer would be fair


def cut_examples(
    scene: Scene,
    people: TrueBodies,
    room_cells: NDArray[np.int64],
    rng: np.random.Generator,
    labelled: Callable[[NDArray[np.int64]], NDArray[np.bool_]] | None = None,
) -> Examples:
    """Crops at some of the frame's peaks, at those cells of the room, and round each person, where `labelled`."""
    grid = scene.room.grid
    peaks = find_peaks(scene.changed.columns, scene.changed.cells)
    peaks = rng.permutation(nms(peaks, SPACING_M)[:, CELL])[:_MOST_PEAKS]
    round_people = [people.body[:, XY] + rng.normal(0, spread_m, (len(people.body), 2)) for spread_m in (0.05, 0.15)]
    cells = np.concatenate([peaks, grid.cells(np.concatenate([grid.centers_m(room_cells), *round_people]))])
    cells = cells[labelled(cells)] if labelled else cells
    centers = cells * VOXEL_M + grid.origin_m

    # Two people far away stand in for the nearest and the next nearest in an empty room.
    body = np.concatenate([people.body, np.full((2, 4), 1e3)])
    support = np.concatenate([people.support, np.zeros((2, SLICES, DIRECTIONS), np.float32)])
    distances = np.linalg.norm(centers[:, None] - body[:, XY], axis=2)
    nearest = distances.argmin(axis=1)
    first, second = np.sort(distances, axis=1)[:, :2].T
    person = (first < PERSON_WITHIN_M) & np.append(people.clear, [False, False])[nearest] & (second > first + 0.04)
    keep = person | (first > NOBODY_BEYOND_M)
    answers = (body[nearest] - np.pad(centers, ((0, 0), (0, 2)))) * person[:, None]
    crops = cut_crops(scene, cells[keep])
    return Examples(crops, person[keep].astype(np.float32), answers[keep].astype(np.float32), support[nearest[keep]])
