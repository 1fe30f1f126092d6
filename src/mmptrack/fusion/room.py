"""The empty room: what each depth camera sees when nothing is in the way."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.fusion.voxels import LEVELS, TILE, Columns, DepthView, Grid, voxelise
from mmptrack.jit import kernel

if TYPE_CHECKING:
    from mmptrack.session.camera import DepthStream

FLYING_JUMP = 0.03  # as a share of the depth
_NO_LIMIT = np.iinfo(np.uint16).max


@dataclass(frozen=True)
class Background:
    """In the sensor's units. A reading from `near` to `far` shows the room unchanged."""

    depth: NDArray[np.uint16]  # 0 where the room gives no reading
    near: NDArray[np.uint16]
    far: NDArray[np.uint16]


def sample_depth(stream: "DepthStream", indices: Iterable[int]) -> NDArray[np.uint16]:
    """Those pictures, (n, height, width); a damaged one has no readings."""
    indices = list(indices)
    samples = np.zeros((len(indices), stream.lens.height, stream.lens.width), np.uint16)
    for sample, index in zip(samples, indices, strict=True):
        if (depth := stream.read(index)) is not None:
            sample[:] = depth
    return samples


def empty_depth(samples: NDArray[np.uint16], unit_m: float, seen_share: float = 0.2) -> Background:
    """People only ever hide the room, so it is the farthest surface that each pixel shows in that share of samples."""
    depth, tolerance = _farthest_surface(samples, max(1, round(seen_share * len(samples))), np.float32(unit_m))
    # Outlines flicker between the surfaces on either side, so a pixel may also read what a neighbour does.
    square = np.ones((3, 3), np.uint8)
    near = cv2.erode(np.where(depth > 0, cv2.subtract(depth, tolerance).clip(1), _NO_LIMIT), square)
    return Background(depth, near, cv2.dilate(cv2.add(depth, tolerance), square))


@kernel
def _farthest_surface(
    samples: NDArray[np.uint16], rank: int, unit_m: np.float32
) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    """Loops run along rows, without branches, so that they compile to vector instructions."""
    count, height, width = samples.shape
    depth, tolerance = np.zeros((height, width), np.uint16), np.zeros((height, width), np.uint16)
    zero, one = np.float32(0), np.float32(1)
    for v in range(height):
        farthest, sums = np.zeros((rank + 1, width), np.uint16), np.zeros((6, width), np.float32)
        carried, guess, reach, seen = farthest[rank], sums[0], sums[1], sums[2]
        holes, total, squares = sums[3], sums[4], sums[5]
        for n in range(count):
            for u in range(width):
                carried[u] = samples[n, v, u]
            for r in range(rank):
                row = farthest[r]
                for u in range(width):
                    row[u], carried[u] = max(row[u], carried[u]), min(row[u], carried[u])
        for u in range(width):
            guess[u] = farthest[rank - 1, u]
            reach[u] = np.float32(0.05) / unit_m + np.float32(0.005) * unit_m * guess[u] * guess[u]
        for n in range(count):
            row = samples[n, v]
            for u in range(width):
                error = np.float32(row[u]) - guess[u]
                weight = one if abs(error) <= reach[u] else zero
                seen[u] += weight
                total[u] += weight * error
                squares[u] += weight * error * error
                holes[u] += one if row[u] == 0 else zero
        for u in range(width):
            if guess[u] > 0 and 2 * seen[u] >= holes[u]:
                mean = total[u] / seen[u]
                spread = np.sqrt(max(zero, squares[u] / seen[u] - mean * mean))
                depth[v, u] = guess[u] + mean + 0.5
                tolerance[v, u] = min(0.03 / unit_m + 0.01 * guess[u] + 3 * spread, _NO_LIMIT)
    return depth, tolerance


class Witnesses(NamedTuple):
    """Each of the room's voxels has one pixel that tells whether it is still there. These are one camera's, by tile."""

    pixels: NDArray[np.uint32]
    near: NDArray[np.uint16]  # of the background at each pixel, in a row so that they are quick to fetch
    far: NDArray[np.uint16]
    voxels: NDArray[np.int64]
    starts: NDArray[np.int64]  # where each tile's begin, and the end of the last

    @staticmethod
    def of(pixels: NDArray[np.int64], voxels: NDArray[np.int64], background: Background, grid: Grid) -> "Witnesses":
        i, j = np.divmod(voxels // LEVELS, grid.shape[1])
        tiles = i // TILE * (grid.shape[1] // TILE) + j // TILE
        order, counts = np.argsort(tiles, kind="stable"), np.bincount(tiles, minlength=math.prod(grid.shape) // TILE**2)
        pixels = pixels[order]
        limits = background.near.take(pixels), background.far.take(pixels)
        return Witnesses(pixels.astype(np.uint32), *limits, voxels[order], np.append(0, np.cumsum(counts)))


@dataclass(frozen=True)
class Room:
    grid: Grid
    views: Sequence[DepthView]
    backgrounds: Sequence[Background]
    columns: Columns
    witnesses: Sequence[Witnesses]

    @staticmethod
    def build(views: Sequence[DepthView], backgrounds: Sequence[Background], range_m: float) -> "Room":
        grid = Grid.covering(views, range_m)
        columns = grid.columns()
        witnesses = [
            Witnesses.of(*voxelise(background.depth, view, grid, columns, FLYING_JUMP), background, grid)
            for view, background in zip(views, backgrounds, strict=True)
        ]
        return Room(grid, views, backgrounds, columns, witnesses)
