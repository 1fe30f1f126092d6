"""The paper's boxes: the tightest rectangle round the projection of a square column of the person's height."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert
from mmptrack.geometry.silhouette import project_clamped

_BATCH = 256

# Points along the twelve edges of a unit column, since a lens bends them.
_LATTICE = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 9)] * 3), axis=-1).reshape(-1, 3)
_EDGES = _LATTICE[(np.abs(_LATTICE) == 0.5).sum(axis=1) >= 2] + (0, 0, 0.5)


def cube_boxes(
    columns_m: NDArray[np.floating], side_m: float, lens: Lens, world_from_camera: Pose
) -> NDArray[np.float64]:
    """Left, top, right and bottom, clipped to the image, for rows of x, y and height."""
    boxes, camera_from_world = [np.empty((0, 4))], invert(world_from_camera)
    for start in range(0, len(columns_m), _BATCH):
        x, y, height = columns_m[start : start + _BATCH].T[..., None]
        points = np.stack([x + side_m * _EDGES[:, 0], y + side_m * _EDGES[:, 1], height * _EDGES[:, 2]])
        u, v = project_clamped(points.reshape(3, -1), camera_from_world, lens.parameters)[:2].reshape(2, len(x), -1)
        boxes.append(np.column_stack([u.min(axis=1), v.min(axis=1), u.max(axis=1), v.max(axis=1)]))
    return np.concatenate(boxes).clip(0, [lens.width - 1, lens.height - 1] * 2)
