from dataclasses import replace

import cv2
import numpy as np
import pytest
from motion_rig import RGBD, Rig, stamp

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.cameras import BODY_FROM_OPTICAL
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.messages.images import read_colour, write_image
from vfc_gpis_ros.messages.poses import write_tf
from vfc_gpis_ros.sim.stream import camera_messages

BOX, TABLE = sim.box((0.1, 0.12, 0.1)).at(0, 0, 0.05), sim.table()
POSES = [sim.look_from(0.5), sim.look_from(0.54, 0.41)]
STEP = inverse(POSES[1]) @ POSES[0]
SHIFT = np.array([9.0, -4.0])


@pytest.fixture(scope="module")
def views():
    return [sim.Camera(seed=n).render(BOX, pose, TABLE) for n, pose in enumerate(POSES)]


@pytest.fixture(scope="module")
def shifted(views):
    return [views[0], replace(views[0], image=np.roll(views[0].image, (-4, 9), axis=(0, 1)))]


def assert_moves_by(rig, motion):
    source, displacement, _ = rig.field()
    error = np.linalg.norm(source + displacement - transform(motion, source), axis=1)
    assert len(error) > 150
    assert np.median(error) < 0.001
    assert np.quantile(error, 0.95) < 0.004


@pytest.mark.parametrize("keypoints", ["corners", "sift"])
def test_pictures_give_a_field_in_pixels(shifted, keypoints):
    rig = Rig(["image"], keypoints=keypoints).play(shifted)
    source, displacement, _ = rig.field()
    assert len(source) > 200
    assert not source[:, 2].any()
    np.testing.assert_allclose(np.median(displacement, axis=0), [*SHIFT, 0], atol=0.05)
    assert wire.stamp_of(rig.messages("~/motion")[0]) == stamp(1)


@pytest.mark.parametrize("keypoints", ["corners", "sift"])
def test_flow_overlay_and_arrows_show_the_same_field(shifted, keypoints):
    rig = Rig(["image"], keypoints=keypoints).play(shifted)
    (flow,), (overlay,), (arrows,) = map(rig.messages, ("~/flow", "~/overlay", "~/arrows"))
    dense = flow.data.view("f4").reshape(480, 640, 2)
    assert flow.encoding == "32FC2"
    np.testing.assert_allclose(dense[300, 320], SHIFT, atol=0.1)
    source, displacement, _ = rig.field()
    u, v = np.round(source + displacement)[:, :2].astype(int).T
    blue, green, _ = read_colour(overlay)[v, u].T.astype(int)
    assert np.mean(green > blue + 100) > 0.9
    ends = np.array([[point.x, point.y, point.z] for point in arrows.points])
    np.testing.assert_allclose(640 * (ends[1::2] - ends[::2]), displacement, atol=1e-3)


def test_compressed_pictures_give_the_same_field(shifted):
    rig = Rig(["image"])
    for number, view in enumerate(shifted):
        data, header = cv2.imencode(".png", view.image)[1].ravel(), wire.header(stamp(number), "c")
        image = wire.build(wire.COMPRESSED_IMAGE, header=header, format="png", data=data)
        rig.send_bytes("image", wire.serialise(image), wire.COMPRESSED_IMAGE)
    np.testing.assert_array_equal(rig.field()[1], Rig(["image"]).play(shifted).field()[1])


@pytest.mark.parametrize("order", [RGBD, RGBD[::-1], ("depth/camera_info", "depth/image", "image")])
def test_depth_lifts_the_field_to_metres_in_whatever_order_it_comes(views, order):
    assert_moves_by(Rig(order).play(views), STEP)


def test_a_frame_with_x_ahead_gets_its_field_in_its_own_axes(views):
    rig = Rig(optical_frame=False).play(views)
    assert_moves_by(rig, BODY_FROM_OPTICAL @ STEP @ BODY_FROM_OPTICAL.T)


def test_a_moving_object_is_a_layer_of_its_own(views):
    pushed = sim.Camera(seed=1).render(BOX.at(0, 0.015, 0), POSES[0], TABLE)
    _, displacement, layer = Rig().play([views[0], pushed]).field()
    steps = [np.median(displacement[layer == k], axis=0) @ POSES[0][:3, :3].T for k in (0, 1)]
    np.testing.assert_allclose(steps, [(0, 0, 0), (0, 0.015, 0)], atol=0.0005)


def test_unregistered_colour_is_lifted_through_tf_and_both_calibrations(views):
    depth_from_colour, rig = sim.pose((0.05, 0, 0.004), (0.01, 0.03, 0)), Rig()
    for number, view in enumerate(views):
        colour = sim.Camera(800, 600).render(BOX, POSES[number] @ depth_from_colour, TABLE)
        rig.show(number, colour, RGBD[2:], "colour")
        rig.show(number, view, RGBD[:2], "depth", delay=4_000_000)
    rig.send_bytes("/tf_static", write_tf(0, "depth", "colour", depth_from_colour), wire.TF)
    assert_moves_by(rig, STEP)
    assert wire.frame_of(rig.messages("~/motion")[0]) == "depth"


def test_a_distorting_lens_gives_the_same_field(views):
    distortion, matrix, rig = np.array([-0.2, 0.05, 0, 0, 0]), views[0].camera_matrix, Rig()
    pixels = np.dstack(np.meshgrid(np.arange(640), np.arange(480))).astype("f4").reshape(-1, 1, 2)
    ideal = cv2.undistortPoints(pixels, matrix, distortion, P=matrix).reshape(480, 640, 2)
    for number, view in enumerate(views):
        rig.show(number, view, RGBD[:2])
        info = wire.parse(camera_messages(view, stamp(number), RGBD[2:3])[0].data, wire.CAMERA_INFO)
        info.d = distortion
        rig.send_bytes("camera_info", wire.serialise(info), wire.CAMERA_INFO)
        bent = cv2.remap(view.image, ideal, None, cv2.INTER_LINEAR)
        rig.send_bytes("image", write_image(stamp(number), "camera", bent, "mono8"))
    assert_moves_by(rig, STEP)


def test_depth_that_cannot_be_paired_leaves_a_2d_field_and_says_why(shifted):
    rig = Rig()
    for number, view in zip([0, 30], shifted, strict=True):
        rig.show(number, view, RGBD[:2], "depth")
        rig.show(number, view, RGBD[2:], "colour")
    np.testing.assert_allclose(np.median(rig.field()[1], axis=0), [*SHIFT, 0], atol=0.05)
    assert "TF does not join them" in rig.pipeline.problems()[0]


@pytest.mark.parametrize("topics", [RGBD, ["image"]])
@pytest.mark.parametrize("cut", ["blank", "elsewhere"])
def test_no_consensus_gives_an_empty_field_and_a_diagnostic(views, topics, cut):
    solid = TABLE.textured(0) if cut == "blank" else TABLE
    other = sim.Camera().render(solid, sim.look_from(3, 0.35, 1.2, (0.3, 0.2, 0)))
    rig = Rig(topics).play([*views, other])
    assert [len(rig.field(n)[0]) > 0 for n in (0, 1)] == [True, False]
    assert np.isnan(rig.messages("~/flow")[-1].data.view("f4")).all()
    assert rig.messages("~/arrows")[-1].action == 2  # DELETE
    status = rig.diagnosis()
    assert status.level == 1
    assert "No consensus" in status.message


@pytest.mark.parametrize("axes", ["xy", "xyz"])
def test_another_matchers_outliers_are_removed(axes):
    rng, rig = np.random.default_rng(0), Rig([])
    source = rng.uniform(0, 500, (400, 3)) * (1, 1, len(axes) - 2)
    target = source + np.array([20, -10, 5]) + rng.normal(0, 0.3, source.shape)
    target[200:] = rng.uniform(0, 500, (200, 3))
    target[-1] = np.nan
    columns = {f"target_{axis}": target[:, n] for n, axis in enumerate(axes)}
    rig.send_bytes("matches", write_cloud(stamp(0), "camera", source, **columns), wire.CLOUD)
    displacement = rig.field()[1]
    assert 190 <= len(displacement) <= 202
    np.testing.assert_allclose(np.median(displacement, 0), (20, -10, 5 * (len(axes) - 2)), atol=0.1)


def test_bad_messages_are_counted_and_change_nothing(shifted):
    rig = Rig(["image"])
    rig.show(0, shifted[0])
    rig.send_bytes("image", write_image(stamp(0), "camera", np.zeros((4, 4), np.uint8), "jazz"))
    rig.send_bytes("matches", write_cloud(stamp(0), "camera", np.ones((5, 3))), wire.CLOUD)
    rig.show(1, shifted[1])
    assert rig.tally("image")["dropped"] == {"unknown encoding": 1}
    assert rig.tally("matches")["dropped"] == {"missing field": 1}
    np.testing.assert_allclose(np.median(rig.field()[1], axis=0), [*SHIFT, 0], atol=0.05)


def test_two_cameras_are_matched_apart(shifted):
    rig = Rig([], image_topics=["left", "right"])
    for number in 0, 1:
        for topic, view in ("left", shifted[number]), ("right", shifted[1 - number]):
            rig.send_bytes(topic, write_image(stamp(number), topic, view.image, "mono8"))
    steps = [np.median(rig.field(n)[1][:, :2], axis=0) for n in (0, 1)]
    np.testing.assert_allclose(steps, [SHIFT, -SHIFT], atol=0.05)


@pytest.mark.open3d
def test_clouds_alone_give_a_field():
    rig, solid = Rig([], points_topics=["points"]), sim.mug() | sim.box().at(0, -0.09, 0)
    for number, pose in enumerate(POSES):
        rig.show(number, sim.Camera(noise=0.2, seed=number).render(solid, pose), ["points"])
    source, displacement, _ = rig.field()
    error = np.linalg.norm(source + displacement - transform(STEP, source), axis=1)
    assert len(error) > 50
    assert np.median(error) < 0.003  # the points themselves move 10 mm
