import numpy as np
import pytest

from vfc_gpis_ros.gpis import ThinPlateGP


def directions(count, seed):
    vectors = np.random.default_rng(seed).normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


POINTS = np.vstack([directions(80, 0), 2 * directions(30, 1), np.zeros((1, 3))])
LABELS = np.r_[np.zeros(80), np.ones(30), -1]
QUERIES = np.random.default_rng(2).uniform(-2, 2, (50, 3))


def test_agrees_with_a_dense_solve_of_the_published_formulas():
    noise = np.linspace(0.005, 0.05, len(POINTS))
    model = ThinPlateGP(POINTS, LABELS, noise, prior_sigma=3, centre=[0, 0, 0], radius=4)

    def kernel(first, second, span=10):
        r = np.linalg.norm(first[:, None] - second, axis=2)
        return 9 * (2 * r**3 - 3 * span * r**2 + span**3) / span**3

    cross = kernel(QUERIES, POINTS)
    gain = np.linalg.solve(kernel(POINTS, POINTS) + np.diag(noise**2), cross.T).T
    mean, variance = model.predict(QUERIES)
    np.testing.assert_allclose(mean, gain @ LABELS, atol=1e-8)
    np.testing.assert_allclose(variance, 9 - (gain * cross).sum(1), atol=1e-9)


def test_gradient_agrees_with_finite_differences():
    model = ThinPlateGP(POINTS, LABELS)
    slopes = [
        (model.predict(QUERIES + step)[0] - model.predict(QUERIES - step)[0]) / 2e-4
        for step in 1e-4 * np.eye(3)
    ]
    np.testing.assert_allclose(model.gradient(QUERIES), np.transpose(slopes), atol=1e-6)


def test_zero_set_is_the_sphere_and_variance_grows_away_from_it():
    model, rays = ThinPlateGP(POINTS, LABELS, 0.001), directions(3000, 3)
    assert (model.predict(0.95 * rays)[0] < 0).all()
    assert (model.predict(1.05 * rays)[0] > 0).all()
    near, far = model.predict(rays)[1], model.predict(5 * rays)[1]
    assert 0 < near.min() < near.max() < far.min() < far.max() < 1


def test_answer_depends_on_neither_units_nor_origin_nor_other_queries():
    expected = ThinPlateGP(POINTS, LABELS).predict(QUERIES)
    moved = ThinPlateGP(1000 * POINTS + 1e6, LABELS).predict(1000 * QUERIES[:3] + 1e6)
    np.testing.assert_allclose(moved, np.array(expected)[:, :3], atol=1e-8)


def test_variance_is_positive_out_to_the_edge_of_the_region():
    model = ThinPlateGP(directions(400, 4), np.zeros(400), 1e-4, centre=[0, 0, 0], radius=1)
    assert model.predict(directions(500, 5))[1].min() > 0


def test_no_queries_give_no_answers():
    assert ThinPlateGP(POINTS, LABELS).predict(np.empty((0, 3)))[0].shape == (0,)


def test_query_outside_the_region_is_refused():
    with pytest.raises(ValueError, match="larger radius"):
        ThinPlateGP(POINTS, LABELS).predict([[100, 0, 0]])


@pytest.mark.parametrize(
    ("points", "labels", "noise", "cause"),
    [
        (POINTS[:, :2], LABELS, 0.01, "shape"),
        (POINTS * np.nan, LABELS, 0.01, "NaN"),
        (POINTS, LABELS[1:], 0.01, "labels"),
        (POINTS, LABELS, -1, "noise"),
        (POINTS[:0], LABELS[:0], 0.01, "0 points"),
        (POINTS[:1], LABELS[:1], 0.01, "no size"),
        (POINTS[[0, 0, 1]], LABELS[:3], 0, "coincide"),
    ],
)
def test_bad_input_is_refused_by_its_cause(points, labels, noise, cause):
    with pytest.raises(ValueError, match=cause):
        ThinPlateGP(points, labels, noise)


def test_the_variance_at_exact_labels_is_zero_but_for_rounding():
    variance = ThinPlateGP(POINTS, LABELS, noise=0).predict(POINTS)[1]
    assert np.abs(variance).max() < 1e-9
