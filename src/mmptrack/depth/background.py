"""Background subtraction: what a depth camera sees when nothing is in the way."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.jit import kernel
from mmptrack.session.camera import DepthStream

_STEP = 4  # pixels
_MOST_TURNS = 4  # between reading and not, for someone who comes and goes
_BODY_M2 = 0.15
_SMOOTH_SHARE = 0.1  # of its depth, by which one surface may vary among neighbours
_FEWEST_SAMPLES = 4  # to tell how readings vary
_FAR_M, _FAR_SHARE = 4.0, 0.03  # the pixels from which a sensor's noise is judged
_SHARP_M_PER_M2 = 0.001  # time of flight has about half of this, and structured light about twice
_NO_LIMIT = np.iinfo(np.uint16).max


class SurfaceModel(NamedTuple):
    """Which readings of a pixel are of its background surface. Both limits grow with the depth."""

    gate_m: float = 0.05  # samples this near the surface are averaged
    gate_m_per_m2: float = 0.005
    tolerance_m: float = 0.03  # a later reading this near it, besides their scatter, is still background
    tolerance_share: float = 0.01
    tolerance_sigmas: float = 3.0


SURFACE = SurfaceModel()


@dataclass(frozen=True)
class Background:
    """In the sensor's units. A reading from `near` to `far` shows the room unchanged."""

    depth: NDArray[np.uint16]  # 0 where the room gives no reading
    near: NDArray[np.uint16]
    far: NDArray[np.uint16]
    sharp: bool = False  # whether far readings are known to be steady, as they are from time of flight
    noisy: bool = False  # whether the sensor is known never to give the same picture twice
    usual: NDArray[np.int32] | None = None  # its `thumbnails.usual_counts`, if they are known
    lively: NDArray[np.bool_] | None = None  # the tiles that are known never to read the same twice


def sample_depth(stream: DepthStream, indices: Iterable[int]) -> NDArray[np.uint16]:
    """Those pictures, (n, height, width); a damaged one has no readings."""
    indices = list(indices)
    samples = np.zeros((len(indices), stream.lens.height, stream.lens.width), np.uint16)
    for sample, index in zip(samples, indices, strict=True):
        if (depth := stream.read(index)) is not None:
            sample[:] = depth
    return samples


def learn_background(
    samples: NDArray[np.uint16], unit_m: float, seen_share: float = 0.2, keep_flickering: bool = False
) -> Background:
    """A temporal rank filter: the farthest surface that a pixel shows in that share of samples. People only hide it."""
    depth, tolerance = _farthest_surface(samples, max(1, round(seen_share * len(samples))), np.float32(unit_m))
    if len(samples) >= _FEWEST_SAMPLES and not keep_flickering:
        depth[_before_nothing(samples, depth, unit_m, seen_share)] = 0
    sharp = len(samples) >= _FEWEST_SAMPLES and _is_sharp(depth[::8, ::8] * unit_m, tolerance[::8, ::8] * unit_m)
    # Outlines flicker between the surfaces on either side, so a pixel may also read what a neighbour does.
    square = np.ones((3, 3), np.uint8)
    near = cv2.erode(np.where(depth > 0, cv2.subtract(depth, tolerance).clip(1), _NO_LIMIT), square)
    return Background(depth, near, cv2.dilate(cv2.add(depth, tolerance), square), sharp)


def _is_sharp(depth_m: NDArray[np.floating], tolerance_m: NDArray[np.floating]) -> bool:
    far = depth_m > _FAR_M
    depth_m, tolerance_m = depth_m[far], tolerance_m[far]
    sigma_m = (tolerance_m - SURFACE.tolerance_m - SURFACE.tolerance_share * depth_m) / SURFACE.tolerance_sigmas
    return bool(far.mean() > _FAR_SHARE and np.median(sigma_m / depth_m**2) < _SHARP_M_PER_M2)


def _before_nothing(
    samples: NDArray[np.uint16], depth: NDArray[np.uint16], unit_m: float, seen_share: float
) -> NDArray[np.bool_]:
    """Surfaces that often give way to a solid hole: people who linger where the room gives no reading.

    A dark monitor flickers in small patches, and a wall that a dark person hides goes on where nobody hides it.
    """
    square, coarse = np.ones((3, 3), np.uint8), np.ascontiguousarray(depth[::_STEP, ::_STEP])
    holes = np.array([cv2.dilate(sample, square) == 0 for sample in samples[:, ::_STEP, ::_STEP]])
    often = holes.sum(axis=0, dtype=np.uint8) >= max(2, seen_share * len(samples))
    steady = (holes[1:] != holes[:-1]).sum(axis=0, dtype=np.uint8) <= _MOST_TURNS
    smooth = cv2.morphologyEx(coarse, cv2.MORPH_GRADIENT, square) < _SMOOTH_SHARE * coarse
    surfaces = cv2.connectedComponents(smooth.view(np.uint8), connectivity=4)[1]
    cell_m2 = (coarse * unit_m / coarse.shape[1]) ** 2  # for a lens of an ordinary angle
    size, missing, lasting, area_m2 = (
        np.bincount(surfaces.ravel(), each.ravel()) for each in (smooth, often, often & steady, cell_m2)
    )
    gone = (size > 0) & (2 * missing > size) & ((2 * lasting > size) | (area_m2 > _BODY_M2))
    # Their outlines belong to no smooth surface.
    mask = (cv2.dilate(gone[surfaces].view(np.uint8), square, iterations=2) > 0) & (often | ~smooth)
    return mask.repeat(_STEP, axis=0).repeat(_STEP, axis=1)[: len(depth), : depth.shape[1]]


@kernel
def _farthest_surface(
    samples: NDArray[np.uint16], rank: int, unit_m: np.float32
) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """A partial insertion sort, then a gated mean. Loops run along rows, without branches, so that they vectorise."""
    count, height, width = samples.shape
    depth, tolerance = np.zeros((height, width), np.uint16), np.zeros((height, width), np.uint16)
    zero, one = np.float32(0), np.float32(1)
    for v in range(height):
        farthest, sums = np.zeros((rank + 1, width), np.uint16), np.zeros((6, width), np.float32)
        carried, surface, gate, seen = farthest[rank], sums[0], sums[1], sums[2]
        holes, total, squares = sums[3], sums[4], sums[5]
        for n in range(count):
            for u in range(width):
                carried[u] = samples[n, v, u]
            for r in range(rank):
                row = farthest[r]
                for u in range(width):
                    row[u], carried[u] = max(row[u], carried[u]), min(row[u], carried[u])
        for u in range(width):
            surface[u] = farthest[rank - 1, u]
            gate[u] = (
                np.float32(SURFACE.gate_m) / unit_m
                + np.float32(SURFACE.gate_m_per_m2) * unit_m * surface[u] * surface[u]
            )
        for n in range(count):
            row = samples[n, v]
            for u in range(width):
                error = np.float32(row[u]) - surface[u]
                weight = one if abs(error) <= gate[u] else zero
                seen[u] += weight
                total[u] += weight * error
                squares[u] += weight * error * error
                holes[u] += one if row[u] == 0 else zero
        for u in range(width):
            if surface[u] > 0 and 2 * seen[u] >= holes[u]:
                mean = total[u] / seen[u]
                sigma = np.sqrt(max(zero, squares[u] / seen[u] - mean * mean))
                depth[v, u] = surface[u] + mean + 0.5
                least = SURFACE.tolerance_m / unit_m + SURFACE.tolerance_share * surface[u]
                tolerance[v, u] = min(least + SURFACE.tolerance_sigmas * sigma, _NO_LIMIT)
    return depth, tolerance
