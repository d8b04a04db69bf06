import numpy as np
import pytest
from recordings import read_ply, replay


@pytest.mark.parametrize(
    ("ros1", "ros2", "depths"),
    [
        ("rgbd_cloud.bag", "rgbd_cloud_mcap", (0.70, 1.65)),
        ("realsense_depth_color.bag", "realsense_sqlite3", (0.1, 4.0)),
    ],
)
def test_a_camera_gives_one_mesh_from_either_form_of_its_bag(
    ros1, ros2, depths, shared_data, tmp_path
):
    assert replay(shared_data / "bags/ros1" / ros1, tmp_path / "1") == 0
    assert replay(shared_data / "bags/ros2" / ros2, tmp_path / "2") == 0
    first, second = (read_ply(tmp_path / each / "mesh.ply")[0] for each in "12")
    assert len(first) > 5000 and np.array_equal(first, second)
    assert depths[0] < np.quantile(first[:, 2], 0.01) < np.quantile(first[:, 2], 0.99) < depths[1]


@pytest.mark.parametrize(
    ("bag", "reason"),
    [
        ("ros1/spot_raw.bag", "/spot/depth/frontleft/image has no CameraInfo"),
        ("ros1/spot_compressed.bag", "image/compressed has no CameraInfo"),
        ("ros1/spot_compressed_depth.bag", "image/compressedDepth has no CameraInfo"),
        ("ros1/wrench_drill.bag", "7035 WrenchStamped"),
        ("ros2/wrench_drill_sqlite3", "7035 WrenchStamped"),
        ("ros2/nav2_turtlebot.mcap", "/tf (5422 TFMessage)"),
        ("ros2/tf_example", "no usable cloud, depth, contacts or video"),
    ],
)
def test_a_bag_with_nothing_to_fuse_says_why(bag, reason, shared_data, tmp_path, capsys):
    assert replay(shared_data / "bags" / bag, tmp_path) == 1
    assert reason in capsys.readouterr().err


def test_a_bag_of_every_sensor_type_gives_a_result_or_a_reason(shared_data, tmp_path, capsys):
    replay(shared_data / "bags/ros2/sensor_msgs_sampler.mcap", tmp_path)
    assert (tmp_path / "mesh.ply").exists() or "too sparse" in capsys.readouterr().err
