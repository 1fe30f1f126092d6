"""Named tuples of arrays that have one row for each thing."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T", bound=tuple[Any, ...])


def take(table: T, rows: Any) -> T:
    return type(table)(*(field[rows] for field in table))


def join(tables: Iterable[T]) -> T:
    """Of at least one table."""
    tables = list(tables)
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def spread_indices(count: int, wanted: int) -> NDArray[np.intp]:
    """At most `wanted` indices below `count`, evenly spread from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, wanted)).round().astype(np.intp))
