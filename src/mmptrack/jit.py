"""How kernels are compiled.

Kernels keep to scalars and plain loops. A slice assignment, an array expression or a sort adds up to a second of
compiling each, which every new installation pays.

All use of Numba's private interfaces is here: the bit-counting intrinsics, the `_nrt` option and the cache.
`pyproject.toml` therefore admits only the versions of Numba that the tests have passed on.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

__all__ = ["bare_kernel", "kernel", "leading_zeros", "trailing_zeros"]

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile with Numba: cached on disk, and without the GIL so that threads use every core."""
    return _compiled(function, _nrt=True)


def bare_kernel(function: F) -> F:
    """A kernel that neither makes nor returns an array, and so need not count references.

    Counting is atomic, and in a function that is called for each pixel it costs several times the work itself.
    """
    return _compiled(function, _nrt=False, forceinline=True)


def _compiled(function: F, **options: bool) -> F:
    compiled = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # no folder can hold a cache, as in a read-only container
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """Numba's own cache first imports the whole compiler, and SciPy's BLAS. Machine code needs only the runtime."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
