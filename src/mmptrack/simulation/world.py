"""What a simulated world is made of. World coordinates: metres, Z up, the floor at 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Mesh:
    """Two-sided triangles."""

    vertices: NDArray[np.float32]  # (V, 3)
    faces: NDArray[np.int32]  # (T, 3)
    colors: NDArray[np.uint8]  # (T, 3), BGR
    reflectivity: NDArray[np.float32]  # (T,), in the infrared: 1 returns depth well, 0 never (dark hair, screens)

    def placed(self, x_m: float, y_m: float, heading_rad: float = 0.0, z_m: float = 0.0) -> "Mesh":
        """Turned about Z, then moved."""
        c, s = np.cos(heading_rad), np.sin(heading_rad)
        turned = self.vertices @ np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]], np.float32)
        return Mesh(turned + np.array([x_m, y_m, z_m], np.float32), self.faces, self.colors, self.reflectivity)


def merge(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)]).tolist()
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]),
        np.concatenate([mesh.colors for mesh in meshes]),
        np.concatenate([mesh.reflectivity for mesh in meshes]),
    )


@dataclass(frozen=True)
class Seat:
    """Where someone can sit or lie: the point under the hips, and the direction faced (0 is +X)."""

    x_m: float
    y_m: float
    heading_rad: float
    height_m: float
    lying: bool = False  # a bed or a long sofa; the heading then points from head to feet


@dataclass(frozen=True)
class Floor:
    """What people need to know of a room."""

    origin_m: tuple[float, float]  # the corner of cell (0, 0)
    cell_m: float
    free: NDArray[np.bool_]  # [x, y]: nothing stands here below head height
    seats: tuple[Seat, ...]
    exits: tuple[tuple[float, float], ...]  # free places out of every camera's sight, behind doorways


@dataclass(frozen=True)
class Person:
    """One person at one instant."""

    id: int
    body: Mesh  # with clothes, hair and whatever is worn
    x_m: float  # under the middle of the torso
    y_m: float
    action: str  # walk, stand, sit, crouch, bend, reach, lie, ...
    group: int = 0  # from 1; 0 for someone who came alone

    @property
    def height_m(self) -> float:
        return float(self.body.vertices[:, 2].max())


@dataclass(frozen=True)
class WorldState:
    """All that moves, at one instant."""

    people: tuple[Person, ...]
    props: tuple[Mesh, ...] = ()  # not part of any person: carts, baskets, doors, moved chairs


Play = Callable[[float], WorldState]
"""What happens in a room, for any time in seconds."""
