"""The heads that one depth camera sees. A head is seldom hidden, and looks much the same from every side."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background
from mmptrack.depth.view import FLYING_JUMP, is_flying
from mmptrack.geometry.poses import Pose, invert, move, transform
from mmptrack.jit import kernel
from mmptrack.session.camera import DepthStream


class HeadModel(NamedTuple):
    """A head is a local maximum of the foreground's height, of a head's size, with a body under it."""

    pixels_per_radian: float = 130.0  # at which the picture is sampled: four across a head at 6 m
    range_m: float = 7.0
    lowest_m: float = 0.65  # of the points that are looked at
    top_m: tuple[float, float] = (0.95, 2.25)  # from a seated child to someone tall, under a rough floor
    length_m: float = 0.2  # down from the crown
    radius_m: float = 0.17  # from the highest point
    body_radius_m: float = 0.34
    area_m2: tuple[float, float] = (0.008, 0.075)  # that it shows to the camera
    body_area_m2: float = 0.03
    beside_share: float = 0.15  # of that area, beyond its radius and level with its crown: more is a door's top edge
    behind_m: float = 0.08  # its centre, from the mean of its visible side


HEAD = HeadModel()

_X, _Y, _Z, _AREA = range(4)
_MOST_HEADS = 200


class Heads(NamedTuple):
    """One row for each head in each picture, in order of time."""

    times_s: NDArray[np.float64]
    points_m: NDArray[np.float64]  # (n, 3): their centres

    def moved(self, new_from_old: Pose) -> "Heads":
        return Heads(self.times_s, transform(new_from_old, self.points_m))


class HeadFinder:
    """`level_from_depth` need only put the floor near Z = 0. The heads are given in the depth camera's frame."""

    def __init__(self, stream: DepthStream, background: Background, level_from_depth: Pose) -> None:
        self._stream, self._level_from_depth = stream, level_from_depth
        self._depth_from_level = invert(level_from_depth)
        self._step = max(1, round(stream.lens.fx / HEAD.pixels_per_radian))
        few = np.s_[:: self._step, :: self._step]
        self._rays, self._near = np.ascontiguousarray(stream.lens.rays[few]), np.ascontiguousarray(background.near[few])

    def find(self, depth: NDArray[np.uint16]) -> NDArray[np.float64]:
        pixel_m2 = self._step**2 / (self._stream.lens.fx * self._stream.lens.fy)
        seen = depth, self._near, self._rays, self._step, self._stream.unit_m, pixel_m2
        points = transform(self._depth_from_level, _heads_among(_foreground(*seen, self._level_from_depth)))
        return points * (1 + HEAD.behind_m / np.linalg.norm(points, axis=1, keepdims=True))

    def follow(self, indices: Iterable[int], times_s: Iterable[float]) -> Heads:
        """In those pictures, which were taken at those times."""
        pictures = ((self._stream.read(int(index)), time_s) for index, time_s in zip(indices, times_s, strict=True))
        return heads_of((time_s, self.find(depth)) for depth, time_s in pictures if depth is not None)


def heads_of(pictures: Iterable[tuple[float, NDArray[np.float64]]]) -> Heads:
    """From each picture's time and points."""
    found = [(0.0, np.empty((0, 3))), *pictures]
    times_s = np.repeat([time_s for time_s, _ in found], [len(points) for _, points in found])
    return Heads(times_s, np.concatenate([points for _, points in found]))


@kernel
def _foreground(
    depth: NDArray[np.uint16],
    near: NDArray[np.uint16],
    rays: NDArray[np.float32],
    step: int,
    unit_m: float,
    pixel_m2: float,
    level_from_depth: Pose,
) -> NDArray[np.float64]:
    """The points in front of the background at the height of upper bodies, each with the area that it covers."""
    points, count, readings, width = np.empty((near.size, 4)), 0, depth.reshape(-1), depth.shape[1]
    for row in range(near.shape[0]):
        for column in range(near.shape[1]):
            pixel = step * (row * width + column)
            if not 0 < readings[pixel] < near[row, column] or is_flying(readings, pixel, width, FLYING_JUMP):
                continue
            d = readings[pixel] * unit_m
            x, y, z = move(level_from_depth, d * rays[row, column, 0], d * rays[row, column, 1], d)
            if d < HEAD.range_m and HEAD.lowest_m < z < HEAD.top_m[1] + HEAD.length_m:
                points[count, _X], points[count, _Y], points[count, _Z] = x, y, z
                points[count, _AREA] = pixel_m2 * d * d
                count += 1
    return points[:count]


@kernel
def _heads_among(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Greedy non-maximum suppression from the top down: the highest point left claims the body under it."""
    heads, count, taken = np.empty((_MOST_HEADS, 3)), 0, np.zeros(len(points), np.bool_)
    while count < _MOST_HEADS:
        top, top_m = -1, HEAD.top_m[0]
        for n in range(len(points)):
            if not taken[n] and points[n, _Z] > top_m:
                top, top_m = n, points[n, _Z]
        if top < 0:
            break
        x = y = z = area_m2 = body_m2 = beside_m2 = 0.0
        is_peak = True
        for n in range(len(points)):
            apart_m2 = (points[n, _X] - points[top, _X]) ** 2 + (points[n, _Y] - points[top, _Y]) ** 2
            if apart_m2 < HEAD.body_radius_m**2:
                own, taken[n] = points[n, _AREA], True
                if points[n, _Z] < top_m - HEAD.length_m:
                    body_m2 += own
                elif apart_m2 < HEAD.radius_m**2:
                    is_peak &= points[n, _Z] <= top_m
                    x, y, z = x + own * points[n, _X], y + own * points[n, _Y], z + own * points[n, _Z]
                    area_m2 += own
                elif points[n, _Z] > top_m - HEAD.length_m / 2:
                    beside_m2 += own
        if (
            is_peak
            and beside_m2 < HEAD.beside_share * area_m2
            and top_m < HEAD.top_m[1]
            and HEAD.area_m2[0] < area_m2 < HEAD.area_m2[1]
            and body_m2 > HEAD.body_area_m2
        ):
            heads[count, _X], heads[count, _Y], heads[count, _Z] = x / area_m2, y / area_m2, z / area_m2
            count += 1
    return heads[:count]
