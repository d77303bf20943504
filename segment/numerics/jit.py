"""Just-in-time compilation, with a disk cache, of the loops that NumPy cannot vectorise.

numba invalidates a cached kernel only when the kernel's own file changes, although the kernels,
named tuples and constants that it imports are compiled into it. A checksum of those dependencies
is therefore appended to the kernel's name in the cache. They are found among the globals of the
kernel's module, so import them by name: ``from segment.numerics.dtw import find_dtw_path``.
"""

import sys
import zlib
from collections.abc import Callable, Mapping
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import scipy.linalg  # noqa: F401 (numba would otherwise import it lazily, in a worker thread)

Function = TypeVar("Function", bound=Callable[..., Any])


def jit_kernel(function: Function) -> Function:
    """Compile `function` on first use and cache it. Kernels release the GIL, so threads scale."""
    return _create_kernel(function)


def jit_fastmath_kernel(function: Function) -> Function:
    """Compile as `jit_kernel` does, but let floating-point sums be reordered and so vectorised."""
    return _create_kernel(function, fastmath={"reassoc", "contract", "nsz"})


def jit_inline(function: Function) -> Function:
    """Compile `function` to be inlined into its callers, so that its values stay in registers."""
    return _create_kernel(function, forceinline=True)


def _create_kernel(function: Function, **options: Any) -> Function:
    # This module is a dependency of every kernel, because it sets the compiler options.
    checksum = _add_dependency_checksums(_compute_module_checksum(__name__), function.__globals__)
    function.__qualname__ += f"_{checksum:08x}"
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the installation nor the home directory is writable
        return cast(Function, numba.njit(**options)(function))


@cache
def _compute_module_checksum(module_name: str) -> int:
    """Return the CRC-32 of an imported module's source and, recursively, of its dependencies."""
    module_globals = vars(sys.modules[module_name])
    source_checksum = zlib.crc32(Path(module_globals["__file__"]).read_bytes())
    return _add_dependency_checksums(source_checksum, module_globals)


def _add_dependency_checksums(checksum: int, module_globals: Mapping[str, Any]) -> int:
    """Update `checksum` with the constants and the imported compiled code in `module_globals`."""
    for name, value in module_globals.items():
        if name.isupper() and isinstance(value, Number):
            checksum = zlib.crc32(f"{name}={value}".encode(), checksum)
        elif _is_compiled_into_kernels(value) and value.__module__ != module_globals["__name__"]:
            checksum = zlib.crc32(b"%08x" % _compute_module_checksum(value.__module__), checksum)
    return checksum


def _is_compiled_into_kernels(value: Any) -> bool:
    """Return whether `value` is a kernel, an intrinsic or a named tuple class."""
    if isinstance(value, type):
        return issubclass(value, tuple) and hasattr(value, "_fields")
    return type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__")
