"""Which side of a cloud `reconstruct` takes for the outside."""

import numpy as np
import pytest
from cloud_files import write_pcd, write_ply, write_xyz
from reconstructing import (
    BOX,
    CRATE,
    EMPTY_ROOM,
    MUG,
    ROOM,
    areas_of,
    assert_is,
    reconstruct,
    sampled,
    scan,
    triangles_in,
    voxel_filtered,
)
from recordings import read_ply, read_summary
from scipy.spatial import cKDTree
from scipy.spatial.distance import cosine

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform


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


VIEWS = {  # the origin, which saw none of them, is behind the surface or off to one side
    "ball": (sim.sphere().at(0.5, 0, 0), sim.look_from(0.2, target=(0.5, 0, 0))),
    "box": (BOX.at(0, 0, 0.5), sim.look_from(0.6, elevation=0.9, target=(0, 0, 0.5))),
    "bowl": (sim.bowl().at(0, 0, 0.8), sim.look_from(0.6, elevation=1.3, target=(0, 0, 0.8))),
    "corner": (sim.room(furnished=False).at(-5, 0, 0), sim.look_at((-5, 0, 1), (-3, 1.5, 0.5))),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_that_was_moved_and_shuffled_is_traced_to_its_sensor(tmp_path, name):
    solid, pose = VIEWS[name]
    points = np.random.default_rng(0).permutation(sim.Camera(320, 240).render(solid, pose).points())
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", points)) == 0
    assert_is(tmp_path, solid, "a scan", error=0.004 if name == "corner" else 0.001)
    found = read_summary(tmp_path)["files"][0]["viewpoint"] - points.mean(0)
    assert cosine(found, pose[:3, 3] - points.mean(0)) < 1 - np.cos(np.radians(10))


def test_views_that_were_placed_in_one_frame_are_each_a_scan(tmp_path):
    views = [sim.Camera(320, 240).render(MUG, pose).points() for pose in sim.orbit(3)]
    paths = [write_xyz(tmp_path / f"{k}.xyz", points) for k, points in enumerate(views)]
    assert reconstruct(tmp_path, *paths) == 0
    assert_is(tmp_path, MUG, "a scan")


def test_a_thinned_view_in_its_own_frame_is_a_scan(tmp_path):
    pose = sim.look_from(0.6)
    points = transform(
        inverse(pose), voxel_filtered(sim.Camera().render(MUG, pose).points(), 0.003)
    )
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", points)) == 0
    assert_is(tmp_path, MUG.moved(inverse(pose)), "a scan", error=0.001)


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_thinned_view_into_a_bowl_needs_its_viewpoint(tmp_path, capsys, is_moved):
    pose = sim.look_from(0.6, elevation=1.3)
    frame = np.eye(4) if is_moved else inverse(pose)
    points = voxel_filtered(sim.Camera().render(sim.bowl(), pose).points(), 0.003)
    path = write_xyz(tmp_path / "a.xyz", transform(frame, points))
    assert reconstruct(tmp_path, path) == 1
    assert "--viewpoint" in capsys.readouterr().err
    assert reconstruct(tmp_path, path, "--viewpoint", *(frame @ pose)[:3, 3].round(3)) == 0
    assert_is(tmp_path, sim.bowl().moved(frame), "a scan", error=0.001)


def test_normals_overrule_an_origin_that_lies_behind_a_thinned_view(tmp_path):
    ball = sim.sphere().at(0, 0, 0.8)
    points, normals = sampled(ball, 6000)
    path = write_xyz(tmp_path / "a.xyz", np.hstack([points, normals])[normals[:, 2] > 0.2])
    assert reconstruct(tmp_path, path) == 0
    assert_is(tmp_path, ball, "a cloud with normals")


def test_a_thinned_table_above_its_origin_faces_up(tmp_path):
    scene = BOX.at(0, 0, 0.85) | sim.table(0.8)
    points = sim.Camera(320, 240).render(scene, sim.look_from(0.6, 0.6, 0.9, (0, 0, 0.8))).points()
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", voxel_filtered(points, 0.006))) == 0
    assert_is(tmp_path, scene, "an open scene", error=0.002)


@pytest.mark.parametrize(
    ("solid", "place"),
    [(BOX, (0, 0, 0)), (BOX, (0, 0, 0.6)), (sim.ring(), (5e5, 5e6, 0))],
    ids=["round its origin", "ahead of its origin", "far away"],
)
def test_a_merged_object_is_whole_and_faces_out(tmp_path, solid, place):
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", sampled(solid)[0] + place)) == 0
    assert_is(tmp_path, solid.at(*place), "an object")
    gaps = cKDTree(read_ply(tmp_path / "mesh.ply")[0]).query(solid.surface_points(500) + place)[0]
    assert gaps.max() < 1.5 * read_summary(tmp_path)["resolution"]


@pytest.mark.parametrize(
    "solid",
    [MUG, sim.mug(wall=0.002), sim.bowl(wall=0.002), sim.box((0.15, 0.1, 0.002))],
    ids=["mug", "thin mug", "bowl", "plate"],
)
def test_a_thin_wall_with_no_normals_has_both_its_faces(tmp_path, solid):
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", sampled(solid)[0])) == 0
    assert_is(tmp_path, solid, "an object", outward=0.95)
    corners, (points, normals) = triangles_in(tmp_path), sampled(solid, 500, 0.0)
    nearest = cKDTree(corners.mean(1)).query(points + 0.002 * normals)[1]
    assert np.mean((areas_of(corners)[nearest] * normals).sum(1) > 0) > 0.95


def test_a_shell_with_no_noise_is_not_taken_for_a_thin_wall(tmp_path):
    points = sampled(sim.sphere(), noise=0.0)[0]
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", points[points[:, 2] > -0.01])) == 0
    assert_is(tmp_path, sim.sphere(), "an object")


@pytest.mark.parametrize(("kind", "solid"), [("room", EMPTY_ROOM), ("object", CRATE)])
def test_a_bare_shell_the_size_of_a_room_needs_its_kind(tmp_path, capsys, kind, solid):
    path = write_xyz(tmp_path / "a.xyz", sampled(solid, noise=0.003)[0])
    assert reconstruct(tmp_path, path) == 1
    assert f"--kind {kind}" in capsys.readouterr().err
    assert reconstruct(tmp_path, path, "--kind", kind) == 0
    assert_is(tmp_path, solid, "a room" if kind == "room" else "an object", error=0.005)


def test_one_thing_standing_in_a_small_shell_makes_it_a_room(tmp_path):
    closet = sim.room((2, 1.4, 2.1), furnished=False) | sim.box((0.4, 0.4, 0.9)).at(0.3, 0, 0.45)
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", sampled(closet, 30_000)[0])) == 0
    assert_is(tmp_path, closet, "a room", error=0.005)


@pytest.mark.parametrize(
    ("solid", "heights"),
    [(EMPTY_ROOM, (-1, 2.2)), (CRATE | sim.table(0, 8), (-0.01, 3))],
    ids=["a room with no ceiling", "a crate on the ground"],
)
def test_a_large_open_shell_faces_the_sky(tmp_path, solid, heights):
    points = sampled(solid, 30_000, 0.002)[0]
    points = points[(heights[0] < points[:, 2]) & (points[:, 2] < heights[1])]
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", points)) == 0
    assert_is(tmp_path, solid, "an open scene", error=0.01)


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
