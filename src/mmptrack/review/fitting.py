"""The body of someone whom a reviewer has pointed out, measured as the detector would have, whatever its score."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background
from mmptrack.depth.view import DepthView
from mmptrack.detection.depth.bodies import STILL_FOREGROUND, fit_bodies, foreground_shares
from mmptrack.detection.depth.crops import cut_crops
from mmptrack.detection.depth.network import Network
from mmptrack.detection.depth.still import Still
from mmptrack.editing.volumes import Volume
from mmptrack.fusion.room import Room
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M
from mmptrack.geometry.shapes import BASE, TOP, XY, Bodies

_ROUNDS = 2  # the second crop is centred on the body that the first one gave
_ASTRAY_M = 0.3  # a body that is farther from the place is another thing's
_KNOWN_SIGMA_M = 0.03  # of the outlines of people who have a track
_STILL_CELLS = 16  # the room's voxels round a place are found once for a square this wide


class Fit(NamedTuple):
    offset_m: NDArray[np.float64]  # of the floor point, from the place that was given
    height_m: float
    volume: Volume


class BodyFitter:
    """For one span, on one thread."""

    def __init__(self, rooms: Sequence[tuple[DepthView, Background]], range_m: float) -> None:
        room = Room.build([view for view, _ in rooms], [background for _, background in rooms], range_m)
        self._scene, self._network = Scene(room), Network()
        self._still = lru_cache(4)(lambda *cell: Still.at(np.array(cell, np.int64).reshape(-1, 2), room))

    def fit(
        self,
        depths: Sequence[NDArray[np.uint16] | None],
        at_m: NDArray[np.float64],
        others: tuple[Bodies, NDArray[np.int8]],
    ) -> Fit | None:
        """`others` are the volumes of those with a track, who keep their own readings."""
        scene, grid, place_m = self._scene, self._scene.room.grid, at_m[None]
        scene.fuse(depths)
        for _ in range(_ROUNDS):
            cells = grid.cells(place_m + VOXEL_M / 2)
            predicted = self._network(cut_crops(scene, cells))
            place_m = predicted.body[:, XY] + cells * VOXEL_M + grid.origin_m
        apart_m = np.linalg.norm(others[0][:, XY] - place_m, axis=1).min(initial=np.inf)
        if np.linalg.norm(place_m - at_m) > min(_ASTRAY_M, apart_m):
            return None
        bodies = np.concatenate([np.column_stack([place_m, predicted.body[:, BASE:]]), others[0]])
        support = np.concatenate([predicted.support, others[1] / 100], dtype=np.float32)
        sigma = np.concatenate([predicted.sigma, np.full_like(support[1:], _KNOWN_SIGMA_M)])
        still = (foreground_shares(scene, bodies, support) < STILL_FOREGROUND) & (np.arange(len(bodies)) == 0)
        square = (cells // _STILL_CELLS * _STILL_CELLS + _STILL_CELLS // 2)[still[:1]].ravel().tolist()
        (body, *_), (outline, *_) = fit_bodies(scene, self._still(*square).voxels, still, bodies, support, sigma)
        if not 0 <= body[BASE] < 0.9 * body[TOP]:
            return None
        return Fit(body[XY] - at_m, float(body[TOP]), Volume.of(float(body[BASE] / body[TOP]), outline))
