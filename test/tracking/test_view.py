import numpy as np
import pytest

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.tracking.view import View

BALL, TABLE = sim.sphere(0.05), sim.table(-0.05)
WORLD_FROM_DEPTH = sim.look_from(0.3)
COLOUR_FROM_DEPTH = sim.pose((0.04, 0.002, -0.003), (0.01, -0.02, 0.005))


@pytest.fixture(scope="module")
def cameras():
    depth = sim.Camera(320, 240, noise=0).render(BALL, WORLD_FROM_DEPTH, TABLE)
    world_from_colour = WORLD_FROM_DEPTH @ np.linalg.inv(COLOUR_FROM_DEPTH)
    colour = sim.Camera(800, 450, noise=0).render(BALL, world_from_colour, TABLE)
    lenses = depth.camera_matrix, colour.image, colour.camera_matrix
    return depth, colour, View(depth.depth, *lenses, COLOUR_FROM_DEPTH)


def test_pixels_of_an_unregistered_picture_lift_to_the_points_that_they_show(cameras):
    _, colour, view = cameras
    rows, columns = np.nonzero(colour.mask)
    lifted = transform(WORLD_FROM_DEPTH, view.lift(np.column_stack([columns, rows])))
    error = np.linalg.norm(lifted - colour.points(masked=True), axis=1)
    assert np.mean(error < 0.001) > 0.8
    assert np.mean(error > 0.01) < 0.02


def test_a_mask_of_the_picture_covers_the_same_object_in_the_depth(cameras):
    depth, colour, view = cameras
    covered = view.to_depth_pixels(colour.mask)
    assert (covered & depth.mask).sum() > 0.97 * depth.mask.sum()


def test_edges_holes_and_pixels_outside_lift_to_nan():
    depth = np.ones((40, 60))
    depth[:, 30:], depth[:10, :10], depth[30:, :10] = 2.0, 0, np.nan
    view = View(depth, [[500, 0, 20], [0, 500, 20], [0, 0, 1]])
    points = view.lift([[25, 20], [29.5, 20], [4, 4], [4, 34], [-5, 20], [1e30, np.nan]])
    np.testing.assert_allclose(points[0], [0.01, 0, 1])
    assert np.isnan(points[1:]).all()
