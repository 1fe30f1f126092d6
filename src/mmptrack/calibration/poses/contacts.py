"""Point-to-plane least squares: every measurement says that points of one frame lie on planes of another.

That covers a marker's corner on the planes through its ray, depth on a marker or on the floor, and one cloud on
another. Unlike g2o's bindings, this handles thousands of depth points at once and gives the covariance.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.planes import Points
from mmptrack.geometry.poses import Pose, invert, make_pose, transform

WORLD = "world"  # the frame that stays fixed
FREEDOMS = 7  # shift, turn about the frame's origin, and the logarithm of its scale


@dataclass(frozen=True)
class PlaneContact:
    a: Hashable
    b: Hashable
    points_a: Points  # (n, 3)
    planes_b: NDArray[np.float64]  # (n, 4) or (4,)
    noise: NDArray[np.float64] | float  # residuals of a few times this count less and less
    weight: NDArray[np.float64] | float = 1.0  # below 1 where rows share their errors


@dataclass(frozen=True)
class Frames:
    poses: Mapping[Hashable, Pose]  # `world_from_frame`
    scales: Mapping[Hashable, float]  # by which the points of some frames are multiplied

    def slot(self, key: Hashable) -> NDArray[np.intp]:
        return list(self.poses).index(key) * FREEDOMS + np.arange(FREEDOMS)

    def residuals(self, contact: PlaneContact) -> NDArray[np.float64]:
        b_from_a = invert(self.poses[contact.b]) @ self.poses[contact.a]
        points_b = transform(b_from_a, contact.points_a * self.scales.get(contact.a, 1.0))
        return np.sum(points_b * contact.planes_b[..., :3], axis=1) + contact.planes_b[..., 3]

    def normal_equations(self, contacts: Iterable[PlaneContact]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The information matrix and the gradient."""
        size = len(self.poses) * FREEDOMS
        information, gradient = np.zeros((size, size)), np.zeros(size)
        starts = {key: index * FREEDOMS for index, key in enumerate(self.poses)}
        for contact in contacts:
            pose_a, pose_b = self.poses[contact.a], self.poses[contact.b]
            arms = contact.points_a * self.scales.get(contact.a, 1.0) @ pose_a[:3, :3].T
            normals = np.broadcast_to(contact.planes_b[..., :3] @ pose_b[:3, :3].T, arms.shape)
            by_a = [normals, turning := np.cross(arms, normals), np.sum(arms * normals, axis=1, keepdims=True)]
            by_b = [
                -normals,
                normals @ np.cross(np.eye(3), pose_a[:3, 3] - pose_b[:3, 3]) - turning,
                np.zeros((len(arms), 1)),
            ]
            jacobian, residuals = np.hstack(by_a + by_b), self.residuals(contact)
            weights = contact.weight / (np.square(contact.noise) + residuals**2 / 6)
            slots = np.add.outer([starts[contact.a], starts[contact.b]], np.arange(FREEDOMS)).ravel()
            information[np.ix_(slots, slots)] += (jacobian.T * weights) @ jacobian
            gradient[slots] += jacobian.T @ (weights * residuals)
        return information, gradient

    def covariance(self, information: NDArray[np.float64]) -> NDArray[np.float64]:
        """What nothing measures, such as where the whole rig stands, is left uncertain by a metre or a radian."""
        free = np.ravel([[key != WORLD] * (FREEDOMS - 1) + [key in self.scales] for key in self.poses])
        covariance = np.zeros_like(information)
        covariance[np.ix_(free, free)] = np.linalg.inv(information[np.ix_(free, free)] + np.eye(free.sum()))
        return covariance

    def stepped(self, step: NDArray[np.float64]) -> "Frames":
        steps = dict(zip(self.poses, step.reshape(-1, FREEDOMS), strict=True))
        return Frames(
            {
                key: make_pose(cv2.Rodrigues(steps[key][3:6])[0] @ pose[:3, :3], pose[:3, 3] + steps[key][:3])
                for key, pose in self.poses.items()
            },
            {key: scale * float(np.exp(steps[key][6])) for key, scale in self.scales.items()},
        )
