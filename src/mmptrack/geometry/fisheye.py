"""Fisheye models, as the rational lens that follows them most closely. All else then needs only that one model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens

_WIDEST = np.radians(82)  # off the axis
_MARGIN = np.radians(10)  # beyond the picture's corners, for bodies that are partly outside it
_MAX_ERROR_PX = 0.5
_REWEIGHTINGS = 8


def equidistant_lens(pinhole: Lens, coefficients: Sequence[float]) -> Lens | None:
    """Kannala and Brandt's model, which is OpenCV's fisheye and ROS's `equidistant`."""
    k1, k2, k3, k4 = coefficients[:4]
    return _fitted(pinhole, lambda angle: angle * np.polyval([k4, k3, k2, k1, 1], angle**2))


def ftheta_lens(pinhole: Lens, coefficients: Sequence[float]) -> Lens | None:
    """Devernay and Faugeras's field-of-view model, which the RealSense SDK calls F-theta."""
    if not 0 < (w := abs(coefficients[0])) < np.pi:
        return None if w else pinhole
    slope = round(2 * float(np.tan(w / 2)), 9)
    lens = replace(pinhole, fx=pinhole.fx * slope / w, fy=pinhole.fy * slope / w)  # as they are at the centre
    return _fitted(lens, lambda angle: np.arctan(slope * np.tan(angle)) / slope)


def _fitted(lens: Lens, radius_at: Callable[[NDArray[np.float64]], NDArray[np.float64]]) -> Lens | None:
    """`radius_at` gives the distorted radius, in focal lengths, at each angle from the axis. None if nothing fits."""
    corner = np.hypot(max(lens.cx, lens.width - lens.cx) / lens.fx, max(lens.cy, lens.height - lens.cy) / lens.fy)
    angles = np.linspace(0, _WIDEST, 329)[1:]
    with np.errstate(all="ignore"):
        radii = radius_at(angles)
    rising = np.logical_and.accumulate(np.diff(radii, prepend=0) > 0) & (radii < 100)
    if not rising[:40].all():
        return None
    kept = rising & (angles <= angles[rising & (radii <= corner)].max(initial=0) + _MARGIN)
    plain, radii = np.tan(angles[kept]), radii[kept]
    powers, gains = plain[:, None] ** [2, 4, 6], radii / plain
    denominators = np.ones(len(plain))
    for _ in range(_REWEIGHTINGS):  # Sanathanan and Koerner's iteration, on the error in the picture
        weights = plain / np.abs(denominators)
        system = np.hstack([powers, -gains[:, None] * powers]) * weights[:, None]
        k = np.linalg.lstsq(system, (gains - 1) * weights, rcond=1e-10)[0]
        denominators = 1 + powers @ k[3:]
    # Rounded, so that every processor gets the same lens.
    k1, k2, k3, k4, k5, k6 = (float(f"{value:.6g}") for value in k)
    lens = replace(
        lens, distortion=(k1, k2, 0.0, 0.0, k3, k4, k5, k6), metric_radius=round(float(plain[-1]), 3) + 0.001
    )
    columns = lens.project(np.column_stack([plain, 0 * plain, 0 * plain + 1]))[:, 0]
    return lens if (np.abs(columns - lens.cx - lens.fx * radii)[radii <= corner] < _MAX_ERROR_PX).all() else None
