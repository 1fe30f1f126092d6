"""From exact depth to what a sensor reports."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import kernel
from mmptrack.simulation.raster import FAR_M, OWNER_SHIFT, Canvas
from mmptrack.simulation.render import View

_FIELD_PX = 1400


class Response(NamedTuple):
    """How a sensor answers. A baseline makes it one that triangulates; without, it times light."""

    reach_m: float  # at which a white wall, faced squarely, stops answering
    min_m: float = 0.3
    max_m: float = 12.0
    noise_m: float = 0.0  # time of flight: standard deviation at the weakest signal that is kept
    flying: float = 0.0  # share of outline pixels that land between foreground and background
    corner_holes: float = 0.0  # share of the pixels of inside corners that multipath spoils
    edge_holes: float = 0.0  # share of outline pixels with no reading
    edge_px: float = 1.0  # how far an outline's effects spread
    ragged_px: float = 0.0  # how far outlines wander
    fattening: float = 0.0  # share of the background along an outline that takes the foreground's depth
    blotchiness: float = 0.3  # how unevenly the signal varies from blotch to blotch
    baseline_m: float = 0.0  # signed: the side on which shadows fall
    step_px: float = 0.125  # of disparity
    disparity_noise_px: float = 0.0
    warp_px: float = 0.0  # a slow, fixed error of disparity


class DepthSensor:
    """One unit, with the fixed patterns that are its own."""

    def __init__(self, view: View, response: Response, light: NDArray[np.float32], rng: np.random.Generator):
        """`light` is the strength of the illuminator at each pixel, from 0 to 1."""
        self._response, self._focal_px = Response(*map(float, response)), float(view.lens.fx)
        self._shape = height, width = light.shape
        stretch = np.nan_to_num(np.sqrt(1 + view.grid.x**2 + view.grid.y**2), nan=np.inf)
        self._shrink = 1 / stretch
        self._light = light * np.exp(0.8 * response.blotchiness * self._patch(_fields()[1], rng))
        self._light *= np.exp(0.5 * response.blotchiness * self._patch(_fields()[2], rng))
        warp = rng.standard_normal((4, 5), np.float32) * np.float32(response.warp_px)
        self._warp = cv2.resize(warp, (width, height), interpolation=cv2.INTER_CUBIC)

    def measure(self, canvas: Canvas, rng: np.random.Generator) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
        """Depth in mm, and the owner of the surface that each reading came from; both 0 where there is none."""
        white, blotches, _ = _fields()
        noise = tuple(self._patch(field, rng) for field in (white, white, blotches, blotches, blotches))
        return _measure(canvas, self._response, self._focal_px, self._light, self._shrink, self._warp, noise)

    def _patch(self, field: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
        """Cutting noise out of a larger field costs nothing, while drawing it afresh would cost more than the rest."""
        height, width = self._shape
        top, left = rng.integers([_FIELD_PX - height, _FIELD_PX - width])
        return field[top : top + height, left : left + width]


@cache
def _fields() -> tuple[NDArray[np.float32], ...]:
    """Noise of unit variance: white, in blotches of a few pixels, and in larger ones."""
    white = np.random.default_rng(0).standard_normal((3, _FIELD_PX, _FIELD_PX), np.float32)
    blurred = [cv2.GaussianBlur(field, (0, 0), px) for field, px in zip(white[1:], (2.2, 7), strict=True)]
    return white[0], *(field / field.std() for field in blurred)


@kernel
def _chance(normal: float) -> float:
    """A normal deviate, spread about evenly over 0 to 1."""
    return 0.5 + 0.5 * normal / math.sqrt(0.9 + normal * normal)


@kernel
def _measure(
    canvas: Canvas,
    response: Response,
    focal_px: float,
    light: NDArray[np.float32],
    shrink: NDArray[np.float32],
    warp: NDArray[np.float32],
    noise: tuple,
) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    z_m, paint = canvas
    jitter, speckle, flicker, across, along = noise
    height, width = z_m.shape
    depth_mm, owners = np.zeros((height, width), np.uint16), np.zeros((height, width), np.uint8)
    edge, triangulates = int(response.edge_px), response.baseline_m != 0
    disparity_m = abs(response.baseline_m) * focal_px
    slope = 12 * edge / focal_px  # steeper than any surface that answers
    side = -1 if response.baseline_m < 0 else 1
    for v in range(height):
        lit_to = -math.inf
        for step in range(width):
            u = step if side > 0 else width - 1 - step
            if light[v, u] == 0:
                continue
            i, j = v, u
            if response.ragged_px:
                i = min(max(int(v + 0.5 + response.ragged_px * along[v, u]), 0), height - 1)
                j = min(max(int(u + 0.5 + response.ragged_px * across[v, u]), 0), width - 1)
            z, surface = z_m[i, j], paint[i, j]
            if z == FAR_M:
                continue
            if triangulates:
                # The projector stands to one side, and cannot light what a nearer surface has covered for it.
                column = step + disparity_m / z
                lit_to = max(lit_to, column)
                if column < lit_to - 1.5:
                    continue
            i0, i1, j0, j1 = max(i - edge, 0), min(i + edge, height - 1), max(j - edge, 0), min(j + edge, width - 1)
            around = z_m[i0, j], z_m[i1, j], z_m[i, j0], z_m[i, j1]
            nearest, farthest, jump = min(around), max(around), 0.03 + slope * z
            if z - nearest > jump or farthest - z > jump:
                luck = _chance(flicker[v, u] if triangulates else speckle[v, u])
                thin = min(around[0], around[1]) - z > jump or min(around[2], around[3]) - z > jump
                if luck < response.edge_holes or (thin and triangulates and luck < 0.8):
                    continue
                if z - nearest > jump and luck > 1 - response.fattening:
                    for n, m in ((i0, j), (i1, j), (i, j0), (i, j1)):
                        if z_m[n, m] == nearest:
                            z, surface = nearest, paint[n, m]
                elif luck > 1 - response.flying and farthest - nearest < 2.5:
                    z = nearest + (farthest - nearest) * _chance(jitter[v, u])
            elif 2 * z - min(around[0] + around[1], around[2] + around[3]) > 0.1 * slope * z:
                if _chance(flicker[v, u]) < response.corner_holes:
                    continue
            nearness = shrink[v, u] / z
            cosine = min(1.0, (surface >> 8 & 0xFFFF) * 1e-3 * nearness)
            signal = light[v, u] * (surface & 0xFF) / 255 * cosine * (response.reach_m * nearness) ** 2
            if triangulates:
                signal *= min(1.0, 16 * cosine * cosine)
            doubt = 0.6 * response.blotchiness * flicker[v, u] + (0.03 if triangulates else 0.25) * speckle[v, u]
            if signal < 1 + doubt + 0.5 * doubt * doubt:
                continue
            if triangulates:
                error = warp[v, u] + response.disparity_noise_px * (along[v, u] + 0.35 * jitter[v, u])
                z = disparity_m / (np.rint((disparity_m / z + error) / response.step_px) * response.step_px)
            else:
                z += (0.001 + response.noise_m / math.sqrt(signal)) * jitter[v, u]
            if response.min_m < z < response.max_m:
                depth_mm[v, u], owners[v, u] = int(z * 1000 + 0.5), surface >> OWNER_SHIFT
    return depth_mm, owners
