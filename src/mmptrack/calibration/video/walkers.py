"""The people who walk through the depth cameras' views, as points in the world and as tracks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.video.tracklets import link_tracklets, paced_indices
from mmptrack.depth.background import learn_background, sample_depth
from mmptrack.depth.view import FLYING_JUMP
from mmptrack.geometry.poses import Pose, transform
from mmptrack.rows import join, spread_indices, take
from mmptrack.session.camera import Camera
from mmptrack.session.clocks import rig_times_s

STEP_S = 0.2
_COLUMNS = 160
_BACKGROUND_SAMPLES = 25
_RANGE_M = 8.0
_LOWEST_M, _WAIST_M, _HIGHEST_M = 0.06, 0.8, 2.2
_CELL_M, _BODY_SIGMA_M, _REACH_M = 0.05, 0.12, 0.5
_LEAST_AREA_M2, _LEAST_HEIGHT_M = 0.08, 1.1
_POINTS_PER_BODY = 150
_WALKING_M_S, _FASTEST_M_S = 0.2, 2.0
_LEAST_FRAMES = 3


class Points(NamedTuple):
    """On people's surfaces. Each moves with its person."""

    times_s: NDArray[np.float64]
    places: NDArray[np.float64]  # (n, 3)
    velocities: NDArray[np.float64]  # (n, 3)
    bodies: NDArray[np.intp]  # a number for each walker and instant, in random order


class HeadTrack(NamedTuple):
    times_s: NDArray[np.float64]
    heads: NDArray[np.float64]  # (n, 3): over the middle of the body, at its top


@dataclass(frozen=True, eq=False)
class WalkerClouds:
    points: Points  # in random order, so that any leading part is a fair sample
    heads: Points  # one for each walker and instant, in order of time
    tracks: list[HeadTrack]
    room: NDArray[np.float64]  # (n, 3), on the static surfaces


class _Cloud(NamedTuple):
    times_s: NDArray[np.float64]
    places: NDArray[np.float64]
    areas_m2: NDArray[np.float64]


class _Body(NamedTuple):
    time_s: float
    head: NDArray[np.float64]
    cloud: _Cloud


class _Foreground:
    """One depth camera, read at every few pixels."""

    def __init__(self, camera: Camera, world_from_depth: Pose) -> None:
        assert camera.depth is not None
        self.stream, self.pose, self.times_s = camera.depth, world_from_depth, rig_times_s(camera, camera.depth)
        self.stride = max(1, round(self.stream.lens.width / _COLUMNS))
        self.inner = (slice(1, -1, self.stride),) * 2
        self.rays = self.stream.lens.rays[self.inner]
        samples = sample_depth(self.stream, spread_indices(len(self.stream), _BACKGROUND_SAMPLES).tolist())
        self.background = learn_background(np.ascontiguousarray(samples[:, *self.inner]), self.stream.unit_m)

    def room(self) -> NDArray[np.float64]:
        depth_m = self.background.depth * self.stream.unit_m
        return transform(self.pose, (self.rays * depth_m[..., None])[(depth_m > 0) & np.isfinite(self.rays[..., 0])])

    def cloud_at(self, time_s: float) -> _Cloud | None:
        index = int(np.abs(self.times_s - time_s).argmin())
        if abs(self.times_s[index] - time_s) > STEP_S / 2 or (depth := self.stream.read(index)) is None:
            return None
        rows, columns = np.nonzero((depth[self.inner] > 0) & (depth[self.inner] < self.background.near))
        v, u = 1 + self.stride * rows, 1 + self.stride * columns
        z = depth[v, u].astype(float)
        sideways = np.minimum(np.abs(z - depth[v, u - 1]), np.abs(z - depth[v, u + 1]))
        upright = np.minimum(np.abs(z - depth[v - 1, u]), np.abs(z - depth[v + 1, u]))
        z_m = z * self.stream.unit_m
        places = transform(self.pose, self.rays[rows, columns] * z_m[:, None])
        kept = (np.maximum(sideways, upright) < FLYING_JUMP * z) & (z_m < _RANGE_M)
        kept &= (places[:, 2] > _LOWEST_M) & (places[:, 2] < _HIGHEST_M)
        areas_m2 = (z_m * self.stride / self.stream.lens.fx) ** 2
        return take(_Cloud(np.full(len(z), self.times_s[index]), places, areas_m2), kept)


def read_walkers(
    cameras: Sequence[Camera], world_from_depth: Mapping[str, Pose], span_s: tuple[float, float]
) -> WalkerClouds:
    """Whoever stands is left out: either background may have learnt them."""
    views, rng = [_Foreground(camera, world_from_depth[camera.name]) for camera in cameras], np.random.default_rng(0)
    instants_s = max((view.times_s[paced_indices(view.times_s, span_s, STEP_S)] for view in views), key=len)
    bodies: list[_Body] = []
    for time_s in instants_s.tolist():
        if clouds := [seen for view in views if (seen := view.cloud_at(time_s)) is not None]:
            bodies += _find_bodies(time_s, join(clouds), rng)

    times_s, heads = np.array([body.time_s for body in bodies]), np.reshape([body.head for body in bodies], (-1, 3))
    gates_m = np.full(len(bodies), _FASTEST_M_S * (np.median(np.diff(instants_s)) if len(instants_s) > 1 else 1))
    tracklets = [rows for rows in link_tracklets(times_s, heads[:, :2], gates_m) if len(rows) >= _LEAST_FRAMES]
    velocities = np.zeros_like(heads)
    for rows in tracklets:
        velocities[rows, :2] = np.gradient(heads[rows, :2], times_s[rows], axis=0)
    walking = np.flatnonzero(np.linalg.norm(velocities, axis=1) > _WALKING_M_S)
    cloud = join([_Cloud(np.empty(0), np.empty((0, 3)), np.empty(0)), *(bodies[n].cloud for n in walking)])
    owners = np.repeat(walking, np.array([len(bodies[n].cloud.places) for n in walking], np.intp))
    numbers = rng.permutation(len(bodies))
    points = Points(cloud.times_s, cloud.places, velocities[owners], numbers[owners])
    return WalkerClouds(
        take(points, rng.permutation(len(points.places))),
        take(Points(times_s, heads, velocities, numbers), walking),
        [HeadTrack(times_s[rows], heads[rows]) for rows in tracklets],
        np.concatenate([view.room() for view in views]),
    )


def _find_bodies(time_s: float, cloud: _Cloud, rng: np.random.Generator) -> list[_Body]:
    """Peaks of the surface area above the waist, seen from above. Each takes the points nearest to it."""
    upper = cloud.places[:, 2] > _WAIST_M
    if not upper.any():
        return []
    origin = cloud.places[upper, :2].min(axis=0)
    cells = ((cloud.places[upper, :2] - origin) / _CELL_M).astype(np.intp)
    shape = cells.max(axis=0) + 1
    areas = np.bincount(cells[:, 0] * shape[1] + cells[:, 1], cloud.areas_m2[upper], shape.prod()).reshape(shape)
    sigma = _BODY_SIGMA_M / _CELL_M
    areas = cv2.GaussianBlur(areas.astype(np.float32), (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
    is_peak = areas == cv2.dilate(areas, np.ones((13, 13), np.uint8))
    peaks = origin + _CELL_M * (np.argwhere(is_peak & (2 * np.pi * sigma**2 * areas > _LEAST_AREA_M2 / 2)) + 0.5)
    if not len(peaks):
        return []
    squares = (cloud.places[:, :1] - peaks[:, 0]) ** 2 + (cloud.places[:, 1:2] - peaks[:, 1]) ** 2
    owners = np.where(squares.min(axis=1) < _REACH_M**2, squares.argmin(axis=1), -1)
    bodies = []
    for number in range(len(peaks)):
        own = np.flatnonzero(owners == number)
        trunk = take(cloud, own[upper[own]])
        if trunk.areas_m2.sum() < _LEAST_AREA_M2 or (height_m := trunk.places[:, 2].max()) < _LEAST_HEIGHT_M:
            continue
        middle = trunk.areas_m2 @ trunk.places[:, :2] / trunk.areas_m2.sum()
        bodies.append(_Body(time_s, np.append(middle, height_m), take(cloud, rng.permutation(own)[:_POINTS_PER_BODY])))
    return bodies
