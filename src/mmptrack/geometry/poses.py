"""Rigid transforms as 4 x 4 matrices, named `a_from_b`."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmptrack.jit import bare_kernel

Pose = NDArray[np.float64]


def make_pose(rotation: ArrayLike, translation: ArrayLike) -> Pose:
    pose = np.eye(4)
    pose[:3, :3] = rotation
    pose[:3, 3] = np.ravel(translation)
    return pose


def pose_of_vectors(rotation_vector: ArrayLike, translation: ArrayLike = (0, 0, 0)) -> Pose:
    """The rotation vector is its axis times its angle in radians."""
    return make_pose(cv2.Rodrigues(np.asarray(rotation_vector, float))[0], translation)


def invert(a_from_b: Pose) -> Pose:
    rotation = a_from_b[:3, :3].T
    return make_pose(rotation, -rotation @ a_from_b[:3, 3])


def transform(a_from_b: Pose, points_b: ArrayLike) -> NDArray[np.float64]:
    """Move points of shape (..., 3)."""
    return np.asarray(points_b) @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def nearest_rotation(matrix: ArrayLike) -> NDArray[np.float64]:
    u, _, vt = np.linalg.svd(np.asarray(matrix, float))
    return u @ np.diag([1, 1, np.linalg.det(u @ vt)]) @ vt


def angle_between_deg(a: Pose, b: Pose) -> float:
    """The angle of the rotation that turns one pose into the other."""
    chord = np.linalg.norm(a[:3, :3] - b[:3, :3]) / np.sqrt(8)
    return float(np.degrees(2 * np.arcsin(min(1.0, float(chord)))))


def look_at(eye: ArrayLike, target: ArrayLike) -> Pose:
    """`world_from_camera` of an unrolled camera. Looking straight down, its x is the world's X."""
    forward = np.subtract(target, eye, dtype=float)
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, [0, 0, 1])
    right = right / np.linalg.norm(right) if np.linalg.norm(right) > 1e-9 else np.array([1.0, 0, 0])
    return make_pose(np.column_stack([right, np.cross(forward, right), forward]), eye)


@bare_kernel
def move(a_from_b: Pose, x: float, y: float, z: float) -> tuple[float, float, float]:
    """`transform` for one point, inside other kernels."""
    m = a_from_b
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )
