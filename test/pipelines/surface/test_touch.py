"""Touch, cropping and the planners' outputs, through the surface pipeline."""

from functools import cache

import numpy as np
import pytest
from drivers import START, camera_info, image, tf
from rig import Rig
from touching import BALL, RADIUS, RESOLUTION, directions, is_watertight, volume

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, pose_matrix, transform
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_columns, write_cloud
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline
from vfc_gpis_ros.sim.arm import Arm
from vfc_gpis_ros.sim.robot import Robot
from vfc_gpis_ros.sim.scenes import tabletop

BOX = sim.box().at(0, 0, 0.05)
ISOLATED = {"crop_box": [-0.15, -0.15, -0.05, 0.15, 0.15, 0.2], "remove_plane": True}
AROUND = directions(50)
NORMALS = dict(zip(("normal_x", "normal_y", "normal_z"), AROUND.T, strict=True))
TURNED = sim.pose((0.3, -0.2, 0.1), (0.4, 0.5, 0.6))


def started(**settings):
    return Rig(SurfacePipeline, **{"world_frame": "world", "resolution": RESOLUTION} | settings)


def cloud(points, frame="world", **columns):
    return wire.parse(write_cloud(START, frame, np.asarray(points, float), **columns), wire.CLOUD)


def point(place, frame="world", stamp=START):
    fields = {"header": wire.header(stamp, frame), "point": dict(zip("xyz", place, strict=True))}
    return wire.build(wire.POINT, **fields)


def press(rig, force, start, frame="tip", topic="wrench", count=30, torque=(0, 0, 0)):
    """Readings at 200 Hz, from `start` seconds."""
    for stamp in START + int(start * 1e9) + 5_000_000 * np.arange(count):
        fields = {"force": dict(zip("xyz", force, strict=True))}
        fields["torque"] = dict(zip("xyz", torque, strict=True))
        head = wire.header(int(stamp), frame)
        rig.send(topic, wire.build(wire.WRENCH, header=head, wrench=fields))


@cache
def view_of(solid):
    return sim.Camera(320, 240, 0.5).render(solid, sim.look_from(0.6, 0.5, 0.6), sim.table())


def show(rig, solid=BOX, as_cloud=False):
    view = view_of(solid)
    rig.send("/tf_static", tf(view.world_from_camera))
    if as_cloud:
        rig.send(
            "points", cloud(transform(inverse(view.world_from_camera), view.points()), "camera")
        )
    else:
        rig.send("depth/camera_info", camera_info(view.camera_matrix, view.depth.shape))
        rig.send("depth/image", image(view.depth, "32FC1"))
    return rig


def vertices(rig):
    return read_columns(rig.latest("~/variance"), "xyz").astype(float)


def labelled(rig, label):
    rows = read_columns(rig.latest("~/labels"), ["x", "y", "z", "label"])
    return rows[rows[:, 3] == label, :3]


def arrays_of(shape):
    corners = np.array([[each.x, each.y, each.z] for each in shape.vertices])
    return corners, np.array([each.vertex_indices for each in shape.triangles])


def test_contacts_in_a_fingers_frame_close_into_the_object():
    rig = started(closed=True)
    rig.send("/tf_static", tf(TURNED, child="finger"))
    points, normals = (
        np.vstack([RADIUS * AROUND, [np.nan] * 3, [0] * 3]),
        np.pad(AROUND, ((0, 2), (0, 0))),
    )
    columns = dict(zip(NORMALS, normals.T, strict=True))
    rig.send("contacts", cloud(points, "finger", sigma=np.full(52, 0.0002), **columns))
    assert np.abs(BALL.moved(TURNED).distance(vertices(rig))).max() < 0.002
    assert len(labelled(rig, 0)) == 50


def test_single_points_work_with_no_camera_no_tf_and_no_settings():
    rig = Rig(SurfacePipeline, closed=True)
    for place in RADIUS * AROUND:
        rig.send("contact_point", point(place))
    rig.run(2)
    assert np.abs(BALL.distance(vertices(rig))).mean() < 0.001


def test_a_contact_that_is_no_place_is_counted_and_harmless():
    rig = started()
    rig.send("contact_point", point((0, np.nan, 0)))
    press(rig, (np.inf, 0, 0), 0, "world", count=1)
    assert rig.tally("contact_point")["used"] == rig.tally("wrench")["used"] == 0
    assert rig.pipeline.workspace.is_empty


def test_two_fingers_each_touch_where_they_are():
    rig = started(wrench_topics=["a", "b"], fingertip_offset=[0, 0, 0.1, 0, 0, 0.0])
    for name, side in (("a", 1), ("b", -1)):
        rig.send("/tf_static", tf(sim.pose((0.05 * side, 0, 0)), child=name))
        press(rig, (0, 0, 5), 0, name, name)
        press(rig, (2 * side, 0, 5), 1, name, name)
    found = labelled(rig, 0)
    np.testing.assert_allclose(
        found[found[:, 0].argsort()], [[-0.045, 0, 0], [0.045, 0, 0.1]], atol=1e-4
    )


@pytest.mark.parametrize("sideways", [0.0, np.nan], ids=["three axes", "one axis"])
def test_a_force_sensor_with_nan_for_the_axes_it_lacks_touches(sideways):
    rig, no_torque = started(), (np.nan,) * 3
    press(rig, (sideways, sideways, 1), 0, "world", torque=no_torque)
    press(rig, (sideways, sideways, 5), 1, "world", torque=no_torque)
    np.testing.assert_allclose(labelled(rig, 0), [[0, 0, -0.005]], atol=1e-4)


def test_an_axis_that_turns_nan_is_no_contact():
    rig = started()
    press(rig, (9, 0, 0), 0, "world")
    press(rig, (np.nan, 0, 0), 1, "world")
    assert rig.tally("wrench")["dropped"] == {"malformed": 30} and not len(labelled(rig, 0))


def test_a_tared_load_is_no_contact():
    rig = started()
    press(rig, (0, 0, 0), 0, "world")
    assert rig.call("~/tare")[0]
    press(rig, (0, 0, -8), 1, "world", count=100)
    assert rig.pipeline.workspace.is_empty and "contact_force" in rig.pipeline.advice()[0]


def test_a_finger_that_follows_next_touches_and_reports_a_wrench_cuts_the_error():
    rig, scene = show(started(closed=True, **ISOLATED)), tabletop(BOX)
    robot = Robot(scene, sim.Camera(), START, topics=(), arm=Arm())

    def run():
        for sent in robot.run_until(robot.now + wire.SECOND // 4):
            rig.send(sent.topic, wire.parse(sent[3], sent.type))

    before = np.abs(BOX.distance(vertices(rig))).mean()
    run()
    for _ in range(8):
        pose = rig.latest("~/next_touches").poses[0]
        rig.read.clear()
        place, turn = pose.position, pose.orientation
        robot.reach(pose_matrix((place.x, place.y, place.z), (turn.x, turn.y, turn.z, turn.w)))
        while robot.is_reaching:
            run()
    assert np.abs(BOX.distance(vertices(rig))).mean() < before / 2


def test_paths_come_from_clouds_and_from_tf():
    rig = started(fingertip_frames=["tip"])
    assert "tip" in rig.pipeline.problems()[0]
    rig.send("contacts", cloud([[0, 0, 0.1], [0, 0.1, 0], [0.1, 0, 0]]))
    rig.send("free_space", cloud([[0, 0, 0.102]], radius=np.array([0.01])))
    rig.send("/tf", tf(sim.pose((0, 0.101, 0)), child="tip"))
    np.testing.assert_allclose(labelled(rig, 0), [[0.1, 0, 0]], atol=1e-6)


@pytest.mark.parametrize("background", [0.02, 0.0], ids=["whole gel", "contact alone"])
def test_a_gel_gives_the_imprint_to_a_fraction_of_a_millimetre(background):
    rig, bead = started(resolution=0.0), sim.sphere(0.01).at(0, 0, 0.029)
    view = sim.Camera(320, 240, 0.0).render(bead, np.eye(4))
    imprint = np.where((view.depth > 0) & (view.depth < 0.02), view.depth, background)
    rig.send("/tf_static", tf(TURNED, child="camera"))
    rig.send("gel/camera_info", camera_info(view.camera_matrix, view.depth.shape))
    for depth in (0 * imprint + background, imprint):
        noise = np.random.default_rng(0).normal(0, 1e-5, depth.shape) * (depth > 0)
        rig.send("gel/depth", image(np.float32(depth + noise), "32FC1"))
    found = vertices(rig)
    assert len(found) > 100 and np.abs(bead.moved(TURNED).distance(found)).mean() < 0.00005
    assert bead.moved(TURNED).distance(labelled(rig, -1)).max() < 0


@pytest.mark.parametrize("as_cloud", [False, True])
def test_removing_the_plane_leaves_the_object_standing_on_it(as_cloud):
    rig = show(started(remove_plane=True), as_cloud=as_cloud)
    assert np.abs(BOX.distance(vertices(rig))).max() < 0.005
    rig.pipeline.change({"closed": True})
    assert -0.002 < vertices(rig)[:, 2].min() < 0.002
    rig.send("contact_point", point((0.1, 0, 0.001)))
    assert rig.tally("contact_point")["used"] == 0


def test_a_table_that_the_sensor_warps_is_removed_too():
    rig, view = started(remove_plane=True), view_of(BOX)
    points = view.points()
    points[:, 2] += 0.01 * np.sin(12 * points[:, 1]) ** 9
    rig.send("/tf_static", tf(view.world_from_camera))
    rig.send("points", cloud(transform(inverse(view.world_from_camera), points), "camera"))
    assert BOX.distance(vertices(rig)).max() < 0.01


@pytest.mark.parametrize("as_cloud", [False, True])
def test_the_crop_box_is_in_its_own_frame(as_cloud):
    frame = sim.pose((0, 0, 0.08), (0, 0, 0.5))
    rig = started(crop_box=[-1, 0, -0.02, 1, 1, 1], crop_frame="tray", closed=True)
    rig.send("/tf_static", tf(frame, child="tray"))
    found = transform(inverse(frame), vertices(show(rig, as_cloud=as_cloud)))
    np.testing.assert_allclose(found.min(0)[1:], [0, -0.02], atol=2 * RESOLUTION)


def test_the_hand_does_not_become_part_of_the_object():
    wrist = sim.pose((0.08, 0.05, 0.12), (1, 0, 0))
    hand = (sim.capsule(0.01, 0.08) | sim.sphere(0.02).at(0, 0, 0.06)).moved(wrist)
    parts = ["wrist 0.015 0 0 -0.04 0 0 0.04", "/wrist 0.025 0 0 0.06"]
    for self_filter, is_fused in ((parts, False), (parts[:1], True)):
        rig = started(self_filter=self_filter, **ISOLATED)
        rig.send("/tf_static", tf(wrist, child="wrist"))
        assert (hand.distance(vertices(show(rig, BOX | hand))).min() < 0.005) == is_fused


@pytest.mark.parametrize(
    "bad",
    [
        {"crop_box": [0, 0, 0, 1, 1]},
        {"crop_box": [0, 0, 0, 1, 1, -1]},
        {"self_filter": ["wrist"]},
        {"self_filter": ["wrist 0.1 0 nan 0"]},
        {"fingertip_offset": [0, 0]},
        {"gel_topics": ["a", "b"]},
    ],
)
def test_a_bad_setting_is_refused_by_name(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        started(**bad)


def test_the_planner_mesh_grows_by_sigmas_and_stays_on_the_table():
    rig = show(started(planner_sigmas=0.0, planner_triangles=2000, **ISOLATED))
    tight = arrays_of(rig.latest("~/planner_mesh"))
    rig.pipeline.change({"planner_sigmas": 2.0})
    grown = arrays_of(rig.latest("~/planner_mesh"))
    assert is_watertight(grown[1]) and len(grown[1]) <= 2000
    assert volume(*grown) > 1.2 * volume(*tight) and grown[0][:, 2].min() > -0.002


def test_moveit_gets_the_object_and_loses_it_on_reset():
    rig = show(started(collision_object="box", **ISOLATED))
    added = rig.latest("collision_object")
    assert (added.id, added.operation, added.header.frame_id) == ("box", 0, "world")
    assert np.array_equal(arrays_of(added.meshes[0])[0], arrays_of(rig.latest("~/planner_mesh"))[0])
    rig.call("~/reset")
    assert rig.latest("collision_object").operation == 1


def test_a_loaded_object_still_stands_on_its_table(tmp_path):
    settings = {"closed": True, "save_path": str(tmp_path / "box"), **ISOLATED}
    rig = show(started(**settings))
    assert rig.call("~/save")[0]
    loaded = started(load_path=settings["save_path"], **settings)
    np.testing.assert_array_equal(vertices(loaded), vertices(rig))


def test_a_frozen_surface_holds_still_until_it_thaws():
    rig = show(started(**ISOLATED))
    before = vertices(rig)
    assert rig.call("~/freeze", True)[0]
    show(rig, BOX.at(0.05, 0, 0)).send("contact_point", point((0, 0, 0.15)))
    np.testing.assert_array_equal(vertices(rig), before)
    rig.call("~/freeze", False)
    assert len(vertices(show(rig, BOX.at(0.05, 0, 0)))) != len(before)
