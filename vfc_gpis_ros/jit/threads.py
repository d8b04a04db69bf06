"""Spreading kernels, which release the GIL, over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numba

from vfc_gpis_ros.arrays import Array

Job = TypeVar("Job")

Result = TypeVar("Result")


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


def meanwhile(work: Callable[[], Result]) -> Callable[[], Result]:
    """Start `work` on a spare core, if there is one. The function given waits for its result.

    It must be safe to repeat, as it is in a process that forks in between.
    """
    if core_count() == 1:
        return work
    process, future = os.getpid(), _pool(os.getpid()).submit(work)
    return lambda: future.result() if os.getpid() == process else work()
