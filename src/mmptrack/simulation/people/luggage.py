"""What people push and carry. It belongs to no person's body."""

from dataclasses import dataclass

import numpy as np

from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.ground import direction
from mmptrack.simulation.people.loft import ellipsoid, loft
from mmptrack.simulation.people.outfit import fabric
from mmptrack.simulation.people.skeleton import Array
from mmptrack.simulation.shapes import Finish, block, solid
from mmptrack.simulation.world import Mesh, merge

CART_AHEAD_M = 0.8
"""From the torso of whoever pushes a cart to its middle."""


@dataclass(frozen=True)
class Luggage:
    kind: str  # cart, basket, box or suitcase, which also names the way the arms hold it
    mesh: Mesh  # standing on the origin, pushed or carried towards +X

    def carried(self, joints: Array, place: Array) -> Mesh:
        """With someone at `place` (x, y, heading) whose joints are given in the world."""
        heading_rad = place[2]
        ahead = direction(heading_rad)
        left, right = joints[bones.HAND]
        if self.kind == "cart":
            spot, z_m = place[:2] + CART_AHEAD_M * ahead, 0.0
        elif self.kind == "box":
            spot, z_m = (left + right)[:2] / 2 + 0.08 * ahead, right[2] - 0.08
        elif self.kind == "basket":
            spot, z_m = right[:2], right[2] - 0.07 - self.mesh.vertices[:, 2].max()
        else:
            spot, z_m = right[:2] - 0.12 * ahead, 0.0
        return self.mesh.placed(spot[0], spot[1], heading_rad, max(z_m, 0))


def make_luggage(rng: np.random.Generator, kind: str) -> Luggage:
    u, cloth = rng.uniform, fabric(rng)
    if kind == "cart":
        parts = _cart(rng)
    elif kind == "box":
        parts = [block(u(0.25, 0.38), u(0.3, 0.48), (0, u(0.12, 0.42)), Finish((95, 140, 178), 0.9))]
    elif kind == "basket":
        parts = [_tray(u(0.35, 0.48), u(0.14, 0.28), 0, 0.22, cloth), block(0.02, 0.02, (0.2, 0.36), cloth)]
    else:
        tall = u(0.5, 0.75)
        case = ellipsoid((0, 0, tall / 2), (u(0.17, 0.24), u(0.1, 0.14), tall / 2), 0.75)
        parts = [solid(*case, cloth), block(0.02, 0.12, (0.45, 0.85), cloth).placed(0.1, 0)]
    return Luggage(kind, merge(parts))


def _cart(rng: np.random.Generator) -> list[Mesh]:
    """A shopping cart, or a trolley with two shelves; empty or laden."""
    u = rng.uniform
    long, wide, rim = u(0.62, 0.78), u(0.44, 0.54), u(0.82, 1.0)
    bed = rim - (u(0.35, 0.48) if rng.random() < 0.7 else 0.05)
    metal = Finish((150, 150, 150), u(0.3, 0.9)) if rng.random() < 0.6 else fabric(rng)
    posts = [block(0.03, 0.03, (0, rim), metal).placed(x * long / 2, y * wide / 2) for x in (-1, 1) for y in (-1, 1)]
    handle = block(0.04, wide, (rim, rim + 0.05), metal).placed(-long / 2 - 0.03, 0)
    goods = [
        block(u(0.15, 0.3), 0.28, (bed, bed + tall), fabric(rng)).placed(u(-0.17, 0.17), u(-0.07, 0.07))
        for tall in u(0.15, 0.6, rng.integers(4))
    ]
    return [*posts, handle, block(long, wide, (0.15, 0.18), metal), _tray(long, wide, bed, rim, metal), *goods]


def _tray(long_m: float, wide_m: float, bottom_m: float, rim_m: float, finish: Finish) -> Mesh:
    rings = [(0, 0, bottom_m, 0, 0), *((0, 0, z_m, long_m / 2, wide_m / 2) for z_m in (bottom_m, rim_m))]
    return solid(*loft(rings, sides=4, squareness=1), finish)
