"""Rows of two tables that lie close together in the same frame. Both tables are in order of frame."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.jit import kernel

EDGES = ("left", "top", "right", "bottom")


class Pairs(NamedTuple):
    """Row numbers, in order of `first`."""

    first: NDArray[np.int64]
    second: NDArray[np.int64]
    similarity: NDArray[np.float64]


def box_pairs(first: pl.DataFrame, second: pl.DataFrame, min_iou: float) -> Pairs:
    """Similarity is IoU."""
    return _pairs_of(first, second, EDGES, 0.0, min_iou)


def point_pairs(first: pl.DataFrame, second: pl.DataFrame, radius_m: float) -> Pairs:
    """Similarity is 1 at no distance and a half at `radius_m`."""
    return _pairs_of(first, second, ("x_m", "y_m"), radius_m, 0.5)


def _pairs_of(
    first: pl.DataFrame, second: pl.DataFrame, columns: tuple[str, ...], radius: float, least: float
) -> Pairs:
    a, b = (np.array(table.select(columns).to_numpy(), float, order="C") for table in (first, second))
    starts, ends = (
        np.searchsorted(second["frame"].to_numpy(), first["frame"].to_numpy(), side) for side in ("left", "right")
    )
    nothing = Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    count = _find(a, b, starts, ends, float(radius), float(least), *nothing)
    pairs = Pairs(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))
    _find(a, b, starts, ends, float(radius), float(least), *pairs)
    return pairs


@kernel
def _find(
    a: NDArray[np.float64],
    b: NDArray[np.float64],
    starts: NDArray[np.int64],
    ends: NDArray[np.int64],
    radius: float,
    least: float,
    first: NDArray[np.int64],
    second: NDArray[np.int64],
    similarity: NDArray[np.float64],
) -> int:
    """Count the pairs, and store as many as there is room for."""
    count = 0
    for i in range(len(a)):
        for j in range(starts[i], ends[i]):
            if radius > 0:
                value = 1 - np.hypot(a[i, 0] - b[j, 0], a[i, 1] - b[j, 1]) / (2 * radius)
            else:
                width = max(0.0, min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0]))
                shared = width * max(0.0, min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1]))
                areas = (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1]) + (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1])
                value = shared / (areas - shared)
            if value >= least:
                if count < len(first):
                    first[count], second[count], similarity[count] = i, j, value
                count += 1
    return count
