import cv2
import numpy as np
import pytest

from vfc_gpis_ros import sim
from vfc_gpis_ros.matching.corners import match_corners
from vfc_gpis_ros.matching.overlay import LAYER_COLOURS, OUTLIER_COLOUR, draw_matches


def picture(azimuth, width=640, height=480):
    pose = sim.look_from(azimuth, 0.5, 0.2, (0, 0, 1.2))
    return sim.Camera(width, height).render(sim.room(), pose).image


@pytest.mark.parametrize("size", [(320, 240), (640, 480), (1280, 720)])
def test_corners_follow_a_shift_of_a_twentieth_of_the_image(size):
    before = picture(0, *size)
    shift = np.array([size[0] / 20 + 0.3, -7.6])
    after = cv2.warpAffine(before, np.column_stack([np.eye(2), shift]), size)
    source, target = match_corners(before, after)
    error = np.linalg.norm(target - source - shift, axis=1)
    assert (error < 0.3).sum() > 200
    assert np.mean(error < 0.3) > 0.9


def test_sensor_noise_on_a_blank_wall_gives_no_matches():
    before, after = np.random.default_rng(0).normal(120, 3, (2, 480, 640)).astype(np.uint8)
    assert len(match_corners(before, after)[0]) == 0


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (480, 640)])
def test_flat_and_tiny_images_give_no_matches(shape):
    source, target = match_corners(np.zeros(shape, np.uint8), np.zeros(shape, np.uint8))
    assert source.shape == target.shape == (0, 2)


def test_the_overlay_colours_each_match_by_its_layer():
    source = np.array([[10.0, 10], [10, 30], [10, 50], [np.nan, 1e30]])
    drawn = draw_matches(
        np.zeros((60, 60), np.uint8), source, np.add(source, (30, 0)), np.array([0, 1, -1, 0])
    )
    expected = [LAYER_COLOURS[0], LAYER_COLOURS[1], OUTLIER_COLOUR]
    np.testing.assert_array_equal(drawn[[10, 30, 50], 40, ::-1], expected)
    assert not drawn[20].any()
