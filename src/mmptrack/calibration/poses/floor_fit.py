"""A floor that the depth shows little or nothing of, fitted to everything that bears on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mmptrack.calibration.poses.walkers import Ends, Walkers
from mmptrack.geometry.planes import Plane, Points, height

_STATURE_M = 1.68
_FOOT_SIGMA_M = 0.04
_HEAD_SIGMA_M = 0.08
_LEAN_SIGMA = np.radians(6)
_BUILDING_SIGMA = np.radians(1.5)
_GRAVITY_SIGMA = np.radians(1)
_SQUARE = np.sin(np.radians(20))  # a plane this near to level or to upright is taken to be so
_ANNEALING = (4, 3, 2, 1.5, 1, 1, 1)


@dataclass(frozen=True, eq=False)
class KnownHeight:
    """Points that lie at a known height above the floor."""

    points: Points
    height_m: float
    sigma_m: float


@dataclass(frozen=True, eq=False)
class Clues:
    """In the rig's frame."""

    walkers: Walkers
    normals: Points  # of the room's large planes
    gravity_up: NDArray[np.float64] | None
    anchors: Sequence[KnownHeight]


@dataclass(frozen=True, eq=False)
class FittedFloor:
    plane: Plane
    tilt_sigma_deg: float
    feet: int  # how many lie on it


@dataclass(frozen=True, eq=False)
class _Term:
    """Residuals `vectors @ up + offset * floor[3] + stature * stature_m - target`."""

    vectors: Points
    sigma: float
    independent: float  # errors are correlated, so the term weighs as no more than so many rows
    offset: float = 0.0
    stature: float = 0.0
    target: float = 0.0
    excess_weight: float = 1.0  # of positive residuals


def fit_floor(start: Plane, clues: Clues) -> FittedFloor:
    """Gauss-Newton with an annealed Geman-McClure loss, over the tilt, the offset and one stature for all places."""
    plane, stature_m = start, _STATURE_M
    for slack in _ANNEALING:
        up = plane[:3]
        across = np.linalg.svd(up[None])[2][1:]
        information, gradient = np.eye(4), np.zeros(4)  # damped where nothing bears on it
        for term in _terms(plane, across, clues):
            residuals = term.vectors @ up + term.offset * plane[3] + term.stature * stature_m - term.target
            rows = np.column_stack([term.vectors @ across.T, np.tile([term.offset, term.stature], (len(residuals), 1))])
            weights = 1 / (1 + (residuals / (2.5 * slack * term.sigma)) ** 2) ** 2
            weights *= np.where(residuals > 0, term.excess_weight, 1)
            weights *= min(1, term.independent / max(1, weights.sum())) / term.sigma**2
            information += rows.T * weights @ rows
            gradient += rows.T * weights @ residuals
        step = -np.linalg.solve(information, gradient)
        up = up + step[:2] @ across
        plane, stature_m = np.append(up, plane[3] + step[2]) / np.linalg.norm(up), stature_m + step[3]
    tilt_sigma = np.sqrt(np.linalg.eigvalsh(np.linalg.inv(information)[:2, :2])[-1])
    feet = np.abs(height(plane, _feet(clues.walkers, plane[:3]))) < 2.5 * _FOOT_SIGMA_M
    return FittedFloor(plane, float(np.degrees(tilt_sigma)), int(feet.sum()))


def planes_under_feet(walkers: Walkers) -> list[Plane]:
    """Rough starts for `fit_floor`: square to the bodies' common axis, at either end of them."""
    axis = np.linalg.eigh(walkers.axes.T @ walkers.axes)[1][:, 2]
    ends = [(up, _feet(walkers, up)) for up in (axis, -axis)]
    return [np.append(up, -np.quantile(feet @ up, 0.3)) for up, feet in ends if len(feet)]


def _has_feet(walkers: Walkers, ends: Ends, up: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Feet count on a body long enough to have legs. Where they merge into the floor, its length shows it whole."""
    long = (ends.heads - ends.feet) @ up > np.where(ends.feet_seen, 1.1, 1.5)
    return long & ends.feet_in_picture & (np.abs(walkers.axes @ up) > 0.9)


def _feet(walkers: Walkers, up: NDArray[np.float64]) -> Points:
    ends = walkers.ends(up)
    return ends.feet[_has_feet(walkers, ends, up)]


def _terms(plane: Plane, across: Points, clues: Clues) -> list[_Term]:
    up = plane[:3]

    def parallel(directions: Points, sigma: float, independent: float) -> _Term:
        """Both vectors that are square to a direction are level."""
        sideways = np.cross(directions[:, None], across).reshape(-1, 3)
        return _Term(sideways, sigma, 2 * independent)

    ends = clues.walkers.ends(up)
    has_feet = _has_feet(clues.walkers, ends, up)
    axes, sines = clues.walkers.axes, np.abs(clues.normals @ up)
    terms = [
        # Feet err upward: they are lifted or return no depth, and background subtraction takes those near the floor.
        _Term(ends.feet[has_feet & ends.feet_seen], _FOOT_SIGMA_M, 12, offset=1, target=0.02, excess_weight=0.3),
        _Term(ends.feet[has_feet & ~ends.feet_seen], 2 * _FOOT_SIGMA_M, 6, offset=1, target=0.05, excess_weight=0.1),
        _Term(ends.heads[ends.head_seen & ends.slim], _HEAD_SIGMA_M, 6, offset=1, stature=-1),
        parallel(axes[(np.abs(axes @ up) > 0.9) & clues.walkers.from_the_side(up)], _LEAN_SIGMA, 4),
        parallel(clues.normals[sines**2 > 1 - _SQUARE**2], _BUILDING_SIGMA, 2),
        _Term(clues.normals[sines < _SQUARE], _BUILDING_SIGMA, 3),
        *(_Term(anchor.points, anchor.sigma_m, 6, offset=1, target=anchor.height_m) for anchor in clues.anchors),
    ]
    return terms if clues.gravity_up is None else [*terms, parallel(clues.gravity_up[None], _GRAVITY_SIGMA, 1)]
