"""A matched filter for people: how much more of a picture has changed on their bodies than beside and above them."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import FX, Lens, pixel_of
from mmptrack.geometry.poses import move
from mmptrack.jit import bare_kernel, kernel
from mmptrack.observations.people import People
from mmptrack.rows import floor_m

_LEVELS = np.array([0.82, 0.55, 0.28])  # shoulders, waist and knees, as shares of the height
_ABOVE = 1.14
_ASIDE_M, _HALF_SIDE_M = 0.42, 0.16  # where the squares beside a body lie, and the size of all
_NEAREST_M = 0.8


class Contrast(NamedTuple):
    """For each hypothesis, over all pictures and people."""

    total: NDArray[np.float64]  # about 0.5 for each person who is in their place and in plain view, and 0 by chance
    spread: NDArray[np.float64]  # its standard deviation, if it is by chance
    people: NDArray[np.float64]  # in view


class Changes:
    """Some pictures of one camera, as foreground less each pixel's usual share of it."""

    def __init__(self, frames: NDArray[np.intp], masks: NDArray[np.uint8], lens: Lens) -> None:
        """`lens` is that of the masks."""
        changes = masks - masks.mean(axis=0, dtype=np.float32)
        self.frames, self._lens = frames, lens
        self._integrals = np.array([cv2.integral(each, sdepth=cv2.CV_32F) for each in changes])

    def match(
        self, people: People, color_from_world: NDArray[np.float64], lags: NDArray[np.int64], step: int = 1
    ) -> Contrast:
        """Under each pose (n, 4, 4), with the camera's clock late by so many frames. People are in order of frame."""
        shown, integrals = self.frames[::step] - lags[:, None], np.ascontiguousarray(self._integrals[::step])
        rows = np.stack([people["frame"].searchsorted(shown, side) for side in ("left", "right")], axis=-1)
        bodies = np.column_stack([floor_m(people), people["height_m"]])
        total, squares, count = _match(integrals, bodies, rows, color_from_world, self._lens.parameters)
        return Contrast(total, np.sqrt(squares), count)


@kernel
def _match(
    integrals: NDArray[np.float32],
    bodies: NDArray[np.float64],
    rows: NDArray[np.intp],
    poses: NDArray[np.float64],
    lens: NDArray[np.float64],
) -> NDArray[np.float64]:
    sums, height, width = np.zeros((3, len(poses))), integrals.shape[1] - 1, integrals.shape[2] - 1
    for h, picture in np.ndindex(rows.shape[:2]):
        integral = integrals[picture]
        for n in range(rows[h, picture, 0], rows[h, picture, 1]):
            x, y, z = move(poses[h], bodies[n, 0], bodies[n, 1], _LEVELS[0] * bodies[n, 2])
            u, v = pixel_of(x, y, z, lens)
            if not (z > _NEAREST_M and 0 <= u < width and 0 <= v < height):
                continue
            half, aside = max(0.5, _HALF_SIDE_M * lens[FX] / z), _ASIDE_M * lens[FX] / z
            top_u, top_v = pixel_of(*move(poses[h], bodies[n, 0], bodies[n, 1], _ABOVE * bodies[n, 2]), lens)
            length = max(1e-6, math.sqrt((top_u - u) ** 2 + (top_v - v) ** 2))  # `hypot` is far slower
            du, dv = aside * (top_v - v) / length, aside * (u - top_u) / length
            middle = _mean(integral, u, v, half)
            contrast = middle - _mean(integral, top_u, top_v, half)
            for level in range(len(_LEVELS)):
                if level:
                    u, v = pixel_of(*move(poses[h], bodies[n, 0], bodies[n, 1], _LEVELS[level] * bodies[n, 2]), lens)
                    middle = _mean(integral, u, v, half)
                contrast += middle - (_mean(integral, u + du, v + dv, half) + _mean(integral, u - du, v - dv, half)) / 2
            contrast /= len(_LEVELS) + 1
            sums[0, h] += contrast
            sums[1, h] += contrast**2
            sums[2, h] += 1
    return sums


@bare_kernel
def _mean(integral: NDArray[np.float32], u: float, v: float, half: float) -> float:
    """Over a square; 0 unless its middle is in the picture."""
    height, width = integral.shape[0] - 1, integral.shape[1] - 1
    if not (0 <= u < width - 1 and 0 <= v < height - 1):
        return 0.0
    left, right = max(int(u + 1 - half), 0), min(int(u + 1 + half), width)
    top, bottom = max(int(v + 1 - half), 0), min(int(v + 1 + half), height)
    total = integral[bottom, right] - integral[bottom, left] - integral[top, right] + integral[top, left]
    return float(total) / max(1, (right - left) * (bottom - top))
