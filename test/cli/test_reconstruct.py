import numpy as np
import pytest
from cloud_files import write_pcd, write_ply, write_xyz
from recordings import read_ply, read_summary
from scipy.spatial import cKDTree

from vfc_gpis_ros import sim
from vfc_gpis_ros.cli.main import main
from vfc_gpis_ros.messages.poses import inverse, transform

BOX, MUG, ROOM = sim.box(), sim.mug(), sim.room()


def reconstruct(out, *arguments):
    return main([str(each) for each in ("reconstruct", *arguments, "--out", out)])


def sampled(solid, count=15_000, noise=0.0003):
    points = solid.surface_points(count)
    return points + np.random.default_rng(0).normal(0, noise, points.shape), solid.normals(points)


def scan(solid, pose):
    """In the camera's frame, with NaN where there is no return."""
    return sim.Camera(noise=0.3).render(solid, pose).camera_points().reshape(-1, 3)[::3]


def triangles_in(out):
    vertices, data = read_ply(out / "mesh.ply")[0], (out / "mesh.ply").read_bytes()
    count = read_summary(out)["mesh"]["triangles"]
    faces = np.frombuffer(data[-13 * count :], [("count", "u1"), ("corners", "<i4", 3)])
    return vertices[faces["corners"]]


def areas_of(corners):
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def assert_is(out, solid, taken_as, error=0.0005):
    """The mesh lies on the solid, and nearly all of its area faces out of it."""
    corners = triangles_in(out)
    areas, middles = areas_of(corners), corners.mean(1)
    is_outward = (areas * solid.normals(middles)).sum(1) > 0
    assert read_summary(out)["files"][0]["taken_as"] == taken_as
    assert np.average(is_outward, weights=np.linalg.norm(areas, axis=1)) > 0.97
    assert np.abs(solid.distance(middles)).mean() < error


def test_a_scan_is_seen_from_its_origin(tmp_path):
    pose = sim.look_from(0.6)
    points = scan(MUG, pose)
    points[:100] = 0
    assert reconstruct(tmp_path, write_xyz(tmp_path / "scan.xyz", points)) == 0
    assert_is(tmp_path, MUG.moved(inverse(pose)), "a scan")
    (file,) = read_summary(tmp_path)["files"]
    assert file["dropped"] == {"no return": 100 + np.isnan(points[:, 0]).sum()}


@pytest.mark.open3d
def test_a_pcd_is_seen_from_its_viewpoint(tmp_path):
    pose = sim.look_from(0.6)
    path = write_pcd(tmp_path / "scan.pcd", transform(pose, scan(BOX, pose)), pose[:3, 3])
    assert reconstruct(tmp_path, path) == 0
    assert_is(tmp_path, BOX, "a scan")


@pytest.mark.parametrize(
    ("solid", "place"),
    [(BOX, (0, 0, 0)), (BOX, (0, 0, 0.6)), (MUG, (0.5, 0, 0.1)), (sim.ring(), (5e5, 5e6, 0))],
    ids=["round its origin", "ahead of its origin", "thin-walled", "far away"],
)
def test_a_merged_object_is_whole_and_faces_out(tmp_path, solid, place):
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", sampled(solid)[0] + place)) == 0
    assert_is(tmp_path, solid.at(*place), "an object")
    gaps = cKDTree(read_ply(tmp_path / "mesh.ply")[0]).query(solid.surface_points(500) + place)[0]
    assert gaps.max() < 1.5 * read_summary(tmp_path)["resolution"]


@pytest.mark.parametrize("top", [2.0, 3.0], ids=["no ceiling", "whole"])
def test_a_merged_room_faces_in(tmp_path, top):
    points, pose = sampled(ROOM, 40_000, 0.003)[0], sim.pose((1, 0, -1.2), (0.2, 0, 0.5))
    path = write_xyz(tmp_path / "room.xyz", transform(pose, points[points[:, 2] < top]))
    assert reconstruct(tmp_path, path) == 0
    assert_is(tmp_path, ROOM.moved(pose), "a room", error=0.005)


def test_a_merged_table_top_faces_up(tmp_path):
    scene = BOX.at(0, 0, 0.05) | sim.table()
    points = np.vstack([sim.Camera(160, 120).render(scene, pose).points() for pose in sim.orbit(6)])
    path = write_xyz(tmp_path / "a.xyz", points[np.abs(points).max(1) < 0.2])
    assert reconstruct(tmp_path, path) == 0
    assert_is(tmp_path, scene, "an open scene", error=0.001)


def test_stray_points_leave_no_floaters(tmp_path):
    strays = np.random.default_rng(0).uniform(-0.3, 0.3, (300, 3))
    points = np.vstack([sampled(BOX)[0], strays, [[1e30, 0, 0], [3e4, 0, 0]]])
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", points)) == 0
    assert np.abs(BOX.distance(read_ply(tmp_path / "mesh.ply")[0])).max() < 0.005


@pytest.mark.open3d
@pytest.mark.parametrize(
    ("signs", "taken_as"),
    [
        (lambda normals: 1, "a cloud with normals"),
        (lambda normals: -1, "an object"),
        (lambda normals: 0, "an object"),
        (lambda normals: np.sign(normals @ [[0.1], [0.2], [1]]), "an object"),
        (lambda normals: np.random.default_rng(0).choice([-1, 1], (len(normals), 1)), "an object"),
    ],
    ids=["outward", "inward", "zero", "all upward", "random"],
)
def test_a_files_normals_are_used_only_if_they_are_sound(tmp_path, signs, taken_as):
    points, normals = sampled(BOX)
    path = write_ply(tmp_path / "a.ply", points, normals * signs(normals))
    assert reconstruct(tmp_path, path) == 0
    assert_is(tmp_path, BOX, taken_as)


@pytest.mark.open3d
def test_normals_keep_both_faces_of_a_wall_thinner_than_the_spacing(tmp_path):
    bowl = sim.bowl(wall=0.002)
    assert reconstruct(tmp_path, write_ply(tmp_path / "a.ply", *sampled(bowl, 6000, 0.0))) == 0
    assert_is(tmp_path, bowl, "a cloud with normals")


@pytest.mark.parametrize("noise", [0.0001, 0.0008])
def test_a_merged_clouds_sigma_covers_its_error(tmp_path, noise):
    ring = sim.ring()
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", sampled(ring, noise=noise)[0])) == 0
    vertices, variance = read_ply(tmp_path / "mesh.ply")
    sigmas = np.abs(ring.distance(vertices)) / np.sqrt(variance)
    assert np.mean(sigmas < 2) > 0.9 and np.median(sigmas) > 0.2


def test_a_coarser_resolution_keeps_the_sides(tmp_path):
    path = write_xyz(tmp_path / "a.xyz", sampled(MUG)[0])
    assert reconstruct(tmp_path, path, "--resolution", 0.005) == 0
    assert read_summary(tmp_path)["resolution"] == 0.005
    assert_is(tmp_path, MUG, "an object")


def test_an_unknown_side_is_an_error_that_kind_settles(tmp_path, capsys):
    path = write_xyz(tmp_path / "millimetres.xyz", 1000 * sampled(BOX)[0])
    assert reconstruct(tmp_path, path) == 1
    assert "--kind" in capsys.readouterr().err
    assert reconstruct(tmp_path, path, "--kind", "object") == 0
    assert_is(tmp_path, sim.box((80, 60, 100)), "an object", error=0.5)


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
        ("box.xyz --resolution 0.00001", "resolution"),
        ("box.xyz --resolution 2", "too coarse"),
        ("box.xyz --resolution -1", "resolution"),
        ("box.xyz --contacts far.csv", "in metres and in its frame"),
        ("box.xyz --poses far.csv", "line 1 is no pose"),
        ("--contacts far.csv", "all at one place"),
        ("--contacts part.csv", "Add normal_z"),
        ("out/mesh.ply", "overwrite"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    fog = np.random.default_rng(0).random((2000, 3))
    clouds = {"few": fog[:20], "fog": fog, "sheet": fog * (1, 1, 0), "box": sampled(BOX, 2000)[0]}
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


@pytest.mark.parametrize("name", ["icub_cleaner", "icub_lego"])
def test_real_contacts_lie_on_their_closed_shape(tmp_path, shared_data, name):
    path = shared_data / "touch" / name / "contacts.csv"
    assert reconstruct(tmp_path, "--contacts", path) == 0
    corners, contacts = triangles_in(tmp_path), np.loadtxt(path, delimiter=",", skiprows=1)
    assert np.median(cKDTree(corners[:, 0]).query(contacts)[0]) < 0.008
    assert np.abs(areas_of(corners).sum(0)).max() < 1e-6
    assert (corners[:, 0] * areas_of(corners)).sum() > 0
