"""People whose clothes return no depth: a head that floats over a hole in the readings."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.detection.depth.network import Predictions
from mmptrack.detection.depth.proposals import CELL, LEVEL, Peaks, nms
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import VOXEL_M
from mmptrack.geometry.lens import pixel_of
from mmptrack.geometry.poses import Pose, move
from mmptrack.geometry.shapes import DIRECTIONS, FIGURE, SLICES, TOP, XY, Bodies, X, Y
from mmptrack.jit import bare_kernel

_HEIGHTS_M = 0.9, 1.98  # of a head, seated or standing
_APART_M = 0.4
_OFFSETS_M = 0.1 * (np.indices((3, 3)).reshape(2, -1).T - 1)  # of the trunk from the peak, which may be just a face
_HOLE, _SEEN, _HAIR = range(3)
_ROWS, _COLUMNS = 6, 3  # of probes on the trunk
_NECK_M, _TRUNK_M, _HALF_WIDTH_M = 0.3, 0.55, 0.1
_BESIDE_M = 0.7  # a body's hole ends this far to the side, and a window's does not
_HAIR_M = 0.1
_LEAST_HOLE = 0.6  # of one camera's probes
_LEAST_SHARE = 0.75  # of the probes of all cameras that nothing hides
_SIGMA_M = 0.04


def find_dark_people(scene: Scene, peaks: Peaks) -> Predictions:
    """Among peaks that are part of nobody. The network does not see holes, so each gets an average figure."""
    heights_m = peaks[:, LEVEL] * VOXEL_M
    peaks = peaks[(_HEIGHTS_M[0] < heights_m) & (heights_m < _HEIGHTS_M[1])]
    peaks = peaks[nms(peaks, _APART_M)]
    bodies = np.zeros((len(peaks), len(_OFFSETS_M), 4))
    bodies[..., XY], bodies[..., TOP] = (
        scene.room.grid.centers_m(peaks[:, None, CELL]) + _OFFSETS_M,
        peaks[:, [LEVEL]] * VOXEL_M,
    )
    counts = np.zeros((len(scene.depths), *bodies.shape[:2], 3))
    for view, room, depth, own in zip(scene.room.views, scene.room.backgrounds, scene.depths, counts, strict=True):
        if depth is not None and len(peaks):
            camera = view.world_from_depth, view.depth_from_world, view.lens.parameters, view.unit_m
            _probe(bodies.reshape(-1, 4), *camera, depth, room.depth, own.reshape(-1, 3))
    holes, seen, hair = np.moveaxis(counts.sum(axis=0), -1, 0)
    shares = holes / (holes + seen).clip(1)
    fits = (counts[..., _HOLE].max(axis=0) >= _LEAST_HOLE * _ROWS * _COLUMNS) & (shares >= _LEAST_SHARE)
    bodies[..., TOP] += _HAIR_M * (hair > 0)
    dark = fits.any(axis=1)
    weights = (fits * shares * holes**4)[dark]
    mean = (bodies[dark] * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    support = np.repeat(FIGURE[None] / np.float32(100), len(mean), axis=0)
    sigma = np.full((len(mean), SLICES, DIRECTIONS), _SIGMA_M, np.float32)
    return Predictions((fits * shares)[dark].max(axis=1).astype(np.float32), mean.astype(np.float32), support, sigma)


@bare_kernel
def _readings_at(
    x: float,
    y: float,
    z: float,
    m: Pose,
    lens: NDArray[np.float64],
    depth: NDArray[np.uint16],
    usual: NDArray[np.uint16],
) -> tuple[float, float, float]:
    """A world point's depth, and the frame's and the background's reading in its direction, or -1."""
    x, y, z = move(m, x, y, z)
    u, v = pixel_of(x, y, z, lens)
    if not (0 <= u < depth.shape[1] - 1 and 0 <= v < depth.shape[0] - 1):
        return z, -1.0, -1.0
    return z, float(depth[int(v + 0.5), int(u + 0.5)]), float(usual[int(v + 0.5), int(u + 0.5)])


@bare_kernel
def _probe(
    bodies: Bodies,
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
        dx, dy = dx / math.hypot(dx, dy), dy / math.hypot(dx, dy)
        for row in range(_ROWS):
            height_m, bounded = top - _NECK_M - _TRUNK_M * row / _ROWS, True
            for aside in (-_BESIDE_M, _BESIDE_M):
                bounded &= _readings_at(x + aside * dx, y + aside * dy, height_m, m, lens, depth, background)[1] > 0
            for aside in (-_HALF_WIDTH_M, 0.0, _HALF_WIDTH_M):
                z, reading, usual = _readings_at(x + aside * dx, y + aside * dy, height_m, m, lens, depth, background)
                # The hole of someone who stays for long becomes part of the background.
                counts[n, _HOLE] += reading == 0 and (usual * unit_m > z - 0.3 or (usual == 0 and bounded))
                counts[n, _SEEN] += reading * unit_m > z - 0.3
        z, reading, usual = _readings_at(x, y, top + _HAIR_M / 2, m, lens, depth, background)
        counts[n, _HAIR] = reading == 0 and usual * unit_m > z
