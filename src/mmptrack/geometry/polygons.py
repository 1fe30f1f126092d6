"""Polygons on the floor."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def inside_any(xy_m: NDArray[np.floating], polygons: Sequence[NDArray[np.float64]]) -> NDArray[np.bool_]:
    """Whether each point (n, 2) lies in one of the polygons."""
    inside = np.zeros(len(xy_m), bool)
    for polygon in polygons:
        from matplotlib.path import Path  # slow to import, and most sessions have no zones

        inside |= Path(polygon).contains_points(xy_m)
    return inside
