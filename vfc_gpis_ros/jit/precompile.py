"""Compiling on the spare cores. numba compiles one function at a time in each process."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from vfc_gpis_ros.jit.threads import core_count

MOST_PROCESSES = 3  # each takes about 400 MB
# Its input closes when the process that started it ends, however that happens.
_PROGRAM = """
import sys
sys.path[:] = {paths!r}
import os, pkgutil, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
for name in sys.argv[1:]:
    pkgutil.resolve_name(name)()
"""


@contextmanager
def precompiling(*warm_ups: Callable[[], object]) -> Iterator[None]:
    """If the block has to compile, other processes fill the cache by running `warm_ups`.

    These are module-level functions, in the order in which the block needs their kernels. The
    processes work from the last, and nothing waits for them: the block loads what is ready.
    """
    names = [f"{each.__module__}:{each.__name__}" for each in reversed(warm_ups[1:])]
    count = min(core_count() - 1, len(names), MOST_PROCESSES)
    processes: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        processes.extend(_launch(names[first::count]) for first in range(len(processes), count))

    try:
        with _on_compiling(start):
            yield
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def _on_compiling(call: Callable[[], None]) -> AbstractContextManager[object]:
    """With a numba that has moved its events, the block compiles alone."""
    try:
        from numba.core.event import Listener, install_listener
    except ImportError:
        return nullcontext()
    methods = {"on_start": lambda *_: call(), "on_end": lambda *_: None}
    return install_listener("numba:compile", type("Starter", (Listener,), methods)())


def _launch(names: Sequence[str]) -> "subprocess.Popen[bytes]":
    """A failure stays silent: the block meets it too, or else compiles for itself."""
    return subprocess.Popen(
        [sys.executable, "-c", _PROGRAM.format(paths=sys.path), *names],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
