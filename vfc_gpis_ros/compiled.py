"""How the hot loops are compiled, cached and spread over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

import numba

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.numba_hooks import KernelCache, KernelCompiler, PartCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Job = TypeVar("Job")
Result = TypeVar("Result")

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning, but
# `isfinite`, which numba computes as x - x, is folded away: write abs(x) < inf.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "no_cfunc_wrapper": True,
}
_HIDDEN: dict[str, Any] = {"no_cpython_wrapper": True, "pipeline_class": PartCompiler}
_MERGED: dict[str, Any] = {**_HIDDEN, "forceinline": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    compiled = numba.njit(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function that only other compiled code calls. It may allocate and return arrays."""
    return cast(Function, numba.njit(**_OPTIONS, **_HIDDEN)(function))


def inline(function: Function) -> Function:
    """Like `step`, but merged into its callers, with no reference counting.

    Counting references to its array arguments would cost more than a small function's work.
    So it must neither allocate nor return an array.
    """
    return cast(Function, numba.njit(**_OPTIONS, **_MERGED)(function))


def core_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS where that is set."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def shares_of(items: Array, fewest: int) -> list[Array]:
    """`items` in a run for each core, but not in runs shorter than `fewest`."""
    count = max(min(core_count(), len(items) // fewest), 1)
    return [items[len(items) * k // count : len(items) * (k + 1) // count] for k in range(count)]


def in_parallel(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """`work` on each job at once, the first on the caller's thread. Results keep their order."""
    others = [_pool(os.getpid()).submit(work, job) for job in jobs[1:]]
    return [work(job) for job in jobs[:1]] + [other.result() for other in others]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(max(core_count() - 1, 1), thread_name_prefix="vfc_gpis")
