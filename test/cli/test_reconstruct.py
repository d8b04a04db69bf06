"""`reconstruct`: units, poses, contacts, bad input and real scans."""

import json

import cv2
import numpy as np
import pytest
from cloud_files import write_xyz
from reconstructing import (
    BOX,
    MUG,
    areas_of,
    assert_is,
    reconstruct,
    sampled,
    scan,
    triangles_in,
)
from recordings import read_ply
from scipy.spatial import cKDTree

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform


def test_millimetres_are_asked_about_and_then_give_metres(tmp_path, capsys):
    poses = sim.orbit(2)
    paths = [write_xyz(tmp_path / f"{k}.xyz", 1000 * scan(BOX, p)) for k, p in enumerate(poses)]
    np.savetxt(tmp_path / "a.txt", [(pose[:3] * (1, 1, 1, 1000)).ravel() for pose in poses])
    np.savetxt(tmp_path / "a.csv", 1000 * sampled(BOX, 200)[0], header="x y z")
    merged = write_xyz(tmp_path / "a.xyz", 1000 * sampled(BOX)[0])
    for taken_as, arguments in (
        ("a scan", [*paths, "--poses", tmp_path / "a.txt"]),
        ("an object", [merged]),
        ("contacts", ["--contacts", tmp_path / "a.csv"]),
    ):
        assert reconstruct(tmp_path, *arguments) == 1
        assert "--unit mm" in capsys.readouterr().err
        assert reconstruct(tmp_path, *arguments, "--unit", "mm") == 0
        assert_is(tmp_path, BOX, taken_as, error=0.002)


def test_scans_from_several_places_need_their_poses(tmp_path, capsys):
    poses = sim.orbit(3)
    paths = [write_xyz(tmp_path / f"{k}.xyz", scan(MUG, pose)) for k, pose in enumerate(poses)]
    assert reconstruct(tmp_path, *paths) == 1
    assert "--poses" in capsys.readouterr().err
    np.savetxt(tmp_path / "poses.txt", [pose[:3].ravel() for pose in poses])
    assert reconstruct(tmp_path, *paths, "--poses", tmp_path / "poses.txt") == 0
    assert_is(tmp_path, MUG, "a scan")


@pytest.mark.parametrize("header", ["x,y,z", "x,y,z,normal_x,normal_y,normal_z", "X;Y;Z;nx;ny;nz"])
def test_contacts_alone_give_a_closed_shape(tmp_path, header):
    ball, delimiter = sim.sphere(0.05).at(0.4, 0, 0.1), header[1]
    table = np.hstack(sampled(ball, 60))[:, : header.count(delimiter) + 1]
    np.savetxt(tmp_path / "a.csv", table, delimiter=delimiter, header=header, comments="")
    assert reconstruct(tmp_path, "--contacts", tmp_path / "a.csv") == 0
    assert_is(tmp_path, ball, "contacts", error=0.001)
    corners = triangles_in(tmp_path)
    volume = (corners[:, 0] * areas_of(corners)).sum() / 3
    assert volume == pytest.approx(4 / 3 * np.pi * 0.05**3, rel=0.05)


def test_contacts_shape_the_side_that_a_scan_misses(tmp_path):
    pose, solid = sim.look_from(0.0, elevation=0.0), sim.box((0.16, 0.06, 0.06))
    truth, errors = solid.moved(inverse(pose)), []
    path = write_xyz(tmp_path / "scan.xyz", scan(solid, pose))
    np.savetxt(tmp_path / "a.csv", np.hstack(sampled(truth, 60)), header="x y z nx ny nz")
    for more in (), ("--contacts", tmp_path / "a.csv"):
        assert reconstruct(tmp_path, path, "--closed", *more) == 0
        mesh = cKDTree(read_ply(tmp_path / "mesh.ply")[0])
        errors.append(mesh.query(truth.surface_points(500, seed=1))[0].mean())
    assert errors[1] < min(0.003, errors[0] / 5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "nothing to reconstruct"),
        ("few.xyz", "needs 100"),
        ("fog.xyz", "no surface"),
        ("sheet.xyz", "outer side is unknown"),
        ("sheet.xyz --kind object", "flat sheet"),
        ("sheet.xyz --kind scene", "flat sheet"),
        ("box.xyz --resolution 0.00001", "resolution"),
        ("box.xyz --resolution 2", "too coarse"),
        ("box.xyz --resolution -1", "resolution"),
        ("box.xyz --contacts far.csv", "in its unit and its frame"),
        ("box.xyz --poses far.csv", "line 1 is no pose"),
        ("--contacts far.csv", "all at one place"),
        ("--contacts part.csv", "Add normal_z"),
        ("out/mesh.ply", "overwrite"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    fog = np.random.default_rng(0).random((2000, 3))
    clouds = {"few": fog[:20], "fog": fog, "sheet": fog * (0, 1, 1), "box": sampled(BOX, 2000)[0]}
    for name, points in clouds.items():
        write_xyz(tmp_path / f"{name}.xyz", points)
    (tmp_path / "far.csv").write_text("x,y,z\n40,0,50\n")
    (tmp_path / "part.csv").write_text("x,y,z,normal_x,normal_y\n0,0,0,1,0\n")
    assert reconstruct("out", *arguments.split()) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.open3d
def test_real_scans_lie_on_their_reference(tmp_path, shared_data):
    import open3d

    folder = shared_data / "scans/stanford_bunny"
    paths = sorted(folder.glob("points/*.ply"))
    assert reconstruct(tmp_path, *paths, "--poses", folder / "poses.txt") == 0
    scene = open3d.t.geometry.RaycastingScene()
    reference = str(shared_data / "meshes/stanford_bunny.ply")
    scene.add_triangles(open3d.t.io.read_triangle_mesh(reference))
    vertices = read_ply(tmp_path / "mesh.ply")[0].astype(np.float32)
    assert scene.compute_distance(vertices).numpy().mean() < 0.0002


@pytest.mark.parametrize("name", ["7scenes_redkitchen", "apc_shelf", "bigbird_detergent"])
def test_a_real_view_in_its_worlds_frame_faces_its_camera(tmp_path, shared_data, name):
    folder = shared_data / "sequences" / name
    camera = json.loads((folder / "intrinsics.json").read_text())
    pose = np.loadtxt(folder / "poses.txt")[7, 1:].reshape(4, 4)
    depth = cv2.imread(str(sorted(folder.glob("depth/*"))[7]), cv2.IMREAD_UNCHANGED) / 1000
    v, u = np.nonzero(depth > 0.25)
    rays = (u - camera["cx"]) / camera["fx"], (v - camera["cy"]) / camera["fy"], np.ones(len(u))
    points = transform(pose, np.column_stack(rays) * depth[v, u, None])
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", points)) == 0
    corners = triangles_in(tmp_path)
    assert np.mean((areas_of(corners) * (pose[:3, 3] - corners[:, 0])).sum(1) > 0) > 0.95


@pytest.mark.parametrize("name", ["icub_cleaner", "icub_lego"])
def test_real_contacts_lie_on_their_closed_shape(tmp_path, shared_data, name):
    path = shared_data / "touch" / name / "contacts.csv"
    assert reconstruct(tmp_path, "--contacts", path) == 0
    corners, contacts = triangles_in(tmp_path), np.loadtxt(path, delimiter=",", skiprows=1)
    assert np.median(cKDTree(corners[:, 0]).query(contacts)[0]) < 0.008
    assert np.abs(areas_of(corners).sum(0)).max() < 1e-6
    assert (corners[:, 0] * areas_of(corners)).sum() > 0
