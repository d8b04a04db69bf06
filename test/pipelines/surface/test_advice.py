"""Within five seconds, a node with no output says why, and what to do."""

import numpy as np
import pytest
from driver_shapes import views
from drivers import START, camera_info, cloud, image, millimetres, tf
from rig import Rig

from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline


def advice(sent, publishers=(), **settings):
    rig = Rig(SurfacePipeline, **settings)
    rig.publishers = dict(publishers)
    for topic, message in sent:
        rig.send(topic, message)
    for _ in range(5):
        rig.run(0.99)
    return "".join(text for _, text in rig.logged if text.startswith("No output"))


def depth(pixels=None, encoding="16UC1", **stated):
    view = views()[0]
    pixels = millimetres(view.depth) if pixels is None else pixels
    info = camera_info(view.camera_matrix, view.depth.shape)
    return [("depth/camera_info", info), ("depth/image", image(pixels, encoding, **stated))]


def test_a_node_with_output_gives_none():
    assert advice(depth()) == ""


def test_no_publisher_names_the_topics_of_the_right_type():
    text = advice(
        [],
        {
            "/zed/cloud": [wire.CLOUD],
            "/vfc/motion": [wire.CLOUD],
            "/odom": ["nav_msgs/msg/Odometry"],
        },
    )
    assert "Nothing publishes /points" in text and "/zed/cloud" in text and "/odom" not in text
    assert "/vfc/motion" not in text


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (wire.CLOUD, "no message has come"),
        ("sensor_msgs/msg/LaserScan", "LaserScan, not PointCloud2"),
    ],
)
def test_a_silent_or_mistyped_publisher(kind, expected):
    assert expected in advice([], {"/points": [kind]})


def test_no_camera_info():
    text = advice(depth()[1:], {"/zed/camera_info": [wire.CAMERA_INFO]})
    assert "none has come on /depth/camera_info" in text and "/zed/camera_info" in text


def test_no_tf():
    text = advice([("/tf", tf(np.eye(4), parent="odom")), *depth()], world_frame="map")
    assert "Set world_frame:=odom, or publish map -> odom" in text


def test_clocks_that_differ():
    assert "use_sim_time" in advice([("/tf", tf(np.eye(4), START + 500 * wire.SECOND)), *depth()])


def test_everything_cropped():
    assert "all cropped" in advice(
        [("mask", image(np.zeros((150, 200), np.uint8), "mono8")), *depth()]
    )


def test_depth_in_the_wrong_unit():
    too_far = advice(depth(1000 * views()[0].depth, "32FC1"))
    too_near = advice(depth(np.ones((150, 200), np.uint16)))
    assert "beyond max_range" in too_far and "depth_unit" in too_far
    assert "nearer than min_range" in too_near and "depth_unit" in too_near


def test_a_cloud_in_a_fixed_frame():
    assert "sensor_frame" in advice([("points", cloud(np.eye(3), frame="odom"))])
