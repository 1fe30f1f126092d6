"""What a camera sees: the room is drawn once, and all that moves is drawn over a copy of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, transform
from mmptrack.jit import kernel
from mmptrack.simulation.sensors.raster import FAR_M, OWNER_SHIFT, Canvas, draw, ray_grid
from mmptrack.simulation.world import Mesh, WorldState, merge

MAX_PEOPLE = 255


@dataclass(frozen=True)
class Triangles:
    """Triangles ready for any number of cameras. Owner n is the nth person of the moment."""

    mesh: Mesh
    starts: NDArray[np.int64]  # each owner's first triangle, then the number of triangles

    @staticmethod
    def still(mesh: Mesh) -> "Triangles":
        return Triangles(mesh, np.array([0, len(mesh.faces)]))

    @staticmethod
    def of(moment: WorldState) -> "Triangles":
        if len(moment.people) > MAX_PEOPLE:
            raise ValueError(f"A moment holds at most {MAX_PEOPLE} people.")
        meshes = [_NOTHING, *moment.props, *(person.body for person in moment.people)]
        ends = np.cumsum([len(mesh.faces) for mesh in meshes])
        return Triangles(merge(meshes), np.append(0, ends[len(moment.props) :]))

    @cached_property
    def planes(self) -> NDArray[np.float32]:
        """Each triangle's unit normal, and its offset along that normal."""
        return _planes(self.mesh.vertices, self.mesh.faces)


_NOTHING = Mesh(
    np.empty((0, 3), np.float32), np.empty((0, 3), np.int32), np.empty((0, 3), np.uint8), np.empty(0, np.float32)
)

Painter = Callable[[Triangles, NDArray[np.float64]], NDArray[np.uint32]]
"""Gives three bytes for each triangle, as seen from a place."""


def infrared(scene: Triangles, eye_m: NDArray[np.float64]) -> NDArray[np.uint32]:
    """Reflectivity in the low byte, then the distance to the triangle's plane in mm, which gives the incidence."""
    return _infrared(scene.planes, scene.mesh.reflectivity, eye_m)


class Renderer:
    """One lens at one place. Safe to use from several threads."""

    def __init__(self, lens: Lens, world_from_camera: Pose, room: Triangles, painter: Painter = infrared):
        self.lens, self.world_from_camera, self._painter = lens, world_from_camera, painter
        self.grid = ray_grid(lens)
        shape = lens.height, lens.width
        self.room = Canvas(np.full(shape, FAR_M, np.float32), np.zeros(shape, np.uint32))
        self._draw(room, self.room)

    def render(self, moving: Triangles) -> tuple[Canvas, NDArray[np.int64]]:
        """The picture, and each person's extents as `draw` gives it."""
        canvas = Canvas(self.room.z_m.copy(), self.room.paint.copy())
        return canvas, self._draw(moving, canvas)

    def owners(self, moving: Triangles) -> NDArray[np.uint8]:
        """The true masks: for each pixel, n if it shows the nth person of the moment, and 0 for nobody."""
        return (self.render(moving)[0].paint >> OWNER_SHIFT).astype(np.uint8)

    def sees(
        self,
        points_m: NDArray[np.float64],
        reach_m: float = FAR_M,
        slack_m: float = 0.05,
        within: NDArray[np.bool_] | None = None,
    ) -> NDArray[np.bool_]:
        """Which world points (..., 3) are in the picture, in reach, and at most `slack_m` behind a surface."""
        points = transform(invert(self.world_from_camera), points_m)
        pixels = self.lens.project(points)
        seen = self.lens.contains(pixels) & (np.linalg.norm(points, axis=-1) < reach_m)
        u, v = np.rint(pixels[seen]).astype(int).T
        seen[seen] = (points[seen][:, 2] < self.room.z_m[v, u] + slack_m) & (True if within is None else within[v, u])
        return seen

    def _draw(self, scene: Triangles, canvas: Canvas) -> NDArray[np.int64]:
        points = transform(invert(self.world_from_camera), scene.mesh.vertices)
        paint = self._painter(scene, self.world_from_camera[:3, 3].copy())
        return draw(points, scene.mesh.faces, paint, scene.starts, self.grid, canvas)


@kernel
def _planes(vertices: NDArray[np.float32], faces: NDArray[np.int32]) -> NDArray[np.float32]:
    planes = np.zeros((len(faces), 4), np.float32)
    for t in range(len(faces)):
        i, j, k = faces[t, 0], faces[t, 1], faces[t, 2]
        length = 1e-30
        for axis in range(3):
            p, q = (axis + 1) % 3, (axis + 2) % 3
            normal = (vertices[j, p] - vertices[i, p]) * (vertices[k, q] - vertices[i, q])
            planes[t, axis] = normal - (vertices[j, q] - vertices[i, q]) * (vertices[k, p] - vertices[i, p])
            length += planes[t, axis] ** 2
        for axis in range(3):
            planes[t, axis] /= np.sqrt(length)
            planes[t, 3] += planes[t, axis] * vertices[i, axis]
    return planes


@kernel
def height_above(planes: NDArray[np.float32], t: int, point: NDArray[np.float64]) -> float:
    return planes[t, 0] * point[0] + planes[t, 1] * point[1] + planes[t, 2] * point[2] - planes[t, 3]


@kernel
def _infrared(
    planes: NDArray[np.float32], reflectivity: NDArray[np.float32], eye: NDArray[np.float64]
) -> NDArray[np.uint32]:
    paint = np.empty(len(planes), np.uint32)
    for t in range(len(planes)):
        distance_mm = min(int(abs(height_above(planes, t, eye)) * 1000), 0xFFFF)
        paint[t] = min(int(reflectivity[t] * 255), 255) | distance_mm << 8
    return paint
