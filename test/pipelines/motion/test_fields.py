import numpy as np
import pytest
from motion_rig import Rig, stamp

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.cameras import BODY_FROM_OPTICAL
from vfc_gpis_ros.messages.clouds import read_columns, write_cloud

POSES = [sim.look_from(0.5), sim.look_from(0.53, 0.405)]


@pytest.fixture(scope="module")
def views():
    box = sim.box((0.1, 0.12, 0.1)).at(0, 0, 0.05)
    return [sim.Camera(seed=n).render(box, pose, sim.table()) for n, pose in enumerate(POSES)]


def test_motion_holds_each_match_and_the_field_there_with_its_variance():
    rng, rig = np.random.default_rng(0), Rig([])
    source = rng.uniform(0, 500, (500, 3)) * (1, 1, 0)
    truth = 3 * np.sin(source[:, [1, 0, 2]] / 50)
    target = source + truth + rng.normal(0, 0.3, source.shape)
    cloud = write_cloud(stamp(0), "camera", source, target_x=target[:, 0], target_y=target[:, 1])
    rig.send_bytes("matches", cloud, wire.CLOUD)
    names = ["x", "y", "dx", "dy", "field_dx", "field_dy", "variance"]
    places, matched, fitted, variance = np.hsplit(
        read_columns(rig.messages("~/motion")[0], names), [2, 4, 6]
    )
    raw, smooth = (np.abs(each - 3 * np.sin(places[:, ::-1] / 50)) for each in (matched, fitted))
    assert smooth.mean() < 0.6 * raw.mean()
    assert 0.88 < np.mean(smooth < 2 * np.sqrt(variance)) < 1


@pytest.mark.parametrize("optical", [True, False])
def test_scene_flow_is_dense_and_right_up_to_depth_edges(views, optical):
    axes = np.eye(4) if optical else BODY_FROM_OPTICAL
    (cloud,) = Rig(optical_frame=optical).play(views).messages("~/scene_flow")
    source, moves = np.hsplit(read_columns(cloud, ["x", "y", "z", "dx", "dy", "dz"]), 2)
    step = axes @ inverse(POSES[1]) @ POSES[0] @ axes.T
    errors = np.linalg.norm(source + moves - transform(step, source), axis=1)
    assert len(errors) > 0.8 * np.sum(views[0].depth[::4, ::4] > 0)
    assert np.median(errors) < 0.001
    assert np.quantile(errors, 0.999) < 0.02


def test_pictures_without_depth_give_no_scene_flow_and_no_flow_in_the_empty_sky(views):
    rig = Rig(["image"]).play(views)
    assert not rig.messages("~/scene_flow")
    flow = rig.messages("~/flow")[0].data.view("f4").reshape(480, 640, 2)
    assert np.isnan(flow[0, 320]).all()
