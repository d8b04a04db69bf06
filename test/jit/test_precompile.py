import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from vfc_gpis_ros.jit.precompile import precompiling

JOBS = """
import os, pathlib, time
from vfc_gpis_ros.jit.kernels import kernel

@kernel
def one():
    return 1

@kernel
def two():
    return 2

def first():
    one()

def second():
    two()
    pathlib.Path("pid").write_text(str(os.getpid()))
    os.rename("pid", "rehearsed")
    time.sleep(600)
"""
MAIN = """
import os, sys, time, jobs, psutil
from vfc_gpis_ros.jit.precompile import precompiling

with precompiling(jobs.first, jobs.second):
    jobs.first()
    helpers = len(psutil.Process().children())
    while helpers and not os.path.exists("rehearsed"):
        time.sleep(0.05)
    if "die" in sys.argv:
        os._exit(0)
    print(helpers, jobs.two(), sum(jobs.two.stats.cache_hits.values()))
print(len(psutil.Process().children()))
"""


def run(folder, *arguments):
    (folder / "main.py").write_text(MAIN)
    if not (folder / "jobs.py").exists():
        (folder / "jobs.py").write_text(JOBS)
    settings = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache"), "NUMBA_NUM_THREADS": "2"}
    command = sys.executable, "main.py", *arguments
    output = subprocess.check_output(command, cwd=folder, env=settings, timeout=300)
    return [int(word) for word in output.split()]


def test_another_process_compiles_ahead_but_only_on_a_cold_cache(tmp_path):
    helpers, result, cache_hits, leftovers = zip(run(tmp_path), run(tmp_path), strict=True)
    assert (helpers, result, cache_hits, leftovers) == ((1, 0), (2, 2), (1, 1), (0, 0))


def test_it_ends_with_a_parent_that_dies(tmp_path):
    run(tmp_path, "die")
    deadline = time.monotonic() + 60
    with suppress(psutil.NoSuchProcess):
        helper = psutil.Process(int((tmp_path / "rehearsed").read_text()))
        while helper.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_a_numba_without_its_events_compiles_alone(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba.core.event", None)
    before = psutil.Process().children()
    with precompiling(os.getcwd, os.getpid):
        assert psutil.Process().children() == before
