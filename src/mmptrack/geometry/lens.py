"""The rational lens model, which covers OpenCV's and both of the Azure Kinect's."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmptrack.jit import bare_kernel, kernel

_WIDEST_RADIUS = 12.0  # 85 degrees off the axis

FX, FY, _CX, _CY, _K1, _K2, _P1, _P2, _K3, _K4, _K5, _K6, _CENTER_X, _CENTER_Y, _TANGENTIAL, RADIUS = range(16)
"""The entries of `Lens.parameters`."""

_RAYS: "WeakValueDictionary[Lens, NDArray[np.float32]]" = WeakValueDictionary()


@dataclass(frozen=True)
class Lens:
    """Pixel (0, 0) is the centre of the top-left pixel; x is right, y down, z forward."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # k1, k2, p1, p2, k3, k4, k5, k6; missing ones are 0
    distortion_center: tuple[float, float] = (0.0, 0.0)
    tangential_factor: float = 2.0  # 1 in the Kinect's Rational6KT
    metric_radius: float = _WIDEST_RADIUS  # on the plane z = 1; the model holds only inside it

    @property
    def matrix(self) -> NDArray[np.float64]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def coefficients(self) -> NDArray[np.float64]:
        """All eight distortion coefficients, in OpenCV's order."""
        return np.pad(np.array(self.distortion, float), (0, 8 - len(self.distortion)))

    @cached_property
    def parameters(self) -> NDArray[np.float64]:
        """The form that kernels take. `RADIUS` is that within which the model holds."""
        focal = [self.fx, self.fy, self.cx, self.cy]
        return np.array([*focal, *self.coefficients, *self.distortion_center, self.tangential_factor, self._radius()])

    def _radius(self) -> float:
        """Past the radius at which distortion turns back, points far outside the view would land in the image."""
        k1, k2, _, _, k3, k4, k5, k6 = self.coefficients
        radii = np.linspace(0, self.metric_radius, 2000)
        distorted = radii * np.polyval([k3, k2, k1, 1], radii**2) / np.polyval([k6, k5, k4, 1], radii**2)
        turning = np.flatnonzero(np.diff(distorted) <= 0)
        return float(radii[turning[0]]) if len(turning) else self.metric_radius

    def project(self, points: ArrayLike) -> NDArray[np.float64]:
        """Camera points (..., 3) to pixels (..., 2), which may be outside the image; NaN where the model fails."""
        points = np.asarray(points, float)
        pixels = _project(np.ascontiguousarray(points.reshape(-1, 3)), self.parameters)
        return pixels.reshape(*points.shape[:-1], 2)

    def unproject(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """Pixels (..., 2) to rays (..., 3) with z = 1, so that depth times ray is the point; NaN where none exists."""
        pixels = np.asarray(pixels, float)
        rays = _unproject(np.ascontiguousarray(pixels.reshape(-1, 2)), self.parameters)
        return rays.reshape(*pixels.shape[:-1], 3)

    @cached_property
    def rays(self) -> NDArray[np.float32]:
        """The ray of every pixel, (height, width, 3). Equal lenses share one table."""
        if (rays := _RAYS.get(self)) is None:
            _RAYS[self] = rays = _ray_table(self.width, self.height, self.parameters)
        return rays

    def contains(self, pixels: NDArray[np.float64]) -> NDArray[np.bool_]:
        u, v = pixels[..., 0], pixels[..., 1]
        return (u >= -0.5) & (u < self.width - 0.5) & (v >= -0.5) & (v < self.height - 0.5)

    def resized(self, width: int, height: int) -> "Lens":
        """The lens of the same picture, resampled."""
        a, b = width / self.width, height / self.height
        cx, cy = a * (self.cx + 0.5) - 0.5, b * (self.cy + 0.5) - 0.5
        return replace(self, width=width, height=height, fx=a * self.fx, fy=b * self.fy, cx=cx, cy=cy)

    def reduced(self, factor: int) -> "Lens":
        """The lens whose pixels are squares of that many; the last row and column may overhang."""
        width, height = -(-self.width // factor), -(-self.height // factor)
        return replace(self, width=width * factor, height=height * factor).resized(width, height)


@bare_kernel
def distort(x: float, y: float, p: NDArray[np.float64]) -> tuple[float, float]:
    """The pixel of the point (x, y, 1), for `Lens.parameters` p."""
    x, y = x - p[_CENTER_X], y - p[_CENTER_Y]
    s = x * x + y * y
    gain = (1 + s * (p[_K1] + s * (p[_K2] + s * p[_K3]))) / (1 + s * (p[_K4] + s * (p[_K5] + s * p[_K6])))
    u = gain * x + p[_P2] * (s + 2 * x * x) + p[_TANGENTIAL] * p[_P1] * x * y + p[_CENTER_X]
    v = gain * y + p[_P1] * (s + 2 * y * y) + p[_TANGENTIAL] * p[_P2] * x * y + p[_CENTER_Y]
    return p[FX] * u + p[_CX], p[FY] * v + p[_CY]


@bare_kernel
def holds(x: float, y: float, p: NDArray[np.float64]) -> bool:
    """Whether the model is valid at the point (x, y, 1)."""
    return (x - p[_CENTER_X]) ** 2 + (y - p[_CENTER_Y]) ** 2 <= p[RADIUS] ** 2


@bare_kernel
def pixel_of(x: float, y: float, z: float, p: NDArray[np.float64]) -> tuple[float, float]:
    """The pixel of a camera point, or NaN."""
    u, v = distort(x / z, y / z, p)
    return (u, v) if (z > 0) & holds(x / z, y / z, p) else (math.nan, math.nan)  # no branch, so that loops vectorise


@kernel
def _project(points: NDArray[np.float64], p: NDArray[np.float64]) -> NDArray[np.float64]:
    pixels = np.empty((len(points), 2))
    for i in range(len(points)):
        pixels[i, 0], pixels[i, 1] = pixel_of(points[i, 0], points[i, 1], points[i, 2], p)
    return pixels


@bare_kernel
def _undistort(u: float, v: float, x: float, y: float, p: NDArray[np.float64]) -> tuple[float, float]:
    """Newton's method from the guess (x, y), or from the pinhole's answer if the guess is NaN."""
    if math.isnan(x):
        x, y = (u - p[_CX]) / p[FX], (v - p[_CY]) / p[FY]
    step = 1e-6
    for _ in range(20):
        pu, pv = distort(x, y, p)
        eu, ev = u - pu, v - pv
        if eu * eu + ev * ev < 1e-9:
            return (x, y) if holds(x, y, p) else (math.nan, math.nan)
        ux, vx = distort(x + step, y, p)
        uy, vy = distort(x, y + step, p)
        a, b, c, d = ux - pu, uy - pu, vx - pv, vy - pv
        scale = step / (a * d - b * c)
        x, y = x + (d * eu - b * ev) * scale, y + (a * ev - c * eu) * scale
    return math.nan, math.nan


@kernel
def _unproject(pixels: NDArray[np.float64], p: NDArray[np.float64]) -> NDArray[np.float64]:
    rays = np.empty((len(pixels), 3))
    for i in range(len(pixels)):
        rays[i, 0], rays[i, 1] = _undistort(pixels[i, 0], pixels[i, 1], math.nan, math.nan, p)
        rays[i, 2] = 1
    return rays


@kernel
def _ray_table(width: int, height: int, p: NDArray[np.float64]) -> NDArray[np.float32]:
    rays, above = np.empty((height, width, 3), np.float32), np.empty((3, width, 2))
    for v in range(height):
        last, before, third = above[(v + 2) % 3], above[(v + 1) % 3], above[v % 3]
        for u in range(width):
            # Extrapolating the three rows above usually leaves nothing for Newton to do.
            x = 3 * (last[u, 0] - before[u, 0]) + third[u, 0] if v > 2 else math.nan
            y = 3 * (last[u, 1] - before[u, 1]) + third[u, 1]
            third[u, 0], third[u, 1] = _undistort(float(u), float(v), x, y, p)
            rays[v, u, 0], rays[v, u, 1], rays[v, u, 2] = third[u, 0], third[u, 1], 1
    return rays
