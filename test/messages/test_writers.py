"""What we serialise, as rclpy's own deserialiser reads it."""

import numpy as np
import pytest
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image, PointCloud2
from visualization_msgs.msg import Marker

from vfc_gpis_ros.geometry.meshes import coarsened
from vfc_gpis_ros.messages.clouds import read_columns, write_cloud
from vfc_gpis_ros.messages.images import read_depth, write_image
from vfc_gpis_ros.messages.meshes import variance_colours, write_mesh

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1.0]])


@pytest.mark.parametrize("frame", ["", "map", "odom", "a_longer_frame"])
@pytest.mark.parametrize("triangles", [[[0, 1, 2]], [[0, 1, 2], [0, 3, 1]]])
def test_a_mesh_is_a_marker_that_rviz_accepts(frame, triangles):
    red = np.tile(np.uint8([255, 0, 0]), (4, 1))
    marker = deserialize_message(
        write_mesh(5 * 10**9 + 7, frame, CORNERS, np.array(triangles), red), Marker
    )
    assert [[p.x, p.y, p.z] for p in marker.points] == CORNERS[np.ravel(triangles)].tolist()
    assert len(marker.colors) == len(marker.points)
    assert all(0.4 < c.r <= 1 and c.g == c.b == 0 and c.a == 1 for c in marker.colors)
    assert len({colour.r for colour in marker.colors}) == len(triangles)  # shaded by its normal
    assert (marker.type, marker.action) == (Marker.TRIANGLE_LIST, Marker.ADD)
    assert marker.scale.x == marker.scale.z == marker.color.a == marker.pose.orientation.w == 1
    assert (marker.header.frame_id, marker.header.stamp.sec, marker.header.stamp.nanosec) == (
        frame,
        5,
        7,
    )


def test_an_empty_mesh_deletes_its_marker():
    nothing = np.empty((0, 3), np.uint8)
    assert (
        deserialize_message(write_mesh(0, "map", nothing, nothing, nothing), Marker).action
        == Marker.DELETE
    )


def test_sure_is_blue_and_unsure_is_red():
    sure, unsure = variance_colours(np.array([0, np.inf]), 0.01)
    assert sure.argmax() == 2 and unsure.argmax() == 0


def test_a_coarsened_mesh_fits_its_limit_and_keeps_its_area():
    grid = np.arange(200 * 200).reshape(200, 200)
    vertices = np.column_stack([*np.divmod(grid.ravel(), 200), np.zeros(grid.size)]) / 199
    a, b, c, d = (
        each.ravel() for each in (grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:])
    )
    kept, triangles = coarsened(vertices, np.r_[np.c_[a, b, c], np.c_[a, c, d]], 5000)
    first, second, third = vertices[kept][triangles.T]
    assert 2000 < len(triangles) <= 5000
    assert np.cross(second - first, third - first)[:, 2].sum() / 2 == pytest.approx(1, abs=0.06)


def test_a_cloud_has_float32_coordinates_and_an_exact_length():
    data = write_cloud(0, "map", CORNERS, observed=np.arange(4) > 1, layer=np.arange(4) - 1)
    cloud = deserialize_message(data, PointCloud2)
    assert [field.datatype for field in cloud.fields] == [7, 7, 7, 2, 5]
    assert len(cloud.data) == cloud.row_step == 4 * cloud.point_step
    assert read_columns(cloud, ["z", "observed", "layer"]).T.tolist() == [
        [0, 0, 0, 1],
        [0, 0, 1, 1],
        [-1, 0, 1, 2],
    ]


def test_a_cloud_far_from_its_origin_keeps_its_millimetres():
    points = 1e6 + CORNERS / 1000
    assert (
        read_columns(deserialize_message(write_cloud(0, "utm", points), PointCloud2), "xyz")
        == points
    ).all()


def test_an_image_reads_back():
    depth = np.float32([[1, 2, 3], [4, 5, 6]])
    assert (
        read_depth(deserialize_message(write_image(0, "a", depth, "32FC1"), Image)) == depth
    ).all()
