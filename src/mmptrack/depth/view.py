"""A depth camera at its place in the world."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert
from mmptrack.jit import bare_kernel, kernel

FLYING_JUMP = 0.03  # as a share of the depth
_RAY_STEP, _NO_RAY = 1e-4, -(2**15)


@dataclass(frozen=True)
class DepthView:
    lens: Lens
    world_from_depth: Pose
    unit_m: float = 0.001

    @cached_property
    def depth_from_world(self) -> Pose:
        return invert(self.world_from_depth)

    @cached_property
    def packed_rays(self) -> NDArray[np.int32]:
        """Each pixel's x and y as two 16-bit halves, in steps of 0.1 mm a metre, since fusion is bound by memory."""
        return _pack(self.lens.rays.ravel()).view(np.int32)


@kernel
def _pack(rays: NDArray[np.float32]) -> NDArray[np.int16]:
    packed = np.empty(len(rays) // 3 * 2, np.int16)
    for n in range(len(rays) // 3):
        x, y = rays[3 * n] / _RAY_STEP, rays[3 * n + 1] / _RAY_STEP
        held = abs(x) < 2**15 - 1 and abs(y) < 2**15 - 1  # 73 degrees off the axis
        packed[2 * n], packed[2 * n + 1] = np.rint(x) if held else _NO_RAY, np.rint(y) if held else 0
    return packed


@bare_kernel
def point_of(packed_ray: np.int32, depth: float) -> tuple[float, float, float]:
    """In the camera's frame, at that depth; x is NaN where the pixel has no ray."""
    x, y = np.int16(packed_ray), np.int16(packed_ray >> 16)
    return math.nan if x == _NO_RAY else depth * _RAY_STEP * x, depth * _RAY_STEP * y, depth


@bare_kernel
def is_flying(readings: NDArray[np.uint16], pixel: int, width: int, jump: float) -> bool:
    """A flying pixel mixes two surfaces: it is far from both of its neighbours along a row or a column."""
    if not width <= pixel < len(readings) - width:
        return False
    at, one, row = np.uint64(pixel), np.uint64(1), np.uint64(width)
    here = np.int32(readings[at])
    sideways = min(abs(here - readings[at - one]), abs(here - readings[at + one]))
    upright = min(abs(here - readings[at - row]), abs(here - readings[at + row]))
    return max(sideways, upright) > jump * here
