import json

import cv2
import numpy as np
import pytest
from matches import f1, rigid, simulate, turn

from vfc_gpis_ros import sim
from vfc_gpis_ros.cli.main import main


def match(folder, *arguments):
    out = folder / "out"
    assert main(["match", *map(str, arguments), "--out", str(out)]) == 0
    assert cv2.imread(str(out / "overlay_0.jpg")) is not None
    return out, json.loads((out / "summary.json").read_text())


def table(folder, source, target):
    names = "xyz"[: source.shape[1]]
    header = ",".join([*names, *(f"target_{name}" for name in names)])
    np.savetxt(folder / "in.csv", np.c_[source, target], delimiter=",", header=header)
    (folder / "in.csv").write_text((folder / "in.csv").read_text().replace("nan", ""))  # as pandas
    return folder / "in.csv"


@pytest.mark.parametrize(("dtype", "gain"), [(np.uint8, 1), (np.uint16, 4)])
def test_two_images_give_their_flow(tmp_path, dtype, gain):
    blotches = np.random.default_rng(0).integers(0, 256, (40, 50), np.uint8)
    image = cv2.resize(blotches, (400, 320), interpolation=cv2.INTER_CUBIC).astype(dtype) * gain
    cv2.imwrite(str(tmp_path / "a.png"), image[20:, 30:])
    cv2.imwrite(str(tmp_path / "b.png"), image)
    out, summary = match(tmp_path, tmp_path / "a.png", tmp_path / "b.png")
    flow = np.load(out / "flow.npy")
    assert flow.shape == (300, 370, 2)
    assert np.nanmean(np.abs(flow - [30, 20])) < 0.1
    assert summary["flow_answered"] > 0.9


@pytest.mark.parametrize("options", [(), ("--method", "classic"), ("--threshold", 3)])
def test_a_csv_comes_back_labelled_in_its_order(tmp_path, options):
    source, target, truth = simulate(0, right=400)
    source[0], truth[0] = np.nan, False
    out, summary = match(tmp_path, table(tmp_path, source, target), "--size", 640, 480, *options)
    labelled = np.genfromtxt(out / "labelled.csv", delimiter=",", names=True)
    np.testing.assert_equal(labelled["target_y"], target[:, 1])
    assert f1(labelled["inlier"] == 1, truth) > 0.98
    assert summary["inliers"] == labelled["inlier"].sum()
    flow, place = np.load(out / "flow.npy"), np.array([[200.0, 100.0]])
    assert flow.shape == (480, 640, 2)
    assert place + flow[100, 200] == pytest.approx(rigid(place), abs=0.5)


def test_a_3d_csv_gives_the_pose(tmp_path):
    _, summary = match(tmp_path, table(tmp_path, *simulate(1, dimensions=3)[:2]))
    (layer,) = summary["layers"]
    assert layer["verdict"] == "rigid"
    assert np.array(layer["target_from_source"])[:3, :3] == pytest.approx(turn(3, 0.7), abs=1e-3)


def test_no_consensus_is_said_and_leaves_no_earlier_flow(tmp_path, capsys):
    match(tmp_path, table(tmp_path, *simulate(2)[:2]))
    out, summary = match(tmp_path, table(tmp_path, *np.random.default_rng(0).random((2, 99, 2))))
    assert "No consensus" in capsys.readouterr().out
    assert (summary["layers"], list(out.glob("flow.*"))) == ([], [])


@pytest.mark.open3d
def test_two_clouds_give_each_points_motion(tmp_path):
    solid = sim.mug() | sim.box((0.06, 0.03, 0.04)).at(0.02, 0.06, 0.03)
    points = solid.surface_points(6000, 0)
    moved = points @ turn(3, 1.0).T + 0.1
    np.savetxt(tmp_path / "a.xyz", points)
    np.savetxt(tmp_path / "b.xyz", moved[::-1])
    out, summary = match(tmp_path, tmp_path / "a.xyz", tmp_path / "b.xyz")
    assert np.nanmedian(np.abs(points + np.load(out / "flow.npy") - moved)) < summary["voxel"] / 4
    assert summary["flow_answered"] > 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.csv in.csv", "cannot be read as an image"),
        ("missing.csv", "No such file"),
        ("in.csv a.ply", "two images, two clouds, or one CSV"),
        ("a.png", "two images, two clouds, or one CSV"),
        ("in.csv --threshold -1", "positive"),
        ("in.csv --voxel 1", "two clouds only"),
        ("in.csv --size 100000 100000", "limit"),
        ("out/labelled.csv", "overwrite"),
    ],
)
def test_bad_input_gets_one_message_and_no_results(
    tmp_path, monkeypatch, capsys, arguments, message
):
    table(tmp_path, *simulate(3)[:2])
    monkeypatch.chdir(tmp_path)
    assert main(["match", *arguments.split(), "--out", "out"]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
