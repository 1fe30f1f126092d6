"""The solids that rooms and furniture are built from."""

import colorsys
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from mmptrack.simulation.world import Mesh

Span = tuple[float, float]


class Finish(NamedTuple):
    color: tuple[int, int, int]  # BGR
    reflectivity: float


def finish(rng: Generator, saturation: float = 0.6, dark: float = 0.12) -> Finish:
    """Any colour up to that saturation; with the chance `dark`, black or glossy, which returns little depth."""
    if rng.random() < dark:
        return Finish((28, 26, 25), float(rng.uniform(0.0, 0.45) ** 2))
    red, green, blue = colorsys.hsv_to_rgb(rng.random(), saturation * rng.random(), rng.uniform(90, 235))
    return Finish((int(blue), int(green), int(red)), rng.uniform(0.4, 1.0))


def wood(rng: Generator) -> Finish:
    tone = rng.uniform(0.45, 1.0)
    return Finish((int(125 * tone), int(175 * tone), int(220 * tone)), rng.uniform(0.35, 1.0))


def screen(rng: Generator) -> Finish:
    return Finish((22, 18, 16), rng.uniform(0.0, 0.3) ** 2)


def solid(vertices: ArrayLike, faces: NDArray[np.int32], surface: Finish) -> Mesh:
    colors = np.empty((len(faces), 3), np.uint8)
    colors[:] = surface.color
    return Mesh(np.asarray(vertices, np.float32), faces, colors, np.full(len(faces), surface.reflectivity, np.float32))


_BOX_QUADS = np.array([[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]], np.int32)
_BOX_FACES = np.concatenate([_BOX_QUADS[:, :3], _BOX_QUADS[:, [0, 2, 3]]])


def box(xs: Span, ys: Span, zs: Span, surface: Finish) -> Mesh:
    return solid([(x, y, z) for x in xs for y in ys for z in zs], _BOX_FACES, surface)


def block(depth_m: float, width_m: float, zs: Span, surface: Finish) -> Mesh:
    """A box centred on the Z axis."""
    return box((-depth_m / 2, depth_m / 2), (-width_m / 2, width_m / 2), zs, surface)


@cache
def _grid_faces(rows: int, columns: int) -> NDArray[np.int32]:
    a = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1].ravel()
    return np.concatenate([np.stack([a, a + 1, a + columns + 1], 1), np.stack([a, a + columns + 1, a + columns], 1)])


def sheet(points: NDArray[np.float64], surface: Finish) -> Mesh:
    """The surface through a grid of points (rows, columns, 3)."""
    return solid(points.reshape(-1, 3), _grid_faces(*points.shape[:2]), surface)


@cache
def _circle(sides: int) -> NDArray[np.float64]:
    angles = np.arange(sides + 1) % sides * 2 * np.pi / sides
    return np.stack([np.cos(angles), np.sin(angles), np.zeros(sides + 1)], 1)


def lathe(radii_m: ArrayLike, heights_m: ArrayLike, surface: Finish) -> Mesh:
    """A profile turned about Z."""
    points = np.asarray(radii_m)[:, None, None] * _circle(12)
    points[..., 2] = np.asarray(heights_m)[:, None]
    return sheet(points, surface)


def drum(radius_m: float, zs: Span, surface: Finish, taper: float = 1.0) -> Mesh:
    return lathe([0, radius_m, radius_m * taper, 0], [zs[0], zs[0], zs[1], zs[1]], surface)


def rod(start: ArrayLike, end: ArrayLike, radius_m: float, surface: Finish) -> Mesh:
    ends = np.array([start, end], float)
    across = np.linalg.svd((ends[1] - ends[0])[None])[2][[1, 2, 0]]
    return sheet(ends[:, None] + radius_m * _circle(4) @ across, surface)


def lump(rng: Generator, centre: ArrayLike, radii_m: ArrayLike, surface: Finish, roughness: float = 0.15) -> Mesh:
    """An ellipsoid with bulges and folds."""
    angles = np.linspace(0, np.pi, 8)
    points = np.sin(angles)[:, None, None] * _circle(10)
    points[..., 2] = np.cos(angles)[:, None]
    waves = np.sin(points @ rng.normal(0, 2.5, (3, 4)) + rng.uniform(0, 7, 4)).sum(-1, keepdims=True)
    return sheet(points * (1 + roughness * waves / 1.4) * np.asarray(radii_m) + np.asarray(centre), surface)


def cloth(rng: Generator, width_m: float, zs: Span, fold_m: float, surface: Finish) -> Mesh:
    """A hanging sheet in folds, facing X."""
    y, z = np.meshgrid(np.linspace(-width_m / 2, width_m / 2, int(width_m / 0.06) + 3), np.linspace(*zs, 3))
    x = fold_m * np.sin(y * rng.uniform(15, 35) + z * rng.normal()) + rng.normal(0, fold_m / 4, y.shape)
    return sheet(np.stack([x, y, z], -1), surface)
