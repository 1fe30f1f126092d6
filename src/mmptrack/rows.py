"""Tables: structured arrays whose type names their rows, and named tuples of arrays with one row for each thing."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

T = TypeVar("T", bound=tuple[Any, ...])
R = TypeVar("R", bound="Row")


class Row(np.void):  # type: ignore[misc]
    """A subclass names one kind of row, so that mypy tells `NDArray[Detection]` from `NDArray[PersonRow]`.

    NumPy's stubs call `void` final, so each subclass needs a `type: ignore`.
    """


def row_dtype(row: type[R], /, **columns: DTypeLike) -> "np.dtype[R]":
    """A plain structured dtype, which type checkers take to hold that kind of row."""
    return cast("np.dtype[R]", np.dtype(list(columns.items())))


def from_columns(dtype: "np.dtype[R]", length: int, /, **columns: Any) -> NDArray[R]:
    """Columns that are not given are 0."""
    rows = np.zeros(length, dtype)
    for name, values in columns.items():
        rows[name] = values
    return rows


def converted(rows: NDArray[Any], dtype: "np.dtype[R]") -> NDArray[R]:
    """Rows of another kind, with the columns that both kinds have."""
    shared = set(rows.dtype.names or ()).intersection(dtype.names or ())
    return from_columns(dtype, len(rows), **{name: rows[name] for name in shared})


def floor_m(rows: NDArray[R]) -> NDArray[np.float64]:
    """The `x_m` and `y_m` columns, (n, 2)."""
    return np.stack([rows["x_m"], rows["y_m"]], axis=-1).astype(np.float64)


def in_frame(rows: NDArray[R], frame: int) -> NDArray[R]:
    return in_frames(rows, frame, frame)


def in_frames(rows: NDArray[R], first: int, last: int) -> NDArray[R]:
    """Both ends included. The rows are in order of frame. NumPy's own search would copy the column each time."""
    return rows[bisect_left(rows["frame"], first) : bisect_right(rows["frame"], last)]


def frames_with(pictures: NDArray[np.int32], frames: range) -> NDArray[np.intp]:
    """Those of the frames that have a picture, given its index in every frame, or -1."""
    return frames.start + np.flatnonzero(pictures[frames.start : frames.stop] >= 0)


def take(table: T, rows: Any) -> T:
    return type(table)(*(field[rows] for field in table))


def join(tables: Iterable[T]) -> T:
    """Of at least one table."""
    tables = list(tables)
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def spread_indices(count: int, wanted: int) -> NDArray[np.intp]:
    """At most `wanted` indices below `count`, evenly spread from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, wanted)).round().astype(np.intp))


def runs(labels: NDArray[Any]) -> list[range]:
    """The indices of each run of equal labels."""
    bounds = [0, *(np.flatnonzero(labels[1:] != labels[:-1]) + 1).tolist(), len(labels)]
    return list(map(range, bounds, bounds[1:])) if len(labels) else []


def common(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def indices_at_rate(times_s: NDArray[np.float64], rate: float) -> NDArray[np.intp]:
    """Of about `rate` of those times in each second."""
    return np.unique(np.floor((times_s - times_s[:1]) * rate + 0.25), return_index=True)[1]
