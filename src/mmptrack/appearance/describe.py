"""Colour-band descriptors of the people in one picture. Depth says which pixels are whose."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.appearance.color_bands import BANDS, CHANNELS, DESCRIPTOR_LENGTH, QUARTILES
from mmptrack.depth.view import DepthView
from mmptrack.geometry.lens import FX, Lens, pixel_of
from mmptrack.geometry.poses import Pose, move
from mmptrack.geometry.shapes import BASE, TOP, Bodies, X, Y, outside_m
from mmptrack.jit import bare_kernel

_PIXELS_TRIED, _FEWEST_PIXELS, _MOST_PIXELS = 3000, 12, 256
_INSET_M = 0.04
_DARKEST, _COARSE = 20, 8
BLACK = 16.0  # added before the logarithm, since the colour of a very dark pixel is noise


def is_dark(picture: NDArray[np.uint8]) -> bool:
    """So dark that all clothes look alike, and unlike themselves."""
    return bool(picture[::_COARSE, ::_COARSE].mean() < _DARKEST)


def describe_people(
    depth: NDArray[np.uint16],
    view: DepthView,
    picture: NDArray[np.uint8],
    color_lens: Lens,
    color_from_depth: Pose,
    bodies: Bodies,
    support: NDArray[np.float32],
) -> NDArray[np.float32]:
    """(people, DESCRIPTOR_LENGTH), from a colour picture of any reduction."""
    if is_dark(picture):
        return np.full((len(bodies), DESCRIPTOR_LENGTH), np.nan, np.float32)
    scale = picture.shape[1] / color_lens.width
    seen = (
        depth,
        view.unit_m,
        view.lens.rays,
        view.lens.parameters,
        view.world_from_depth,
        view.depth_from_world,
    )
    values = np.full((len(bodies), BANDS, CHANNELS, _MOST_PIXELS), np.inf, np.float32)
    counts = np.zeros((len(bodies), BANDS), np.int64)
    _sample(*seen, picture, scale, color_lens.parameters, color_from_depth, bodies, support, values, counts)
    return band_descriptors(values, counts, _FEWEST_PIXELS)


def band_descriptors(values: NDArray[np.floating], counts: NDArray[np.int64], fewest: int) -> NDArray[np.float32]:
    """From samples (people, bands, channels, n), of which the unused are infinite, and how many each band has."""
    ranks = counts[..., None, None] * np.arange(1, QUARTILES + 1) // 4
    quartiles = np.log(np.take_along_axis(np.sort(values), ranks, axis=3))
    quartiles[counts < fewest] = np.nan
    return quartiles.reshape(-1, DESCRIPTOR_LENGTH).astype(np.float32)


@bare_kernel
def _band(z_m: float, base_m: float, height_m: float) -> int:
    """Head, chest and belly count from the top, and the legs from the bottom, so that sitting down changes little."""
    scale = min(1.0, max(height_m, 1.3) / 1.65)
    down, up = (height_m - z_m) / scale, (z_m - base_m) / scale
    if down < 0.72:
        return 0 if down < 0.22 else -1 if down < 0.3 else 1 if down < 0.5 else 2
    return 4 if 0.14 < up < 0.48 else 3 if 0.48 <= up < 0.8 else -1


@bare_kernel
def _window(body: NDArray[np.float64], p: NDArray[np.float64], m: Pose, width: int, height: int) -> tuple[int, ...]:
    """The rectangle of the depth picture that can show the body."""
    u0, v0, u1, v1, behind = math.inf, math.inf, -math.inf, -math.inf, 0
    for corner in range(8):
        x, y = body[X] + (0.35 if corner & 1 else -0.35), body[Y] + (0.35 if corner & 2 else -0.35)
        x, y, z = move(m, x, y, body[TOP if corner & 4 else BASE])
        u, v = pixel_of(x, y, z, p)
        if math.isnan(u):
            behind += 1
        else:
            u0, v0, u1, v1 = min(u0, u), min(v0, v), max(u1, u), max(v1, v)
    if behind:
        return (0, 0, 0, 0) if behind == 8 else (0, 0, width, height)
    return max(0, int(u0)), max(0, int(v0)), min(width, int(u1)), min(height, int(v1))


@bare_kernel
def _sample(
    depth: NDArray[np.uint16],
    unit_m: float,
    rays: NDArray[np.float32],
    depth_lens: NDArray[np.float64],
    to_world: Pose,
    from_world: Pose,
    picture: NDArray[np.uint8],
    scale: float,
    color_lens: NDArray[np.float64],
    to_color: Pose,
    bodies: Bodies,
    support: NDArray[np.float32],
    values: NDArray[np.float32],
    counts: NDArray[np.int64],
) -> None:
    for p in range(len(bodies)):
        u0, v0, u1, v1 = _window(bodies[p], depth_lens, from_world, depth.shape[1], depth.shape[0])
        step = max(1, round(math.sqrt(max(0, u1 - u0) * max(0, v1 - v0) / _PIXELS_TRIED)))
        for v in range(v0, v1, step):
            for u in range(u0, u1, step):
                d = depth[v, u] * unit_m
                across, down = d * rays[v, u, 0], d * rays[v, u, 1]
                x, y, z = move(to_world, across, down, d)
                if d == 0 or not abs(x - bodies[p, X]) + abs(y - bodies[p, Y]) < 0.8:
                    continue
                # Erode the outline: there the colour picture shows the background, above all if it was taken later.
                inset = max(1, int(_INSET_M * depth_lens[FX] / d))
                left, right = (
                    depth[v, max(0, u - inset)] * unit_m,
                    depth[v, min(u + inset, depth.shape[1] - 1)] * unit_m,
                )
                if max(abs(left - d), abs(right - d)) > 0.1 + 0.02 * d:
                    continue
                band = _band(z, bodies[p, BASE], bodies[p, TOP])
                if band < 0 or counts[p, band] == _MOST_PIXELS or _owner(x, y, z, bodies, support) != p:
                    continue
                x, y, z = move(to_color, across, down, d)
                cu, cv = pixel_of(x, y, z, color_lens)
                cu, cv = (cu + 0.5) * scale, (cv + 0.5) * scale
                if 0 <= cu < picture.shape[1] and 0 <= cv < picture.shape[0]:
                    pixel = picture[int(cv), int(cu)]
                    blue, green, red = pixel[0] + BLACK, pixel[1] + BLACK, pixel[2] + BLACK
                    n = counts[p, band]
                    values[p, band, 0, n] = (blue + 2 * green + red) / 4
                    values[p, band, 1, n], values[p, band, 2, n] = red / green, blue / green
                    counts[p, band] += 1


@bare_kernel
def _owner(x: float, y: float, z: float, bodies: Bodies, support: NDArray[np.float32]) -> int:
    owner, least = -1, 0.02
    for p in range(len(bodies)):
        dx, dy = x - bodies[p, X], y - bodies[p, Y]
        excess = outside_m(support[p], bodies[p, BASE], bodies[p, TOP], dx, dy, z) if abs(dx) + abs(dy) < 1 else 1.0
        if excess < least:
            owner, least = p, excess
    return owner
