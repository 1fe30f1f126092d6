"""Two detections on one body, found by their readings: each reading belongs to one person at most."""

import math

import numpy as np
from numpy.typing import NDArray

from mmptrack.depth.ownership import distance_to_body_m
from mmptrack.fusion.scene import Scene
from mmptrack.fusion.voxels import center_of
from mmptrack.geometry.poses import Pose
from mmptrack.geometry.shapes import Bodies, X, Y
from mmptrack.jit import bare_kernel, kernel

_RIVAL_M, _RIVAL_M_PER_M = 0.25, 0.08  # bodies farther apart share few readings, at that range from a camera
_REACH_M = 0.06
_LEAST_OWN = 0.3  # of its readings, the share that no better body explains
_STEP = 7  # a sample of the readings is enough


def find_doubles(
    scene: Scene, bodies: Bodies, support: NDArray[np.float32], scores: NDArray[np.float32]
) -> NDArray[np.bool_]:
    """Which bodies have hardly a changed reading that a better one does not explain too."""
    doubles = np.zeros(len(bodies), bool)
    rivals = _rivals(bodies, scene.room.eyes_m)
    if not len(rivals):
        return doubles
    origin_m, claims = np.array(scene.room.grid.origin_m), []
    for view, voxels in zip(scene.room.views, scene.new_voxels, strict=True):
        claims.append(np.zeros((len(rivals), len(voxels[::_STEP])), bool))
        place = scene.room.grid.shape[1], origin_m, view.world_from_depth
        _claim(voxels[::_STEP].copy(), *place, bodies[rivals], support[rivals], claims[-1])
    claimed = np.concatenate(claims, axis=1)
    counts, taken = np.count_nonzero(claimed, axis=1), np.zeros(claimed.shape[1], bool)
    for n in np.argsort(-scores[rivals] * counts, kind="stable"):
        doubles[rivals[n]] = np.count_nonzero(claimed[n] & ~taken) < _LEAST_OWN * counts[n]
        taken |= claimed[n] & ~doubles[rivals[n]]
    return doubles


@kernel
def _rivals(bodies: Bodies, eyes_m: NDArray[np.float64]) -> NDArray[np.int64]:
    """The rows of those that are near another."""
    rivals, count = np.empty(len(bodies), np.int64), 0
    for n in range(len(bodies)):
        x, y, range_m, near = bodies[n, X], bodies[n, Y], math.inf, 0
        for eye in eyes_m:
            range_m = min(range_m, math.hypot(x - eye[X], y - eye[Y]))
        for other in bodies:
            near += math.hypot(x - other[X], y - other[Y]) < _RIVAL_M + _RIVAL_M_PER_M * range_m
        rivals[count], count = n, count + (near > 1)
    return rivals[:count]


@bare_kernel
def _claim(
    voxels: NDArray[np.int64],
    columns: int,
    origin_m: NDArray[np.float64],
    world_from_depth: Pose,
    bodies: Bodies,
    support: NDArray[np.float32],
    claims: NDArray[np.bool_],
) -> None:
    for n in range(len(voxels)):
        x, y, z = center_of(voxels[n], columns)
        for p in range(len(bodies) if voxels[n] >= 0 else 0):
            distance = distance_to_body_m(x + origin_m[0], y + origin_m[1], z, world_from_depth, bodies[p], support[p])
            claims[p, n] = distance < _REACH_M
