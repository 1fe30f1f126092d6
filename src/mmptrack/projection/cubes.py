"""The paper's boxes: the tightest rectangle round the projection of a square column of the person's height."""

import numpy as np
from numpy.typing import NDArray

from mmptrack.geometry.lens import Lens
from mmptrack.geometry.poses import Pose, invert
from mmptrack.jit import kernel
from mmptrack.projection.silhouette import project_clamped

# Points along the twelve edges of a unit column, since a lens bends them.
_LATTICE = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 9)] * 3), axis=-1).reshape(-1, 3)
_EDGES = _LATTICE[(np.abs(_LATTICE) == 0.5).sum(axis=1) >= 2] + (0, 0, 0.5)


def cube_boxes(
    columns_m: NDArray[np.floating], side_m: float, lens: Lens, world_from_camera: Pose
) -> NDArray[np.float64]:
    """Left, top, right and bottom, clipped to the image, for rows of x, y and height."""
    boxes = _boxes(np.ascontiguousarray(columns_m, np.float64), side_m, invert(world_from_camera), lens.parameters)
    return boxes.clip(0, [lens.width - 1, lens.height - 1] * 2)


@kernel
def _boxes(columns_m: NDArray[np.float64], side_m: float, m: Pose, p: NDArray[np.float64]) -> NDArray[np.float64]:
    boxes = np.empty((len(columns_m), 4))
    for n, (x, y, height) in enumerate(columns_m):
        seen = project_clamped(_EDGES * np.array([side_m, side_m, height]) + np.array([x, y, 0]), m, p)
        boxes[n] = seen[:, 0].min(), seen[:, 1].min(), seen[:, 0].max(), seen[:, 1].max()
    return boxes
