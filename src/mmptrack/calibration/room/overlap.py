"""Gross disagreement between cameras: one looks through what another sees as solid."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.room.fingerprint import static_room
from mmptrack.calibration.room.surfaces import Surface, noise_m
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.rows import spread_indices
from mmptrack.session.camera import DepthStream

_CLEARANCE_M = 0.17  # closer than this, two clouds of one person still merge
_RANGE_M = 7.5
_RADII = (1, 2, 3, 5, 8)  # in cells
_HEADINGS = np.radians(np.arange(0, 180, 30))
_AXES = np.vstack([np.column_stack([np.cos(_HEADINGS), np.sin(_HEADINGS), 0 * _HEADINGS]), [0, 0, 1]])
_MIN_AREA_M2 = 0.6
_MIN_SHARE = 0.2
_PICTURES = 48


@dataclass(frozen=True, eq=False)
class StaticView:
    world_from_depth: Pose
    room: Surface
    steady: NDArray[np.bool_]  # the cells that hardly ever show anything else: no door, and no chair that was moved

    @classmethod
    def of(cls, cells: NDArray[np.uint16], stream: DepthStream, world_from_depth: Pose) -> "StaticView":
        """From `coarse` pictures."""
        room, cells = static_room(cells, stream), cells[spread_indices(len(cells), _PICTURES)]
        depth_m = room.grid[..., 2]
        other = (cells > 0) & (np.abs(cells * stream.unit_m - depth_m) > 0.05 + 4 * noise_m(depth_m))
        return cls(world_from_depth, room, other.sum(axis=0) < 0.15 * len(cells))


def contradictions(views: Mapping[str, StaticView]) -> list[tuple[str, str]]:
    """The pairs of cameras at odds.

    Surfaces count by the way they face, since a floor or a wall still meets itself when shifted along itself.
    """
    areas_m2 = _tally(views)
    doubtful = {}
    for name in views:
        through, met = sum((areas for pair, areas in areas_m2.items() if name in pair), np.zeros((2, len(_AXES))))
        if (axes := through > np.maximum(_MIN_AREA_M2, _MIN_SHARE * (through + met))).any():
            doubtful[name] = axes
    return [
        pair
        for pair, (through, met) in areas_m2.items()
        if any(
            (doubtful[name] & (through > _MIN_AREA_M2 / len(views)) & (through > _MIN_SHARE * (through + met))).any()
            for name in pair
            if name in doubtful
        )
    ]


def _tally(views: Mapping[str, StaticView]) -> dict[tuple[str, str], NDArray[np.float64]]:
    """For each pair and axis, the area that one camera sees through, and the area on which the two meet."""
    clouds, facings, areas_m2, nearest_m = {}, {}, {}, {}
    for name, view in views.items():
        pose, surface = view.world_from_depth, view.room
        near = (surface.points[:, 2] < _RANGE_M) & view.steady[surface.smooth]
        points, normals = surface.points[near], surface.normals[near]
        slant = np.maximum(-np.sum(points * normals, axis=1) / points[:, 2], 0.5)
        area_m2 = (points[:, 2] * surface.step / surface.lens.fx) ** 2 / slant
        clouds[name], facings[name] = transform(pose, points), normals @ pose[:3, :3].T
        areas_m2[name] = area_m2[:, None] * (np.abs(facings[name] @ _AXES.T) > 0.7)
        nearest_m[name] = np.array([_nearest_m(surface, radius) for radius in _RADII])

    def areas(seen: str, by: str) -> NDArray[np.float64]:
        pose, surface = views[by].world_from_depth, views[by].room
        points = transform(invert(pose), clouds[seen])
        index, (rows, columns) = surface.cells_under(points)
        depth_m, shown_m = points[index, 2], surface.grid[rows, columns, 2]
        radius = np.searchsorted(_RADII[:-1], _CLEARANCE_M * surface.lens.fx / surface.step / depth_m - 0.5)
        slack_m = _CLEARANCE_M + 2 * noise_m(depth_m)
        in_the_open = (shown_m > 0) & (nearest_m[by][radius, rows, columns] > depth_m + slack_m)
        normals = surface.grid_normals[rows, columns]
        parallel = np.sum(facings[seen][index] @ pose[:3, :3] * normals, axis=1) > 0.9
        ahead_m = np.sum((points[index] - surface.grid[rows, columns]) * normals, axis=1)
        doubled = parallel & (ahead_m > slack_m) & (ahead_m < 1) & (nearest_m[by][0, rows, columns] > depth_m)
        met = (np.abs(shown_m - depth_m) < slack_m) | (parallel & (np.abs(ahead_m) < slack_m))
        return (np.array([in_the_open | doubled, met]) & (depth_m < _RANGE_M)) @ areas_m2[seen][index]

    return {(a, b): areas(a, b) + areas(b, a) for a, b in combinations(views, 2)}


def _nearest_m(surface: Surface, radius: int) -> NDArray[np.float32]:
    """The least depth round each cell; 0 where too few readings there show that the space is free."""
    depth_m, side = surface.grid[..., 2].astype(np.float32), 2 * radius + 1
    known = cv2.blur((depth_m > 0).astype(np.float32), (side, side), borderType=cv2.BORDER_CONSTANT) > 0.75
    return cv2.erode(np.nan_to_num(depth_m, nan=1e3), np.ones((side, side), np.uint8)) * known
