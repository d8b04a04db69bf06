"""How the hot loops are compiled and cached."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from vfc_gpis_ros.jit.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning, but
# `isfinite`, which numba computes as x - x, is folded away: write abs(x) < inf.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}
_HIDDEN: dict[str, Any] = {"no_cpython_wrapper": True}
_MERGED: dict[str, Any] = {**_HIDDEN, "forceinline": True, "_nrt": False}


_KERNELS: list[Any] = []


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    # numba watches only the function's own file, and would keep stale code from the others. It
    # names the cache after the function, so each version of the source gets a name of its own.
    checked = "_checked" if numba.config.BOUNDSCHECK else ""  # type: ignore[attr-defined]
    function.__qualname__ += f"_{fingerprint(Path(function.__code__.co_filename))[:12]}{checked}"
    _KERNELS.append(numba.njit(**_OPTIONS, cache=True)(function))
    return cast(Function, _KERNELS[-1])


def loaded_kernels() -> set[str]:
    """Each kernel that has been compiled or loaded, with the types of its arguments."""
    return {f"{each.__name__}{types}" for each in _KERNELS for types in each.signatures}


def step(function: Function) -> Function:
    """Compile a function that only other compiled code calls. It may allocate and return arrays."""
    return cast(Function, numba.njit(**_OPTIONS, **_HIDDEN)(function))


def inline(function: Function) -> Function:
    """Like `step`, but merged into its callers, with no reference counting.

    Counting references to its array arguments would cost more than a small function's work.
    So it must neither allocate nor return an array.
    """
    return cast(Function, numba.njit(**_OPTIONS, **_MERGED)(function))
