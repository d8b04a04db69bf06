import subprocess
import sys

import cv2
import numpy as np
import pytest
from recordings import read_ply, read_summary, replay

from vfc_gpis_ros.cli.demo.recording import SCENE
from vfc_gpis_ros.cli.main import main

WITHOUT_ROS_OR_OPEN3D = """
import sys
sys.modules.update(open3d=None, rclpy=None)
from vfc_gpis_ros.cli.main import main
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    command = [sys.executable, "-c", WITHOUT_ROS_OR_OPEN3D, "demo", "--touches=10", "--out", folder]
    subprocess.run(command, check=True)
    return folder


def test_the_error_and_the_sigma_fall_with_the_touches(out):
    demo = read_summary(out)["demo"]
    errors, sigmas = demo["error_by_touch"], demo["sigma_by_touch"]
    assert len(errors) == 11
    assert errors[-1] < 0.7 * errors[0] and sigmas[-1] < 0.7 * sigmas[0]
    assert np.abs(SCENE.solid.distance(read_ply(out / "mesh.ply")[0])).mean() < 0.7 * errors[0]


def test_vfc_removes_some_of_the_matches(out):
    demo = read_summary(out)["demo"]
    assert 0.5 * demo["matches"] < demo["inliers"] < 0.97 * demo["matches"]


@pytest.mark.parametrize("name", ["overview", "matches", "shape", "error"])
def test_each_picture_has_colour_in_it(out, name):
    picture = cv2.imread(str(out / f"{name}.png"))
    assert (np.ptp(picture, axis=2) > 100).sum() > 1000


def test_the_bag_replays_to_the_same_mesh(out, tmp_path):
    assert replay(out / "demo_bag", tmp_path, "--params", out / "demo_params.yaml") == 0
    assert (tmp_path / "mesh.ply").read_bytes() == (out / "mesh.ply").read_bytes()


def test_a_second_run_replaces_its_bag_and_nothing_else(tmp_path):
    arguments, notes = ["demo", "--touches=1", f"--out={tmp_path}"], tmp_path / "demo_bag/notes.txt"
    notes.parent.mkdir()
    (notes.parent / "metadata.yaml").touch()
    notes.touch()
    assert main(arguments) == 1
    assert (notes.parent / "metadata.yaml").exists()
    notes.unlink()
    assert main(arguments) == 0
