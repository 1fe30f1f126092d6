"""The empty room: every depth camera's background, as voxels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.background import Background
from mmptrack.depth.view import FLYING_JUMP, DepthView
from mmptrack.fusion.voxels import LEVELS, TILE, Columns, Grid, voxelise


class VoxelPixels(NamedTuple):
    """Each of the room's voxels has one pixel that tells whether it is still there. These are one camera's, by tile."""

    pixels: NDArray[np.uint32]
    near: NDArray[np.uint16]  # of the background at each pixel, in a row so that they are quick to fetch
    far: NDArray[np.uint16]
    voxels: NDArray[np.int64]
    starts: NDArray[np.int64]  # where each tile's begin, and the end of the last

    @staticmethod
    def of(pixels: NDArray[np.int64], voxels: NDArray[np.int64], background: Background, grid: Grid) -> "VoxelPixels":
        i, j = np.divmod(voxels // LEVELS, grid.shape[1])
        tiles = i // TILE * (grid.shape[1] // TILE) + j // TILE
        order, counts = np.argsort(tiles, kind="stable"), np.bincount(tiles, minlength=math.prod(grid.shape) // TILE**2)
        pixels = pixels[order]
        limits = background.near.take(pixels), background.far.take(pixels)
        return VoxelPixels(pixels.astype(np.uint32), *limits, voxels[order], np.append(0, np.cumsum(counts)))


@dataclass(frozen=True)
class Room:
    grid: Grid
    views: Sequence[DepthView]
    backgrounds: Sequence[Background]
    columns: Columns
    voxel_pixels: Sequence[VoxelPixels]

    @cached_property
    def eyes_m(self) -> NDArray[np.float64]:
        """Where each camera is."""
        return np.array([view.world_from_depth[:3, 3] for view in self.views])

    @staticmethod
    def build(views: Sequence[DepthView], backgrounds: Sequence[Background], range_m: float) -> "Room":
        grid = Grid.covering(views, range_m)
        columns = grid.columns()
        voxel_pixels = [
            VoxelPixels.of(*voxelise(background.depth, view, grid, columns, FLYING_JUMP), background, grid)
            for view, background in zip(views, backgrounds, strict=True)
        ]
        return Room(grid, views, backgrounds, columns, voxel_pixels)
