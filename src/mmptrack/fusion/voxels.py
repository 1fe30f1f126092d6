"""Depth pixels to binary voxels. A floor cell's column of 128 voxels is two 64-bit words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from mmptrack.errors import MmptrackError
from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose
from mmptrack.jit import kernel

VOXEL_M = 0.02
LEVELS = 128
MARGIN = 64  # empty cells round the grid, so that windows need no bounds checks
MAX_SIDE_M = 100.0
_BELOW_FLOOR = 5.0  # levels; noise puts half of the floor's readings under it

Columns = NDArray[np.uint64]
"""(x cells, y cells, 2); bit z of a column is the voxel z levels above the floor."""


@dataclass(frozen=True)
class DepthView:
    lens: Lens
    world_from_depth: Pose
    unit_m: float = 0.001


@dataclass(frozen=True)
class Grid:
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
        low = (np.floor(points.min(axis=0) / VOXEL_M / 16) - 1).astype(int) * 16 - MARGIN
        high = (np.ceil(points.max(axis=0) / VOXEL_M / 16) + 1).astype(int) * 16 + MARGIN
        return Grid((low[0] * VOXEL_M, low[1] * VOXEL_M), (int(high[0] - low[0]), int(high[1] - low[1])))

    def columns(self) -> Columns:
        return np.zeros((*self.shape, 2), np.uint64)

    def cells(self, xy_m: NDArray[np.floating]) -> NDArray[np.int64]:
        """The cells of points (n, 2), kept inside the margin."""
        cells = np.floor((xy_m - self.origin_m) / VOXEL_M).astype(np.int64)
        return np.minimum(np.maximum(cells, MARGIN), (self.shape[0] - MARGIN, self.shape[1] - MARGIN))

    def centers_m(self, cells: NDArray[np.int64]) -> NDArray[np.float64]:
        return (cells + 0.5) * VOXEL_M + self.origin_m

    def from_depth(self, view: DepthView) -> NDArray[np.float64]:
        """The 3 x 4 matrix from a point in the sensor's own units to fractional voxel indices."""
        matrix = view.world_from_depth[:3] * [view.unit_m, view.unit_m, view.unit_m, 1]
        matrix[:2, 3] -= self.origin_m
        return matrix / VOXEL_M


@kernel
def voxel_of(depth: float, x: float, y: float, m: NDArray[np.float64], nx: int, ny: int) -> tuple[int, int, int]:
    """The voxel of the reading on the ray (x, y, 1); its level is -1 outside the grid."""
    i = depth * (m[0, 0] * x + m[0, 1] * y + m[0, 2]) + m[0, 3]
    j = depth * (m[1, 0] * x + m[1, 1] * y + m[1, 2]) + m[1, 3]
    k = depth * (m[2, 0] * x + m[2, 1] * y + m[2, 2]) + m[2, 3]
    if -_BELOW_FLOOR < k < LEVELS and MARGIN <= i < nx - MARGIN and MARGIN <= j < ny - MARGIN:
        return int(i), int(j), max(0, int(k))
    return 0, 0, -1


@kernel
def bit_of(level: int) -> np.uint64:
    return np.uint64(1) << np.uint64(level & 63)


@kernel
def top_of(low: np.uint64, high: np.uint64) -> int:
    """The number of levels up to and including a column's highest voxel."""
    return 128 - np.int64(leading_zeros(high)) if high else 64 - np.int64(leading_zeros(low))  # type: ignore[return-value]


@kernel
def byte_counts(word: np.uint64) -> np.uint64:
    """Each byte of the result counts the voxels in that byte: a band of 16 cm."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    return (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)


@kernel
def count_of(low: np.uint64, high: np.uint64) -> int:
    return np.int64(((byte_counts(low) + byte_counts(high)) * np.uint64(0x0101010101010101)) >> np.uint64(56))  # type: ignore[return-value]


@kernel
def is_flying(depth: NDArray[np.uint16], v: int, u: int, jump: float) -> bool:
    """Whether a reading is far from both of its neighbours along a row or a column, like a mix of two surfaces."""
    height, width = depth.shape
    here = np.int32(depth[v, u])
    limit = jump * here
    if 0 < u < width - 1 and min(abs(here - depth[v, u - 1]), abs(here - depth[v, u + 1])) > limit:
        return True
    return 0 < v < height - 1 and min(abs(here - depth[v - 1, u]), abs(here - depth[v + 1, u])) > limit


@kernel
def _voxelise(
    depth: NDArray[np.uint16], rays: NDArray[np.float32], m: NDArray[np.float64], jump: float, columns: Columns
) -> NDArray[np.bool_]:
    first = np.zeros(depth.shape, np.bool_)
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            if depth[v, u] == 0 or is_flying(depth, v, u, jump):
                continue
            i, j, k = voxel_of(depth[v, u], rays[v, u, 0], rays[v, u, 1], m, columns.shape[0], columns.shape[1])
            if k >= 0:
                first[v, u] = not columns[i, j, k >> 6] & bit_of(k)
                columns[i, j, k >> 6] |= bit_of(k)
    return first


def voxelise(
    depth: NDArray[np.uint16], view: DepthView, grid: Grid, columns: Columns, jump: float = math.inf
) -> NDArray[np.bool_]:
    """Set the voxel of each reading that is not flying, and return which pixels were the first to set theirs."""
    return _voxelise(depth, view.lens.rays, grid.from_depth(view), jump, columns)


@kernel
def height_map(columns: Columns) -> NDArray[np.float32]:
    """The paper's top-down map: the top of each cell's highest voxel, in metres."""
    heights = np.zeros(columns.shape[:2], np.float32)
    for i in range(columns.shape[0]):
        for j in range(columns.shape[1]):
            heights[i, j] = top_of(columns[i, j, 0], columns[i, j, 1]) * VOXEL_M
    return heights
