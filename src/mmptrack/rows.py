"""Named tuples of arrays that have one row for each thing."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T", bound=tuple[Any, ...])


def take(table: T, rows: Any) -> T:
    return type(table)(*(field[rows] for field in table))


def join(tables: Iterable[T]) -> T:
    """Of at least one table."""
    tables = list(tables)
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))
