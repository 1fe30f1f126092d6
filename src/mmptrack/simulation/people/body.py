"""Bodies at rest, bare and dressed, and how a dressed one is put into the world."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmptrack.simulation.people.skeleton import FOOT, PELVIS, THIGH, Array, Pose, skin, torso_middle
from mmptrack.simulation.world import Mesh


@dataclass(frozen=True)
class Body:
    """A bare body at rest, standing on the origin."""

    vertices: Array  # (V, 3)
    normals: Array  # (V, 3)
    faces: NDArray[np.int32]
    weights: Array  # (V, BONES)
    joints: Array  # (BONES, 3)
    feminine: bool  # sways the choice of hair and clothes

    @property
    def height_m(self) -> float:
        return float(self.vertices[:, 2].max())

    def scaled(self, factor: float) -> "Body":
        return replace(self, vertices=self.vertices * np.float32(factor), joints=self.joints * factor)


@dataclass(frozen=True)
class Figure:
    """A dressed body. Its first `solid` vertices bear weight; the rest are hems, hair and bags."""

    mesh: Mesh
    weights: Array
    joints: Array
    solid: int
    height_m: float

    @property
    def leg_m(self) -> float:
        return float(self.joints[THIGH[0], 2] - self.joints[FOOT[0], 2])

    def posed(
        self, pose: Pose, place: ArrayLike = (0, 0, 0), hips_m: float = 0.0, seated: float = 0.0
    ) -> tuple[Mesh, Array]:
        """The mesh and the joints, with the middle of the torso over `place` (x, y, heading).

        The figure rests on the floor; as `seated` goes to 1 its pelvis goes to the height `hips_m` instead.
        """
        vertices, joints = skin(self.mesh.vertices, self.weights, self.joints, pose)
        lift_m = (1 - seated) * -vertices[: self.solid, 2].min() + seated * (hips_m - joints[PELVIS, 2])
        x_m, y_m, heading_rad = np.asarray(place, float)
        points = np.concatenate([vertices, joints], dtype=np.float32)
        points[:, :2] -= torso_middle(joints)[:2]
        placed = replace(self.mesh, vertices=points).placed(x_m, y_m, heading_rad, lift_m).vertices
        np.maximum(placed[:, 2], 0, out=placed[:, 2])
        return replace(self.mesh, vertices=placed[: len(vertices)]), placed[len(vertices) :]
