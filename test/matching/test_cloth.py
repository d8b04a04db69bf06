import cv2
import numpy as np
import pytest

from vfc_gpis_ros import vfc
from vfc_gpis_ros.geometry.noise import DepthNoise
from vfc_gpis_ros.matching.corners import match_corners
from vfc_gpis_ros.matching.features import match_features
from vfc_gpis_ros.matching.photometric_flow import refined_flow
from vfc_gpis_ros.matching.scene_flow import Samples
from vfc_gpis_ros.matching.sift import sift_features
from vfc_gpis_ros.matching.variational.solver import solve
from vfc_gpis_ros.tracking.view import View

SHAPE = 300, 400
PIXELS = np.dstack(np.indices(SHAPE)[::-1]).astype(np.float32)
CAMERA = np.array([[400.0, 0, 200], [0, 400, 150], [0, 0, 1]])


def waves(rng, size):
    smooth = cv2.GaussianBlur(rng.normal(size=SHAPE).astype(np.float32), (0, 0), size)
    return (smooth - smooth.mean()) / smooth.std()


def cloth(step, wall_texture=20, wall_grey=170):
    """Two pictures of a folded, shaded, half faded disc before a still wall, and their truth."""
    rng = np.random.default_rng(0)
    weave = 90 + (waves(rng, 2) + waves(rng, 5)) * np.where(waves(rng, 40) > 0, 15, 2.5)
    wall = wall_grey + wall_texture * waves(rng, 2.5)
    flow = step * np.dstack([4 * waves(rng, 60) + 3 * abs(waves(rng, 30)) + s for s in (14, -9)])
    places = (PIXELS + flow).astype(np.float32)
    before, after = (np.linalg.norm(p - [200, 150], axis=2) < 115 for p in (places, PIXELS))
    folded = cv2.remap(weave.astype(np.float32), places, None, cv2.INTER_CUBIC)
    shaded = folded * (1 + 0.1 * step * waves(rng, 20))
    pictures = np.where(before, shaded, wall), np.where(after, weave, wall)
    first, second = (np.uint8((p + rng.normal(0, 1.5, SHAPE)).clip(0, 255)) for p in pictures)
    return first, second, flow * before[..., None], before, after


def by_sift(first, second, depth=None):
    matches = match_features(sift_features(first), sift_features(second))
    return refined_flow(vfc.fit(*matches), first, second, depth)


def right(flow, truth, within=1.0):
    return np.linalg.norm(flow - truth, axis=2) < within


def beside(mask, width):
    """The band of that width just outside a mask."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) * ~mask < width


def test_flow_follows_folds_shading_and_faint_texture_to_the_edge_and_not_across_it():
    first, second, truth, before, after = cloth(1)
    good = right(by_sift(first, second), truth)
    dis = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(first, second, None)
    seen = before | ~after
    assert np.mean(~good[seen]) < 0.5 * np.mean(~right(dis, truth)[seen])
    assert good[before].mean() > 0.9
    assert good[before & beside(~before, 10)].mean() > 0.6
    assert good[~before & ~after & beside(before, 10)].mean() > 0.7


def test_a_blank_wall_gets_no_flow_from_the_cloth_before_it():
    first, second, truth, before, _ = cloth(1, wall_texture=0)
    flow = by_sift(first, second)
    assert right(flow, truth)[before].mean() > 0.9
    assert np.isnan(flow[~beside(before, 8)]).mean() > 0.95


def test_quick_flow_follows_cloth_between_a_videos_frames():
    first, second, truth, before, after = cloth(0.3)
    flow = refined_flow(vfc.fit(*match_corners(first, second)), first, second, quick=True)
    assert right(flow, truth)[before].mean() > 0.85
    assert right(flow, truth)[~before & ~after].mean() > 0.9


def test_depth_bounds_cloth_on_a_wall_of_its_own_brightness_and_lifts_its_flow():
    first, second, truth, before, after = cloth(1, wall_texture=0, wall_grey=90)
    views = [View(np.where(before, 1.0, 1.5), CAMERA), View(np.where(after, 0.97, 1.5), CAMERA)]
    samples = Samples(SHAPE, views[0].lift)
    flow = by_sift(first, second, samples.depth())
    assert np.isnan(flow[~beside(before, 8)]).mean() > 0.9

    source, target = samples.moved(flow, views[1].lift, DepthNoise())
    u, v = np.round(views[0].project(source)).astype(int).T
    wanted = 0.97 * np.c_[PIXELS[v, u] + truth[v, u], np.ones(len(u))] @ np.linalg.inv(CAMERA).T
    errors = np.linalg.norm(target - wanted, axis=1)[before[v, u]]
    assert len(errors) > 0.85 * before[1::2, 1::2].sum()
    assert np.median(errors) < 0.001
    assert errors.max() < 0.05  # none has landed on the wall


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("shapes", [[(1, 1)] * 2, [(2, 40_000), (9, 5)], [(50, 7), (40_000, 2)]])
def test_pictures_of_any_shape_give_a_flow_of_the_firsts(shapes, quick):
    rng = np.random.default_rng(0)
    first, second = (rng.integers(0, 256, shape, np.uint8) for shape in shapes)
    on_a_line = np.outer(np.arange(20.0), [1, 0])
    flow = refined_flow(vfc.fit(on_a_line, on_a_line + 1), first, second, quick=quick)
    assert (flow.shape, flow.dtype) == ((*shapes[0], 2), np.float32)


def test_the_solver_finds_the_least_of_its_energy():
    rng, (height, width) = np.random.default_rng(0), (5, 6)
    cells = np.eye(height * width).reshape(height, width, -1)
    x, y = np.diff(cells, axis=1), np.diff(cells, axis=0)
    differences = x, y, np.diff(x, axis=1), np.diff(y, axis=0), np.diff(x, axis=0)
    where = np.s_[:, :-1], np.s_[:-1], np.s_[:, 1:-1], np.s_[1:-1], np.s_[:-1, :-1]
    stiffness, prior = np.zeros((5, height, width)), 0
    for weights, difference, part in zip(stiffness, differences, where, strict=True):
        weights[part] = rng.random(difference.shape[:2])
        prior = prior + np.einsum("yxi,yx,yxj->ij", difference, weights[part], difference)
    (a, b), pull = rng.normal(size=(2, 2, height, width))
    hessian = np.array([a * a, a * b, b * b])
    xx, xy, yy = (np.diag(part.ravel()) for part in hessian)
    wanted = np.linalg.solve(np.block([[xx + prior, xy], [xy, yy + prior]]), pull.ravel())
    found = solve(np.zeros_like(pull), hessian, pull, stiffness, 100)
    assert found.ravel() == pytest.approx(wanted, abs=1e-3)
