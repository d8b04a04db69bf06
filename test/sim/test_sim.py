import numpy as np
import pytest
from scipy.spatial import cKDTree

from vfc_gpis_ros import sim

SOLIDS = [sim.sphere, sim.box, sim.capsule, sim.cylinder, sim.mug, sim.bowl, sim.ring]
MOTION = sim.pose((0.02, -0.01, 0.03), (0.3, 0.5, -0.2))


def test_distances_match_geometry():
    assert sim.sphere(0.05).at(1, 0, 0).distance([[1, 0, 0], [1, 0.2, 0]]) == pytest.approx(
        [-0.05, 0.15]
    )
    assert sim.box((2, 2, 2)).distance([[4, 5, 0], [0.5, 0, 0]]) == pytest.approx([5, -0.5])
    assert sim.mug(0.04, 0.09, 0.005).distance([0, 0, 0]) == pytest.approx(0.035)
    assert sim.room(furnished=False).distance([[0, 0, 0.5], [0, 0, -1]]) == pytest.approx([0.5, -1])


@pytest.mark.parametrize("make", SOLIDS)
def test_distance_is_that_to_the_nearest_surface_point(make):
    solid = make().moved(MOTION)
    points = np.random.default_rng(0).uniform(-0.15, 0.15, (300, 3))
    nearest, _ = cKDTree(solid.surface_points(20_000)).query(points)
    assert np.abs(solid.distance(points)) == pytest.approx(nearest, abs=0.002)


@pytest.mark.parametrize("make", SOLIDS)
def test_exact_depth_lies_on_the_solid_and_the_rest_on_the_background(make):
    solid, table = make().moved(MOTION), sim.table(-0.08)
    view = sim.Camera(160, 120, noise=0).render(solid, sim.look_from(1.0), table)
    assert view.mask.sum() > 100
    assert np.abs(solid.distance(view.points(masked=True))).max() < 1e-5
    assert np.abs((solid | table).distance(view.points())).max() < 1e-5


def test_depth_noise_has_the_stated_sigma():
    camera, down = sim.Camera(160, 120, noise=2), sim.look_at((0, 0, 0.4))
    assert np.std(camera.render(sim.table(), down).depth) == pytest.approx(0.0024, rel=0.03)


def test_texture_moves_with_the_solid():
    camera, pose = sim.Camera(160, 120, noise=0), sim.look_from(0.4)
    before = camera.render(sim.mug(), pose)
    after = camera.render(sim.mug().moved(MOTION), MOTION @ pose)
    assert before.image[before.mask].std() > 20
    assert np.abs(before.image.astype(int) - after.image).mean() < 0.01


def test_finger_stops_where_its_tip_meets_the_solid():
    touch = sim.Finger(radius=0.01, sigma=0).move(sim.sphere(0.05), (0.2, 0.036, 0), (-1, 0, 0))
    assert touch.path[-1] == pytest.approx([0.048, 0.036, 0], abs=1e-5)
    assert touch.normal == pytest.approx([0.8, 0.6, 0], abs=1e-4)
    assert touch.point == pytest.approx([0.04, 0.03, 0], abs=1e-5)


def test_a_miss_sweeps_the_whole_reach():
    touch = sim.Finger().move(sim.sphere(0.05), (0.2, 0.06, 0), (-1, 0, 0), reach=0.4)
    assert touch.point is None
    assert touch.path[-1] == pytest.approx([-0.2, 0.06, 0])


def test_force_pushes_a_pressed_tip_out():
    finger = sim.Finger(radius=0.01, stiffness=1000)
    assert finger.wrench(sim.table(), (0, 0, 0.008))[0] == pytest.approx([0, 0, 2])
    assert not finger.wrench(sim.table(), (0, 0, 0.011))[0].any()
