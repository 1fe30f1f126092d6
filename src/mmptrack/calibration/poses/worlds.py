"""Two calibrations of one rig may have other origins and axes. The cameras that stayed put tell how they relate."""

import math
from collections.abc import Sequence

import numpy as np

from mmptrack.geometry.poses import Pose, invert, pose_of_vectors, transform

UNMOVED_M = 0.05
_IN_VIEW_M = np.array([[0, 0, 0], [-1.5, 0, 3], [1.5, 0, 3]])


def misplacement_m(a: Pose, b: Pose) -> float:
    """How far apart two poses of a camera put itself and what it sees."""
    return float(np.linalg.norm(transform(a, _IN_VIEW_M) - transform(b, _IN_VIEW_M), axis=1).mean())


def common_world(poses: Sequence[tuple[Pose, Pose]]) -> Pose:
    """`earlier_from_later`, along the floor, from each camera's earlier and later pose."""

    def cost(earlier_from_later: Pose) -> float:
        return sum(min(2 * UNMOVED_M, misplacement_m(then, earlier_from_later @ now)) for then, now in poses)

    return min((_on_floor(*pair) for pair in poses), key=cost)


def floor_motion(angle: float, shift_m: complex) -> Pose:
    """A turn about the vertical, then a shift by x + iy."""
    return pose_of_vectors([0, 0, angle], [shift_m.real, shift_m.imag, 0])


def _on_floor(then: Pose, now: Pose) -> Pose:
    """The motion that takes a camera nearest to where it stood."""
    turn = (then @ invert(now))[:2, :2]
    angle = math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
    return floor_motion(angle, complex(*then[:2, 3]) - np.exp(1j * angle) * complex(*now[:2, 3]))
