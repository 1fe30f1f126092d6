"""Caches that die with their owner."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar
from weakref import WeakMethod

T = TypeVar("T")


def cached_method(method: Callable[..., T], maxsize: int | None = None) -> Callable[..., T]:
    """An LRU cache of a bound method, for its object to keep.

    A plain `lru_cache` would make a reference cycle. The object's mapped files would then stay open until the garbage
    collector ran, and Windows refuses to replace an open file.
    """
    weak = WeakMethod(method)
    return lru_cache(maxsize)(lambda *arguments: weak()(*arguments))  # type: ignore[misc]
