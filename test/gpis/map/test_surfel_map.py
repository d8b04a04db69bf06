"""Queries, free space and limits of the observed surface."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from meshes import area, fused

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.gpis.map import surfel_map

BALL, TABLE = sim.sphere(0.05), sim.table(-0.1)
FROM_ABOVE = sim.look_at((0.001, 0, 0.4))


def view(solid, pose=FROM_ABOVE):
    return sim.Camera(320, 240).render(solid, pose)


def test_distance_is_euclidean_and_signed_at_any_range():
    poses = [pose for tilt in (-0.8, 0.8) for pose in sim.orbit(4, 0.3, tilt)]
    surface, rng = fused([view(BALL, pose) for pose in poses]), np.random.default_rng(0)
    directions = BALL.normals(rng.normal(size=(3000, 3)))
    radii = np.geomspace(0.02, 20, 3000)
    found = surface.query(directions * radii[:, None])
    np.testing.assert_allclose(found.distance, radii - 0.05, atol=0.001)
    assert np.mean((found.gradient * directions).sum(axis=1) > 0.97) > 0.99
    np.testing.assert_allclose(np.linalg.norm(found.gradient, axis=1), 1, atol=1e-4)


@pytest.mark.parametrize("as_clouds", [False, True])
def test_only_space_that_was_seen_is_observed_and_sure(as_clouds):
    surface = fused([view(BALL | TABLE)], as_clouds=as_clouds)
    before, on, beside = (0, 0, 0.2), (0, 0, 0.05), (0.075, 0, -0.03)
    found = surface.query([before, on, beside, (0, 0, 0), (0, 0, -0.075), (0, 0, 0.8), (9, 0, 0)])
    assert found.observed.tolist() == [True] * 3 + [False] * 4
    assert found.distance[2] > 0 > found.distance[3]
    assert found.variance[3:].min() > 100 * found.variance[1]
    # Something could stand just outside the view, 7.5 cm from the first point.
    assert 0.025 < found.distance[0] - 2 * np.sqrt(found.variance[0]) < 0.08
    assert surface.query([(0, 0, 0.08)]).variance[0] < 0.001**2


def test_a_ray_that_ends_outside_the_bounds_still_shows_free_space():
    surface = gpis.Surface(0.003, bounds=[[-0.1, -0.1, -0.06], [0.1, 0.1, 0.1]])
    fused([view(BALL | TABLE)], surface=surface)
    assert surface.mesh().vertices[:, 2].min() > -0.02
    assert surface.query([[0.08, 0, -0.04]]).observed.all()


def test_an_object_put_down_in_free_space_is_solid():
    surface = fused([view(TABLE)])
    assert surface.query([[0, 0, 0.02]]).observed.all()
    found = fused([view(BALL | TABLE)], surface=surface).query([[0, 0, 0.02], [0, 0, 0.1]])
    np.testing.assert_allclose(found.distance, [-0.03, 0.05], atol=0.001)
    assert found.observed.tolist() == [False, True]


def test_an_empty_surface_knows_nothing():
    surface = gpis.Surface(0.01)
    surface.add_depth(np.zeros((48, 64)), sim.Camera(64, 48).matrix, np.eye(4))
    surface.add_cloud(np.zeros((0, 3)), np.zeros(3))
    found = surface.query([[0, 0, 1]])
    assert surface.is_empty and surface.mesh().triangles.shape == (0, 3)
    assert found.distance[0] == np.inf and not found.observed[0]


@pytest.mark.parametrize("as_clouds", [False, True])
def test_a_map_a_thousand_kilometres_away_is_as_accurate(as_clouds):
    near, shift = view(BALL), np.array([1e6, -1e6, 300])
    far = replace(near, world_from_camera=sim.pose(shift) @ near.world_from_camera)
    here, there = (fused([each], as_clouds=as_clouds).mesh().vertices for each in (near, far))
    errors = [abs(BALL.distance(points)).mean() for points in (here, there - shift)]
    assert errors[1] == pytest.approx(errors[0], rel=0.15)


def test_a_frame_too_large_for_memory_is_refused_and_what_it_saw_is_unobserved():
    surface = fused([view(BALL)], surface=gpis.Surface(0.003, max_bytes=4e6))
    before = surface.mesh()
    assert surface.query([(0, 0, 0.1)]).observed[0]
    with pytest.raises(gpis.MapFull, match="one frame"):
        fused([view(TABLE)], surface=surface)
    assert all(map(np.array_equal, before, surface.mesh()))
    assert not surface.query([(0, 0, 0.1)]).observed[0]
    again = sim.Camera(320, 240, seed=1).render(BALL, FROM_ABOVE)
    assert fused([again], surface=surface).mesh().variance.mean() < 0.9 * before.variance.mean()


def test_a_sensor_beyond_the_maps_reach_is_refused():
    surface = fused([view(BALL)])
    with pytest.raises(ValueError, match="from where the map began"):
        surface.add_cloud(np.full((20, 3), (5000, 1, 1)), (5000, 0, 0))


def test_more_frames_of_a_changing_scene_take_no_more_memory():
    camera, rng = sim.Camera(160, 120), np.random.default_rng(0)
    surface, sizes = surfel_map.SurfelMap(0.02, None, 1e9), []
    for _ in range(400):
        pose = sim.look_from(rng.uniform(0, 7), 0.5, rng.uniform(0.5, 1.5))
        frame = camera.render(BALL.at(*rng.uniform(-0.15, 0.15, 2), 0) | sim.table(-0.1, 0.5), pose)
        surface.add_depth(frame.depth, frame.camera_matrix, pose, None, 0.0, 0.0)
        assert surface.is_free(pose[None, :3, 3] * 0.7).all() or not frame.depth[60, 80]
        sizes.append(sum(array.nbytes for _, array in surface.state()))
    assert max(sizes[200:]) < 1.3 * max(sizes[:100])


def test_things_taken_from_a_real_tote_disappear(shared_data):
    folder, surface = shared_data / "sequences" / "arc_tote_change", gpis.Surface(0.004)
    lens = json.loads((folder / "intrinsics.json").read_text())
    camera = [[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]]
    pose = np.loadtxt(folder / "poses.txt")[0, 1:].reshape(4, 4)
    full, empty = (cv2.imread(str(p), -1) / 1000 for p in sorted(folder.glob("depth/*")))
    floor, raised = gpis.Surface(0.004), []
    floor.add_depth(empty, camera, pose)

    def above_floor(points):
        where_things_lay = ((points > (0.62, 0.08, -0.29)) & (points < (1.19, 0.36, -0.21))).all(1)
        return where_things_lay & (floor.query(points).distance > 0.01)

    for depth in full, empty:
        for _ in range(15):
            surface.add_depth(depth, camera, pose)
        raised.append(area(surface.mesh(), above_floor))
    assert raised[0] > 0.01
    assert raised[1] < 0.1 * raised[0]
