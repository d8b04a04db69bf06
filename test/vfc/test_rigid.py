import numpy as np
import pytest
from numba import njit
from scipy.spatial.transform import Rotation

from vfc_gpis_ros import vfc
from vfc_gpis_ros.vfc.algebra import best_rotation, whitener

TURN, SHIFT = Rotation.from_rotvec([0.4, -2.0, 1.1]), np.array([0.3, -0.2, 1.0])


def box(rng, count, sides=(0.3, 0.2, 0.1)):
    return rng.uniform(-0.5, 0.5, (count, 3)) * sides + np.array([0.5, -0.3, 1.5])


def moved(points):
    return TURN.apply(points) + SHIFT


@pytest.mark.parametrize("sides", [(0.3, 0.2, 0.1), (0.3, 0.2, 0.0)])
def test_an_exact_motion_is_recovered_even_from_a_plane(sides):
    source = box(np.random.default_rng(0), 30, sides)
    fit = vfc.fit_rigid(source, moved(source))
    assert fit.target_from_source[:3] == pytest.approx(np.c_[TURN.as_matrix(), SHIFT], abs=1e-9)
    assert (fit.verdict, fit.rms) == ("rigid", pytest.approx(0, abs=1e-9))


@pytest.mark.parametrize(
    ("count", "axes", "uneven", "stated"),
    [
        (12, (1, 1, 1), False, False),
        (300, (1, 1, 1), False, False),
        (300, (1, 1, 4), False, False),
        (300, (1, 1, 1), True, False),
        (300, (1, 1, 1), True, True),
    ],
    ids=["few", "many", "noisy depth", "uneven noise", "uneven noise, stated"],
)
def test_the_covariance_is_that_of_a_monte_carlo_run(count, axes, uneven, stated):
    rng = np.random.default_rng(1)
    source = box(rng, count)
    sigma = 1 + uneven * 20 * np.abs(source[:, 0] - 0.5)
    errors, covariances, verdicts = [], [], []
    for _ in range(1000):
        noise = rng.normal(0, 5e-4, (2, count, 3)) * sigma[:, None] * axes
        fit = vfc.fit_rigid(source + noise[0], moved(source) + noise[1], sigma if stated else None)
        off = TURN * Rotation.from_matrix(fit.target_from_source[:3, :3]).inv()
        errors.append([*SHIFT - off.apply(fit.target_from_source[:3, 3]), *off.as_rotvec()])
        covariances.append(fit.covariance)
        verdicts.append(fit.verdict)
    whiten = np.linalg.inv(np.linalg.cholesky(np.mean(covariances, axis=0)))
    ratios = np.linalg.eigvalsh(np.cov(whiten @ np.transpose(errors)))
    assert ratios == pytest.approx(np.ones(6), abs=0.25)
    assert verdicts.count("rigid") >= 995


@pytest.mark.parametrize(
    "change",
    [
        lambda p: 1.05 * p,
        lambda p: p + np.outer(0.5 * (p[:, 0] - 0.5) ** 2, [0, 0, 1]),
        lambda p: p + np.outer(p[:, 0] > 0.5, [0.02, 0, 0]),
        lambda p: p * [1, 1, -1],
        lambda p: p[::-1],
    ],
    ids=["grown", "bent", "two bodies", "mirrored", "unrelated"],
)
def test_what_is_not_rigid_is_called_so(change):
    rng = np.random.default_rng(2)
    source = box(rng, 200)
    fit = vfc.fit_rigid(source, moved(change(source)) + rng.normal(0, 5e-4, source.shape))
    assert fit.verdict == "not rigid"
    assert np.linalg.det(fit.target_from_source) == pytest.approx(1)


@pytest.mark.parametrize(
    ("count", "sides", "noise"),
    [(0, 1, 0), (2, 1, 0), (50, 0, 0), (50, (1, 0, 0), 0), (50, (1, 0, 0), 1e-3)],
    ids=["none", "two", "one place", "a line", "a noisy line"],
)
def test_points_that_fix_no_rotation_are_degenerate(count, sides, noise):
    rng = np.random.default_rng(3)
    source = box(rng, count, sides)
    fit = vfc.fit_rigid(*(p + rng.normal(0, noise, p.shape) for p in (source, source + SHIFT)))
    assert fit.verdict == "degenerate"
    assert np.isinf(np.diag(fit.covariance)).all()


def test_rows_with_nan_are_skipped_and_bad_arguments_refused():
    source = box(np.random.default_rng(4), 10)
    target = moved(source)
    target[0] = np.nan
    assert vfc.fit_rigid(source, target).target_from_source[:3, 3] == pytest.approx(SHIFT)
    with pytest.raises(ValueError, match=r"\(N, 3\)"):
        vfc.fit_rigid(source[:, :2], target[:, :2])
    with pytest.raises(ValueError, match="positive"):
        vfc.fit_rigid(source, target, np.zeros(10))


def test_the_compiled_algebra_agrees_with_scipy():
    both = njit(lambda moment, gram: (best_rotation(moment), whitener(gram)))
    rng = np.random.default_rng(5)
    half_turn = Rotation.from_rotvec([0, np.pi, 0])
    for rotation in half_turn, *Rotation.from_quat(rng.normal(size=(20, 4))):
        source = rng.normal(size=(20, 3)) * [1, 0.3, rng.integers(2)]
        target, factor = rotation.apply(source), rng.normal(size=(10, 30))
        found, root = both(source.T @ target, factor @ factor.T)
        assert found == pytest.approx(rotation.as_matrix(), abs=1e-6)
        assert root == pytest.approx(np.linalg.inv(np.linalg.cholesky(factor @ factor.T)))
