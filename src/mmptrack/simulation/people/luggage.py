"""What people push and carry. It belongs to no person's body."""

from dataclasses import dataclass

import numpy as np

from mmptrack.simulation.people import skeleton as bones
from mmptrack.simulation.people.clothes import painted
from mmptrack.simulation.people.outfit import Fabric, fabric
from mmptrack.simulation.people.shapes import box, ellipsoid
from mmptrack.simulation.people.skeleton import Array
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
        ahead = np.array([np.cos(heading_rad), np.sin(heading_rad)])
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
        return Luggage(kind, _cart(rng))
    if kind == "box":
        size = (u(0.25, 0.38), u(0.3, 0.48), u(0.12, 0.42))
        parts, cloth = [box((0, 0, size[2] / 2), size)], Fabric((95, 140, 178), 0.9)
    elif kind == "basket":
        parts = [box((0, 0, 0.11), (u(0.35, 0.48), u(0.14, 0.28), 0.22), True), box((0, 0, 0.29), (0.02, 0.02, 0.14))]
    else:
        tall = u(0.5, 0.75)
        case = ellipsoid((0, 0, tall / 2), (u(0.17, 0.24), u(0.1, 0.14), tall / 2), 0.75)
        parts = [case, box((0.1, 0, 0.65), (0.02, 0.12, 0.4))]
    return Luggage(kind, merge([painted(part, cloth) for part in parts]))


def _cart(rng: np.random.Generator) -> Mesh:
    """A shopping cart, or a trolley with two shelves; empty or laden."""
    u = rng.uniform
    long, wide, rim = u(0.62, 0.78), u(0.44, 0.54), u(0.82, 1.0)
    frame = [box((x * long / 2, y * wide / 2, rim / 2), (0.03, 0.03, rim)) for x in (-1, 1) for y in (-1, 1)]
    frame += [box((0, 0, 0.16), (long, wide, 0.03)), box((-long / 2 - 0.03, 0, rim + 0.04), (0.04, wide, 0.04))]
    deep = u(0.35, 0.48) if rng.random() < 0.7 else 0.05
    frame.append(box((0, 0, rim - deep / 2), (long, wide, deep), open_top=True))
    metal = Fabric((150, 150, 150), u(0.3, 0.9)) if rng.random() < 0.6 else fabric(rng)
    goods = [
        painted(box((u(-0.17, 0.17), u(-0.07, 0.07), rim - deep + tall / 2), (u(0.15, 0.3), 0.28, tall)), fabric(rng))
        for tall in u(0.15, 0.6, rng.integers(4))
    ]
    return merge([*(painted(part, metal) for part in frame), *goods])
