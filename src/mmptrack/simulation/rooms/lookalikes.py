"""Things of about a person's size and shape, which a detector must learn to pass over."""

import numpy as np
from numpy.random import Generator

from mmptrack.simulation.rooms.furniture import Maker, Piece, chair, office_chair, piece
from mmptrack.simulation.shapes import Finish, block, cloth, drum, finish, lathe, lump, rod, screen, solid
from mmptrack.simulation.world import Mesh, merge


def _stand(rng: Generator, top_m: float) -> list[Mesh]:
    metal = finish(rng, 0.1, 0.25)
    return [drum(rng.uniform(0.13, 0.22), (0, 0.03), metal), rod((0, 0, 0), (0, 0, top_m), 0.02, metal)]


def coat(rng: Generator, hook_m: float) -> Mesh:
    """Hanging limp from a hook on the Z axis."""
    surface, half, width = finish(rng), rng.uniform(0.33, 0.58), rng.uniform(0.13, 0.24)
    meshes = [lump(rng, (0.09, 0, hook_m - half), (rng.uniform(0.06, 0.12), width, half), surface, 0.18)]
    meshes += [lump(rng, (0.11, y, hook_m - 0.48), (0.05, 0.05, 0.33), surface) for y in (-width, width)]
    return merge(meshes)


def coat_rack(rng: Generator) -> Piece:
    top_m, metal = rng.uniform(1.55, 1.95), finish(rng, 0.1)
    meshes = _stand(rng, top_m)
    meshes += [rod((0, 0, top_m - 0.2), (0.18, 0, top_m), 0.012, metal).placed(0, 0, a) for a in np.arange(5) * 1.257]
    meshes += [coat(rng, top_m - rng.uniform(0.05, 0.3)).placed(0, 0, a) for a in rng.uniform(0, 7, rng.integers(1, 5))]
    if rng.random() < 0.4:
        hat = lathe([0.17, 0.1, 0.09, 0], [0, 0.01, 0.1, 0.12], finish(rng))
        meshes.append(hat.placed(rng.uniform(0, 0.15), 0, 0, top_m - 0.05))
    return piece(meshes)


def clothes_rail(rng: Generator) -> Piece:
    top_m, half = rng.uniform(1.3, 1.75), rng.uniform(0.35, 0.7)
    meshes = [mesh.placed(0, y) for mesh in _stand(rng, top_m) for y in (-half, half)]
    meshes.append(rod((0, -half, top_m), (0, half, top_m), 0.015, finish(rng, 0.1)))
    return piece(meshes + [coat(rng, top_m).placed(0, y - 0.1, np.pi / 2) for y in rng.uniform(-half, half, 6)])


def floor_lamp(rng: Generator) -> Piece:
    top_m, radius, shade = rng.uniform(1.2, 1.9), rng.uniform(0.1, 0.26), finish(rng, 0.3, 0.03)
    if rng.random() < 0.4:
        return piece([*_stand(rng, top_m - radius), lump(rng, (0, 0, top_m - radius), radius, shade, 0)])
    zs = top_m - rng.uniform(0.15, 0.5), top_m
    return piece([*_stand(rng, top_m), lathe([radius, radius * rng.uniform(0.4, 1.3)], zs, shade)])


def plant(rng: Generator) -> Piece:
    top_m, radius, pot_m = rng.uniform(0.7, 2.1), rng.uniform(0.18, 0.42), rng.uniform(0.25, 0.55)
    green = Finish((40, int(rng.integers(90, 160)), 50), rng.uniform(0.5, 1))
    meshes = [
        drum(rng.uniform(0.11, 0.2), (0, pot_m), finish(rng), 1.3),
        rod((0, 0, 0), (0, 0, top_m - 0.2), 0.02, green),
    ]
    half = (top_m - pot_m) / 2 * rng.uniform(0.4, 1)
    crown = np.array([radius, radius, half])
    if rng.random() < 0.4:
        meshes.append(lump(rng, (0, 0, top_m - half), crown * 0.85, green, 0.2))
    count = int(rng.integers(40, 220))
    spots = rng.normal(size=(count, 1, 3))
    spots *= crown * rng.uniform(0.4, 1, (count, 1, 1)) / np.linalg.norm(spots, axis=2, keepdims=True)
    leaves = np.add(spots, (0, 0, top_m - half)) + rng.normal(0, rng.uniform(0.04, 0.08), (count, 3, 3))
    return piece([*meshes, solid(leaves.reshape(-1, 3), np.arange(3 * count, dtype=np.int32).reshape(-1, 3), green)])


def boxes(rng: Generator) -> Piece:
    meshes, z, size = [], 0.0, rng.uniform(0.3, 0.65, 2)
    for height in rng.uniform(0.18, 0.45, rng.integers(1, 6)):
        carton = block(size[0], size[1], (z, z + height), Finish((95, 140, 175), rng.uniform(0.6, 1)))
        meshes.append(carton.placed(rng.normal(0, 0.03), rng.normal(0, 0.03), rng.normal(0, 0.25)))
        z, size = z + height, size * rng.uniform(0.65, 1.05, 2)
    return piece(meshes)


def tripod(rng: Generator) -> Piece:
    top_m, metal, size = rng.uniform(1.0, 1.8), finish(rng, 0.1, 0.3), rng.uniform(0.1, 0.35, 3)
    meshes = [rod((0.35, 0, 0), (0, 0, top_m * 0.75), 0.016, metal).placed(0, 0, a) for a in (0, 2.09, 4.19)]
    meshes.append(rod((0, 0, top_m / 2), (0, 0, top_m), 0.018, metal))
    return piece([*meshes, block(size[0], size[1], (top_m - size[2], top_m), finish(rng, 0.1, 0.3))])


def ladder(rng: Generator) -> Piece:
    top_m, metal = rng.uniform(0.9, 2.1), finish(rng, 0.2)
    foot = 0.22 * top_m
    meshes = [rod((x, y, 0), (0, y * 0.8, top_m), 0.025, metal) for x in (-foot, foot) for y in (-0.24, 0.24)]
    for z in np.arange(top_m, 0.15, -0.27):
        meshes.append(block(0.1, 0.42, (z - 0.03, z), metal).placed(foot * (1 - z / top_m), 0))
    return piece(meshes)


def waste_bin(rng: Generator) -> Piece:
    surface, radius, top_m = finish(rng), rng.uniform(0.13, 0.3), rng.uniform(0.35, 1.1)
    meshes = [lathe([0, radius * 0.85, radius], [0.01, 0.01, top_m], surface)]
    if rng.random() < 0.6:
        meshes.append(lump(rng, (0, 0, top_m), (radius, radius, rng.uniform(0.02, radius)), surface, 0.05))
    return piece(meshes)


def fan(rng: Generator) -> Piece:
    top_m, radius = rng.uniform(0.8, 1.4), rng.uniform(0.15, 0.26)
    head = lump(rng, (0.08, 0, top_m), (0.07, radius, radius), finish(rng, 0.2), 0)
    return piece([*_stand(rng, top_m), head, lump(rng, (-0.04, 0, top_m), (0.11, 0.07, 0.07), finish(rng, 0.2), 0)])


def water_cooler(rng: Generator) -> Piece:
    top_m = rng.uniform(0.85, 1.1)
    heights = top_m + np.array([0, 0.1, 0.42, 0.46])
    bottle = lathe([0.04, 0.135, 0.135, 0], heights, Finish((220, 170, 90), rng.uniform(0.05, 0.7)))
    return piece([block(0.33, 0.33, (0, top_m), finish(rng, 0.1)), bottle])


def flag(rng: Generator) -> Piece:
    top_m, width = rng.uniform(1.7, 2.3), rng.uniform(0.25, 0.55)
    hanging = cloth(rng, width, (top_m - rng.uniform(0.9, 1.5), top_m - 0.05), 0.07, finish(rng, 1))
    return piece([*_stand(rng, top_m), hanging.placed(0, width / 2.5)])


def sign(rng: Generator) -> Piece:
    """A notice, a kiosk or a television on a stand."""
    top_m, surface = rng.uniform(1.0, 1.9), screen(rng) if rng.random() < 0.3 else finish(rng, 1)
    board = block(rng.uniform(0.03, 0.2), rng.uniform(0.25, 0.9), (top_m - rng.uniform(0.25, 0.8), top_m), surface)
    return piece([*_stand(rng, top_m), board])


def bottle(rng: Generator) -> Piece:
    """A gas cylinder, a vase, a bollard or a heater: anything turned."""
    heights = np.linspace(0, rng.uniform(0.6, 1.9), 6)
    return piece([lathe([*rng.uniform(0.05, 0.26, 6), 0], [*heights, heights[-1] + 0.03], finish(rng))])


def heap(rng: Generator) -> Piece:
    """Sacks, bags, bedding or a sculpture."""
    meshes, z = [], 0.0
    for radii in rng.uniform(0.1, 0.36, (rng.integers(1, 5), 3)):
        meshes.append(lump(rng, (*rng.normal(0, 0.08, 2), z + radii[2] * 0.8), radii, finish(rng), 0.25))
        z += radii[2] * 1.4
    return piece(meshes)


def suitcase(rng: Generator) -> Piece:
    surface, top_m = finish(rng), rng.uniform(0.5, 0.8)
    handle = [rod((-0.1, y, top_m), (-0.1, y, 1.0), 0.012, surface) for y in (-0.08, 0.08)]
    return piece([block(0.26, top_m * 0.62, (0.04, top_m), surface), *handle])


def laden_chair(rng: Generator) -> Piece:
    """With a coat over its back, and a bag or a parcel where someone would sit."""
    seat, size = (office_chair if rng.random() < 0.6 else chair)(rng, 0.7), rng.uniform(0.12, 0.24, 3)
    return piece([seat.mesh, lump(rng, (0, 0, 0.45 + size[2]), size, finish(rng))])


LOOKALIKES: tuple[Maker, ...] = (
    *(coat_rack, coat_rack, clothes_rail, floor_lamp, plant, plant, boxes, tripod, ladder, waste_bin, fan),
    *(water_cooler, flag, sign, bottle, heap, suitcase, laden_chair, office_chair, chair),
)
