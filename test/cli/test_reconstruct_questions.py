"""Clouds that could face either way: `reconstruct` is right or asks, and its advice works."""

import numpy as np
import pytest
from cloud_files import write_xyz
from drivers import START
from reconstructing import (
    BOX,
    CRATE,
    EMPTY_ROOM,
    areas_of,
    assert_is,
    reconstruct,
    sampled,
    scan,
    triangles_in,
    voxel_filtered,
)
from recordings import read_summary
from rig import Rig
from scipy.spatial.transform import Rotation

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

CORRIDOR = sim.room((8, 1.4, 2.5), furnished=False)
PARTS = {  # a solid, the part of it that was seen, and its kind
    "corridor": (CORRIDOR, lambda p: np.abs(p[:, 0]) < 2, "room"),
    "corner": (EMPTY_ROOM, lambda p: (p[:, :2] > 0).all(1) & (p[:, 2] < 2), "room"),
    "bin": (sim.room((0.4, 0.3, 0.3), furnished=False), lambda p: p[:, 2] < 0.25, "room"),
    "crate with no base": (CRATE, lambda p: p[:, 2] > 0.05, "object"),
}


def facing_up(out):
    upward = areas_of(triangles_in(out))[:, 2]
    return upward[upward > 0].sum() / np.abs(upward).sum()


@pytest.mark.parametrize("name", PARTS)
@pytest.mark.parametrize("seed", [None, 1], ids=["level", "turned"])
def test_an_open_shell_is_right_or_asks_and_is_right_once_told(tmp_path, capsys, name, seed):
    solid, is_seen, kind = PARTS[name]
    turn = Rotation.random(random_state=seed).as_rotvec() if seed else (0, 0, 0)
    points, pose = sampled(solid)[0], sim.pose((3, -7, 1), turn)
    path = write_xyz(tmp_path / "a.xyz", transform(pose, points[is_seen(points)]))
    if reconstruct(tmp_path, path):
        assert f"--kind {kind}" in capsys.readouterr().err
        assert reconstruct(tmp_path, path, "--kind", kind) == 0
    assert_is(tmp_path, solid.moved(pose), None, error=0.01)


def test_a_wide_thinned_view_with_its_back_to_the_origin_asks(tmp_path, capsys):
    pose = sim.look_at((0, 0, 1), (2, 1.5, 0.5))
    frame = sim.pose((0, 0, 7), (np.pi, 0, 0)) @ inverse(pose)
    points = voxel_filtered(sim.Camera(160, 120).render(EMPTY_ROOM, pose).points(), 0.05)
    path = write_xyz(tmp_path / "a.xyz", transform(frame, points))
    assert reconstruct(tmp_path, path) == 1
    assert "--viewpoint" in capsys.readouterr().err
    assert reconstruct(tmp_path, path, "--viewpoint", 0, 0, 7) == 0
    assert_is(tmp_path, EMPTY_ROOM.moved(frame), "a scan", error=0.01)


def test_terrain_far_from_its_origin_faces_up(tmp_path):
    x, y = np.random.default_rng(0).uniform(0, 200, (2, 10_000))
    points = np.column_stack([x + 5e5, y + 5e6, 300 + 0.3 * y - 8 * np.sin(x / 60)])
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", points), "--unit", "m") == 0
    assert facing_up(tmp_path) > 0.99


def test_a_slope_faces_up_once_it_is_called_a_scene(tmp_path, capsys):
    x, y = np.random.default_rng(0).uniform(0, 2, (2, 5000))
    path = write_xyz(tmp_path / "a.xyz", np.column_stack([x + 5, y + 5, 0.7 * x]))
    assert reconstruct(tmp_path, path, "--kind", "object") == 1
    assert "--kind scene" in (said := capsys.readouterr().err) and "--kind object" not in said
    assert reconstruct(tmp_path, path, "--kind", "scene") == 0
    assert facing_up(tmp_path) > 0.99


def test_scans_that_are_shifted_against_each_other_get_no_second_face(tmp_path):
    points = sampled(sim.sphere(), 30_000)[0]
    points = points[points[:, 2] > 0]
    points += np.resize([1, -1], len(points))[:, None] * [0.001, 0.0005, 0.001]
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", points)) == 0
    assert_is(tmp_path, sim.sphere(), "an object")


@pytest.mark.parametrize(("solid", "eye"), [(BOX, (0.4, 0.2, 0.3)), (EMPTY_ROOM, (1.5, 1, 1.5))])
def test_a_scan_gets_the_cell_size_that_a_node_gives_it(tmp_path, solid, eye):
    points = scan(solid, sim.look_at(eye, (0, 0, 0)))
    rig = Rig(SurfacePipeline, world_frame="camera")
    rig.send("points", wire.parse(write_cloud(START, "camera", points), wire.CLOUD))
    assert reconstruct(tmp_path, write_xyz(tmp_path / "a.xyz", points)) == 0
    assert read_summary(tmp_path)["resolution"] == rig.pipeline.workspace.surface.resolution


@pytest.mark.open3d
def test_real_cars_terrain_and_a_lamp_post_face_out(tmp_path, shared_data):
    folder = shared_data / "scans/pcl"
    assert reconstruct(tmp_path, folder / "min_cut_segmentation_tutorial.pcd") == 1
    assert (
        reconstruct(tmp_path, folder / "min_cut_segmentation_tutorial.pcd", "--kind", "object") == 0
    )
    assert facing_up(tmp_path) > 0.7
    assert reconstruct(tmp_path, folder / "samp11-utm-ground.pcd", "--unit", "m") == 0
    assert facing_up(tmp_path) > 0.99
    assert reconstruct(tmp_path, folder / "lamppost.pcd", "--kind", "object") == 0
    assert np.linalg.norm(areas_of(triangles_in(tmp_path)), axis=1).sum() > 0.5
