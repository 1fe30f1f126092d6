"""Questions about a floor: how much room there is at a point, and which way the nearest obstacle lies."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mmptrack.simulation.people.skeleton import Array
from mmptrack.simulation.world import Floor


class Ground:
    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        # Whatever lies beyond the grid counts as an obstacle.
        free = np.pad(floor.free, 1)
        inside, outside = ndimage.distance_transform_edt(free), ndimage.distance_transform_edt(~free)
        self._clearance_m = np.where(free, inside - 0.5, 0.5 - outside) * floor.cell_m

    def clearance_m(self, points: Array) -> Array:
        """The distance from points (..., 2) to the nearest obstacle, negative inside one."""
        cells = (points - self.floor.origin_m) / self.floor.cell_m + 0.5
        values = ndimage.map_coordinates(self._clearance_m, cells.reshape(-1, 2).T, order=1, mode="nearest")
        return values.reshape(points.shape[:-1])

    def away(self, points: Array) -> Array:
        """Unit vectors (n, 2) that lead from the nearest obstacle."""
        steps = self.floor.cell_m * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        around = self.clearance_m(points[:, None] + steps)
        return unit(around[:, :2] - around[:, 2:])

    def places(self, least_m: float, most_m: float = np.inf, where: NDArray[np.bool_] | None = None) -> Array:
        """The centres (n, 2) of the cells with this much clearance."""
        clearance_m = self._clearance_m[1:-1, 1:-1]
        fitting = (clearance_m >= least_m) & (clearance_m <= most_m)
        cells = np.argwhere(fitting if where is None else fitting & where)
        return self.floor.origin_m + (cells + 0.5) * self.floor.cell_m


def unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def direction(heading_rad: Array | float) -> Array:
    return np.stack([np.cos(heading_rad), np.sin(heading_rad)], axis=-1)


def heading_of(vectors: Array) -> Array:
    return np.arctan2(vectors[..., 1], vectors[..., 0])
