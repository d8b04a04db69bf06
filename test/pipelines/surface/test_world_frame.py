"""Choosing the world frame, and the ways in which TF and time arrive."""

import numpy as np
import pytest
from driver_shapes import RESOLUTION, SOLID, views
from drivers import START, cloud, tf, tf_of
from rig import Rig

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.messages.clouds import read_columns
from vfc_gpis_ros.messages.wire import SECOND
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

MOUNT = sim.pose((0.1, 0, 0.05), (0, 0.3, 0))


@pytest.fixture
def rig():
    return Rig(SurfacePipeline, resolution=RESOLUTION)


def see(rig, view):
    rig.send("points", cloud(view.camera_points(), rig.ros_time()))


def place_wrist(rig, view):
    pose = view.world_from_camera @ np.linalg.inv(MOUNT)
    rig.send("/tf", tf(pose, rig.ros_time(), child="wrist"))


def assert_on_the_box(rig):
    surface = rig.latest("~/variance")
    assert surface.header.frame_id == "world" and surface.width > 500
    assert np.quantile(np.abs(SOLID.distance(read_columns(surface, "xyz"))), 0.98) < RESOLUTION


def test_with_no_tf_at_all_the_sensors_own_frame_serves(rig):
    see(rig, views()[0])
    assert rig.latest("~/variance").header.frame_id == "camera"
    link = rig.latest("/tf_static")
    assert (link.transforms[0].header.frame_id, link.transforms[0].child_frame_id) == (
        "camera",
        "gpis",
    )
    rig.send("/tf_static", link)
    assert rig.pipeline.tf.is_empty


def test_requests_keep_their_place_among_the_frames_that_wait_for_the_tree(rig):
    rig.read.add("~/query_result")
    see(rig, views()[0])
    rig.send("query", cloud([[0, 0, 0.1]], 0, ""))
    rig.send("clear", cloud([[-9, -9, -9], [9, 9, 9]], 0, ""))
    rig.run(1)
    assert rig.latest("~/variance").width == 0 and rig.tally("points")["used"] == 1
    assert read_columns(rig.latest("~/query_result"), ["observed"]) == 1


def test_a_sensor_that_tf_does_not_know_is_not_taken_to_stand_still(rig):
    place_wrist(rig, views()[0])
    see(rig, views()[0])
    rig.run(1)
    assert rig.tally("points")["dropped"] == {"no TF": 1}


def test_an_arm_whose_tf_comes_soon_after_the_mounts_is_waited_for(rig):
    rig.send("/tf_static", tf(MOUNT, parent="wrist"))
    for index, view in enumerate(views()):
        see(rig, view)
        if index:
            place_wrist(rig, view)
        rig.run(0.2)
    assert_on_the_box(rig)
    assert rig.tally("points")["dropped"] == {"before TF": 1}


def test_a_root_that_gains_a_parent_has_the_map_pinned_where_it_stands(rig):
    rig.send("/tf_static", tf(MOUNT, parent="wrist"))
    see(rig, views()[0])
    before = rig.latest("~/variance")
    assert before.header.frame_id == "wrist"
    place_wrist(rig, views()[0])
    assert rig.latest("~/variance").width == before.width and 'pinned in "world"' in rig.text
    place_wrist(rig, views()[2])
    see(rig, views()[2])
    assert_on_the_box(rig)
    assert rig.latest("~/variance").width > 1.2 * before.width


def test_what_a_sensor_saw_while_it_moved_without_tf_is_thrown_away(rig):
    rig.send("/tf_static", tf(MOUNT, parent="wrist"))
    for view in views():
        see(rig, view)
        rig.run(1)
    place_wrist(rig, views()[2])
    see(rig, views()[2])
    assert "starts afresh" in rig.text
    assert_on_the_box(rig)


@pytest.mark.parametrize("precious", ["a tour", "a contact", "a loaded map", "a frozen map"])
def test_a_change_of_scene_before_a_resting_sensor_costs_nothing_that_it_cannot_see_again(
    rig, precious, tmp_path
):
    def look(view, scale=1.0):
        rig.send("/tf", tf(view.world_from_camera, rig.ros_time(), parent="odom"))
        rig.send("points", cloud(scale * view.camera_points(), rig.ros_time()))
        rig.run(1)

    if precious == "a loaded map":
        saved = gpis.Surface(RESOLUTION)
        saved.add_cloud(views()[2].points(), views()[2].origin)
        saved.notes["frame"] = "odom"
        saved.save(tmp_path / "map")
        rig = Rig(SurfacePipeline, load_path=str(tmp_path / "map"))
    look(views()[0])
    if precious == "a tour":
        look(views()[2])
    if precious == "a contact":
        rig.send("contacts", cloud([[0, 0, 0.3]], rig.ros_time(), "odom"))
    look(views()[0], scale=0.5)  # someone passes in front
    rig.call("~/freeze", precious == "a frozen map")
    before = rig.latest("~/variance").width
    rig.send("/tf", tf(np.eye(4), rig.ros_time(), child="odom"))
    assert rig.latest("~/variance").width == before > 500 and 'pinned in "world"' in rig.text


def test_a_map_in_odom_is_kept_when_localisation_starts(rig):
    world_from_odom = sim.pose((3, 1, 0), (0, 0, 1))
    for view in views():
        pose = np.linalg.inv(world_from_odom) @ view.world_from_camera
        rig.send("/tf", tf(pose, rig.ros_time(), parent="odom"))
        see(rig, view)
        rig.run(1)
    rig.send("/tf", tf(world_from_odom, rig.ros_time(), child="odom"))
    assert_on_the_box(rig)


def test_a_simulator_that_restarts_does_not_reuse_its_old_poses():
    rig = Rig(SurfacePipeline, resolution=RESOLUTION, world_frame="world")
    for second in range(1, 6):
        rig.send("/tf", tf(views()[0].world_from_camera, second * SECOND))
    rig.send("points", cloud(views()[0].camera_points(), 5 * SECOND))
    rig.run(600)  # a pause
    rig.send("points", cloud(views()[2].camera_points(), 2 * SECOND))
    rig.send("/tf", tf(views()[2].world_from_camera, 2 * SECOND))
    assert rig.tally("points")["used"] == 2
    assert_on_the_box(rig)


def test_a_nan_transform_harms_nothing(rig):
    rig.send("/tf", tf(views()[0].world_from_camera))
    rig.send("/tf", tf_of((np.nan, 0, 0), (0, 0, 0, 1), START))
    see(rig, views()[0])
    assert_on_the_box(rig)
    assert rig.tally("/tf")["dropped"] == {"bad transform": 1}
