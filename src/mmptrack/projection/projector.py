"""People to boxes and visibility in every camera, from their volumes, one another and the empty room."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.store import Annotations
from mmptrack.fusion.voxels import DepthView
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, move
from mmptrack.geometry.shapes import FIGURE, outside_m, rings_of
from mmptrack.jit import kernel
from mmptrack.projection.cubes import cube_boxes
from mmptrack.projection.occluders import occluder_depth, room_points
from mmptrack.projection.silhouette import box_within, draw_depth, project_clamped
from mmptrack.session.calibration import Calibration
from mmptrack.session.camera import Camera
from mmptrack.session.session import Session
from mmptrack.settings.annotate import BoxSettings

EDGES = ("left", "top", "right", "bottom")
_FIGURES = (*EDGES, "visibility", *(f"visible_{edge}" for edge in EDGES))
BOX = np.dtype([("frame", "i4"), ("id", "i4"), *((name, "f4") for name in _FIGURES)])

_CELLS = 256  # along the longer side of the picture in which visibility is counted
_SMALLEST_PX = 2.0
_SLIVER = 0.02  # a smaller visible share is within the error of the volumes
_BESIDE_M = 0.7  # what is this near a body, along the ray, may be the body itself


@dataclass(frozen=True)
class _View:
    lens: Lens
    world_from_camera: Pose
    cell_px: float
    rays: NDArray[np.float32]  # of each cell
    room_m: NDArray[np.float32]


def volumes_of(people: NDArray[np.void], shapes: NDArray[np.int8]) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
    """For each PERSON row: the x, y, base and height of its body, and its shape."""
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

    @staticmethod
    def for_annotations(session: Session, annotations: Annotations) -> "Projector":
        room_m = annotations.automatic.room_m
        return Projector(session.cameras, annotations.calibration, room_m, annotations.settings.boxes)

    def boxes(
        self, people: NDArray[np.void], shapes: NDArray[np.int8], visibility: bool = True
    ) -> dict[str, NDArray[np.void]]:
        """BOX rows for each camera, given the PERSON rows of whole frames, in order of frame.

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
        people: NDArray[np.void],
        bodies: NDArray[np.float64],
        shapes: NDArray[np.int8],
        bounds: NDArray[np.int64],
        visibility: bool,
    ) -> NDArray[np.void]:
        lens, pose = view.lens, view.world_from_camera
        image = lens.parameters, lens.width - 1.0, lens.height - 1.0, float(view.cell_px)
        figures = _project(bodies, shapes, bounds, invert(pose), pose, *image, view.rays, view.room_m, visibility)
        seen = ~np.isnan(figures[:, 0])
        people, figures = people[seen], figures[seen]
        if self._settings.volume == "cube":
            columns = np.column_stack([people["x_m"], people["y_m"], people["height_m"]])
            figures[:, :4] = cube_boxes(columns, self._settings.cube_side_m, lens, pose)
        return np.asarray(np.rec.fromarrays([people["frame"], people["id"], *figures.T], dtype=BOX), BOX)


@kernel
def _project(
    bodies: NDArray[np.float64],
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
) -> NDArray[np.float64]:
    figures = np.full((len(bodies), len(_FIGURES)), np.nan)
    nearest = np.full(room_m.shape, np.inf, np.float32)
    for frame in range(len(bounds) - 1):
        drawn = []
        for n in range(bounds[frame], bounds[frame + 1]):
            rings = rings_of(shapes[n], bodies[n, 0], bodies[n, 1], bodies[n, 2], bodies[n, 3])
            vertices = project_clamped(rings.reshape(-1, 3), camera_from_world, lens)
            u0, v0, u1, v1 = box_within(vertices, right, bottom)
            if min(u1 - u0, v1 - v0) < _SMALLEST_PX:
                continue
            figures[n, :4] = u0, v0, u1, v1
            if visibility:
                x0, y0, x1, y1 = int(u0 / cell), int(v0 / cell), int(u1 / cell) + 1, int(v1 / cell) + 1
                patch = np.full((y1 - y0, x1 - x0), np.inf, np.float32)
                draw_depth(vertices, cell, x0, y0, patch)
                for y in range(y0, y1):
                    front, own = nearest[y, x0:x1], patch[y - y0]
                    for x in range(len(own)):
                        front[x] = min(front[x], own[x])
                drawn.append((n, x0, y0, patch))
        for n, x0, y0, patch in drawn:
            window = slice(y0, y0 + patch.shape[0]), slice(x0, x0 + patch.shape[1])
            seen = nearest[window], room_m[window], rays[window]
            share, cells = _visible(patch, *seen, world_from_camera, bodies[n], shapes[n] * np.float32(0.01))
            figures[n, 4] = share if share >= _SLIVER else 0
            for edge in range(4 if share >= _SLIVER else 0):
                # An edge that nothing hides is the exact one.
                hidden = ((x0, y0)[edge % 2] + cells[0, edge] + edge // 2) * cell - 0.5
                hidden = min(max(hidden, figures[n, edge % 2]), figures[n, 2 + edge % 2])
                figures[n, 5 + edge] = figures[n, edge] if cells[0, edge] == cells[1, edge] else hidden
        for _, x0, y0, patch in drawn:
            nearest[y0 : y0 + patch.shape[0], x0 : x0 + patch.shape[1]] = np.inf
    return figures


@kernel
def _visible(
    patch: NDArray[np.float32],
    nearest: NDArray[np.float32],
    room_m: NDArray[np.float32],
    rays: NDArray[np.float32],
    world_from_camera: Pose,
    body: NDArray[np.float64],
    reach: NDArray[np.float32],
) -> tuple[float, NDArray[np.int64]]:
    """The share of a body's cells that nothing hides; the first and last column and row of those, and of all."""
    height, width = patch.shape
    extents = np.array([[width, height, -1, -1], [width, height, -1, -1]])
    covered = shown = 0
    for y in range(height):
        first, last, first_shown, last_shown = width, -1, width, -1
        for x in range(width):
            z, room = patch[y, x], room_m[y, x]
            if z == np.inf:
                continue
            covered, first, last = covered + 1, min(first, x), x
            if nearest[y, x] < z or room < z - _BESIDE_M:
                continue
            if room < z:
                # Someone who never moves is part of the room, and must not hide behind themselves.
                a, b, c = move(world_from_camera, room * rays[y, x, 0], room * rays[y, x, 1], room)
                if outside_m(reach, body[2], body[3], a - body[0], b - body[1], c) > 0.02 + 0.008 * z:
                    continue
            shown, first_shown, last_shown = shown + 1, min(first_shown, x), x
        # A lone cell is a gap in the room's points rather than a glimpse of the body.
        for box, (a, b) in enumerate(((first_shown, last_shown), (first, last))):
            if b > a:
                extents[box] = min(extents[box, 0], a), min(extents[box, 1], y), max(extents[box, 2], b), y
    return (shown / covered if extents[0, 2] >= 0 else 0.0), extents
