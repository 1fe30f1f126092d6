"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with Numba: cached on disk, and without the GIL so that threads use every core.

    Kernels keep to scalars and plain loops. A slice assignment, an array expression or a sort adds up to a second
    of compiling each, which every new installation pays.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
