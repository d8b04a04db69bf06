"""What a planner is told about space, as scenes change and frames err."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from meshes import area, fused

from vfc_gpis_ros import gpis, sim

TABLE, BOX = sim.table(), sim.box((0.1, 0.1, 0.15)).at(0, 0, 0.075)
INSIDE = np.random.default_rng(0).uniform((-0.035, -0.035, 0.02), (0.035, 0.035, 0.13), (500, 3))
RING = [sim.look_from(azimuth, 0.6, 0.5) for azimuth in np.arange(6)]
both_inputs = pytest.mark.parametrize("as_clouds", [False, True])
both_cameras = pytest.mark.parametrize("kind", [sim.Camera, sim.StereoCamera])


def views(solid, poses, kind=sim.Camera):
    camera = kind(320, 240)
    return [camera.render(solid, pose) for pose in poses]


def free_share(surface, points):
    found = surface.query(points)
    return np.mean(found.observed & (found.distance > 0))


def clutter(rng):
    """Balls and boxes from under a cell across to many, some in the air."""
    scene = TABLE
    for size in np.exp(rng.uniform(np.log(0.008), np.log(0.12), 6)):
        thing = (
            sim.sphere(size / 2) if rng.random() < 0.5 else sim.box(size * rng.uniform(0.5, 1, 3))
        )
        scene = scene | thing.at(*rng.uniform((-0.15, -0.15, 0), (0.15, 0.15, 0.15)))
    return scene


@both_inputs
@pytest.mark.parametrize("seed", range(6))
def test_an_observed_distance_is_not_overstated_beyond_its_sigma(seed, as_clouds):
    rng, cell = np.random.default_rng(seed), 0.01
    scene = clutter(rng)
    poses = [
        sim.look_from(rng.uniform(0, 7), 0.7, rng.uniform(0.2, 1)) for _ in range(1 + seed % 3)
    ]
    points = rng.uniform((-0.2, -0.2, 0), (0.2, 0.2, 0.25), (5000, 3))
    found = fused(views(scene, poses), cell, as_clouds=as_clouds).query(points)
    # Free space is probed up to a cell and 15% short of the nearest surface.
    sure = 0.85 * (found.distance - cell) - 2 * np.sqrt(found.variance)
    assert found.observed.mean() > 0.5
    assert np.mean((sure > scene.distance(points))[found.observed & (sure > 0)]) < 0.001


@both_inputs
@both_cameras
def test_a_box_put_down_where_all_was_seen_empty_is_not_free(kind, as_clouds):
    surface = fused(views(TABLE, 2 * RING, kind), 0.006, as_clouds=as_clouds)
    assert free_share(surface, INSIDE) > 0.95
    fused(views(TABLE | BOX, 3 * RING[:1], kind), surface=surface, as_clouds=as_clouds)
    assert free_share(surface, INSIDE) < 0.01


def test_one_misplaced_frame_does_not_free_a_solid():
    good = views(TABLE | BOX, 3 * RING)
    misplaced = replace(good[0], world_from_camera=sim.pose((0, 0.15, 0)) @ RING[0])
    assert free_share(fused([*good, misplaced, *good[:6]], 0.006), INSIDE) < 0.01


def test_a_ball_too_small_to_mesh_is_an_obstacle():
    surface = fused(views(TABLE | sim.sphere(0.01).at(0, 0, 0.2), RING[:1]), 0.02)
    assert area(surface.mesh(), lambda points: points[:, 2] > 0.1) < 0.002
    assert surface.query([(0, 0, 0.25)]).distance[0] < 0.065


@both_inputs
def test_rays_that_graze_a_floor_do_not_erase_it(as_clouds):
    def near_the_middle(points):
        return abs(points[:, :2]).max(axis=1) < 0.2

    surface = fused(views(TABLE, RING[:2]), 0.01, as_clouds=as_clouds)
    before = area(surface.mesh(), near_the_middle)
    low = views(TABLE, 15 * [sim.look_at((0.58, 0, 0.02), (0, 0, 0.02))])
    fused(low, surface=surface, as_clouds=as_clouds)
    assert area(surface.mesh(), near_the_middle) > 0.97 * before > 0.14


@both_inputs
def test_a_frame_in_millimetres_is_refused_and_leaves_the_map_alone(as_clouds):
    (view,) = views(TABLE | BOX, RING[:1])
    surface = fused([view], 0.006)
    before = surface.mesh()
    with pytest.raises(ValueError, match="millimetres"):
        fused([replace(view, depth=1000 * view.depth)], surface=surface, as_clouds=as_clouds)
    assert all(map(np.array_equal, before, surface.mesh()))


def test_a_planner_may_query_while_another_thread_fuses():
    surface, answers = gpis.Surface(0.004), []
    with ThreadPoolExecutor() as pool:
        fusing = pool.submit(fused, views(TABLE | BOX, 4 * RING), surface=surface)
        while not fusing.done():
            answers.append(surface.query([(0, 0, 0.2)]).distance[0])
        fusing.result()
    answers = np.array(answers)[np.isfinite(answers)]
    assert len(answers) and abs(answers - 0.05).max() < 0.004


def test_forgetting_the_views_keeps_touch():
    surface = fused(views(TABLE | BOX, RING[:1]), 0.006)
    surface.add_contacts([(0.05, 0, 0.1)], [(1, 0, 0)])
    surface.forget_views()
    assert len(surface.contacts().points) == 1 and area(surface.mesh()) < 0.001
    assert not surface.query([(0, 0, 0.25)]).observed[0]
