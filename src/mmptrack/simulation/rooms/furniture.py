"""Furniture made from numbers. A piece stands on the origin, with its front towards +X."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from mmptrack.simulation.shapes import Finish, block, box, drum, finish, lump, rod, screen, wood
from mmptrack.simulation.world import Mesh, Seat, merge


@dataclass(frozen=True)
class Piece:
    parts: tuple[Mesh, ...]  # nobody walks within the outline of a part
    seats: tuple[Seat, ...] = ()

    def placed(self, x_m: float, y_m: float, heading_rad: float = 0.0, z_m: float = 0.0) -> "Piece":
        def moved(seat: Seat) -> Seat:
            spot = complex(x_m, y_m) + complex(seat.x_m, seat.y_m) * np.exp(1j * heading_rad)
            return replace(seat, x_m=spot.real, y_m=spot.imag, heading_rad=seat.heading_rad + heading_rad)

        parts = tuple(part.placed(x_m, y_m, heading_rad, z_m) for part in self.parts)
        return Piece(parts, tuple(map(moved, self.seats)))

    @property
    def mesh(self) -> Mesh:
        return merge(self.parts)


Maker = Callable[[Generator], Piece]


def piece(meshes: Sequence[Mesh], *seats: Seat) -> Piece:
    return Piece((merge(meshes),), seats)


def group(pieces: Sequence[Piece]) -> Piece:
    return Piece(sum((one.parts for one in pieces), ()), sum((one.seats for one in pieces), ()))


def _legs(depth_m: float, width_m: float, height_m: float, thickness_m: float, surface: Finish) -> list[Mesh]:
    leg = block(thickness_m, thickness_m, (0, height_m), surface)
    return [leg.placed(a * (depth_m - 0.05) / 2, b * (width_m - 0.05) / 2) for a in (-1, 1) for b in (-1, 1)]


def _draped(rng: Generator, top_m: float) -> list[Mesh]:
    """A coat over a chair's back."""
    coat, drop = finish(rng), rng.uniform(0.25, 0.42)
    sleeves = [lump(rng, (-0.22, y, top_m - 0.33), (0.06, 0.06, 0.32), coat) for y in (-0.25, 0.25)]
    return [lump(rng, (-0.24, 0, top_m + 0.05 - drop), (rng.uniform(0.07, 0.14), 0.27, drop), coat), *sleeves]


def chair(rng: Generator, coat: float = 0.12) -> Piece:
    surface, seat_m, top_m = finish(rng), rng.uniform(0.43, 0.48), rng.uniform(0.78, 1.02)
    meshes = [block(0.44, 0.44, (seat_m - 0.04, seat_m), surface), *_legs(0.44, 0.44, seat_m - 0.04, 0.03, surface)]
    meshes += [box((-0.24, -0.21), (y - 0.015, y + 0.015), (seat_m, top_m), surface) for y in (-0.2, 0.2)]
    meshes.append(box((-0.245, -0.215), (-0.22, 0.22), (top_m - rng.uniform(0.15, 0.35), top_m), surface))
    return piece(meshes + (_draped(rng, top_m) if rng.random() < coat else []), Seat(-0.03, 0, 0, seat_m))


def office_chair(rng: Generator, coat: float = 0.2) -> Piece:
    cover, frame = finish(rng, dark=0.3), finish(rng, 0.1, dark=0.5)
    seat_m, top_m = rng.uniform(0.44, 0.53), rng.uniform(0.9, 1.2)
    meshes = [rod((0, 0, 0.1), (0.3 * np.cos(a), 0.3 * np.sin(a), 0.04), 0.02, frame) for a in np.arange(5) * 1.257]
    meshes += [drum(0.03, (0.1, seat_m - 0.05), frame), lump(rng, (0, 0, seat_m - 0.05), (0.27, 0.27, 0.05), cover, 0)]
    half = (top_m - seat_m) / 2
    meshes.append(lump(rng, (-0.27, 0, top_m - half), (0.06, rng.uniform(0.22, 0.28), half), cover, 0.04))
    meshes.append(rod((-0.24, 0, seat_m - 0.06), (-0.3, 0, top_m), 0.025, frame))
    if rng.random() < 0.5:
        meshes.append(lump(rng, (-0.28, 0, top_m + 0.09), (0.06, rng.uniform(0.1, 0.16), 0.1), cover, 0.03))
    for y in (-0.29, 0.29) if rng.random() < 0.7 else ():
        meshes.append(box((-0.17, 0.13), (y - 0.03, y + 0.03), (seat_m + 0.18, seat_m + 0.21), frame))
        meshes.append(rod((-0.05, y, seat_m - 0.05), (-0.05, y, seat_m + 0.18), 0.015, frame))
    return piece(meshes + (_draped(rng, top_m) if rng.random() < coat else []), Seat(-0.03, 0, 0, seat_m))


def stool(rng: Generator) -> Piece:
    surface, seat_m = finish(rng), rng.uniform(0.42, 0.72)
    meshes = [drum(0.18, (seat_m - 0.05, seat_m), surface), *_legs(0.3, 0.3, seat_m - 0.05, 0.025, surface)]
    return piece(meshes, Seat(0, 0, 0, seat_m))


def sofa(rng: Generator) -> Piece:
    cover, places, seat_m, top_m = finish(rng), rng.integers(1, 4), rng.uniform(0.4, 0.47), rng.uniform(0.72, 1.05)
    half = places * 0.33
    meshes = [box((-0.25, 0.3), (-half, half), (0.06, seat_m), cover)]
    meshes.append(box((-0.48, -0.25), (-half - 0.16, half + 0.16), (0.06, top_m), cover))
    meshes += [box((-0.25, 0.3), (s * half, s * (half + 0.16)), (0.06, seat_m + 0.18), cover) for s in (-1, 1)]
    for y in rng.uniform(-half + 0.2, half - 0.1, rng.integers(3)):
        meshes.append(lump(rng, (-0.21, y, seat_m + 0.2), (0.09, 0.22, 0.22), finish(rng)))
    seats = [Seat(0, (n + 0.5) * 0.66 - half, 0, seat_m) for n in range(places)]
    if places == 3 and rng.random() < 0.4:
        seats = [Seat(0.03, 0, np.pi / 2, seat_m, lying=True)]
    return piece(meshes, *seats)


def bench(rng: Generator) -> Piece:
    surface, places = wood(rng), rng.integers(2, 4)
    meshes = [block(0.42, places * 0.65, (0.4, 0.45), surface), *_legs(0.42, places * 0.65, 0.4, 0.05, surface)]
    return piece(meshes, *(Seat(0, (n + 0.5 - places / 2) * 0.65, 0, 0.45) for n in range(places)))


def bed(rng: Generator) -> Piece:
    width, top_m = rng.uniform(0.9, 1.6), rng.uniform(0.35, 0.62)
    meshes = [block(2.0, width, (0.1, top_m), finish(rng, dark=0))]
    meshes.append(block(0.05, width, (0, top_m + 0.4), wood(rng)).placed(-1.03, 0))
    meshes.append(lump(rng, (-0.78, 0, top_m), (0.2, 0.33, 0.1), finish(rng, 0.2, 0)))
    meshes.append(lump(rng, (0.4, 0, top_m), (0.55, width / 2, rng.uniform(0.03, 0.12)), finish(rng), 0.2))
    return piece(meshes, Seat(0, 0, 0, top_m, lying=True))


def monitor(rng: Generator) -> Mesh:
    case, width, height = screen(rng), rng.uniform(0.38, 0.65), rng.uniform(0.28, 0.38)
    back = finish(rng, 0.1, dark=0.6)
    meshes = [block(0.01, width, (0.12, 0.12 + height), case).placed(0.03, 0), drum(0.1, (0, 0.02), back)]
    return merge([*meshes, block(0.05, width, (0.12, 0.12 + height), back), block(0.04, 0.06, (0, 0.12), back)])


def oddment(rng: Generator) -> Mesh:
    """Something left on a desk or a shelf."""
    surface, size = finish(rng, 0.9), rng.uniform(0.04, 0.2, 3)
    match rng.integers(5):
        case 0:
            return lump(rng, (0, 0, size[2]), size, surface)
        case 1:
            return drum(size[0] / 2, (0, size[2] * 2), surface, rng.uniform(0.4, 1.3))
        case 2:
            shade = drum(0.11, (0.36, 0.52), surface, 0.5)
            return merge([shade, rod((0.1, 0, 0), (0, 0, 0.4), 0.012, surface)])
    return block(size[0] * 2, size[1] * 2, (0, size[2] * rng.uniform(0.2, 2.2)), surface)


def _strewn(rng: Generator, depth_m: float, width_m: float, top_m: float, count: int) -> list[Mesh]:
    spots = rng.uniform(-0.35, 0.35, (count, 2)) * (depth_m, width_m)
    return [oddment(rng).placed(x, y, rng.uniform(0, 7), top_m) for x, y in spots]


def table(rng: Generator, depth_m: float, width_m: float, top_m: float = 0.74, things: int = 2) -> Piece:
    surface = wood(rng) if rng.random() < 0.6 else finish(rng, 0.2)
    meshes = [block(depth_m, width_m, (top_m - 0.035, top_m), surface)]
    meshes += _legs(depth_m, width_m, top_m - 0.035, 0.045, finish(rng, 0.1, 0.3))
    return piece(meshes + _strewn(rng, depth_m, width_m, top_m, int(rng.integers(things + 1))))


def _pulled_up(rng: Generator, seat: Piece, distance_m: float, bearing_rad: float, y_m: float = 0.0) -> Piece:
    facing = seat.placed(distance_m + rng.uniform(0.25, 0.42), y_m, np.pi + rng.normal(0, 0.2))
    return facing.placed(0, 0, bearing_rad)


def desk(rng: Generator, places: int = 1) -> Piece:
    """With monitors, and chairs on its +X side."""
    depth, pitch = rng.uniform(0.6, 0.8), rng.uniform(0.9, 1.2) if places > 1 else rng.uniform(1.2, 1.7)
    pieces = [table(rng, depth, pitch * places, things=3 * places)]
    for y in (np.arange(places) + 0.5 - places / 2) * pitch:
        if rng.random() < 0.85:
            pieces.append(piece([monitor(rng).placed(0.15 - depth / 2, y, rng.normal(0, 0.25), 0.74)]))
        if rng.random() < 0.3:
            tower = block(0.42, 0.19, (0, 0.42), finish(rng, 0.1, 0.6))
            pieces.append(piece([tower.placed(0, y + pitch / 2 - 0.12, 0, rng.choice([0, 0.74]))]))
        pieces.append(_pulled_up(rng, (office_chair if rng.random() < 0.6 else chair)(rng, 0.25), depth / 2, 0, y))
    return group(pieces)


def cafe_table(rng: Generator) -> Piece:
    radius, surface, count = rng.uniform(0.32, 0.48), wood(rng), rng.integers(2, 5)
    meshes = [drum(radius, (0.71, 0.74), surface), drum(0.04, (0, 0.71), surface), drum(0.22, (0, 0.03), surface)]
    top = piece(meshes + _strewn(rng, radius, radius, 0.74, int(rng.integers(2))))
    return group([top, *(_pulled_up(rng, chair(rng), radius, 2 * np.pi * n / count) for n in range(count))])


def meeting_table(rng: Generator) -> Piece:
    depth, places, maker = rng.uniform(0.8, 1.1), rng.integers(1, 4), office_chair if rng.random() < 0.5 else chair
    ys = (np.arange(places) + 0.5 - places / 2) * 0.8
    chairs = [_pulled_up(rng, maker(rng), depth / 2, side, y) for side in (0, np.pi) for y in ys]
    return group([table(rng, depth, places * 0.8 + 0.1, things=4), *chairs])


def low_table(rng: Generator) -> Piece:
    return table(rng, rng.uniform(0.45, 0.7), rng.uniform(0.5, 1.1), rng.uniform(0.35, 0.5))


def workbench(rng: Generator) -> Piece:
    depth = rng.uniform(0.6, 0.9)
    top = table(rng, depth, rng.uniform(1.3, 2.2), rng.uniform(0.85, 0.98), things=8)
    return group([top, _pulled_up(rng, stool(rng), depth / 2, 0)]) if rng.random() < 0.4 else top


def counter(rng: Generator) -> Piece:
    depth, width, top_m = rng.uniform(0.5, 0.75), rng.uniform(1.2, 2.6), rng.uniform(0.88, 1.12)
    meshes = [block(depth, width, (0, top_m - 0.04), finish(rng))]
    meshes.append(block(depth + 0.1, width + 0.06, (top_m - 0.04, top_m), wood(rng)))
    meshes.append(monitor(rng).placed(0, width / 4, np.pi, top_m))
    return piece(meshes + _strewn(rng, depth, width, top_m, int(rng.integers(5))))


def cabinet(rng: Generator) -> Piece:
    depth, width, top_m = rng.uniform(0.35, 0.65), rng.uniform(0.4, 1.3), rng.uniform(0.6, 2.0)
    body = block(depth, width, (0, top_m), finish(rng, 0.3))
    return piece([body, *_strewn(rng, depth, width, top_m, int(rng.integers(3)))])


def shelves(rng: Generator, width_m: float | None = None, top_m: float | None = None) -> Piece:
    """Stocked from the front, with its back on x = 0."""
    width, top = width_m or rng.uniform(0.7, 1.8), top_m or rng.uniform(1.0, 2.1)
    frame, depth, ys = finish(rng, 0.2, 0.03), rng.uniform(0.28, 0.38), (-width / 2, width / 2)
    meshes = [box((0, 0.02), ys, (0, top), frame)]
    meshes += [box((0, depth), (y - 0.01, y + 0.01), (0, top), frame) for y in ys]
    levels, pitch = np.linspace(0.1, top, int(top / rng.uniform(0.3, 0.42)) + 1, retstep=True)
    for z in levels:
        meshes.append(box((0, depth), ys, (z - 0.025, z), frame))
        y = ys[0] + 0.02
        while (end := y + rng.uniform(0.08, 0.35)) < ys[1]:
            if rng.random() < (0.85 if z < top else 0.15):
                zs = z, z + pitch * rng.uniform(0.35, 0.88)
                meshes.append(box((0.02, depth * rng.uniform(0.6, 1)), (y, end), zs, finish(rng, 1, 0.06)))
            y = end + 0.015
    return piece(meshes)


def open_rack(rng: Generator, width_m: float | None = None, top_m: float | None = None) -> Piece:
    """Shelving that one sees through: uprights, boards, a back of wire, and some goods. Its back is on x = 0."""
    width, top = width_m or rng.uniform(0.9, 1.8), top_m or rng.uniform(1.6, 2.1)
    frame, depth, ys = finish(rng, 0.2, 0), rng.uniform(0.28, 0.38), (-width / 2, width / 2)
    upright, wire = block(0.04, 0.04, (0, top), frame), block(0.006, 0.006, (0.1, top), frame)
    meshes = [upright.placed(x, y) for x in (0.02, depth) for y in np.linspace(*ys, int(width / 1.1) + 2)]
    meshes += [wire.placed(0.01, y) for y in np.arange(*ys, 0.12)]
    levels, pitch = np.linspace(0.1, top, int(top / rng.uniform(0.55, 0.7)) + 1, retstep=True)
    for z in levels:
        meshes.append(box((0, depth), ys, (z - 0.03, z), frame))
        y = ys[0] + 0.02
        while (end := y + rng.uniform(0.1, 0.35)) < ys[1]:
            if rng.random() < (0.2 if z < top else 0.05):
                meshes.append(
                    box((0.03, depth), (y, end), (z, z + pitch * rng.uniform(0.2, 0.6)), finish(rng, 1, 0.06))
                )
            y = end + 0.015
    return piece(meshes)


def machine(rng: Generator) -> Piece:
    surface, depth, width = finish(rng), rng.uniform(0.5, 0.9), rng.uniform(0.5, 1.3)
    base_m, top_m = rng.uniform(0.6, 1.0), rng.uniform(1.3, 1.9)
    meshes = [block(depth, width, (0, base_m), surface), drum(0.09, (base_m, top_m), surface).placed(-depth / 3, 0)]
    meshes.append(block(depth * 0.8, rng.uniform(0.15, 0.4), (top_m - rng.uniform(0.15, 0.35), top_m), surface))
    return piece(meshes + _strewn(rng, depth, width, base_m, 2))


def partition(rng: Generator) -> Piece:
    """A screen, a whiteboard or a banner."""
    width, surface = rng.uniform(0.6, 1.8), finish(rng, 0.4)
    zs = rng.choice([0.05, rng.uniform(0.5, 1.0)]), rng.uniform(1.3, 2.0)
    posts = [block(0.04, 0.04, (0, zs[1]), surface).placed(0, y) for y in (-width / 2, width / 2)]
    feet = [block(0.45, 0.04, (0, 0.04), surface).placed(0, y) for y in (-width / 2, width / 2)]
    return piece([block(0.03, width, zs, surface), *posts, *feet])
