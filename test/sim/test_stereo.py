import numpy as np
import pytest

from vfc_gpis_ros import sim

DOWN = sim.look_at((0, 0, 0.6))
BLOCK = sim.box((0.1, 0.1, 0.2)).at(0, 0, 0.1)  # its top is 0.4 m from the camera


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_noise_has_the_stated_sigma_and_is_shared_by_neighbours_and_by_still_frames():
    camera = sim.StereoCamera()
    first, second = (camera.render(sim.table(), DOWN).depth[:, 60:] - 0.6 for _ in range(2))
    assert first.std() == pytest.approx(camera.depth_sigma(0.6), rel=0.05)
    assert correlation(first[:, 2:], first[:, :-2]) > 0.6
    assert abs(correlation(first[:, 12:], first[:, :-12])) < 0.05
    assert correlation(first, second) == pytest.approx(0.4, abs=0.05)


def test_near_things_grow_by_a_pixel_or_two():
    view = sim.StereoCamera().render(BLOCK, DOWN, sim.table())
    grown = view.points()[view.points()[:, 2] > 0.19]
    beyond = (np.abs(grown[:, :2]).max(axis=1) - 0.05) / (0.4 / 525)
    assert (beyond > 0).sum() > 100 and beyond.max() < 2.01


def test_what_the_right_lens_cannot_see_is_a_hole():
    holes = sim.StereoCamera().render(BLOCK, DOWN, sim.table()).depth[240] == 0
    near, far = 525 * 0.055 / 0.4, 525 * 0.055 / 0.6
    assert holes[:100].sum() == pytest.approx(far, abs=1.5)
    assert holes[100:320].sum() == pytest.approx(near - far, abs=1.5)
    assert not holes[320:].any()


def test_without_noise_the_depth_is_exact():
    view = sim.StereoCamera(160, 120, noise=0).render(BLOCK, DOWN, sim.table())
    assert np.abs((BLOCK | sim.table()).distance(view.points())).max() < 1e-5
