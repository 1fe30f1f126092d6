"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with Numba: cached on disk, and without the GIL so that threads use every core."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
