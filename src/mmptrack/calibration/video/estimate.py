"""The unknowns of a video camera, and the Gauss-Newton algebra that markers and people share."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert, pose_of_vectors, transform

TURN, SHIFT, OFFSET, FOCAL, K1, K2, CX, CY = slice(0, 3), slice(3, 6), 6, 7, 8, 9, 10, 11
"""The entries of a step: radians, metres, seconds, the focal length's logarithm, and shares of the picture's width."""
UNKNOWNS = 12
POSE_AND_CLOCK, WITH_FOCAL = FOCAL, K2
"""How many leading unknowns a fit frees, if not all."""

_LENS_SIGMAS = np.array([0.2, 0.02, 0.01, 0.01])  # of k1, k2, cx and cy among ordinary lenses
_K4 = 0.6
_STEP = 1e-5
_HEIGHTS_M, _RANGE_M = (0.0, 1.7), (1.0, 8.0)


def plain_lens(width: int, height: int, focal_px: float, k1: float = 0.0) -> Lens:
    """With k4 held at 0.6, k1 runs from a pinhole (0) to a fisheye (-1/3), and the picture never folds back."""
    distortion = (_K4 + k1, 0.0, 0.0, 0.0, 0.0, _K4, 0.0, 0.0)
    return Lens(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2, distortion)


def starting_lenses(width: int, height: int) -> list[Lens]:
    """From 35 to 130 degrees across. Wide lenses are nearly always barrel-shaped."""
    shapes = ((1.6, 0.0), (1.1, 0.0), (0.8, 0.0), (0.6, 0.0), (0.46, 0.0), (0.46, -0.3))
    return [plain_lens(width, height, focal * max(width, height), k1) for focal, k1 in shapes]


@dataclass(frozen=True, eq=False)
class Estimate:
    lens: Lens
    color_from_world: Pose
    offset_s: float
    nominal: Lens  # a weak prior holds the distortion and the principal point near this one's

    @property
    def world_from_color(self) -> Pose:
        return invert(self.color_from_world)

    def with_lens(self, lens: Lens) -> "Estimate":
        return replace(self, lens=lens, nominal=lens)

    def project(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.lens.project(transform(self.color_from_world, points))

    def jacobian(self, points: NDArray[np.float64], velocities: NDArray[np.float64] | None = None) -> NDArray:
        """Of the pixels of world points by a step, (n, 2, UNKNOWNS). Only points that move show the clock."""
        lens, seen = self.lens, transform(self.color_from_world, points)
        pixels = lens.project(seen)
        by_point = np.stack([lens.project(seen + _STEP * axis) - pixels for axis in np.eye(3)], axis=2) / _STEP
        jacobian = np.zeros((len(points), 2, UNKNOWNS))
        jacobian[..., TURN] = np.cross(seen[:, None], by_point)
        jacobian[..., SHIFT] = by_point
        if velocities is not None:
            jacobian[..., OFFSET] = np.einsum("nij,nj->ni", by_point, velocities @ self.color_from_world[:3, :3].T)
        jacobian[..., FOCAL] = pixels - (lens.cx, lens.cy)
        rays = seen[:, :2] / seen[:, 2:]
        squares, (k4, k5, k6) = (rays**2).sum(axis=1, keepdims=True), lens.coefficients[5:]
        jacobian[..., K1] = rays * (lens.fx, lens.fy) * squares / np.polyval([k6, k5, k4, 1], squares)
        jacobian[..., K2] = jacobian[..., K1] * squares
        jacobian[:, 0, CX] = jacobian[:, 1, CY] = lens.width
        return jacobian

    def stepped(self, step: NDArray[np.float64]) -> "Estimate":
        lens, zoom = self.lens, math.exp(np.clip(step[FOCAL], -0.5, 0.5))
        if step[FOCAL:].any():
            distortion = lens.coefficients + np.pad(step[[K1, K2]], (0, 6))
            cx, cy = float(lens.cx + step[CX] * lens.width), float(lens.cy + step[CY] * lens.width)
            lens = replace(lens, fx=zoom * lens.fx, fy=zoom * lens.fy, cx=cx, cy=cy)
            lens = replace(lens, distortion=tuple(distortion.tolist()))
        pose = pose_of_vectors(step[TURN], step[SHIFT]) @ self.color_from_world
        return Estimate(lens, pose, self.offset_s + float(step[OFFSET]), self.nominal)

    def step_to(self, other: "Estimate") -> NDArray[np.float64]:
        step, move = np.zeros(UNKNOWNS), other.color_from_world @ self.world_from_color
        step[TURN], step[SHIFT] = cv2.Rodrigues(move[:3, :3])[0].ravel(), move[:3, 3]
        step[OFFSET], step[FOCAL] = other.offset_s - self.offset_s, math.log(other.lens.fx / self.lens.fx)
        step[[K1, K2]] = (other.lens.coefficients - self.lens.coefficients)[:2]
        step[[CX, CY]] = np.array([other.lens.cx - self.lens.cx, other.lens.cy - self.lens.cy]) / self.lens.width
        return step

    def improved(self, hessian: NDArray[np.float64], gradient: NDArray[np.float64], free: int) -> "Estimate":
        """One Gauss-Newton step in the first `free` unknowns, for residuals in standard deviations."""
        departure = self.with_lens(self.nominal).step_to(self)
        departure[:K1] = 0
        return self.stepped(-posterior_covariance(hessian, free) @ (gradient + _PRIOR @ departure))

    def uncertainty_m(self, covariance: NDArray[np.float64]) -> float:
        """Twice the standard deviation of where a head or a foot is drawn, at its own distance.

        It is the upper quartile over the view, since the far corners mostly show walls.
        """
        points = self._places_in_view()
        if not len(points):
            return math.inf
        jacobian = self.jacobian(points)
        variances_px = np.einsum("nij,jk,nik->n", jacobian, covariance, jacobian)
        metres_per_px = transform(self.color_from_world, points)[:, 2] / self.lens.fx
        return 2 * math.sqrt(np.nanquantile(variances_px * metres_per_px**2, 0.75))

    def apart_m(self, other: "Estimate", points: NDArray[np.float64]) -> float:
        """The upper quartile of how far apart the two draw those points, at each one's own distance."""
        apart_px = np.linalg.norm(self.project(points) - other.project(points), axis=1)
        apart_m = np.nan_to_num(
            apart_px * transform(self.color_from_world, points)[:, 2] / self.lens.fx, nan=_RANGE_M[1]
        )
        return float(np.quantile(apart_m, 0.75)) if len(points) else math.inf

    def _places_in_view(self) -> NDArray[np.float64]:
        shares, pose = np.linspace(0.05, 0.95, 12), self.world_from_color
        pixels = np.stack(np.meshgrid(shares * self.lens.width, shares * self.lens.height), axis=-1).reshape(-1, 2)
        rays = self.lens.unproject(pixels) @ pose[:3, :3].T
        with np.errstate(divide="ignore", invalid="ignore"):
            depths_m = np.subtract(_HEIGHTS_M, pose[2, 3])[:, None] / rays[:, 2]
            farthest_m = max(_RANGE_M[1], 3 * pose[2, 3])
            return (pose[:3, 3] + depths_m[..., None] * rays)[(depths_m > _RANGE_M[0]) & (depths_m < farthest_m)]


# The ones are damping: a radian, a metre or a second is a long step.
_PRIOR = np.diag([*np.ones(K1), *_LENS_SIGMAS**-2])


def posterior_covariance(hessian: NDArray[np.float64], free: int) -> NDArray[np.float64]:
    """Of all unknowns, with the prior; 0 for those that are held."""
    covariance = np.zeros((UNKNOWNS, UNKNOWNS))
    covariance[:free, :free] = np.linalg.pinv((hessian + _PRIOR)[:free, :free], rcond=1e-14, hermitian=True)
    return covariance
