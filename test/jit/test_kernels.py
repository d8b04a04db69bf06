import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import vfc_gpis_ros
from vfc_gpis_ros.jit import threads

OUTER = """
from vfc_gpis_ros.jit.kernels import kernel
{}

@kernel
def doubled():
    return 2 * {}()

print(doubled(), sum(doubled.stats.cache_hits.values()))
"""
INNER = "from vfc_gpis_ros.jit.kernels import inline\n@inline\ndef number():\n    return {}\n"


@pytest.mark.parametrize(
    "form",
    [
        ("from vfc_gpis_ros.inner import number", "number"),
        ("from vfc_gpis_ros import (\n    inner,\n)", "inner.number"),
        ("import vfc_gpis_ros.inner as other", "other.number"),
    ],
)
def test_a_kernel_is_cached_until_a_file_that_it_imports_changes(tmp_path, form):
    package = tmp_path / "vfc_gpis_ros"
    shutil.copytree(Path(vfc_gpis_ros.__file__).with_name("jit"), package / "jit")
    shutil.copy(Path(vfc_gpis_ros.__file__).with_name("arrays.py"), package)
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(OUTER.format(*form))

    def result_and_hits(number):
        (package / "inner.py").write_text(INNER.format(number))
        command = sys.executable, "-B", "-c", "import vfc_gpis_ros.outer"
        settings = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=settings, text=True).split()

    assert [result_and_hits(n) for n in (1, 1, 5)] == [["2", "0"], ["2", "1"], ["10", "0"]]


def test_shares_cover_the_items_in_order(monkeypatch):
    monkeypatch.setattr(threads, "core_count", lambda: 4)
    shares = threads.shares_of(np.arange(35), fewest=10)
    assert len(shares) == 3
    assert np.concatenate(threads.in_parallel(np.negative, shares)).tolist() == [*range(0, -35, -1)]
