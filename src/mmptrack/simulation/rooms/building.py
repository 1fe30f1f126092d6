"""The building itself: floor, walls, ceiling, doorways, and what is fixed to them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mmptrack.simulation.chance import one_of
from mmptrack.simulation.rooms.furniture import Piece, oddment, piece
from mmptrack.simulation.rooms.layout import SURROUND_M, Layout, Wall, outline
from mmptrack.simulation.rooms.lookalikes import coat
from mmptrack.simulation.shapes import Finish, block, box, cloth, drum, finish, lathe, lump, rod, screen, wood
from mmptrack.simulation.world import Mesh, merge

_WALL_M = 0.15
_DOOR_M = 1.0
_PORCH_M = 2.9
WIDE_OPEN_RAD = 1.6


@dataclass(frozen=True)
class Door:
    leaf: Mesh  # from the hinge along +X
    hinge_m: tuple[float, float]
    shut_rad: float

    def opened(self, angle_rad: float) -> Mesh:
        """Swung that far into the room."""
        return self.leaf.placed(*self.hinge_m, self.shut_rad + angle_rad)

    @property
    def middle_m(self) -> tuple[float, float]:
        x, y, _ = self.opened(0).vertices.mean(0)
        return x, y


def build_shell(layout: Layout, doorways: int, glossy: bool = False) -> tuple[Door, ...]:
    """Floor, ceiling and walls. Returns a door for each doorway, which is not part of the static room."""
    rng, top_m = layout.rng, layout.height_m
    xs, ys = ((-SURROUND_M, size + SURROUND_M) for size in (layout.width_m, layout.length_m))
    ground = wood(rng) if rng.random() < 0.4 else finish(rng, 0.25, 0)
    if glossy:
        ground = ground._replace(reflectivity=rng.uniform(0.03, 0.3))
    layout.meshes += [box(xs, ys, (-0.1, 0), ground), box(xs, ys, (top_m, top_m + 0.1), Finish((235, 235, 235), 0.9))]
    roomy = [wall for wall in layout.walls if wall.length_m > 2.4]
    with_doorway = [roomy[n] for n in rng.permutation(len(roomy))[:doorways]]
    doors = []
    for wall in layout.walls:
        plaster = Finish(tuple(rng.integers(200, 225) + rng.integers(-7, 8, 3)), rng.uniform(0.6, 1))
        start, end = -_WALL_M, wall.length_m + _WALL_M
        if wall in with_doorway:
            along_m = rng.uniform(0.7, wall.length_m - _DOOR_M - 0.7)
            doors.append(_doorway(layout, wall, along_m, plaster))
            _slab(layout, wall, (along_m + _DOOR_M, end), (-_WALL_M, 0), plaster)
            end = along_m
        _slab(layout, wall, (start, end), (-_WALL_M, 0), plaster)
    return tuple(doors)


def _slab(
    layout: Layout, wall: Wall, along: tuple[float, float], inward: tuple[float, float], plaster: Finish, z_m: float = 0
) -> None:
    slab = box(inward, (-along[1], -along[0]), (z_m, layout.height_m), plaster)
    layout.add(piece([slab.placed(*wall.at(0))]))


def _doorway(layout: Layout, wall: Wall, along_m: float, plaster: Finish) -> Door:
    """Leads to a porch, where a screen hides the exit from every place in the room."""
    lintel_m, left, right, back = layout.rng.uniform(2.0, 2.15), along_m - 0.3, along_m + 2.6, -_PORCH_M
    if right > wall.length_m + _WALL_M:
        _slab(layout, wall, (wall.length_m, right), (-_WALL_M, 0), plaster)
    for (a, b), depths in (((left, right), (-_WALL_M, back)), ((along_m, along_m + _DOOR_M), (0.1, -0.3))):
        layout.floor.free[outline(layout.floor, [wall.at(s, d)[:2] for s in (a, b) for d in depths])] = True
    _slab(layout, wall, (along_m, along_m + _DOOR_M), (-_WALL_M, 0), plaster, lintel_m)
    _slab(layout, wall, (left - 0.1, left), (back, -_WALL_M), plaster)
    _slab(layout, wall, (right, right + 0.1), (back, -_WALL_M), plaster)
    _slab(layout, wall, (left, right), (back - 0.1, back), plaster)
    _slab(layout, wall, (left, right - 1.15), (-1.5, -1.4), plaster)
    layout.floor = replace(layout.floor, exits=(*layout.floor.exits, wall.at(left + 0.6, -2.2)[:2]))
    layout.keep_clear([wall.at(along_m + s, d)[:2] for s in (-0.3, _DOOR_M + 0.3) for d in (0, 1.6)])
    surface = wood(layout.rng)
    leaf = [box((0, _DOOR_M - 0.02), (0, 0.04), (0.01, lintel_m - 0.01), surface)]
    leaf.append(box((0.8, 0.92), (-0.05, 0.09), (1.02, 1.05), finish(layout.rng, 0.1)))
    return Door(merge(leaf), wall.at(along_m)[:2], wall.inward_rad - np.pi / 2)


def pillar(rng: Generator, height_m: float) -> Piece:
    surface, size = finish(rng, 0.15, 0), rng.uniform(0.2, 0.5)
    zs = 0, height_m - 0.001
    return piece([drum(size / 2, zs, surface) if rng.random() < 0.5 else block(size, size, zs, surface)])


def hang_from_ceiling(layout: Layout) -> None:
    """A lamp, a sign, a beam or a duct."""
    rng, top_m = layout.rng, layout.height_m
    low_m, surface, (x, y) = rng.uniform(1.92, min(2.5, top_m - 0.1)), finish(rng), layout.random_spot(0.4)
    if low_m > top_m - 0.5 and rng.random() < 0.2:
        layout.add(piece([box((0, layout.width_m), (y - 0.15, y + 0.15), (low_m + 0.08, top_m), surface)]))
        return
    shapes = [
        lathe([rng.uniform(0.12, 0.3), 0.12, 0.03], low_m + np.array([0, 0.16, 0.25]), surface),
        lump(rng, (0, 0, low_m + 0.14), 0.14, surface, 0),
        block(0.04, rng.uniform(0.4, 1.2), (low_m, low_m + 0.3), surface),
        block(0.2, 1.2, (low_m + 0.1, low_m + 0.17), surface),
    ]
    hanging = [one_of(rng, shapes), rod((0, 0, low_m + 0.15), (0, 0, top_m), 0.008, surface)]
    layout.add(piece(hanging).placed(x, y, rng.integers(2) * np.pi / 2))


def hang_on_wall(layout: Layout) -> None:
    """A picture, a window, a curtain, coats, a shelf, a cupboard, a radiator or a canopy."""
    rng, wall = layout.rng, layout.random_wall()
    half, z, surface = rng.uniform(0.2, 0.8), rng.uniform(1.0, 1.6), finish(rng, 0.8)
    ys = -half, half
    match rng.integers(9):
        case 0:
            meshes = [box((0, 0.03), ys, (z, z + half), surface)]
        case 1:
            meshes = [box((0, rng.uniform(0.01, 0.1)), ys, (z - 0.2, z + half), screen(rng))]
        case 2:
            zs = rng.uniform(0.05, 0.9), min(layout.height_m, rng.uniform(2, 2.8))
            meshes = [cloth(rng, 2 * half, zs, 0.05, surface).placed(0.09, 0)]
        case 3 | 4:
            meshes = [coat(rng, z / 2 + 1.05).placed(0, y) for y in rng.uniform(*ys, rng.integers(1, 4))]
        case 5:
            things = [oddment(rng).placed(0.14, y, 0, z + 0.3) for y in rng.uniform(*ys, 3)]
            meshes = [box((0, 0.26), ys, (z + 0.27, z + 0.3), surface), *things]
        case 6:
            meshes = [box((0, 0.32), (-half / 2, half / 2), (z + 0.2, z + 0.2 + half), surface)]
        case 7:
            meshes = [box((0.03, 0.13), ys, (0.15, z - 0.5), surface)]
        case _:
            meshes = [box((0, rng.uniform(0.4, 1.0)), ys, (1.95, 1.95 + half / 3), surface)]
    x, y, heading = wall.at(rng.uniform(0, wall.length_m))
    if all(np.hypot(x - a, y - b) > 3.0 for a, b in layout.floor.exits) and min(layout.width_m, layout.length_m) > 1.2:
        hung = piece(meshes).placed(x, y, heading)
        if (np.abs(hung.mesh.vertices[:, :2] * 2 / (layout.width_m, layout.length_m) - 1) < 1.001).all():
            layout.add(hung)
