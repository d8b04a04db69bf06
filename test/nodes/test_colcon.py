import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import write_cloud

ROOT, NAME = Path(__file__).parents[2], "vfc_gpis_ros"


def test_colcon_installs_a_node_that_runs(client, tmp_path):
    unwanted = shutil.ignore_patterns(
        ".*", "__pycache__", "*.egg-info", "test", "out", "build", "install", "log"
    )
    shutil.copytree(ROOT, tmp_path / "src" / NAME, ignore=unwanted)
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=tmp_path, check=True)
    shutil.rmtree(tmp_path / "src")

    prefix = tmp_path / "install" / NAME
    assert (prefix / "share/ament_index/resource_index/packages" / NAME).exists()
    for folder in ("launch", "config"):
        assert set(os.listdir(prefix / "share" / NAME / folder)) == set(os.listdir(ROOT / folder))
    assert {"gpis_node", "vfc_node", "sim_node", "vfc-gpis"} <= set(
        os.listdir(prefix / "lib" / NAME)
    )

    sourced = ["bash", "-c", 'source "$0" && exec "$1" "${@:2}"', tmp_path / "install/setup.bash"]
    command = [*sourced, prefix / "lib" / NAME / "vfc_node"]
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    node = client.start("vfc", command=command, env=environment)
    assert list(prefix.rglob("*.nbi")), "the installed copy is the one that compiled"
    fields = client.listen("vfc/motion", wire.CLOUD)
    source = np.random.default_rng(0).uniform(0, 500, (100, 3)) * (1, 1, 0)
    matches = write_cloud(1, "camera", source, target_x=source[:, 0] + 5, target_y=source[:, 1])
    client.publish("matches", wire.CLOUD, matches)
    assert client.wait_until(lambda: fields)[0].width == 100
    assert node.interrupt() == 0
