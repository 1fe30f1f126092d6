"""Colour histograms of a person's own pixels, by body band.

A histogram is stored as its quartiles, in logarithmic brightness and two logarithmic colour ratios. The distance of
quartiles is the earth mover's distance, and a camera's exposure and white balance only shift them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.annotations.raw import BANDS, LOOK_VALUES
from mmptrack.depth.view import DepthView
from mmptrack.geometry.lens import Lens, pixel_of
from mmptrack.geometry.poses import Pose, move
from mmptrack.geometry.shapes import outside_m
from mmptrack.jit import bare_kernel

_PIXELS_TRIED, _FEWEST_PIXELS, _MOST_PIXELS = 3000, 12, 256
_INSET_M = 0.04
_BLACK = 16.0  # added before the logarithm, since the colour of a very dark pixel is noise
_CHANNEL_WEIGHTS = np.repeat([1.0, 3.0, 3.0], 3)  # light and shade change brightness far more than colour


def sample_looks(
    depth: NDArray[np.uint16],
    view: DepthView,
    picture: NDArray[np.uint8],
    color_lens: Lens,
    color_from_depth: Pose,
    bodies: NDArray[np.float64],
    reach: NDArray[np.float32],
) -> NDArray[np.float32]:
    """(people, BANDS, LOOK_VALUES) for a picture of any reduction; NaN for a band that this camera does not see."""
    scale = picture.shape[1] / color_lens.width
    seen = (
        depth,
        view.unit_m,
        view.lens.rays,
        view.lens.parameters,
        view.world_from_depth,
        view.depth_from_world,
    )
    values = np.full((len(bodies), BANDS, 3, _MOST_PIXELS), np.inf, np.float32)
    counts = np.zeros((len(bodies), BANDS), np.int64)
    _sample(*seen, picture, scale, color_lens.parameters, color_from_depth, bodies, reach, values, counts)
    values.sort()
    looks = np.log(np.take_along_axis(values, counts[..., None, None] * np.arange(1, 4) // 4, axis=3))
    looks[counts < _FEWEST_PIXELS] = np.nan
    return looks.reshape(-1, BANDS, LOOK_VALUES)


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
        x, y = body[0] + (0.35 if corner & 1 else -0.35), body[1] + (0.35 if corner & 2 else -0.35)
        x, y, z = move(m, x, y, body[3 if corner & 4 else 2])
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
    bodies: NDArray[np.float64],
    reach: NDArray[np.float32],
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
                if d == 0 or not abs(x - bodies[p, 0]) + abs(y - bodies[p, 1]) < 0.8:
                    continue
                # Near outlines the colour picture shows the background, above all if it was taken a moment later.
                inset = max(1, int(_INSET_M * depth_lens[0] / d))
                left, right = (
                    depth[v, max(0, u - inset)] * unit_m,
                    depth[v, min(u + inset, depth.shape[1] - 1)] * unit_m,
                )
                if max(abs(left - d), abs(right - d)) > 0.1 + 0.02 * d:
                    continue
                band = _band(z, bodies[p, 2], bodies[p, 3])
                if band < 0 or counts[p, band] == _MOST_PIXELS or _owner(x, y, z, bodies, reach) != p:
                    continue
                x, y, z = move(to_color, across, down, d)
                cu, cv = pixel_of(x, y, z, color_lens)
                cu, cv = (cu + 0.5) * scale, (cv + 0.5) * scale
                if 0 <= cu < picture.shape[1] and 0 <= cv < picture.shape[0]:
                    pixel = picture[int(cv), int(cu)]
                    blue, green, red = pixel[0] + _BLACK, pixel[1] + _BLACK, pixel[2] + _BLACK
                    n = counts[p, band]
                    values[p, band, 0, n] = (blue + 2 * green + red) / 4
                    values[p, band, 1, n], values[p, band, 2, n] = red / green, blue / green
                    counts[p, band] += 1


@bare_kernel
def _owner(x: float, y: float, z: float, bodies: NDArray[np.float64], reach: NDArray[np.float32]) -> int:
    owner, least = -1, 0.02
    for p in range(len(bodies)):
        dx, dy = x - bodies[p, 0], y - bodies[p, 1]
        excess = outside_m(reach[p], bodies[p, 2], bodies[p, 3], dx, dy, z) if abs(dx) + abs(dy) < 1 else 1.0
        if excess < least:
            owner, least = p, excess
    return owner


@bare_kernel
def histogram_distance(a: NDArray[np.float32], b: NDArray[np.float32]) -> float:
    """Over the bands that both show, or NaN. About 0.15 for one person, and 0.5 or more for other clothes."""
    total, count = 0.0, 0
    for band in range(BANDS):
        if not math.isnan(a[band, 0] + b[band, 0]):
            count += 1
            for k in range(LOOK_VALUES):
                total += _CHANNEL_WEIGHTS[k] * abs(a[band, k] - b[band, k])
    return total / (count * LOOK_VALUES) if count else math.nan


def look_distance(a: NDArray[np.floating], b: NDArray[np.floating]) -> float:
    """`histogram_distance` of two looks as they are stored."""
    return histogram_distance(a.astype(np.float32), b.astype(np.float32))


def even_out(colors: NDArray[np.float32], cameras: NDArray[np.int16], tracklets: NDArray[np.int64]) -> None:
    """Shift each camera's looks, in place, so that cameras agree on the people whom they both see."""
    if len(np.unique(cameras)) < 2:
        return
    look, band = np.nonzero(~np.isnan(colors[:: 1 + len(colors) // 50_000, :, 0]))
    look *= 1 + len(colors) // 50_000
    medians, camera = colors[look, band, 1::3], cameras[look]
    _, subject = np.unique(tracklets[look] * BANDS + band, return_inverse=True)
    shifts = np.zeros((cameras.max() + 1, 3), np.float32)
    for _ in range(12):
        for channel, values in enumerate(medians.T):
            evened = values - shifts[camera, channel]
            errors = (evened - (np.bincount(subject, evened) / np.bincount(subject))[subject]).clip(-0.3, 0.3)
            shifts[:, channel] += np.bincount(camera, errors, len(shifts)) / (
                np.bincount(camera, None, len(shifts)) + 5
            )
    colors -= np.repeat(shifts, 3, axis=1)[cameras, None]
