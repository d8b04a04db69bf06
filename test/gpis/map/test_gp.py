"""The compiled float32 GP against the exact model."""

import numpy as np
import pytest

from vfc_gpis_ros import gpis
from vfc_gpis_ros.gpis.map import gp as block
from vfc_gpis_ros.jit.kernels import kernel


@kernel
def solved(points, values, noise, prior_variance, start):
    gp, count = block.empty_gp(), len(values)
    for index in range(count):
        gp.values[index], gp.noise[index] = values[index], noise[index]
        for axis in range(3):
            gp.points[axis, index] = points[index, axis]
    block.factorise(gp, count, prior_variance)
    block.solve(gp, count)
    block.invert_tail(gp, start, count)
    block.find_gradients(gp, start, count)
    posterior = np.empty((2, count))
    for index in range(start, count):
        posterior[0, index] = block.mean_at_label(gp, index)
        posterior[1, index] = block.variance_at_label(gp, index, prior_variance)
    return posterior[0, start:], posterior[1, start:], gp.gradients[:, start:count]


@pytest.mark.parametrize("count", [3, 15, 16, 17, 48, 61, block.MOST_LABELS])
@pytest.mark.parametrize("prior_variance", [0.1, 10.0])
def test_a_block_gives_the_exact_mean_variance_and_gradient(count, prior_variance):
    rng = np.random.default_rng(count)
    points = rng.uniform(-4, 4, (count, 3)) * (1, 1, 0.2)
    sigma = rng.uniform(0.05, 0.2, count)
    values = 0.3 * np.sin(points[:, 0] / 2) + sigma * rng.normal(size=count)
    start = max(count - 37, 1)
    mean, variance, gradient = solved(points, values, sigma**2, np.float32(prior_variance), start)

    region = {"centre": np.zeros(3), "radius": block.SPAN / 2.5}
    exact = gpis.ThinPlateGP(points, values, sigma, prior_sigma=prior_variance**0.5, **region)
    exact_mean, exact_variance = exact.predict(points[start:])
    np.testing.assert_allclose(mean, exact_mean, atol=1e-3)
    np.testing.assert_allclose(variance, exact_variance, rtol=0.01)
    np.testing.assert_allclose(gradient.T, exact.gradient(points[start:]), atol=1e-3)
