import numpy as np
import pytest
from matches import SIZE, f1, simulate, wavy
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

from vfc_gpis_ros import vfc
from vfc_gpis_ros.vfc import classic

pytestmark = pytest.mark.parametrize("space", [2, 3])


def normalised(space, count):
    ends = simulate(0, wavy, count, count * 2 // 3, space)[:2]
    x, moved = ((p - p.mean(0)) / np.sqrt(np.sum((p - p.mean(0)) ** 2) / count) for p in ends)
    return x, moved - x


def gram(first, second):
    return np.exp(-0.1 * cdist(first, second, "sqeuclidean"))


def inlier_term(residual, variance, gamma):
    return gamma * multivariate_normal(np.zeros(residual.shape[1]), variance).pdf(residual)


def energy(kernel, y, coefficients, variance, gamma):
    mixture = inlier_term(y - kernel @ coefficients, variance, gamma) + (1 - gamma) / 10
    return 1.5 * np.trace(coefficients.T @ kernel @ coefficients) - np.log(mixture).sum()


def test_every_iteration_agrees_with_the_published_dense_solve(space):
    x, y = normalised(space, 90)
    kernel, fitted, variance, gamma = gram(x, x), 0 * y, np.mean(y**2), 0.9
    states = list(classic.iterate(x, y, x))
    assert len(states) > 4
    for state in states:
        inlier = inlier_term(y - fitted, variance, gamma)
        p = np.maximum(inlier / (inlier + (1 - gamma) / 10), 1e-5)
        assert kernel @ state.coefficients == pytest.approx(fitted, abs=1e-6)
        assert state.probability == pytest.approx(p, abs=1e-4)
        assert (state.variance, state.gamma) == pytest.approx((variance, gamma), rel=1e-4)
        fitted = kernel @ np.linalg.solve(kernel + np.diag(3 * variance / p), y)
        variance = p @ np.sum((y - fitted) ** 2, axis=1) / (space * p.sum())
        gamma = np.clip(p.mean(), 0.05, 0.95)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_energy_falls(space, sparse, monkeypatch):
    monkeypatch.setattr(classic, "MIN_PROBABILITY", 0.0)
    x, y = normalised(space, 200)
    states = classic.iterate(x, y, classic.control_points(x) if sparse else x)
    energies = np.array([state.energy for state in states])
    assert np.all(np.diff(energies) < 1e-6)
    assert energies[-1] < energies[0] - 100


def test_em_ends_where_finite_differences_find_no_way_down(space, monkeypatch):
    monkeypatch.setattr(classic, "MIN_PROBABILITY", 0.0)
    monkeypatch.setattr(classic, "TOLERANCE", 1e-12)
    x, y = normalised(space, 60)
    *_, (coefficients, variance, gamma, _, reported) = classic.iterate(x, y, x)
    kernel, rng = gram(x, x), np.random.default_rng(0)
    lowest = energy(kernel, y, coefficients, variance, gamma)
    assert reported == pytest.approx(lowest, abs=1e-3)
    steps = [(1e-5 * rng.normal(size=y.shape), 0, 0) for _ in range(5)]
    for dc, dv, dg in [*steps, (0, 1e-2 * variance, 0), (0, 0, 1e-2)]:
        up, down = (
            energy(kernel, y, coefficients + s * dc, variance + s * dv, gamma + s * dg) - lowest
            for s in (1, -1)
        )
        assert abs(up - down) < 0.1 * (up + down)


@pytest.mark.parametrize("count", [400, 20_000])
def test_it_finds_the_inliers_and_their_motion_in_the_callers_units(space, count):
    source, target, truth = simulate(1, wavy, count, count // 2, space)
    field = vfc.fit(source, target, method="classic")
    assert f1(field.inliers, truth) > 0.98
    assert np.array_equal(field.inliers, field.probability > 0.75)
    probes = np.random.default_rng(0).uniform(0.1 * SIZE, 0.9 * SIZE, (100, space))
    assert np.abs(probes + field.predict(probes) - wavy(probes)).mean() < 1.5  # a tenth of the wave
