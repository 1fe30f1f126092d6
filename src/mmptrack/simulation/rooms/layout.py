"""Placing things in a room so that people can still get round them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from mmptrack.simulation.rooms.furniture import Piece
from mmptrack.simulation.world import Floor, Mesh

CELL_M = 0.05
HEADROOM_M = 1.88
SURROUND_M = 3.2  # the floor reaches this far beyond the walls, for what lies behind doorways


def cell_centres(floor: Floor, mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """World positions (n, 2) of the marked cells."""
    return (np.argwhere(mask) + 0.5) * floor.cell_m + floor.origin_m


def cells_of(floor: Floor, points_m: ArrayLike) -> NDArray[np.int32]:
    return np.floor((np.asarray(points_m) - floor.origin_m) / floor.cell_m).astype(np.int32)


def outline(floor: Floor, points_m: ArrayLike) -> NDArray[np.bool_]:
    """The cells within the convex hull of floor points (n, 2)."""
    mask = np.zeros(floor.free.shape, np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(np.ascontiguousarray(cells_of(floor, points_m)[:, ::-1])), 1)
    return mask.view(bool)


def in_the_way(mesh: Mesh) -> NDArray[np.float32]:
    """The floor points (n, 2) under those vertices that someone could walk into."""
    return mesh.vertices[mesh.vertices[:, 2] < HEADROOM_M, :2]


def with_piece(floor: Floor, piece: Piece) -> Floor:
    free = floor.free.copy()
    for points in map(in_the_way, piece.parts):
        if len(points):
            free &= ~outline(floor, points)
    return replace(floor, free=free, seats=floor.seats + piece.seats)


@dataclass(frozen=True)
class Wall:
    """Its inner face, from the room's corner at `start_m`. Seen from inside, it runs from right to left."""

    start_m: complex
    inward_rad: float
    length_m: float

    def at(self, along_m: float, inward_m: float = 0.0) -> tuple[float, float, float]:
        """A place and the heading away from the wall, as `placed` takes them."""
        spot = self.start_m + complex(inward_m, -along_m) * np.exp(1j * self.inward_rad)
        return spot.real, spot.imag, self.inward_rad


class Layout:
    """A room from (0, 0) to (width, length), being filled."""

    def __init__(self, rng: Generator, width_m: float, length_m: float, height_m: float):
        self.rng, self.width_m, self.length_m, self.height_m = rng, width_m, length_m, height_m
        self.walls = (
            Wall(0j, np.pi / 2, width_m),
            Wall(complex(width_m, 0), np.pi, length_m),
            Wall(complex(width_m, length_m), -np.pi / 2, width_m),
            Wall(complex(0, length_m), 0.0, length_m),
        )
        shape = [round((size + 2 * SURROUND_M) / CELL_M) for size in (width_m, length_m)]
        self.floor = Floor((-SURROUND_M, -SURROUND_M), CELL_M, np.zeros(shape, bool), (), ())
        self.meshes: list[Mesh] = []
        self.inside = outline(self.floor, [wall.at(0.03, 0.03)[:2] for wall in self.walls])
        self.floor.free[:] = self.inside
        self._taken, self._kept_clear = np.zeros((2, *shape), bool)

    @property
    def area_m2(self) -> float:
        return self.width_m * self.length_m

    def add(self, piece: Piece) -> None:
        """Wherever it is, whatever is there."""
        self.meshes += piece.parts
        self.floor = with_piece(self.floor, piece)

    def keep_clear(self, points_m: ArrayLike) -> None:
        """Keep furniture off this part of the floor."""
        self._kept_clear |= outline(self.floor, points_m)

    def put(
        self, piece: Piece, x_m: float, y_m: float, heading_rad: float, gap_m: float, wall_gap_m: float = 0
    ) -> bool:
        """Add the piece if it keeps those distances from other furniture and from the walls."""
        vertices = piece.mesh.vertices
        low, high = vertices[:, :2].min(0), vertices[:, :2].max(0)

        def corners(margin_m: float) -> NDArray[np.float64]:
            xs, ys = np.transpose([low - margin_m, high + margin_m])
            spots = complex(x_m, y_m) + (xs[:, None] + 1j * ys).ravel() * np.exp(1j * heading_rad)
            return np.column_stack([spots.real, spots.imag])

        own = corners(0)
        if own.min() < wall_gap_m or (own > (self.width_m - wall_gap_m, self.length_m - wall_gap_m)).any():
            return False
        if vertices[:, 2].max() > self.height_m or (outline(self.floor, corners(gap_m)) & self._taken).any():
            return False
        if ((footprint := outline(self.floor, own)) & self._kept_clear).any():
            return False
        self._taken |= footprint
        self.add(piece.placed(x_m, y_m, heading_rad))
        return True

    def random_wall(self) -> Wall:
        lengths = np.array([wall.length_m for wall in self.walls])
        return self.walls[self.rng.choice(4, p=lengths / lengths.sum())]

    def random_spot(self, margin_m: float = 0.0) -> tuple[float, float]:
        x, y = margin_m + self.rng.random(2) * (self.width_m - 2 * margin_m, self.length_m - 2 * margin_m)
        return x, y

    def put_by_wall(self, piece: Piece, front_m: float) -> bool:
        """With its back to a wall, and a way of that width kept clear in front."""
        (back, left, _), (front, right, _) = piece.mesh.vertices.min(0), piece.mesh.vertices.max(0)
        way_m = front - back, front - back + front_m
        if way_m[1] > min(self.width_m, self.length_m):
            return False
        for wall in (self.random_wall() for _ in range(8)):
            along_m = self.rng.uniform(0, wall.length_m)
            way = outline(self.floor, [wall.at(along_m - y, x)[:2] for x in way_m for y in (left, right)])
            if not (way & self._taken).any() and self.put(piece, *wall.at(along_m, 0.03 - back), gap_m=0.1):
                self._kept_clear |= way
                return True
        return False

    def put_anywhere(self, piece: Piece, gap_m: float, askew: float = 0.3) -> bool:
        """In the open, in line with the walls except with the chance `askew`."""
        for _ in range(15):
            heading = self.rng.uniform(0, 7) if self.rng.random() < askew else self.rng.integers(4) * np.pi / 2
            if self.put(piece, *self.random_spot(), heading, gap_m, gap_m):
                return True
        return False
