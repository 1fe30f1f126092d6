"""Far people's readings scatter along the line of sight, over a metre or more. This draws each back into one body."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import bare_kernel, kernel

FAR_M = 5.0  # nearer, no sensor scatters more than a body is thick
_GATE_M_PER_M2 = 0.009  # readings this near in depth are of one body: 23 cm at 5 m, and 58 cm at 8 m
_RADIUS_M, _STEPS = 0.3, 2  # of the window, and its samples to either side
_BLOCK_PX = 8  # neighbours within a block share one window
_BODY_SIGMA_M = 0.09  # how much a body's true surface varies within the window


@kernel
def gather_far(
    pixels: NDArray[np.int64],
    depth: NDArray[np.uint16],
    near: NDArray[np.uint16],
    far: NDArray[np.uint16],
    unit_m: float,
    focal_px: float,
    gathered: NDArray[np.uint16],
) -> int:
    """Pull far foreground pixels, given in order, towards their local mean until they vary no more than a body does.

    Writes each pixel's new reading to `gathered`, and returns how many differ.
    """
    width, readings, count, v = depth.shape[1], depth.reshape(-1), 0, 0
    blocks = np.zeros((width // _BLOCK_PX + 1, 3))  # the last window in each: its row of blocks, mean and sigma
    for n in range(len(pixels)):
        gathered[n] = here = readings[pixels[n]]
        if here * unit_m < FAR_M:
            continue
        while pixels[n] >= (v + 1) * width:
            v += 1
        u, gate = pixels[n] - v * width, _GATE_M_PER_M2 * unit_m * here * here
        b = u // _BLOCK_PX
        if blocks[b, 0] != v // _BLOCK_PX or abs(here - blocks[b, 1]) > gate:
            step = max(1, round(_RADIUS_M / _STEPS * focal_px / (here * unit_m)))
            blocks[b, 1], blocks[b, 2] = _window(depth, near, far, u, v, step, float(here), gate)
            if blocks[b, 2] * unit_m > _BODY_SIGMA_M * 0.8:
                blocks[b, 1], blocks[b, 2] = _window(depth, near, far, u, v, step, blocks[b, 1], gate)
            blocks[b, 0] = v // _BLOCK_PX
        if blocks[b, 2] * unit_m > _BODY_SIGMA_M:
            gathered[n] = blocks[b, 1] + (here - blocks[b, 1]) * _BODY_SIGMA_M / (blocks[b, 2] * unit_m)
            count += 1
    return count


@bare_kernel
def _window(
    depth: NDArray[np.uint16],
    near: NDArray[np.uint16],
    far: NDArray[np.uint16],
    u: int,
    v: int,
    step: int,
    center: float,
    gate: float,
) -> tuple[float, float]:
    """One step of a mean shift: the mean and the standard deviation of the foreground readings within the gate."""
    samples, total, squares = 0, 0.0, 0.0
    for row in range(v - min(_STEPS, v // step) * step, min(depth.shape[0], v + _STEPS * step + 1), step):
        for column in range(u - min(_STEPS, u // step) * step, min(depth.shape[1], u + _STEPS * step + 1), step):
            error = depth[row, column] - center
            if abs(error) < gate and not near[row, column] <= depth[row, column] <= far[row, column]:
                samples, total, squares = samples + 1, total + error, squares + error**2
    return center + total / samples, math.sqrt(max(0.0, squares / samples - (total / samples) ** 2))
