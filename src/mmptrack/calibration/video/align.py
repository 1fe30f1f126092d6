"""Robust chamfer matching: each point of a walker must lie inside a silhouette.

Foreground without points costs nothing, so shadows, doors and people beyond the depth's reach do not pull on the fit.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.video.estimate import UNKNOWNS, Estimate, posterior_covariance
from mmptrack.calibration.video.silhouettes import Silhouettes
from mmptrack.calibration.video.walkers import Points
from mmptrack.geometry.poses import transform
from mmptrack.rows import take

_INDEPENDENT_POINTS = 1000  # the errors of points on one body go together, so more count as this many
_ROOM_CELL, _BEHIND_M = 3, 0.3
_ON_OUTLINE, _STRAY = 1.0, 3.0  # in cells
_GHOST = 0.45  # a cell that is foreground this often may have a person or an open door for its background
_BLOCKS = 12
_SHORT_STEP = 2.0  # a reweighted step goes about half of the way


class Landing(NamedTuple):
    """The points that fall inside a picture of the video, moved to its time."""

    rows: NDArray[np.intp]
    frames: NDArray[np.intp]
    places: NDArray[np.float64]
    cells: NDArray[np.float64]


def land(estimate: Estimate, points: Points, silhouettes: Silhouettes) -> Landing:
    frames = silhouettes.frames_at(points.times_s - estimate.offset_s)
    ahead_s = silhouettes.times_s[frames] + estimate.offset_s - points.times_s
    places = points.places + ahead_s[:, None] * points.velocities
    cells = silhouettes.cells_of(estimate.project(places))
    return take(Landing(np.arange(len(frames)), frames, places, cells), (frames >= 0) & silhouettes.contains(cells))


def unhidden(estimate: Estimate, points: Points, silhouettes: Silhouettes, room: NDArray[np.float64]) -> Points:
    """The points in view that a z-buffer of the static room does not hide, where the background is sound."""
    seen = transform(estimate.color_from_world, room)
    cells = silhouettes.cells_of(estimate.lens.project(seen))
    inside = silhouettes.contains(cells)
    nearest_m = np.full(np.array(silhouettes.distances.shape[1:]) // _ROOM_CELL + 1, np.inf)
    np.minimum.at(nearest_m, tuple((cells[inside, ::-1].T / _ROOM_CELL).astype(np.intp)), seen[inside, 2])
    landing = land(estimate, points, silhouettes)
    limits_m = nearest_m[tuple((landing.cells[:, ::-1].T / _ROOM_CELL).astype(np.intp))] + _BEHIND_M
    in_front = transform(estimate.color_from_world, landing.places)[:, 2] < limits_m
    return take(points, landing.rows[in_front & (silhouettes.usual_at(landing.cells) < _GHOST)])


class Linearised(NamedTuple):
    """The points that pull on the fit, weighted so that residuals are in standard deviations."""

    times_s: NDArray[np.float64]
    residuals: NDArray[np.float64]
    jacobian: NDArray[np.float64]  # (n, UNKNOWNS)


def linearise(
    estimate: Estimate, points: Points, silhouettes: Silhouettes, scale: float, whole_bodies: bool = False
) -> Linearised:
    """With Geman-McClure weights, whose `scale` is in cells.

    Of `whole_bodies`, each one's topmost point must lie on the outline. Depth sees more heads and shoulders than
    feet, so people would otherwise sink into their silhouettes.
    """
    landing = land(estimate, points, silhouettes)
    distances, slopes = silhouettes.distance_at(landing.frames, landing.cells)
    used = distances > 0
    if whole_bodies:
        downward = np.argsort(landing.cells[:, 1])
        tops = downward[np.unique(points.bodies[landing.rows[downward]], return_index=True)[1]]
        used[tops[slopes[tops, 1] < -0.5]] = True  # where the nearest outline is above
    used &= np.abs(distances) < 4 * scale
    rows, distances = landing.rows[used], distances[used]
    by_step = estimate.jacobian(landing.places[used], points.velocities[rows])
    jacobian = np.nan_to_num(np.einsum("ni,nij->nj", slopes[used] / silhouettes.cell_px, by_step))
    weights = np.sqrt(min(1, _INDEPENDENT_POINTS / max(1, len(rows)))) / scale / (1 + (distances / scale) ** 2)
    return Linearised(points.times_s[rows], weights * distances, weights[:, None] * jacobian)


def align(
    estimate: Estimate,
    points: Points,
    silhouettes: Silhouettes,
    scales: Iterable[float],
    free: int,
    whole_bodies: bool = False,
) -> Estimate:
    """Graduated non-convexity: one reweighted Gauss-Newton step at each of falling scales."""
    for scale in scales:
        _, residuals, jacobian = linearise(estimate, points, silhouettes, scale, whole_bodies)
        estimate = estimate.improved(jacobian.T @ jacobian, _SHORT_STEP * jacobian.T @ residuals, free)
    return estimate


class Overlap(NamedTuple):
    points: int
    agreement: float  # Cohen's kappa: the share of points on foreground, beyond what the usual foreground would catch
    error_px: float
    covariance: NDArray[np.float64]


def measure(estimate: Estimate, points: Points, silhouettes: Silhouettes, free: int) -> Overlap:
    landing = land(estimate, points, silhouettes)
    if not len(landing.rows):
        return Overlap(0, 0.0, math.inf, np.eye(UNKNOWNS))
    distances = silhouettes.distance_at(landing.frames, landing.cells)[0]
    chance = float(silhouettes.usual_at(landing.cells).mean())
    agreement = (float(np.mean(distances < _ON_OUTLINE)) - chance) / max(1 - chance, 1e-3)
    error_px = math.sqrt(np.mean(np.clip(distances, 0, _STRAY) ** 2)) * float(silhouettes.cell_px[0])
    covariance = _covariance(linearise(estimate, points, silhouettes, _ON_OUTLINE), free)
    return Overlap(len(distances), agreement, error_px, covariance)


def _covariance(system: Linearised, free: int) -> NDArray[np.float64]:
    """A one-step jackknife over stretches of time. What only one stretch fixes stays in doubt."""
    times_s, residuals, jacobian = system
    hessian, gradient = jacobian.T @ jacobian, jacobian.T @ residuals
    blocks = np.array_split(np.argsort(times_s), _BLOCKS)
    steps = [
        posterior_covariance(hessian - jacobian[own].T @ jacobian[own], free)
        @ (jacobian[own].T @ residuals[own] - gradient / _BLOCKS)
        for own in blocks
    ]
    return posterior_covariance(hessian, free) + _SHORT_STEP**2 * np.transpose(steps) @ steps
