"""Boxes or floor points that lie close together in the same frame. Tables are in order of frame."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mmptrack.jit import bare_kernel

EDGES = ("left", "top", "right", "bottom")
_LEFT, _TOP, _RIGHT, _BOTTOM = range(4)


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
    return _pairs_between(a, b, starts, ends, radius, least)


def close_pairs(frames: NDArray[np.integer], xy_m: NDArray[np.float64], radius_m: float) -> Pairs:
    """Within one table, each pair once."""
    frames, xy_m = np.ascontiguousarray(frames), np.ascontiguousarray(xy_m)
    return _pairs_between(
        xy_m, xy_m, np.arange(1, len(frames) + 1), frames.searchsorted(frames, "right"), radius_m, 0.5
    )


def _pairs_between(
    a: NDArray[np.float64],
    b: NDArray[np.float64],
    starts: NDArray[np.intp],
    ends: NDArray[np.intp],
    radius: float,
    least: float,
) -> Pairs:
    """Each row of `a` is compared with those of `b` from its start to its end."""
    nothing = Pairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    count = _find(a, b, starts, ends, float(radius), float(least), *nothing)
    pairs = Pairs(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))
    _find(a, b, starts, ends, float(radius), float(least), *pairs)
    return pairs


@bare_kernel
def _area(box: NDArray[np.float64]) -> float:
    return (box[_RIGHT] - box[_LEFT]) * (box[_BOTTOM] - box[_TOP])


@bare_kernel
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
                width = max(0.0, min(a[i, _RIGHT], b[j, _RIGHT]) - max(a[i, _LEFT], b[j, _LEFT]))
                shared = width * max(0.0, min(a[i, _BOTTOM], b[j, _BOTTOM]) - max(a[i, _TOP], b[j, _TOP]))
                value = shared / (_area(a[i]) + _area(b[j]) - shared)
            if value >= least:
                if count < len(first):
                    first[count], second[count], similarity[count] = i, j, value
                count += 1
    return count
