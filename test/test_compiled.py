import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import vfc_gpis_ros
from vfc_gpis_ros import compiled

OUTER = """
from vfc_gpis_ros.compiled import kernel
from vfc_gpis_ros.inner import number

@kernel
def doubled():
    return 2 * number()

print(doubled(), sum(doubled.stats.cache_hits.values()))
"""
INNER = "from vfc_gpis_ros.compiled import inline\n@inline\ndef number():\n    return {}\n"


def test_a_kernel_is_cached_until_a_file_that_it_imports_changes(tmp_path):
    package = tmp_path / "vfc_gpis_ros"
    package.mkdir()
    for name in "__init__.py", "arrays.py", "compiled.py", "numba_hooks.py":
        shutil.copy(Path(vfc_gpis_ros.__file__).with_name(name), package)
    (package / "outer.py").write_text(OUTER)

    def result_and_hits(number):
        (package / "inner.py").write_text(INNER.format(number))
        command = sys.executable, "-B", "-c", "import vfc_gpis_ros.outer"
        settings = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=settings, text=True).split()

    assert [result_and_hits(n) for n in (1, 1, 5)] == [["2", "0"], ["2", "1"], ["10", "0"]]


def test_shares_cover_the_items_in_order(monkeypatch):
    monkeypatch.setattr(compiled, "core_count", lambda: 4)
    shares = compiled.shares_of(np.arange(35), fewest=10)
    assert len(shares) == 3
    assert np.concatenate(compiled.in_parallel(np.negative, shares)).tolist() == [
        *range(0, -35, -1)
    ]
