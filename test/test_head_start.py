import os
import subprocess
import sys

JOBS = """
import os, pathlib, time
from vfc_gpis_ros.compiled import kernel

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
    pathlib.Path("rehearsed").write_text(str(os.getpid()))
    time.sleep(600)
"""
MAIN = """
import os, sys, time, jobs, psutil
from vfc_gpis_ros.head_start import head_start

with head_start(jobs.first, jobs.second):
    jobs.first()
    helpers = len(psutil.Process().children())
    while helpers and not os.path.exists("rehearsed"):
        time.sleep(0.05)
    print(helpers, jobs.two(), sum(jobs.two.stats.cache_hits.values()))
print(len(psutil.Process().children()))
"""


def test_another_process_compiles_ahead_but_only_on_a_cold_cache(tmp_path):
    (tmp_path / "jobs.py").write_text(JOBS)
    (tmp_path / "main.py").write_text(MAIN)
    settings = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_NUM_THREADS": "2"}

    def helpers_result_hits_and_leftovers():
        command = sys.executable, "main.py"
        output = subprocess.check_output(command, cwd=tmp_path, env=settings, timeout=300)
        return [int(word) for word in output.split()]

    assert helpers_result_hits_and_leftovers() == [1, 2, 1, 0]
    assert helpers_result_hits_and_leftovers() == [0, 2, 1, 0]
