"""People to boxes and visibility in every camera, from their volumes, one another and the empty room."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.tables import BOX_FIGURES
from mmptrack.annotations.writing import BOX, Box
from mmptrack.depth.view import DepthView
from mmptrack.geometry.lens import FX, Lens
from mmptrack.geometry.poses import Pose, invert, move
from mmptrack.geometry.shapes import BASE, DIRECTIONS, FIGURE, SLICES, TOP, Bodies, X, Y, outside_m, rings_of
from mmptrack.jit import kernel
from mmptrack.labelling.cubes import cube_boxes
from mmptrack.labelling.occluders import occluder_depth, room_points
from mmptrack.labelling.silhouette import DEPTH, box_within, draw_depth, project_clamped
from mmptrack.observations.people import People
from mmptrack.rows import from_columns
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.settings.annotate import BoxSettings

_LEFT, _VISIBILITY, _VISIBLE_LEFT = map(BOX_FIGURES.index, ("left", "visibility", "visible_left"))

_CELLS = 214  # along the longer side of the picture in which visibility is counted
_THINNEST_M = 0.025  # less of a body than this within the image is within the error of its volume
_SLIVER = 0.02  # a smaller visible share is within the error of the volumes
_BESIDE_M = 0.7  # what is this near a body, along the ray, may be the body itself


@dataclass(frozen=True)
class _View:
    lens: Lens
    world_from_camera: Pose
    cell_px: float
    rays: NDArray[np.float32]  # of each cell
    room_m: NDArray[np.float32]


def volumes_of(people: People, shapes: NDArray[np.int8]) -> tuple[Bodies, NDArray[np.int8]]:
    """Each row's body and shape."""
    own = np.repeat(FIGURE[None], len(people), axis=0)
    measured = people["shape"] >= 0
    own[measured] = shapes[people["shape"][measured]]
    origins = people["x_m"] + people["shape_dx_m"], people["y_m"] + people["shape_dy_m"]
    return np.column_stack([*origins, people["base_m"], people["height_m"]]).astype(np.float64), own


class Projector:
    def __init__(
        self,
        cameras: Mapping[str, Camera],
        calibration: Calibration,
        room_m: Mapping[str, NDArray[np.float32]],
        settings: BoxSettings,
    ) -> None:
        self._settings = settings
        points = {
            name: room_points(DepthView(camera.depth.lens, calibration.world_from_depth(camera)), room_m[name])
            for name, camera in cameras.items()
            if camera.depth is not None and name in room_m
        }
        self._views = {}
        for name, camera in cameras.items():
            lens, pose = camera.labelled.lens, calibration.world_from_labelled(camera)
            cell_px = math.ceil(max(lens.width, lens.height) / _CELLS)
            cells = lens.reduced(cell_px)
            self._views[name] = _View(lens, pose, cell_px, cells.rays, occluder_depth(name, cells, pose, points))

    def boxes(self, people: People, shapes: NDArray[np.int8], visibility: bool = True) -> dict[str, NDArray[Box]]:
        """Each camera's boxes, given the people of whole frames, in order of frame.

        Without `visibility` it is several times faster, and gives only the whole boxes.
        """
        bodies, own = volumes_of(people, shapes)
        bounds = np.flatnonzero(np.diff(people["frame"], prepend=-1, append=-1))
        return {
            name: self._in_view(view, people, bodies, own, bounds, visibility) for name, view in self._views.items()
        }

    def _in_view(
        self,
        view: _View,
        people: People,
        bodies: Bodies,
        shapes: NDArray[np.int8],
        bounds: NDArray[np.int64],
        visibility: bool,
    ) -> NDArray[Box]:
        lens, pose = view.lens, view.world_from_camera
        image = lens.parameters, lens.width - 1.0, lens.height - 1.0, float(view.cell_px)
        figures = np.full((len(bodies), len(BOX_FIGURES)), np.nan)
        _project(bodies, shapes, bounds, invert(pose), pose, *image, view.rays, view.room_m, visibility, figures)
        seen = ~np.isnan(figures[:, _LEFT])
        people, figures = people[seen], figures[seen]
        if self._settings.volume == "cube":
            columns = np.column_stack([people["x_m"], people["y_m"], people["height_m"]])
            figures[:, _LEFT:_VISIBILITY] = cube_boxes(columns, self._settings.cube_side_m, lens, pose)
        return from_columns(
            BOX, len(people), frame=people["frame"], id=people["id"], **dict(zip(BOX_FIGURES, figures.T, strict=True))
        )


@kernel
def _project(
    bodies: Bodies,
    shapes: NDArray[np.int8],
    bounds: NDArray[np.int64],
    camera_from_world: Pose,
    world_from_camera: Pose,
    lens: NDArray[np.float64],
    right: float,
    bottom: float,
    cell: float,
    rays: NDArray[np.float32],
    room_m: NDArray[np.float32],
    visibility: bool,
    figures: NDArray[np.float64],
) -> None:
    nearest = np.empty(room_m.shape, np.float32)
    nearest.fill(np.inf)
    for frame in range(len(bounds) - 1):
        drawn = []
        for n in range(bounds[frame], bounds[frame + 1]):
            rings = rings_of(shapes[n], bodies[n, X], bodies[n, Y], bodies[n, BASE], bodies[n, TOP])
            vertices = project_clamped(rings.reshape(3, -1), camera_from_world, lens)
            u0, v0, u1, v1 = box_within(vertices, right, bottom)
            if min(u1 - u0, v1 - v0) < _THINNEST_M * lens[FX] / max(vertices[DEPTH, vertices.shape[1] // 2], 1.0):
                continue
            for edge, value in enumerate((u0, v0, u1, v1)):
                figures[n, _LEFT + edge] = value
            if visibility:
                x0, y0 = int(u0 / cell), int(v0 / cell)
                patch = np.empty((int(v1 / cell) + 1 - y0, int(u1 / cell) + 1 - x0), np.float32)
                patch.fill(np.inf)
                draw_depth(vertices, cell, x0, y0, patch)
                for y in range(len(patch)):
                    front, own = nearest[y0 + y, x0:], patch[y]
                    for x in range(len(own)):
                        front[x] = min(front[x], own[x])
                drawn.append((n, x0, y0, patch))
        for n, x0, y0, patch in drawn:
            share, shown, whole = _visible(
                patch, x0, y0, nearest, room_m, rays, world_from_camera, bodies[n], shapes[n]
            )
            figures[n, _VISIBILITY] = share if share >= _SLIVER else 0
            for edge in range(4 if share >= _SLIVER else 0):
                # An edge that nothing hides is the exact one.
                hidden = ((y0 if edge % 2 else x0) + shown[edge] + edge // 2) * cell - 0.5
                hidden = min(max(hidden, figures[n, edge % 2]), figures[n, 2 + edge % 2])
                figures[n, _VISIBLE_LEFT + edge] = figures[n, edge] if shown[edge] == whole[edge] else hidden
        for _, x0, y0, patch in drawn:
            for y in range(len(patch)):
                front = nearest[y0 + y, x0:]
                for x in range(patch.shape[1]):
                    front[x] = np.inf


@kernel
def _visible(
    patch: NDArray[np.float32],
    x0: int,
    y0: int,
    nearest: NDArray[np.float32],
    room_m: NDArray[np.float32],
    rays: NDArray[np.float32],
    world_from_camera: Pose,
    body: NDArray[np.float64],
    shape: NDArray[np.int8],
) -> tuple[float, tuple[int, int, int, int], tuple[int, int, int, int]]:
    """The share of a body's cells that nothing hides; the first and last column and row of those, and of all."""
    height, width = patch.shape
    support = np.empty((SLICES, DIRECTIONS), np.float32)
    for s in range(SLICES):
        for k in range(DIRECTIONS):
            support[s, k] = shape[s, k] / 100
    covered = unhidden = 0
    shown = whole = (width, height, -1, -1)
    for y in range(height):
        first, last, first_shown, last_shown = width, -1, width, -1
        before = unhidden
        own, front, rooms = patch[y], nearest[y0 + y, x0:], room_m[y0 + y, x0:]
        for x in range(width):
            z, room = own[x], rooms[x]
            if z == np.inf:
                continue
            covered, first, last = covered + 1, min(first, x), x
            if front[x] < z or room < z - _BESIDE_M:
                continue
            if room < z:
                # Someone who never moves is part of the room, and must not hide behind themselves.
                across, down = room * rays[y0 + y, x0 + x, 0], room * rays[y0 + y, x0 + x, 1]
                a, b, c = move(world_from_camera, across, down, room)
                if outside_m(support, body[BASE], body[TOP], a - body[X], b - body[Y], c) > 0.02 + 0.008 * z:
                    continue
            unhidden, first_shown, last_shown = unhidden + 1, min(first_shown, x), x
        # Rows with few visible cells do not count: those come from holes in the background, or a volume's error.
        if unhidden - before > max(1, (last - first) // 6):
            shown = min(shown[0], first_shown), min(shown[1], y), max(shown[2], last_shown), y
        if last > first:
            whole = min(whole[0], first), min(whole[1], y), max(whole[2], last), y
    return (unhidden / covered if shown[2] >= 0 else 0.0), shown, whole
