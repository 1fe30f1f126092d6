"""The empty room from above, as the background of the top-down view."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mmptrack.annotations.store import Annotations
from mmptrack.editing.room import CEILING_M, room_bounds_m, room_points

CELL_M = 0.04
MAX_CELLS = 600
_SHADES_M = (-0.3, 0.0, 0.12, 0.3, CEILING_M)  # the first stands for "not seen"
_SHADES_BGR = np.array([(22, 18, 16), (46, 39, 35), (48, 41, 37), (76, 66, 59), (150, 135, 122)])


@dataclass(frozen=True)
class Plan:
    image: NDArray[np.uint8]  # BGR, with X to the right and Y up
    left_m: float
    top_m: float
    cell_m: float

    def cells(self, points_m: ArrayLike) -> NDArray[np.float64]:
        """World points (..., 2) as distances right of and below the image's corner, in cells."""
        return (np.asarray(points_m) - (self.left_m, self.top_m)) * (1, -1) / self.cell_m


def draw_plan(annotations: Annotations) -> Plan:
    points = room_points(annotations)
    low, high = room_bounds_m(annotations, points)
    cell_m = max(CELL_M, float((high - low).max()) / MAX_CELLS)
    width, height = np.ceil((high - low) / cell_m).astype(int)
    plan = Plan(np.empty((height, width, 3), np.uint8), float(low[0]), float(high[1]), cell_m)

    columns, rows = np.floor(plan.cells(points[:, :2])).astype(int).T
    inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    heights_m = np.full(height * width, _SHADES_M[0], np.float32)
    np.maximum.at(heights_m, (rows * width + columns)[inside], points[inside, 2].clip(0).astype(np.float32))
    heights_m = cv2.morphologyEx(heights_m.reshape(height, width), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    for channel in range(3):
        plan.image[..., channel] = np.interp(heights_m, _SHADES_M, _SHADES_BGR[:, channel])
    return plan
