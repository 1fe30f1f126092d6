"""Someone who never moves is part of the empty room, so the room itself is searched once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.view import FLYING_JUMP
from mmptrack.detection.depth.crops import cut_crops, symmetries
from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.proposals import CELL, SEARCH, nms, room_peaks
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import LEVELS, VOXEL_M, locate
from mmptrack.geometry.shapes import XY

ABOVE_FLOOR_LEVEL = 4  # of the background's voxels, the lowest that is surely not the floor
_ARM_CELLS = round(0.95 / VOXEL_M)


@dataclass(frozen=True)
class Still:
    places: NDArray[np.int64]  # cells
    voxels: list[NDArray[np.int64]]  # for each camera, the room's voxels that it sees near the places

    @staticmethod
    def at(places: NDArray[np.int64], room: Room) -> "Still":
        near = np.zeros(room.grid.shape, bool)
        for i, j in places:
            near[i - _ARM_CELLS : i + _ARM_CELLS, j - _ARM_CELLS : j + _ARM_CELLS] = True

        seen = []
        for view, background in zip(room.views, room.backgrounds, strict=True):
            voxels = np.flatnonzero(background.depth) if len(places) else np.empty(0, np.int64)
            locate(voxels, background.depth, view, room.grid, FLYING_JUMP)
            seen.append(
                np.unique(
                    voxels[(voxels >= 0) & near.ravel()[voxels // LEVELS] & (voxels % LEVELS >= ABOVE_FLOOR_LEVEL)]
                )
            )
        return Still(places, seen)


def find_still_places(room: Room, network: Network, workers: int | None = None) -> NDArray[np.int64]:
    """Cells at which the room itself may hold a person, who must then be looked for in every frame."""
    scene, cells = Scene(room), room_peaks(room.columns)[:, CELL]
    if not len(cells):
        return cells
    predicted = network.in_batches(lambda some: cut_crops(scene, some), cells, workers)
    likely = np.argsort(-predicted.score, kind="stable")[: np.count_nonzero(predicted.score > SEARCH.hint_score)]
    places = room.grid.cells(room.grid.centers_m(cells[likely]) + predicted.body[likely, XY])
    if not len(places):
        return places
    # Test-time augmentation: a person scores well turned and mirrored, and a chance likeness seldom does.
    places = nms(places, SEARCH.nms_m)
    scores = network.in_batches(lambda some: symmetries(cut_crops(scene, some)), places, workers).score
    return places[scores.reshape(len(places), -1).mean(axis=1) > SEARCH.sure_score]
