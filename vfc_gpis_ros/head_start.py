"""Compiling on the spare cores. numba compiles one function at a time in each process."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from numba.core import event

from vfc_gpis_ros.compiled import core_count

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
def head_start(*rehearsals: Callable[[], object]) -> Iterator[None]:
    """If the block has to compile, other processes fill the cache by running `rehearsals`.

    These are module-level functions, in the order in which the block needs their kernels. The
    processes work from the last, and nothing waits for them: the block loads what is ready.
    """
    helpers = _Helpers([f"{each.__module__}:{each.__name__}" for each in reversed(rehearsals)])
    try:
        with event.install_listener("numba:compile", helpers):
            yield
    finally:
        for process in helpers.processes or ():
            process.kill()
            process.communicate()


class _Helpers(event.Listener):
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self.processes: list[subprocess.Popen[bytes]] | None = None

    def on_start(self, event: Any) -> None:
        if self.processes is None:
            count = min(core_count() - 1, len(self._names) - 1, MOST_PROCESSES)
            self.processes = [_rehearse(self._names[:-1][first::count]) for first in range(count)]

    def on_end(self, event: Any) -> None:
        pass


def _rehearse(names: Sequence[str]) -> "subprocess.Popen[bytes]":
    """A failure stays silent: the block meets it too, or else compiles for itself."""
    return subprocess.Popen(
        [sys.executable, "-c", _PROGRAM.format(paths=sys.path), *names],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
