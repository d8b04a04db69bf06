import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matches import NOISE, SIZE, f1, rigid, simulate, wavy

from vfc_gpis_ros import vfc

seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)
seeds, spaces = st.integers(0, 2**32 - 1), st.sampled_from([2, 3])
thresholds = st.sampled_from([None, 5 * NOISE])


def strip_of(points):
    return (3 * points[:, 0] // SIZE).astype(int)


def three_objects(points):
    moves = np.array([rigid(points, 0.3, 40), rigid(points, -0.4, -30), rigid(points, 0.0, 5)])
    return moves[strip_of(points), np.arange(len(points))]


@seeded
@given(seeds, spaces, st.sampled_from([rigid, wavy]), st.sampled_from([None, 8.0]))
def test_one_motion_is_one_layer_and_is_predicted_below_the_noise(seed, space, motion, threshold):
    source, target, truth = simulate(seed, motion, 900, 400, space)
    field = vfc.fit(source, target, threshold)
    assert f1(field.layer == 0, truth) > 0.96
    probes = np.random.default_rng(seed).uniform(0.1 * SIZE, 0.9 * SIZE, (200, space))
    assert np.linalg.norm(probes + field.predict(probes) - motion(probes), axis=1).mean() < NOISE


@seeded
@given(seeds, spaces, thresholds)
def test_each_object_gets_a_layer_and_predicts_its_own_place(seed, space, threshold):
    source, target, truth = simulate(seed, three_objects, 900, 600, space)
    field = vfc.fit(source, target, threshold)
    assert field.layer_count == 3
    assert f1(field.inliers, truth) > 0.98
    assert np.all(np.diff(np.bincount(field.layer[field.inliers])) <= 0)
    middles = np.full((3, space), SIZE / 2)
    middles[:, 0] = SIZE * np.array([1, 3, 5]) / 6
    for strip, layer in enumerate(field.layer_at(middles)):
        assert f1(field.layer == layer, truth & (strip_of(source) == strip)) > 0.85
    assert middles + field.predict(middles) == pytest.approx(three_objects(middles), abs=NOISE)


@seeded
@given(seeds)
def test_a_small_object_that_barely_moves_is_not_bent_into_the_scene(seed):
    rng = np.random.default_rng(seed)
    wall = rng.uniform([-1, -1, 2], [1, 1, 2.05], (500, 3))
    source = np.vstack([wall, rng.uniform(-0.08, 0.08, (60, 3)) + np.array([0, 0, 1])])
    target = source + rng.normal(0, 0.001, source.shape)
    target[500:, 0] += 0.02
    assert vfc.fit(source, target, threshold=0.006).layer.tolist() == [0] * 500 + [1] * 60


@pytest.mark.parametrize("space", [2, 3])
def test_three_percent_of_inliers_are_found(space):
    cases = (simulate(seed, count=3000, right=90, dimensions=space) for seed in range(10))
    assert min(f1(vfc.fit(source, target).inliers, truth) for source, target, truth in cases) > 0.95


@seeded
@given(seeds, spaces, st.integers(6, 3000), thresholds)
def test_nothing_is_kept_from_pure_noise(seed, space, count, threshold):
    rng = np.random.default_rng(seed)
    source, target = rng.uniform(0, SIZE, (2, count, space))
    field = vfc.fit(source, target, threshold)
    assert field.layer_count == 0
    assert np.isnan(field.predict(source)).all()


@seeded
@given(seeds, spaces, st.integers(300, 3000), thresholds)
def test_noise_between_clumps_of_keypoints_is_not_taken_for_motion(seed, space, count, threshold):
    rng = np.random.default_rng(seed)
    ends = (p / 10 + p[rng.integers(0, 5, count)] for p in rng.uniform(0, SIZE, (2, count, space)))
    assert vfc.fit(*ends, threshold).inliers.mean() < 0.02


@seeded
@given(seeds, spaces, st.floats(-9, 9), st.floats(-1e5, 1e5), thresholds)
def test_units_and_origin_do_not_matter(seed, space, power, origin, threshold):
    source, target, _ = simulate(seed, wavy, dimensions=space)
    unit, plain = 10**power, vfc.fit(source, target, threshold)
    other = vfc.fit(
        (source + origin) * unit, (target + origin) * unit, threshold and threshold * unit
    )
    assert np.array_equal(other.layer, plain.layer)
    moved = other.predict((source + origin) * unit) / unit
    assert moved == pytest.approx(plain.predict(source), abs=0.01)


@seeded
@given(seeds, spaces, thresholds)
def test_order_barely_matters_and_a_repeat_is_exact(seed, space, threshold):
    source, target, _ = simulate(seed, three_objects, 900, 450, space)
    order, field = np.random.default_rng(seed).permutation(900), vfc.fit(source, target, threshold)
    shuffled = vfc.fit(source[order], target[order], threshold)
    assert np.mean(shuffled.inliers != field.inliers[order]) < 0.01
    assert np.array_equal(vfc.fit(source, target, threshold).probability, field.probability)


@seeded
@given(seeds, spaces)
def test_copies_of_a_match_are_no_evidence(seed, space):
    source, target, truth = simulate(seed, count=200, right=60, dimensions=space)
    rows = np.repeat(np.arange(200), np.where(truth, 2, 8))
    assert f1(vfc.fit(source[rows], target[rows]).inliers, truth[rows]) > 0.9
    wrong = rows[~truth[rows]]
    assert vfc.fit(source[wrong], target[wrong]).layer_count == 0


@seeded
@given(seeds, spaces)
def test_a_keypoint_that_attracts_most_matches_is_no_motion(seed, space):
    source, target, truth = simulate(seed, right=100, dimensions=space)
    target[~truth] = target[~truth][np.arange(500) % 3]
    assert f1(vfc.fit(source, target).inliers, truth) > 0.9


@seeded
@given(seeds, spaces)
def test_a_matcher_that_ran_backward_gives_the_same_labels_and_the_reverse_motion(seed, space):
    source, target, truth = simulate(seed, count=1500, right=100, dimensions=space)
    target[~truth] = target[~truth][np.arange(1400) % 300]
    forward, backward = vfc.fit(source, target), vfc.fit(target, source)
    assert np.mean(forward.layer != backward.layer) < 0.002
    assert f1(backward.inliers, truth) > 0.95
    ends = rigid(source[truth])
    assert ends + backward.predict(ends) == pytest.approx(source[truth], abs=3 * NOISE)


@pytest.mark.parametrize("stretch", [2.0, (1.3, 1.0, 0.8)])
def test_a_stretched_solid_is_found_whole_although_rigid_layers_are_preferred(stretch):
    cases = (simulate(seed, lambda p: rigid(p) * stretch, 3000, 60, 3) for seed in range(20))
    assert min(f1(vfc.fit(source, target).inliers, truth) for source, target, truth in cases) > 0.95


@seeded
@given(seeds, spaces, thresholds)
def test_matches_on_a_line_agree_or_do_not(seed, space, threshold):
    rng = np.random.default_rng(seed)
    source = np.outer(rng.uniform(0, SIZE, 100), rng.normal(size=space) + 3) / 4
    field = vfc.fit(source, rigid(source), threshold)
    assert field.inliers.all()
    assert source + field.predict(source) == pytest.approx(rigid(source), abs=0.01)
    assert vfc.fit(source, rng.permutation(rigid(source)), threshold).inliers.mean() < 0.2


@pytest.mark.parametrize("method", ["layered", "classic"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e300])
def test_rows_that_are_not_finite_are_outliers_and_change_nothing(method, bad):
    source, target, _ = simulate(0)
    clean = vfc.fit(source[20:], target[20:], method=method)
    source[:10, 0] = target[10:20, 1] = bad
    field = vfc.fit(source, target, method=method)
    assert field.layer.tolist() == [-1] * 20 + clean.layer.tolist()
    assert np.isnan(field.predict(source)).any(axis=1).tolist() == [True] * 10 + [False] * 590


@pytest.mark.parametrize("count", [12, 600])
def test_matches_far_away_harm_no_other(count):
    source, target, _ = simulate(0, count=count, right=count)
    source[0], target[1::10] = 1e30, -9999999
    assert np.flatnonzero(~vfc.fit(source, target).inliers).tolist() == [0, *range(1, count, 10)]


@pytest.mark.parametrize("method", ["layered", "classic"])
@pytest.mark.parametrize("points", [np.zeros((0, 2)), np.eye(3), np.ones((50, 2))])
def test_too_few_distinct_matches_give_no_consensus(method, points):
    field = vfc.fit(points, points + 1, method=method)
    assert (field.layer_count, field.inliers.sum(), field.probability.sum()) == (0, 0, 0)


@settings(seeded, max_examples=200)
@given(st.data(), spaces, st.integers(0, 60), st.none() | st.floats(1e-30, 1e30))
def test_any_numbers_give_a_well_formed_field(data, space, count, threshold):
    source, target = data.draw(arrays(float, (2, count, space), elements=st.floats()))
    for field in vfc.fit(source, target, threshold), vfc.fit(source, source, threshold):
        assert np.all((field.probability >= 0) & (field.probability <= 1))
        assert set(field.layer) - {-1} == set(range(field.layer_count))
        assert np.isfinite(field.predict(source[field.inliers])).all()


@pytest.mark.parametrize("space", [2, 3])
@pytest.mark.parametrize(("count", "right"), [(10, 10), (10, 9), (1_000_000, 200_000)])
def test_ten_matches_work_and_so_do_a_million(space, count, right):
    source, target, truth = simulate(1, count=count, right=right, dimensions=space)
    field = vfc.fit(source, target)
    assert f1(field.inliers, truth) > 0.99
    right_ones = source[truth][:100]
    assert right_ones + field.predict(right_ones) == pytest.approx(rigid(right_ones), abs=3 * NOISE)


def test_the_threshold_divides_near_misses_from_inliers():
    source, target, _ = simulate(2, right=600)
    target[:40] = rigid(source[:40]) + np.repeat([[4.5, 0], [0, 5.5]], 20, axis=0)
    assert vfc.fit(source, target, threshold=5).inliers[:40].tolist() == [True] * 20 + [False] * 20


def test_a_still_camera_with_whole_pixel_keypoints_keeps_the_ones_that_jitter():
    rng = np.random.default_rng(3)
    source = rng.integers(0, 640, (500, 2))
    field = vfc.fit(source, source + rng.choice([-1, 0, 1], source.shape, p=[0.05, 0.9, 0.05]))
    assert (field.layer_count, field.inliers.all()) == (1, True)


def test_the_field_outlives_the_callers_arrays_and_stays_affine_far_away():
    source, target, _ = simulate(4, wavy)
    field, probes = vfc.fit(source, target), np.array([[200.0, 300.0], [20 * SIZE, 0.0]])
    source[:] = target[:] = 0
    near, far = field.predict(probes)
    assert probes[0] + near == pytest.approx(wavy(probes)[0], abs=NOISE)
    assert np.linalg.norm(far) < 3 * SIZE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((5, 2)), np.zeros((6, 2))), "shapes"),
        ((np.zeros((5, 4)), np.zeros((5, 4))), r"\(N, 3\)"),
        (([["a", "b"]], [["c", "d"]]), "real numbers"),
        ((np.eye(2), np.eye(2), 0.0), "positive"),
        ((np.eye(2), np.eye(2), np.nan), "positive"),
        ((np.eye(2), np.eye(2), None, "ransac"), "layered"),
        ((np.eye(2), np.eye(2), 1.0, "classic"), "no threshold"),
        ((np.broadcast_to(0.0, (vfc.MAX_MATCHES + 1, 2)),) * 2, "limit"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        vfc.fit(*arguments)


@pytest.mark.parametrize("ends", [("source", "target"), ("target", "source")])
@pytest.mark.parametrize(("space", "least"), [(2, 0.975), (3, 0.96)])
def test_real_matches_are_labelled_well(shared_data, ends, space, least):
    scores = []
    for path in sorted((shared_data / "matches").glob("*.npz")):
        case = np.load(path)
        if case["source"].shape[1] == space and not path.name.startswith("extreme"):
            scores.append(f1(vfc.fit(*(case[end] for end in ends)).inliers, case["inlier"]))
    assert np.mean(scores) > least
