"""People whose clothes return no depth: a head that floats over a hole in the readings."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.network import NO_PREDICTIONS, Predictions
from mmptrack.detection.depth.proposals import CELL, CELL_X, CELL_Y, LEVEL, VOXELS, Peaks, nms
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M, Columns, top_of
from mmptrack.geometry.lens import pixel_of
from mmptrack.geometry.poses import Pose, move
from mmptrack.geometry.shapes import FIGURE, TOP, Bodies, X, Y
from mmptrack.jit import bare_kernel, kernel

_HEIGHTS_M = 1.12, 1.98  # of a head, seated or standing; the handle of a dark door is lower
_FEWEST_VOXELS = 30  # of a face
_HEAD_CELLS, _CLEAR_CELLS, _HEAD_LEVELS = 11, 18, 8  # nothing else as high lies between these distances from its peak
_STRAY_CELLS = 4
_APART_M = 0.4
_OFFSETS_M = 0.1 * (np.indices((3, 3, 1, 1)).reshape(4, -1).T - (1, 1, 0, 0))  # of the trunk from the peak
_HOLE, _SEEN, _HAIR = range(3)
_ROWS, _COLUMNS = 6, 3  # of probes on the trunk
_NECK_M, _TRUNK_M, _HALF_WIDTH_M = 0.3, 0.55, 0.1
_BESIDE_M = 0.7  # a body's hole ends this far to the side, and a window's does not
_SHADOW_M = 0.4  # a hole this near the line of sight to someone else may be theirs
_HAIR_M = 0.1
_LEAST_HOLE = 0.6  # of one camera's probes
_LEAST_SHARE = 0.75  # of the probes of all cameras that nothing hides
_SIGMA_M = 0.04


def find_dark_people(scene: Scene, peaks: Peaks, others: Bodies) -> Predictions:
    """Among peaks that are part of none of the others. The network sees no holes, so each gets an average figure."""
    peaks = nms(peaks, _APART_M)
    peaks = peaks[_are_heads(peaks, scene.room.columns, scene.changed.columns)]
    if not len(peaks):
        return NO_PREDICTIONS
    heads = np.column_stack([scene.room.grid.centers_m(peaks[:, CELL]), peaks[:, [LEVEL]] * (0, VOXEL_M)])
    bodies = heads[:, None] + _OFFSETS_M
    counts = np.zeros((len(scene.depths), *bodies.shape[:2], 3))
    for view, room, depth, own in zip(scene.room.views, scene.room.backgrounds, scene.depths, counts, strict=True):
        if depth is not None:
            camera = view.world_from_depth, view.depth_from_world, view.lens.parameters, view.unit_m
            _probe(bodies.reshape(-1, 4), others, *camera, depth, room.depth, own.reshape(-1, 3))
    holes, seen, hair = np.moveaxis(counts.sum(axis=0), -1, 0)
    shares = holes / (holes + seen).clip(1)
    shares *= (counts[..., _HOLE].max(axis=0) >= _LEAST_HOLE * _ROWS * _COLUMNS) & (shares >= _LEAST_SHARE)
    bodies[..., TOP] += _HAIR_M * (hair > 0)
    dark = shares.any(axis=1)
    weights = (shares * holes**4)[dark]
    mean = (bodies[dark] * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    support = np.repeat(FIGURE[None] / 100, len(mean), axis=0)
    fields = shares[dark].max(axis=1), mean, support, np.full_like(support, _SIGMA_M)
    return Predictions(*(field.astype(np.float32) for field in fields))


@kernel
def _are_heads(peaks: Peaks, room: Columns, changed: Columns) -> NDArray[np.bool_]:
    """Which peaks are of a head's height and size, and stand free, unlike the edge of a door or a patch of a wall."""
    heads = np.zeros(len(peaks), np.bool_)
    for n in range(len(peaks)):
        level, strays = peaks[n, LEVEL], 0
        if not (_HEIGHTS_M[0] < level * VOXEL_M < _HEIGHTS_M[1] and peaks[n, VOXELS] >= _FEWEST_VOXELS):
            continue
        for di in range(-_CLEAR_CELLS, _CLEAR_CELLS + 1):
            for dj in range(-_CLEAR_CELLS, _CLEAR_CELLS + 1):
                i, j = peaks[n, CELL_X] + di, peaks[n, CELL_Y] + dj
                if _HEAD_CELLS**2 < di * di + dj * dj <= _CLEAR_CELLS**2:
                    strays += top_of(changed[i, j, 0], changed[i, j, 1]) > level - _HEAD_LEVELS
                elif di * di + dj * dj <= _HEAD_CELLS**2:
                    strays += (room[i, j, level // 64] >> np.uint64(level % 64)) & np.uint64(1) != 0
        heads[n] = strays <= _STRAY_CELLS
    return heads


@bare_kernel
def _readings_at(
    x: float, y: float, z: float, m: Pose, p: NDArray[np.float64], depth: NDArray[np.uint16], usual: NDArray[np.uint16]
) -> tuple[float, float, float]:
    """A world point's depth, and the frame's and the background's reading in its direction, or -1."""
    x, y, z = move(m, x, y, z)
    u, v = pixel_of(x, y, z, p)
    if not (0 <= u < depth.shape[1] - 1 and 0 <= v < depth.shape[0] - 1):
        return z, -1.0, -1.0
    return z, float(depth[int(v + 0.5), int(u + 0.5)]), float(usual[int(v + 0.5), int(u + 0.5)])


@bare_kernel
def _probe(
    bodies: Bodies,
    others: Bodies,
    world_from_depth: Pose,
    m: Pose,
    lens: NDArray[np.float64],
    unit_m: float,
    depth: NDArray[np.uint16],
    background: NDArray[np.uint16],
    counts: NDArray[np.float64],
) -> None:
    """Count each trunk's probes that lie in a hole, and those with a reading that is not from something in front."""
    for n in range(len(bodies)):
        x, y, top = bodies[n, X], bodies[n, Y], bodies[n, TOP]
        dx, dy = y - world_from_depth[1, 3], world_from_depth[0, 3] - x
        free = math.hypot(dx, dy) > world_from_depth[2, 3] - top  # from above, the head hides the trunk
        dx, dy = dx / math.hypot(dx, dy), dy / math.hypot(dx, dy)  # across the line of sight
        for other in range(len(others)):
            ox, oy = others[other, X] - x, others[other, Y] - y
            free &= abs(ox * dx + oy * dy) > _SHADOW_M or oy * dx - ox * dy > _SHADOW_M
        for row in range(_ROWS):
            height_m, bounded = top - _NECK_M - _TRUNK_M * row / _ROWS, False
            for aside in (-_BESIDE_M, _BESIDE_M):
                bounded |= _readings_at(x + aside * dx, y + aside * dy, height_m, m, lens, depth, background)[1] > 0
            for aside in (-_HALF_WIDTH_M, 0.0, _HALF_WIDTH_M):
                z, reading, usual = _readings_at(x + aside * dx, y + aside * dy, height_m, m, lens, depth, background)
                # The hole of someone who stays for long becomes part of the background.
                counts[n, _HOLE] += free and reading == 0 and (usual * unit_m > z - 0.3 or (usual == 0 and bounded))
                counts[n, _SEEN] += reading * unit_m > z - 0.3
        z, reading, usual = _readings_at(x, y, top + _HAIR_M / 2, m, lens, depth, background)
        counts[n, _HAIR] = reading == 0 and usual * unit_m > z
