import numpy as np
import pytest
from matches import NOISE, SIZE, rigid, simulate, wavy
from scipy.interpolate import RBFInterpolator
from scipy.spatial.distance import cdist

from vfc_gpis_ros import vfc
from vfc_gpis_ros.vfc.kriging import krige

WENDLAND = (
    lambda r: (1 - r) ** 2,
    lambda r: (1 - r) ** 4 * (1 + 4 * r),
    lambda r: (1 - r) ** 6 * (3 + 18 * r + 35 * r**2) / 3,
)


def rippled(points):
    return rigid(points) + 4 * np.sin(points[:, ::-1] / 35)


def probes(space, count=400):
    return np.random.default_rng(99).uniform(0.05 * SIZE, 0.95 * SIZE, (count, space))


def error(field, motion, places):
    return np.linalg.norm(places + field.predict(places) - motion(places), axis=1).mean()


def spline_error(source, target, places, wanted):
    size = np.ptp(source, axis=0).max()
    splines = (
        RBFInterpolator(source / size, target - source, smoothing=smoothing)
        for smoothing in (1e-4, 1e-3, 1e-2, 0.1)
    )
    return min(np.linalg.norm(each(places / size) - wanted, axis=1).mean() for each in splines)


@pytest.mark.parametrize("order", range(3))
def test_kriging_is_the_textbook_posterior(order):
    rng = np.random.default_rng(order)
    places, values, points = rng.uniform(0, 0.5, (3, 37, 3))
    noise, scale = rng.uniform(0.01, 0.1, (2, 37))
    near = np.array([rng.permutation(37)[:11] for _ in points])
    found = krige(places, values, noise, points, near, order, scale).T
    for point, rows, factor, posterior in zip(points, near, scale, found, strict=True):
        inverse = np.linalg.inv(
            WENDLAND[order](cdist(places[rows], places[rows])) + np.diag(factor * noise[rows])
        )
        cross, given = WENDLAND[order](cdist([point], places[rows]))[0], values[rows]
        misfit = np.trace(given.T @ inverse @ given) / len(rows)
        assert posterior == pytest.approx(
            [*cross @ inverse @ given, 1 - cross @ inverse @ cross, misfit]
        )


def test_fine_bending_is_followed_as_well_as_by_the_best_spline_through_the_true_inliers():
    source, target, truth = simulate(0, rippled, 1000, 500)
    places = probes(2)
    best = spline_error(source[truth], target[truth], places, rippled(places) - places)
    assert error(vfc.fit(source, target), rippled, places) < 1.1 * best


@pytest.mark.parametrize("space", [2, 3])
def test_a_stiff_motion_averages_the_noise_of_all_its_matches(space):
    field = vfc.fit(*simulate(1, rigid, 3000, 2000, space)[:2])
    assert error(field, rigid, probes(space)) < 0.15 * NOISE


def test_the_field_grows_through_right_matches_that_the_filter_dropped():
    source, target, truth = simulate(2, rippled, 1200, 800)
    kept = truth & (source[:, 0] < 0.7 * SIZE)
    field = vfc.Field(source, target, 1.0 * kept, kept - 1, 1)
    places = probes(2)
    assert error(field, rippled, places[places[:, 0] > 0.8 * SIZE]) < 2 * NOISE


def test_wrong_inliers_and_copies_do_not_bend_the_field():
    source, target, _ = simulate(3, rippled, 600, 600)
    target[:6] += 25
    source, target = np.tile(source, (2, 1)), np.tile(target, (2, 1))
    field = vfc.Field(source, target, np.ones(1200), np.zeros(1200, int), 1)
    assert error(field, rippled, source[:6]) < 2 * NOISE


def test_rigid_layers_that_tile_a_bent_sheet_share_one_field():
    def curled(points):
        angle = points[:, 0] / 300
        return np.c_[300 * np.sin(angle), points[:, 1], 300 * (1 - np.cos(angle))]

    rng = np.random.default_rng(4)
    source, places = rng.uniform(0, SIZE, (2, 400, 3)) * [1, 1, 0]
    target = curled(source) + rng.normal(0, 0.1, source.shape)
    tiles = vfc.Field(source, target, np.ones(400), (3 * source[:, 0] // SIZE).astype(int), 3)
    assert np.abs(places + tiles.predict(places, 0) - curled(places)).mean() < 0.1


@pytest.mark.parametrize(
    ("motion", "space", "method"),
    [(rigid, 2, "layered"), (rippled, 2, "layered"), (wavy, 3, "layered"), (rigid, 2, "classic")],
)
def test_two_sigma_holds_most_errors_and_is_not_idle(motion, space, method):
    scores, places = [], probes(space, 100)
    for seed in range(6):
        field = vfc.fit(*simulate(seed, motion, 500, 400, space)[:2], method=method)
        misses = places + field.predict(places) - motion(places)
        scores.append(np.abs(misses) / field.variance(places)[:, None] ** 0.5)
    assert np.mean(np.less(scores, 2)) > 0.88
    assert np.median(scores) > 0.3


@pytest.mark.parametrize("motion", [rigid, wavy, rippled])
def test_the_variance_grows_away_from_the_inliers_and_is_nan_where_predict_is(motion):
    field = vfc.fit(*simulate(5, motion, 600, 500)[:2])
    places = [[SIZE / 2] * 2, [1.3 * SIZE, 0], [30 * SIZE, 0], [1e90, 0], [np.nan, 0]]
    variance = field.variance(places)
    assert 0 < variance[0] < variance[1] < variance[2] < variance[3]
    assert np.isnan(variance[4])
    assert field.variance(np.zeros((0, 2))).shape == (0,)
    assert np.isnan(vfc.fit(np.eye(2), np.eye(2)).variance(places)).all()


def test_reading_the_labels_fits_no_field():
    field = vfc.fit(*simulate(6)[:2])
    assert field.inliers.any()
    assert "_motions" not in vars(field)


@pytest.mark.parametrize(
    ("name", "part"), [("kinect_paper", "pixels"), ("kinect_paper", "points"), ("tshirt", "pixels")]
)
def test_real_tracks_are_followed_as_well_as_by_a_spline(shared_data, name, part):
    tracks, rng = np.load(shared_data / "bending" / f"{name}.npz")[part], np.random.default_rng(0)
    ratios = []
    for later in tracks[1:10]:
        unseen, given = np.split(rng.permutation(len(later)), [len(later) // 4])
        source, places, wanted = tracks[0][given], tracks[0][unseen], (later - tracks[0])[unseen]
        wrong = rng.uniform(later.min(0), later.max(0), source.shape)
        field = vfc.fit(np.vstack([source, source]), np.vstack([later[given], wrong]))
        ours = np.linalg.norm(field.predict(places) - wanted, axis=1).mean()
        ratios.append(ours / spline_error(source, later[given], places, wanted))
    assert np.exp(np.log(ratios).mean()) < 1.1
