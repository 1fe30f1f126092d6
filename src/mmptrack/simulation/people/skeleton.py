"""The one skeleton of every body. At rest it faces +X, its left is +Y, and its limbs hang straight down."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

Array = NDArray[np.floating]
Pose = Array
"""(BONES, 3): each bone's rotation vector relative to its parent, in the axes of the rest pose."""

PELVIS, WAIST, RIBS, CHEST, NECK, HEAD = range(6)
# Pairs are (left, right).
COLLAR, ARM, FOREARM, HAND, THIGH, SHIN, FOOT = ([bone, bone + 7] for bone in range(6, 13))
PARENTS = (-1, 0, 1, 2, 3, 4, 3, 6, 7, 8, 0, 10, 11, 3, 13, 14, 15, 0, 17, 18)
BONES = len(PARENTS)
ARMS = COLLAR + ARM + FOREARM + HAND
_OTHER_SIDE = [*range(6), *range(13, 20), *range(6, 13)]


def mirrored(poses: Pose) -> Pose:
    """Left for right, in one pose or many."""
    return poses[..., _OTHER_SIDE, :] * np.array([-1, 1, -1])


def articulate(rest_joints: Array, pose: Pose) -> tuple[Array, Array]:
    """Each bone's rotation (BONES, 3, 3) and joint (BONES, 3), with the pelvis left where it was."""
    rotations = Rotation.from_rotvec(pose).as_matrix()
    joints = rest_joints.astype(float)
    offsets = joints - joints[list(PARENTS)]
    for bone, parent in enumerate(PARENTS[1:], 1):
        joints[bone] = joints[parent] + rotations[parent].dot(offsets[bone])
        rotations[bone] = rotations[parent].dot(rotations[bone])
    return rotations, joints


def skin(vertices: Array, weights: Array, rest_joints: Array, pose: Pose) -> tuple[Array, Array]:
    """Posed vertices (V, 3) and joints, by linear blend skinning with weights (V, BONES)."""
    rotations, joints = articulate(rest_joints, pose)
    shifts = joints - np.einsum("bij,bj->bi", rotations, rest_joints)
    blended = weights @ np.concatenate([rotations.reshape(BONES, 9), shifts], axis=1).astype(np.float32)
    return np.einsum("vij,vj->vi", blended[:, :9].reshape(-1, 3, 3), vertices) + blended[:, 9:], joints


def torso_middle(joints: Array) -> Array:
    """Midway between the centre of the hips and the centre of the shoulders."""
    return joints[THIGH + ARM].mean(axis=0)
