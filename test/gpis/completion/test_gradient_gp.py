import numpy as np
from touching import directions

from vfc_gpis_ros.gpis.completion.gradient_gp import GradientGP, Readings

POINTS = directions(30)


def sphere():
    readings = Readings(
        np.repeat(POINTS, 2, 0),
        np.tile([1.0, 0], 30),
        np.stack([0 * POINTS, POINTS], axis=1).reshape(-1, 3),
    )
    return GradientGP(readings, np.tile([0, 1.0], 30), np.full(60, 1e-3))


def test_a_slope_is_the_limit_of_an_outside_and_an_inside_label():
    gp, step = sphere(), 1e-3
    labels = Readings.values(np.vstack([POINTS * (1 + step), POINTS * (1 - step)]))
    difference = np.hstack([np.eye(30), -np.eye(30)]) / (2 * step)
    slopes = Readings(POINTS, np.zeros(30), POINTS)
    expected = difference @ gp.prior(labels, labels) @ difference.T
    np.testing.assert_allclose(gp.prior(slopes, slopes), expected, atol=5e-3)


def test_the_mean_meets_its_values_and_slopes_and_is_sure_there():
    gp = sphere()
    np.testing.assert_allclose(gp.mean(POINTS), 0, atol=1e-3)
    np.testing.assert_allclose(gp.gradient(POINTS), POINTS, atol=0.01)
    assert 0 < gp.covariance(POINTS).diagonal().max() < 1e-6 < gp.covariance(2 * POINTS)[0, 0]


def test_a_floor_lifts_the_mean_only_where_it_is_broken():
    gp, places = sphere(), 1.5 * POINTS[:2]
    before = gp.mean(places)
    gp.keep_above(places, before + np.array([0.5, -5]), np.full(2, 0.01))
    assert abs(gp.mean(places)[0] - before[0] - 0.5) < 0.01
    np.testing.assert_array_equal(gp.held_up_at, places[:1])
    np.testing.assert_allclose(gp.mean(POINTS), 0, atol=1e-3)
