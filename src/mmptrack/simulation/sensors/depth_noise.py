"""From exact depth to what a sensor reports."""

import math
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import kernel
from mmptrack.simulation.sensors.raster import FAR_M, OWNER_SHIFT, Canvas
from mmptrack.simulation.sensors.render import Renderer

_FIELD_PX = 1400
# Single precision and unsigned indices let the compiler do several pixels at once.
_F, _U = np.float32, np.uint32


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
    fattening: float = 0.0  # share of an outline along which the foreground spreads
    blotchiness: float = 0.3  # how unevenly the signal varies from blotch to blotch
    baseline_m: float = 0.0  # signed: the side on which shadows fall
    step_px: float = 0.125  # of disparity
    disparity_noise_px: float = 0.0
    warp_px: float = 0.0  # a slow, fixed error of disparity


class _Noise(NamedTuple):
    """Normal deviates for one row of pixels."""

    jitter: NDArray[np.float32]
    speckle: NDArray[np.float32]
    flicker: NDArray[np.float32]  # this and the next two come in blotches
    across: NDArray[np.float32]
    along: NDArray[np.float32]


class DepthSensor:
    """One unit, with the fixed patterns that are its own."""

    def __init__(self, view: Renderer, response: Response, light: NDArray[np.floating], rng: np.random.Generator):
        """`light` is the strength of the illuminator at each pixel, from 0 to 1."""
        self._response, self._focal_px = Response._make(map(_F, response)), view.lens.fx
        self.view, (height, width) = view, light.shape
        self._slack = _FIELD_PX - height, _FIELD_PX - width
        self._shrink = 1 / np.sqrt(1 + view.grid.x**2 + view.grid.y**2)
        top, left = rng.integers(self._slack)
        fine, coarse = _fields()[1:, top : top + height, left : left + width]
        self._light = light.astype(_F) * np.exp(self._response.blotchiness * (0.7 * fine + 0.6 * coarse))
        warp = rng.standard_normal((4, 5), np.float32) * self._response.warp_px
        self._warp = cv2.resize(warp, (width, height), interpolation=cv2.INTER_CUBIC)

    def sees(self, points_m: NDArray[np.float64], reach_m: float) -> NDArray[np.bool_]:
        """Like `Renderer.sees`, but only where the illuminator shines."""
        return self.view.sees(points_m, reach_m, within=self._light > 0)

    def measure(self, canvas: Canvas, rng: np.random.Generator) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
        """Depth in mm, and the owner of the surface that each reading came from; both 0 where there is none."""
        patterns = self._light, self._shrink, self._warp
        corners = rng.integers(self._slack, size=(len(_Noise._fields), 2))
        return _measure(canvas, self._response, self._focal_px, patterns, _fields(), corners)


@cache
def _fields() -> NDArray[np.float32]:
    """Noise of unit variance: white, in blotches of a few pixels, and in larger ones.

    Each picture cuts its noise out of these, since drawing it afresh would cost more than all the rest.
    """
    fields = np.random.default_rng(0).standard_normal((3, _FIELD_PX, _FIELD_PX), np.float32)
    for field, blur_px in zip(fields[1:], (2.2, 7), strict=True):
        field[:] = cv2.GaussianBlur(field, (0, 0), blur_px)
        field /= field.std()
    return fields


@kernel
def _measure(
    canvas: Canvas,
    response: Response,
    focal_px: float,
    patterns: tuple,
    fields: NDArray[np.float32],
    corners: NDArray[np.int64],
) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    height, width = canvas.z_m.shape
    light, shrink, warp = patterns
    depth_mm, owners = np.empty((height, width), np.uint16), np.empty((height, width), np.uint8)
    z_m, paint = np.empty(width, np.float32), np.empty(width, np.uint32)
    for v in range(height):
        rows = [fields[int(n > 1), top + v][left : left + width] for n, (top, left) in enumerate(corners)]
        noise = _Noise(rows[0], rows[1], rows[2], rows[3], rows[4])
        _trace_outlines(canvas, v, response, focal_px, noise, z_m, paint)
        if response.baseline_m:
            _cast_shadows(z_m if response.baseline_m > 0 else z_m[::-1], abs(response.baseline_m) * focal_px)
        _read_out(z_m, paint, response, light[v], shrink[v], warp[v], focal_px, noise)
        for u in range(width):
            valid = (z_m[u] > response.min_m) & (z_m[u] < response.max_m)
            depth_mm[v, u] = np.uint16(np.int32(z_m[u] * _F(1000) + _F(0.5)) if valid else 0)
            owners[v, u] = paint[u] >> OWNER_SHIFT if valid else 0
    return depth_mm, owners


@kernel
def _chance(normal: float) -> float:
    """A normal deviate, spread about evenly over 0 to 1."""
    return 0.5 + 0.5 * normal / math.sqrt(0.9 + normal * normal)


@kernel
def _around(index: int, step: int, size: int) -> tuple[np.uint32, np.uint32, np.uint32]:
    return _U(max(index - step, 0)), _U(index), _U(min(index + step, size - 1))


@kernel
def _ranked(
    z_m: NDArray[np.float32], row: np.uint32, column: np.uint32, step: int, rank: int
) -> tuple[np.uint32, np.uint32]:
    """The pixel of that rank in depth among nine round this one.

    Matching a window of the pattern is a vote, which rounds corners, closes slits and loses what is thin.
    """
    rows, columns = _around(int(row), step, z_m.shape[0]), _around(int(column), step, z_m.shape[1])
    best, best_m = (rows[1], columns[1]), -math.inf
    for i in rows:
        for j in columns:
            nearer = 0
            for n in rows:
                for m in columns:
                    nearer += z_m[n, m] < z_m[i, j]
            if nearer <= rank and z_m[i, j] > best_m:
                best, best_m = (i, j), z_m[i, j]
    return best


@kernel
def _trace_outlines(
    canvas: Canvas,
    v: int,
    response: Response,
    focal_px: float,
    noise: _Noise,
    row_m: NDArray[np.float32],
    row_paint: NDArray[np.uint32],
) -> None:
    """Fill in row `v`, with the holes, flying pixels and raggedness that jumps and inside corners cause."""
    z_m, paint = canvas
    jitter, speckle, flicker, across, along = noise
    last_row, last_column = z_m.shape[0] - 1, z_m.shape[1] - 1
    edge, ragged_px, triangulates = int(response.edge_px), response.ragged_px, response.baseline_m != 0
    slope = _F(12 * edge / focal_px)  # steeper than any surface that answers
    for u in range(last_column + 1):
        row, column = v, u
        if ragged_px:
            row = min(max(int(v + 0.5 + ragged_px * along[u]), 0), last_row)
            column = min(max(int(u + 0.5 + ragged_px * across[u]), 0), last_column)
        (i0, i, i1), (j0, j, j1) = _around(row, edge, last_row + 1), _around(column, edge, last_column + 1)
        z, surface = z_m[i, j], paint[i, j]
        up, down, left, right = z_m[i0, j], z_m[i1, j], z_m[i, j0], z_m[i, j1]
        if max(abs(up + down - z - z), abs(left + right - z - z)) > _F(0.1) * slope * z and z < FAR_M:
            nearest, farthest, jump = min(up, down, left, right), max(up, down, left, right), 0.03 + slope * z
            if z - nearest > jump or farthest - z > jump:
                luck = _chance(flicker[u] if triangulates else speckle[u])
                if luck < response.edge_holes:
                    z = _F(FAR_M)
                elif triangulates:
                    if luck > 1 - response.fattening:
                        i, j = _ranked(z_m, i, j, edge, 2)
                    i, j = _ranked(z_m, i, j, edge, 4)
                    z, surface = z_m[i, j], paint[i, j]
                elif luck > 1 - response.flying and farthest - nearest < 2.5:
                    z = _F(nearest + (farthest - nearest) * _chance(jitter[u]))
            elif min(up + down, left + right) < (2 - 0.1 * slope) * z and _chance(flicker[u]) < response.corner_holes:
                z = _F(FAR_M)
        row_m[u], row_paint[u] = z, surface


@kernel
def _cast_shadows(row_m: NDArray[np.float32], disparity_m: float) -> None:
    """The projector stands to one side, and cannot light what a nearer surface has covered for it."""
    lit_to = -math.inf
    for u in range(len(row_m)):
        column = u + disparity_m / row_m[u]
        lit_to = max(lit_to, column)
        if column < lit_to - 1.5:
            row_m[u] = FAR_M


@kernel
def _read_out(
    row_m: NDArray[np.float32],
    paint: NDArray[np.uint32],
    response: Response,
    light: NDArray[np.float32],
    shrink: NDArray[np.float32],
    warp: NDArray[np.float32],
    focal_px: float,
    noise: _Noise,
) -> None:
    """Remove the readings whose signal is too weak, and add noise to the rest."""
    jitter, speckle, flicker, _, along = noise
    triangulates, steps_m = response.baseline_m != 0, _F(abs(response.baseline_m) * focal_px / response.step_px)
    graininess = _F(0.03 if triangulates else 0.25)
    for u in range(len(row_m)):
        z = row_m[u]
        nearness = shrink[u] / z
        cosine = min(_F(1), _F(np.int32(paint[u] >> 8 & 0xFFFF)) * _F(1e-3) * nearness)
        reflectivity = _F(np.int32(paint[u] & 0xFF)) * _F(1 / 255)
        if triangulates:  # a pattern can still be matched when it is dim
            reflectivity = np.sqrt(reflectivity * np.sqrt(reflectivity))
        signal = light[u] * reflectivity * cosine * (response.reach_m * nearness) ** 2
        doubt = _F(0.6) * response.blotchiness * flicker[u] + graininess * speckle[u]
        if triangulates:
            signal *= min(_F(1), _F(16) * cosine * cosine)
            error_px = warp[u] + response.disparity_noise_px * (along[u] + _F(0.35) * jitter[u])
            z = steps_m / np.rint(steps_m / z + error_px / response.step_px)
        else:
            z += (_F(0.001) + response.noise_m / np.sqrt(signal)) * jitter[u]
        row_m[u] = z if signal > _F(1) + doubt + _F(0.5) * doubt * doubt else _F(0)
