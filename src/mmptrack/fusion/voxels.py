"""Depth pixels to binary voxels. A floor cell's column of 128 voxels is two 64-bit words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.view import DepthView, is_flying, point_of
from mmptrack.errors import MmptrackError
from mmptrack.geometry.poses import move
from mmptrack.jit import bare_kernel, kernel, leading_zeros

VOXEL_M = 0.02
LEVELS = 128
TILE = 16  # cells a side; a grid is made of whole tiles
MARGIN = 64  # empty cells round the grid, so that windows need no bounds checks
MAX_SIDE_M = 100.0
_BELOW_FLOOR = 5.0  # levels; noise puts half of the floor's readings under it
_BATCH = 512

Columns = NDArray[np.uint64]
"""(x cells, y cells, 2); bit z of a column is the voxel z levels above the floor.

A voxel's index is that of its bit in the flattened array.
"""


class Grid(NamedTuple):
    origin_m: tuple[float, float]  # the corner of cell (0, 0)
    shape: tuple[int, int]

    @staticmethod
    def covering(views: Sequence[DepthView], range_m: float) -> "Grid":
        """The floor over which the cameras can see anything at a person's height."""
        ends = []
        for view in views:
            eye = view.world_from_depth[:3, 3]
            rays = view.lens.rays[::8, ::8].reshape(-1, 3) @ view.world_from_depth[:3, :3].T
            rays = rays[np.isfinite(rays[:, 0])]
            with np.errstate(divide="ignore", invalid="ignore"):
                leaving = (np.where(rays[:, 2] < 0, 0, LEVELS * VOXEL_M) - eye[2]) / rays[:, 2]
            reach = np.clip(np.nan_to_num(leaving), 0, range_m / np.linalg.norm(rays[:, :2], axis=1).clip(1))
            ends += [eye[None, :2], eye[:2] + rays[:, :2] * reach[:, None]]
        points = np.concatenate(ends)
        if np.ptp(points, axis=0).max() > MAX_SIDE_M:
            raise MmptrackError(
                f"The cameras cover more than the limit of {MAX_SIDE_M:g} m a side. Is the calibration in metres?"
            )
        low = (np.floor(points.min(axis=0) / VOXEL_M / TILE) - 1).astype(int) * TILE - MARGIN
        high = (np.ceil(points.max(axis=0) / VOXEL_M / TILE) + 1).astype(int) * TILE + MARGIN
        return Grid((float(low[0] * VOXEL_M), float(low[1] * VOXEL_M)), (int(high[0] - low[0]), int(high[1] - low[1])))

    def columns(self) -> Columns:
        return np.zeros((*self.shape, 2), np.uint64)

    def cells(self, xy_m: NDArray[np.floating]) -> NDArray[np.int64]:
        """`cell_of` for points (n, 2)."""
        return _cells(self, np.ascontiguousarray(xy_m, float))

    def centers_m(self, cells: NDArray[np.int64]) -> NDArray[np.float64]:
        return (cells + 0.5) * VOXEL_M + self.origin_m

    def from_depth(self, view: DepthView) -> NDArray[np.float64]:
        """The 3 x 4 matrix from a point in the sensor's own units to fractional voxel indices."""
        matrix = view.world_from_depth[:3] * [view.unit_m, view.unit_m, view.unit_m, 1]
        matrix[:2, 3] -= self.origin_m
        return matrix / VOXEL_M


@bare_kernel
def cell_of(grid: Grid, x_m: float, y_m: float) -> tuple[int, int]:
    """Kept inside the margin."""
    i, j = math.floor((x_m - grid.origin_m[0]) / VOXEL_M), math.floor((y_m - grid.origin_m[1]) / VOXEL_M)
    return min(max(i, MARGIN), grid.shape[0] - MARGIN), min(max(j, MARGIN), grid.shape[1] - MARGIN)


@kernel
def _cells(grid: Grid, xy_m: NDArray[np.float64]) -> NDArray[np.int64]:
    cells = np.empty(xy_m.shape, np.int64)
    for n in range(len(cells)):
        cells[n, 0], cells[n, 1] = cell_of(grid, xy_m[n, 0], xy_m[n, 1])
    return cells


@bare_kernel
def bit_of(level: int) -> np.uint64:
    return np.uint64(1) << np.uint64(level & 63)


@bare_kernel
def center_of(voxel: int, columns: int) -> tuple[float, float, float]:
    """From the origin of a grid with that many cells along Y."""
    cell = np.uint32(voxel // LEVELS)
    i = cell // np.uint32(columns)
    return (i + 0.5) * VOXEL_M, (cell - i * np.uint32(columns) + 0.5) * VOXEL_M, (voxel % LEVELS + 0.5) * VOXEL_M


@bare_kernel
def top_of(low: np.uint64, high: np.uint64) -> int:
    """The number of levels up to and including a column's highest voxel."""
    return 128 - np.int64(leading_zeros(high)) if high else 64 - np.int64(leading_zeros(low))  # type: ignore[return-value]


@bare_kernel
def byte_counts(word: np.uint64) -> np.uint64:
    """A population count of each byte, which is a band of 16 cm."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    return (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)


@bare_kernel
def count_of(low: np.uint64, high: np.uint64) -> int:
    return np.int64(((byte_counts(low) + byte_counts(high)) * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@kernel
def to_voxels(
    pixels: NDArray[np.int64],
    readings: NDArray[np.uint16],
    rays: NDArray[np.int32],
    width: int,
    m: NDArray[np.float64],
    jump: float,
    nx: int,
    ny: int,
) -> None:
    """`locate`, for kernels.

    Of the three loops, the first is short, so that the processor waits for many rays' memory at once, and the last
    becomes vector instructions.
    """
    own, depths = np.empty(_BATCH, np.int32), np.empty(_BATCH)
    for start in range(0, len(pixels), _BATCH):
        batch = pixels[start : start + _BATCH]
        for n in range(len(batch)):
            own[n] = rays[np.uint64(batch[n])]
        for n in range(len(batch)):
            depths[n] = readings[np.uint64(batch[n])] * (math.nan if is_flying(readings, batch[n], width, jump) else 1)
        for n in range(len(batch)):
            i, j, k = move(m, *point_of(own[n], depths[n]))
            on_grid = (i >= MARGIN) & (i < nx - MARGIN) & (j >= MARGIN) & (j < ny - MARGIN)
            inside = on_grid & (k > -_BELOW_FLOOR) & (k < LEVELS)
            batch[n] = (np.int32(i) * ny + np.int32(j)) * LEVELS + np.int32(max(0.0, k)) if inside else -1


def locate(
    pixels: NDArray[np.int64], depth: NDArray[np.uint16], view: DepthView, grid: Grid, jump: float = math.inf
) -> None:
    """Turn indices into the flattened picture into indices of voxels, in place; -1 if outside the grid or flying."""
    to_voxels(pixels, depth.ravel(), view.packed_rays, depth.shape[1], grid.from_depth(view), jump, *grid.shape)


def voxelise(
    depth: NDArray[np.uint16], view: DepthView, grid: Grid, columns: Columns, jump: float = math.inf
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Set the voxel of each reading. Returns the pixels that were the first to set theirs, and those voxels."""
    pixels = np.flatnonzero(depth.ravel() > 0)
    voxels = pixels.copy()
    locate(voxels, depth, view, grid, jump)
    count = _set_new(columns.ravel(), pixels, voxels)
    return pixels[:count].copy(), voxels[:count].copy()


@bare_kernel
def _set_new(words: NDArray[np.uint64], pixels: NDArray[np.int64], voxels: NDArray[np.int64]) -> int:
    """Moves the pixels that set a new voxel to the front, and counts them."""
    count = 0
    for n in range(len(voxels)):
        if voxels[n] >= 0 and not words[voxels[n] // 64] & bit_of(voxels[n]):
            words[voxels[n] // 64] |= bit_of(voxels[n])
            pixels[count], voxels[count] = pixels[n], voxels[n]
            count += 1
    return count
