"""How the hot loops are compiled, cached and spread over the cores."""

import gc
import hashlib
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

from vfc_gpis_ros.arrays import Array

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
_HIDDEN: dict[str, Any] = {"no_cpython_wrapper": True}
_MERGED: dict[str, Any] = {**_HIDDEN, "forceinline": True, "_nrt": False}
_OBJECTS_PER_COLLECTION = 500_000
_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^from vfc_gpis_ros([\w.]*) import (.*)", re.MULTILINE)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba watches only the function's own file, and would keep stale code from the others.
        # It also unpickles a stale index, whose types may be gone, so each version has its own.
        stamp = _fingerprint(Path(function.__code__.co_filename))
        name = f"{self._impl.filename_base}.{stamp[:12]}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba's own first imports all that compiling needs, which slows every start."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


class _Compiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        """At its usual pace, Python's garbage collector would take a quarter of the time."""
        usual = gc.get_threshold()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        try:
            return super().compile_extra(func)
        finally:
            gc.set_threshold(*usual)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    compiled = numba.njit(**_OPTIONS, pipeline_class=_Compiler)(function)
    compiled._cache = _Cache(function)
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


@cache
def _fingerprint(path: Path) -> str:
    """A hash of a source file, the package's files that it imports, and the compiler's settings."""
    source = path.read_text(encoding="utf-8")
    files = []
    for dotted, names in _IMPORT.findall(source):
        place = _PACKAGE.joinpath(*dotted.split("."))
        modules = (
            [place / name for name in re.findall(r"\w+", names)] if place.is_dir() else [place]
        )
        files += [module.with_suffix(".py") for module in modules]
    imported = [_fingerprint(file) for file in files if file.exists()]
    checks = str(numba.config.BOUNDSCHECK)  # type: ignore[attr-defined]
    return hashlib.sha256("".join([source, *imported, checks]).encode()).hexdigest()
