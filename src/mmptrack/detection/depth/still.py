"""Someone who never moves is part of the empty room, so the room itself is searched once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.view import FLYING_JUMP
from mmptrack.detection.depth.crops import cut_crops, symmetries
from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.proposals import nms, room_peaks
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import LEVELS, VOXEL_M, locate

_HINT_SCORE, _STILL_SCORE = 0.1, 0.5
_APART_M = 0.2
_ARM_CELLS = round(0.95 / VOXEL_M)
_FLOOR_LEVELS = 4


@dataclass(frozen=True)
class Still:
    places: NDArray[np.int64]  # cells
    voxels: list[NDArray[np.int64]]  # for each camera, the room's voxels that it sees within reach of the places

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
                np.unique(voxels[(voxels >= 0) & near.ravel()[voxels // LEVELS] & (voxels % LEVELS >= _FLOOR_LEVELS)])
            )
        return Still(places, seen)


def find_still_places(room: Room, network: Network, workers: int | None = None) -> NDArray[np.int64]:
    """Cells at which the room itself may hold a person, who must then be looked for in every frame."""
    scene, cells = Scene(room), room_peaks(room.columns)[:, :2]
    if not len(cells):
        return cells
    guesses = network.in_batches(lambda some: cut_crops(scene, some), cells, workers)
    likely = np.argsort(-guesses.score, kind="stable")[: np.count_nonzero(guesses.score > _HINT_SCORE)]
    places = room.grid.cells(room.grid.centers_m(cells[likely]) + guesses.body[likely, :2])
    if not len(places):
        return places
    # A person is one from every side, while a chance likeness seldom survives a mirror.
    places = places[nms(places, _APART_M)]
    scores = network.in_batches(lambda some: symmetries(cut_crops(scene, some)), places, workers).score
    return places[scores.reshape(len(places), -1).mean(axis=1) > _STILL_SCORE]
