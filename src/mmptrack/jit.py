"""How kernels are compiled.

Kernels keep to scalars and plain loops. A slice assignment, an array expression or a sort adds up to a second of
compiling each, which every new installation pays.

All use of Numba's private interfaces is here: the bit-counting intrinsics, the `_nrt` option and the cache.
`pyproject.toml` therefore admits only the versions of Numba that the tests have passed on.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import numba
from llvmlite.binding import parse_assembly, parse_bitcode
from numba.core.caching import FunctionCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

__all__ = ["bare_kernel", "kernel", "leading_zeros", "trailing_zeros"]

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_NO_BITCODE = parse_assembly("").as_bitcode()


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
    """Loads machine code, and only the runtime that it needs.

    Numba's own cache first imports the whole compiler and SciPy's BLAS. It also parses each kernel's bitcode, which is
    of use only when another kernel that calls it is compiled.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        codegen, stored = context.codegen(), None
        with self._guard_against_spurious_io_errors():
            stored = self._cache_file.load(self._index_key(signature, codegen))
        if stored is None:
            return None
        (name, kind, (machine_code, bitcode)), function, *rest = stored
        codegen._engine._defined_symbols.add(function.llvm_cpython_wrapper_name)
        loaded = self._impl.rebuild(context, ((name, kind, (machine_code, _NO_BITCODE)), function, *rest))
        loaded.library._get_module_for_linking = cache(lambda: parse_bitcode(bitcode))
        return loaded

    def save_overload(self, signature: Any, result: Any) -> None:
        super().save_overload(signature, _Standalone(*result))


class _Standalone(CompileResult):
    """Kernels use no Python objects, so loading one need not import the modules of all that it calls."""

    def _find_referenced_environments(self) -> list[Any]:
        return []
