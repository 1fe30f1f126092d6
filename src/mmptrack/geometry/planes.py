"""Planes as (a, b, c, d) with a unit normal, so that `height` is the signed distance from them."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.poses import Pose, invert, make_pose

Plane = NDArray[np.float64]
Points = NDArray[np.float64]

GROUND: Plane = np.array([0.0, 0, 1, 0])

_MAX_PLANES = 24
_SEEDS = 60
_SAME_FACING = 0.75  # the cosine up to which a measured normal still belongs to a plane


def height(plane: Plane, points: Points) -> NDArray[np.float64]:
    return points @ plane[:3] + plane[3]


def move_plane(a_from_b: Pose, plane_b: Plane) -> Plane:
    return plane_b @ invert(a_from_b)


def fit_plane(points: Points, facing: NDArray[np.float64], weights: NDArray[np.float64] | None = None) -> Plane:
    """The least-squares plane, with its normal on the side of the direction `facing`."""
    center = np.average(points, axis=0, weights=weights)
    offsets = points - center
    normal = np.linalg.eigh((offsets.T if weights is None else offsets.T * weights) @ offsets)[1][:, 0]
    normal = normal if normal @ facing >= 0 else -normal
    return np.append(normal, -normal @ center)


def on_plane(plane: Plane, points: Points, normals: Points, tolerance: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (np.abs(height(plane, points)) < tolerance) & (normals @ plane[:3] > _SAME_FACING)


def grow_plane(plane: Plane, points: Points, normals: Points, tolerance: NDArray[np.float64], rounds: int) -> Plane:
    """Refit a rough plane to the points on it, which count less as they are noisier or farther from it."""
    for _ in range(rounds):
        on = on_plane(plane, points, normals, tolerance)
        if on.sum() < 4:
            break
        closeness = 1 - (height(plane, points[on]) / tolerance[on]) ** 2
        plane = fit_plane(points[on], plane[:3], (closeness / tolerance[on]) ** 2)
    return plane


def find_planes(
    points: Points, normals: Points, tolerance: NDArray[np.float64], min_points: int
) -> list[tuple[Plane, int]]:
    """The large planes among oriented points, each with the number of points that it alone explains."""
    rng = np.random.default_rng(0)
    found: list[tuple[Plane, int]] = []
    while len(points) >= min_points and len(found) < _MAX_PLANES:
        few = rng.permutation(len(points))[:1500]
        sample = points[few], normals[few], tolerance[few]
        seeds = np.column_stack([sample[1], -np.sum(sample[0] * sample[1], axis=1)])[:_SEEDS]
        seeds = seeds[np.argsort([-on_plane(seed, *sample).sum() for seed in seeds])[: _SEEDS // 6]]
        best = max((grow_plane(seed, *sample, rounds=3) for seed in seeds), key=lambda p: on_plane(p, *sample).sum())
        plane = grow_plane(best, points, normals, tolerance, rounds=6)
        if (count := int(on_plane(plane, points, normals, tolerance).sum())) < min_points:
            break
        found.append((plane, count))
        rest = ~on_plane(plane, points, normals, 2 * tolerance)
        points, normals, tolerance = points[rest], normals[rest], tolerance[rest]
    return found


def world_on_floor(floor: Plane) -> Pose:
    """`world_from_camera` for a floor given in the camera's frame: the origin is under it, and X follows its x."""
    up = floor[:3]
    x = np.array([1.0, 0, 0]) - up[0] * up
    if np.linalg.norm(x) < 1e-3:  # on its side, the camera's x is vertical
        x = np.cross([0, 0, 1], up)
    x /= np.linalg.norm(x)
    return make_pose([x, np.cross(up, x), up], [0, 0, floor[3]])
