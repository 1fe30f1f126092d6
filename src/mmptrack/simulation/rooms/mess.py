"""The disorder of real rooms. Among tidy furniture alone, a detector learns that anything irregular is alive."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from mmptrack.simulation.chance import one_of
from mmptrack.simulation.rooms.catalogue import Catalogue
from mmptrack.simulation.rooms.furniture import Piece, office_chair
from mmptrack.simulation.rooms.kinds import Interior
from mmptrack.simulation.rooms.layout import cell_centres, with_piece
from mmptrack.simulation.rooms.lookalikes import LOOKALIKES, coat
from mmptrack.simulation.shapes import block, cloth, finish, lump, sheet
from mmptrack.simulation.world import Mesh, merge

_MOST_THINGS = 150


def untidy(room: Interior, rng: Generator, furniture: Catalogue | None = None) -> Interior:
    """The room with things of any shape on its surfaces, on its walls, and in heaps on its floor."""
    per_m2 = rng.uniform(0.3, 3.0)
    count = min(_MOST_THINGS, int(per_m2 * room.width_m * room.length_m))
    meshes, floor = [room.mesh], room.floor
    for x, y, z in _resting_places(room.mesh, count, rng):
        meshes.append(_thing(rng, furniture, rng.uniform(0.15, 0.65)).placed(x, y, rng.uniform(0, 7), z))
        seats = [seat for seat in floor.seats if np.hypot(seat.x_m - x, seat.y_m - y) > 0.35]
        floor = replace(floor, seats=tuple(seats))
    spots = cell_centres(floor, floor.free & room.inside)
    for x, y in spots[rng.integers(len(spots), size=min(count // 10, len(spots) // 400))]:
        if rng.random() < 0.4:
            heap = _bent(merge([office_chair(rng, 0.7).mesh, _thing(rng, furniture, 0.5).placed(0, 0, 0, 0.4)]), rng)
        else:
            heights = np.arange(0, rng.uniform(0.1, 1.5), 0.35)
            heap = merge([_thing(rng, furniture, rng.uniform(0.4, 0.9)).placed(0, 0, z * 9, z) for z in heights])
        meshes.append(heap.placed(x, y, rng.uniform(0, 7)))
        floor = with_piece(floor, Piece((meshes[-1],)))
    return replace(room, mesh=merge(meshes), floor=floor)


def _resting_places(mesh: Mesh, count: int, rng: Generator) -> NDArray[np.float64]:
    """Points on the mesh above the floor and within reach, mostly on what is level."""
    corners = mesh.vertices[mesh.faces].astype(float)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    weights = (np.abs(normals[:, 2]) + 0.02 * np.linalg.norm(normals, axis=1)) * (corners[..., 2].max(axis=1) > 0.3)
    weights *= corners[..., 2].min(axis=1) < 1.9
    chosen = corners[rng.choice(len(corners), count, p=weights / weights.sum())]
    points = (chosen * rng.dirichlet(np.ones(3), count)[..., None]).sum(axis=1)
    return points[points[:, 2] < 1.9]


def _thing(rng: Generator, furniture: Catalogue | None, size_m: float) -> Mesh:
    """About that large, resting on z = 0."""
    surface, kind = finish(rng, dark=0.2), rng.integers(8)
    if kind == 0:
        mesh = lump(rng, (0, 0, 0), rng.uniform(0.3, 1, 3), surface, rng.uniform(0.05, 0.35))
    elif kind == 1:
        mesh = cloth(rng, rng.uniform(0.3, 0.8), (0, rng.uniform(0.3, 0.9)), 0.06, surface)
    elif kind == 2:
        x, y = np.meshgrid(*[np.linspace(-1, 1, 7)] * 2)
        mesh = sheet(
            np.dstack([x, y, rng.normal(0, 0.12, x.shape) - rng.random() * x**2 - rng.random() * y**2]), surface
        )
    elif kind == 3:
        mesh = coat(rng, 1.0)
    elif kind == 4 and furniture:
        meshes = one_of(rng, list(furniture.values()))
        mesh = min((meshes[n] for n in rng.integers(len(meshes), size=2)), key=lambda mesh: len(mesh.faces))
    elif kind == 5:
        mesh = one_of(rng, LOOKALIKES)(rng).mesh
    else:
        mesh = block(rng.uniform(0.05, 1), rng.uniform(0.3, 1), (0, rng.uniform(0.2, 1)), surface)
    tilt = Rotation.from_rotvec(rng.normal(0, rng.choice([0.02, 0.25, 1.5]), 3))
    vertices = tilt.apply(mesh.vertices.astype(float))
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    vertices = (vertices - [*(low + high)[:2] / 2, low[2]]) * size_m / (high - low).max()
    return _bent(replace(mesh, vertices=vertices.astype(np.float32)), rng)


def _bent(mesh: Mesh, rng: Generator) -> Mesh:
    waves = np.sin(mesh.vertices @ rng.normal(0, 5, (3, 3)) + rng.uniform(0, 7, 3))
    return replace(mesh, vertices=(mesh.vertices + waves * rng.uniform(0, 0.05)).astype(np.float32))
