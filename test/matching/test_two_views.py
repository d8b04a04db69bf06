import cv2
import numpy as np
import pytest
from matches import simulate, wavy

from vfc_gpis_ros import sim, vfc
from vfc_gpis_ros.matching import fpfh, sift
from vfc_gpis_ros.matching.features import Features, match_features, root_normalised
from vfc_gpis_ros.matching.flow import cloud_flow, dense_flow
from vfc_gpis_ros.matching.photometric_flow import refined_flow


def pixels(shape):
    return np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), axis=-1).astype(float)


def blotchy(seed):
    blotches = np.random.default_rng(seed).integers(0, 256, (40, 50), np.uint8)
    return cv2.resize(blotches, (400, 320), interpolation=cv2.INTER_CUBIC)


def flow_between(first, second):
    matches = match_features(sift.sift_features(first), sift.sift_features(second))
    return refined_flow(vfc.fit(*matches), first, second)


def test_matches_are_opencvs_cross_checked_ones():
    rng = np.random.default_rng(0)
    first, second = (
        Features(np.arange(n)[:, None], root_normalised(rng.random((n, 33)))) for n in (1300, 700)
    )
    wanted = cv2.BFMatcher(cv2.NORM_L2, True).match(first.descriptors, second.descriptors)
    found = np.hstack(match_features(first, second))
    assert found.tolist() == [[match.queryIdx, match.trainIdx] for match in wanted]


@pytest.mark.parametrize("max_pixels", [sift.MAX_PIXELS, 50_000])
def test_sift_gives_the_flow_of_a_half_turn_without_bias(max_pixels, monkeypatch):
    monkeypatch.setattr(sift, "MAX_PIXELS", max_pixels)
    image = blotchy(0)
    flow = flow_between(image, np.ascontiguousarray(image[::-1, ::-1]))
    errors = np.linalg.norm(flow - ([399, 319] - 2 * pixels(image.shape)), axis=2)
    assert np.isfinite(errors).mean() > 0.9
    assert np.nanmean(errors) < 0.1


def test_the_pictures_give_detail_between_keypoints_under_a_turn_and_another_exposure():
    places, second = pixels((400, 320)), blotchy(0)
    ripple = 1.5 * np.sin(places[..., ::-1] / 12)
    ends = (places[..., ::-1] * [1, -1] + [0, 319] + ripple).astype(np.float32)
    first = cv2.remap(second, ends, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    field = vfc.fit(places[20::40, 20::40].reshape(-1, 2), ends[20::40, 20::40].reshape(-1, 2))
    flows = refined_flow(field, first, second // 2 + 30), dense_flow(field, first.shape)
    refined, plain = (np.linalg.norm(flow + places - ends, axis=2) for flow in flows)
    assert np.isfinite(refined).mean() > 0.95
    assert np.nanmean(refined) < 0.4 < 0.8 < np.nanmean(plain)


def test_a_moving_tile_keeps_its_edges_and_what_it_hides_has_no_flow():
    first, second = blotchy(0), blotchy(0)
    first[100:220, 100:220] = second[100:220, 150:270] = blotchy(1)[:120, :120]
    flow = flow_between(first, second)
    assert np.mean(np.abs(flow[106:214, 106:214] - [50, 0]) < 0.5) > 0.97
    assert np.mean(np.abs(flow[60:260, 60:94]) < 0.5) > 0.97
    assert np.isnan(flow[106:214, 226:264]).mean() > 0.8


def test_pixels_that_leave_the_picture_keep_the_fields_flow():
    flow = flow_between(blotchy(0)[:, :-12], blotchy(0)[:, 12:])
    assert np.nanmax(np.abs(flow[:, :10] - [-12, 0])) < 0.5
    assert np.isfinite(flow[:, :10]).mean() > 0.4


def test_a_blank_image_has_no_flow():
    blank = np.full((60, 80), 128, np.uint8)
    flow = flow_between(blank, blank)
    assert (flow.shape, flow.dtype, np.isnan(flow).all()) == ((60, 80, 2), np.float32, True)


@pytest.mark.parametrize("shape", [(480, 640), (333, 1001)])
def test_flow_is_accurate_near_inliers_and_nan_away_from_them(shape):
    source, target, _ = simulate(0, wavy, 2000, 1200)
    left = source[:, 0] < 300
    flow = dense_flow(vfc.fit(source[left], target[left]), shape)
    places = pixels(shape)[:, :290].reshape(-1, 2)
    errors = np.linalg.norm(flow[:, :290].reshape(-1, 2) - (wavy(places) - places), axis=1)
    assert np.isfinite(errors).mean() > 0.99
    assert np.nanmean(errors) < 0.2
    assert np.isnan(flow[:, 370:]).all()


@pytest.mark.parametrize("step", [2.0, 40.0], ids=["within a layer", "between layers"])
def test_flow_keeps_the_edges_of_an_object(step):
    def motion(points):
        return points + step * (np.abs(points - 250).max(axis=1, keepdims=True) < 70)

    flow = dense_flow(vfc.fit(*simulate(1, motion, 3000, 2500)[:2]), (500, 500))
    assert np.abs(flow[200:300, 200:300] - step).mean() < 0.3
    assert np.abs(flow[150:350, 130:160]).mean() < 0.3


def test_a_clouds_flow_is_nan_away_from_the_inliers():
    source, target, _ = simulate(2, wavy, 3000, 2500, 3)
    points = np.vstack([source, [[2000, 0, 0], [np.nan, 0, 0]]])
    flow = cloud_flow(vfc.fit(source, target), points)
    assert np.nanmean(np.abs(source + flow[:-2] - wavy(source))) < 0.3
    assert np.isfinite(flow[:-2]).mean() > 0.95
    assert np.isnan(flow[-2:]).all()


@pytest.mark.open3d
def test_fpfh_recovers_a_large_motion_between_two_samplings():
    solid = sim.mug() | sim.box((0.06, 0.03, 0.04)).at(0.02, 0.06, 0.03)
    pose = sim.pose((0.3, -0.1, 0.2), (1.0, -2.0, 0.5))
    first, second = solid.surface_points(20_000, 0), solid.moved(pose).surface_points(20_000, 1)
    first[:2] = [[np.nan, 0, 0], [1e30, 0, 0]]
    voxel = fpfh.choose_voxel(first)
    features = [fpfh.fpfh_features(points, voxel) for points in (first, second)]
    assert len(features[0].points) == pytest.approx(fpfh.KEYPOINTS, rel=0.1)
    source, target = match_features(*features)
    main = vfc.fit(source, target, fpfh.THRESHOLD_VOXELS * voxel).layer == 0
    found = vfc.fit_rigid(source[main], target[main]).target_from_source
    assert found == pytest.approx(pose, abs=0.02)


@pytest.mark.parametrize(
    ("name", "within"), [("cones", 1.3), ("tsukuba", 0.8), ("rubberwhale", 0.25)]
)
def test_real_flow_is_near_the_truth(shared_data, name, within):
    folder = shared_data / "image_pairs"
    flow = flow_between(*(cv2.imread(str(folder / f"{name}_{end}.png"), 0) for end in "ab"))
    truth = np.load(folder / f"{name}_truth.npz")["flow"]
    assert np.nanmean(np.linalg.norm(flow - truth, axis=2)) < within
    assert np.isfinite(flow).mean() > 0.85
