"""Far people's readings scatter along the line of sight, over a metre or more. This draws each back into one body."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import bare_kernel

FAR_M = 5.0  # nearer, no sensor scatters more than a body is thick
_GATE_M_PER_M2 = 0.009  # readings this near in depth are of one body: 23 cm at 5 m, and 58 cm at 8 m
_RADIUS_M, _STEPS = 0.3, 2  # of the window, and its samples to either side
_BODY_SIGMA_M = 0.09  # how much a body's true surface varies within the window


@bare_kernel
def gather_far(
    pixels: NDArray[np.int64],
    depth: NDArray[np.uint16],
    near: NDArray[np.uint16],
    far: NDArray[np.uint16],
    unit_m: float,
    focal_px: float,
    gathered: NDArray[np.uint16],
) -> int:
    """A mean shift of those foreground pixels that are far, which keeps as much relief as a body has.

    Writes each pixel's new reading to `gathered`, and returns how many differ.
    """
    (height, width), readings, count = depth.shape, depth.reshape(-1), 0
    for n in range(len(pixels)):
        gathered[n] = here = readings[pixels[n]]
        if here * unit_m < FAR_M:
            continue
        (v, u), mean, sigma = divmod(pixels[n], width), float(here), 0.0
        step, gate = (
            max(1, round(_RADIUS_M / _STEPS * focal_px / (here * unit_m))),
            _GATE_M_PER_M2 * unit_m * here * here,
        )
        for _ in range(2):
            samples, total, squares = 0, 0.0, 0.0
            for row in range(v - min(_STEPS, v // step) * step, min(height, v + _STEPS * step + 1), step):
                for column in range(u - min(_STEPS, u // step) * step, min(width, u + _STEPS * step + 1), step):
                    other = depth[row, column]
                    if abs(other - mean) < gate and not near[row, column] <= other <= far[row, column]:
                        samples, total, squares = samples + 1, total + (other - mean), squares + (other - mean) ** 2
            mean, sigma = mean + total / samples, math.sqrt(max(0.0, squares / samples - (total / samples) ** 2))
            if sigma * unit_m < _BODY_SIGMA_M:
                break
        else:
            gathered[n] = mean + (here - mean) * _BODY_SIGMA_M / (sigma * unit_m)
            count += 1
    return count
