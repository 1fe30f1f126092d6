"""People whose clothes return no depth: a head that floats over a hole in the readings."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.network import Predictions
from mmptrack.detection.depth.proposals import CELL, LEVEL, VOXELS, Peaks, nms
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M, top_of
from mmptrack.geometry.lens import pixel_of
from mmptrack.geometry.poses import Pose, move
from mmptrack.geometry.shapes import FIGURE
from mmptrack.jit import bare_kernel

_HEIGHTS_M = 0.9, 2.08  # of a crown, seated or standing
_HEAD_VOXELS = 30  # at least, near its peak
_HEAD_CELLS, _HEAD_LEVELS = 7, 10  # how far a head reaches from its peak, sideways and down
_APART_M = 0.4
_HOLE, _PAST = range(2)
_ROWS, _COLUMNS = 8, 3  # of probes on the trunk and the thighs
_NECK_M, _TRUNK_M, _HALF_WIDTH_M = 0.32, 0.7, 0.09
_LEAST_HOLE = 0.4  # of one camera's probes
_LEAST_SHARE = 0.75  # of the probes of all cameras that nothing hides
_SIGMA_M = 0.04


def find_dark_people(scene: Scene, peaks: Peaks) -> Predictions:
    """Among peaks that are part of nobody. The network does not see holes, so each gets an average figure."""
    heights_m = peaks[:, LEVEL] * VOXEL_M
    peaks = peaks[(_HEIGHTS_M[0] < heights_m) & (heights_m < _HEIGHTS_M[1]) & (peaks[:, VOXELS] >= _HEAD_VOXELS)]
    peaks = peaks[nms(peaks, _APART_M)]
    heads, counts = np.zeros((len(peaks), 4)), np.zeros((len(scene.depths), len(peaks), 2))
    _center(scene.changed.columns, peaks, heads)
    heads[:, CELL] += scene.room.grid.origin_m
    for view, room, depth, own in zip(scene.room.views, scene.room.backgrounds, scene.depths, counts, strict=True):
        if depth is not None and len(heads):
            camera = view.world_from_depth, view.depth_from_world, view.lens.parameters, view.unit_m
            _probe(heads, *camera, depth, room.depth, own)
    shares = counts[..., _HOLE].sum(axis=0) / counts.sum(axis=(0, 2)).clip(1)
    dark = (counts[..., _HOLE].max(axis=0) >= _LEAST_HOLE * _ROWS * _COLUMNS) & (shares >= _LEAST_SHARE)
    support = np.repeat(FIGURE[None] / np.float32(100), dark.sum(), axis=0)
    return Predictions(shares[dark].astype(np.float32), heads[dark].astype(np.float32), support, support * 0 + _SIGMA_M)


@bare_kernel
def _center(columns: NDArray[np.uint64], peaks: Peaks, heads: NDArray[np.float64]) -> None:
    """As `Bodies`, from the grid's origin: the mean of the cells round each peak that are nearly as high."""
    for n in range(len(peaks)):
        (i0, j0, level, _), count = peaks[n], 0
        for i in range(i0 - _HEAD_CELLS, i0 + _HEAD_CELLS + 1):
            for j in range(j0 - _HEAD_CELLS, j0 + _HEAD_CELLS + 1):
                if abs(top_of(columns[i, j, 0], columns[i, j, 1]) - level) < _HEAD_LEVELS:
                    heads[n, 0], heads[n, 1], count = heads[n, 0] + i + 0.5, heads[n, 1] + j + 0.5, count + 1
        heads[n, 0] *= VOXEL_M / max(1, count)
        heads[n, 1] *= VOXEL_M / max(1, count)
        heads[n, 3] = level * VOXEL_M


@bare_kernel
def _probe(
    heads: NDArray[np.float64],
    world_from_depth: Pose,
    depth_from_world: Pose,
    lens: NDArray[np.float64],
    unit_m: float,
    depth: NDArray[np.uint16],
    background: NDArray[np.uint16],
    counts: NDArray[np.float64],
) -> None:
    """Under each head, count the probes whose reading has vanished, and those with one that nothing hides."""
    for n in range(len(heads)):
        dx, dy = heads[n, 0] - world_from_depth[0, 3], heads[n, 1] - world_from_depth[1, 3]
        step = _HALF_WIDTH_M / np.hypot(dx, dy)
        for probe in range(_ROWS * _COLUMNS):
            row, aside = probe // _COLUMNS, probe % _COLUMNS - 1
            height_m = heads[n, 3] - _NECK_M - _TRUNK_M * row / _ROWS
            x, y, z = move(depth_from_world, heads[n, 0] - aside * step * dy, heads[n, 1] + aside * step * dx, height_m)
            u, v = pixel_of(x, y, z, lens)
            if 0 <= u < depth.shape[1] - 1 and 0 <= v < depth.shape[0] - 1:
                reading, usual = depth[int(v + 0.5), int(u + 0.5)], background[int(v + 0.5), int(u + 0.5)]
                counts[n, _HOLE] += reading == 0 and usual * unit_m > z
                counts[n, _PAST] += reading * unit_m > z - 0.3
