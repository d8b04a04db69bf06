from dataclasses import replace

import numpy as np
import pytest
from drivers import cloud, image, tf
from motion_rig import RGBD, Rig, stamp

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, pose_matrix, transform
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.cameras import BODY_FROM_OPTICAL
from vfc_gpis_ros.messages.images import read_mask
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

EYE, BOX, TABLE = sim.look_from(0.5, 0.35), sim.box(), sim.table(-0.05)
MOTIONS = [sim.pose((0, 0.002 * n, 0), (0, 0, 0.06 * n)) for n in range(12)]
CORNERS = transform(inverse(EYE), BOX.surface_points(50))


@pytest.fixture(scope="module")
def views():
    camera = sim.Camera(400, 300)
    return [camera.render(BOX.moved(motion), EYE, TABLE) for motion in MOTIONS]


@pytest.fixture(scope="module")
def empty_table():
    return sim.Camera(400, 300).render(TABLE, EYE)


def matrix(position, turn):
    return pose_matrix((position.x, position.y, position.z), (turn.x, turn.y, turn.z, turn.w))


def links(rig):
    return [message.transforms[0] for message in rig.messages("/tf")]


def last_link(rig):
    moved = links(rig)[-1].transform
    return matrix(moved.translation, moved.rotation)


def assert_follows(rig, views, first=0, last=-1, within=0.001):
    truth = inverse(EYE) @ MOTIONS[last] @ inverse(MOTIONS[first]) @ EYE
    assert np.abs(transform(last_link(rig) - truth, CORNERS)).max() < within
    mask = read_mask(rig.messages("~/mask")[-1])
    assert (mask ^ views[last].mask).sum() < 0.06 * views[last].mask.sum()


def click(point, frame):
    place = dict(zip("xyz", map(float, point), strict=True))
    return wire.build(wire.POINT, header=wire.header(0, frame), point=place)


def test_a_masked_object_gets_a_leaf_frame_a_pose_and_a_mask_in_every_frame(views):
    rig = Rig(track=True).send_mask(views[0].mask).play(views)
    assert_follows(rig, views)
    assert {(wire.frame_of(link), link.child_frame_id) for link in links(rig)} == {
        ("camera", "tracked")
    }
    for sent in links(rig), rig.messages("~/pose"), rig.messages("~/mask"):
        assert [wire.stamp_of(each) for each in sent] == [stamp(n) for n in range(len(views))]
    stated = rig.messages("~/pose")[-1]
    assert wire.frame_of(stated) == "camera"
    pose = stated.pose.pose
    np.testing.assert_allclose(matrix(pose.position, pose.orientation), last_link(rig))


def test_the_covariance_is_of_the_stated_pose(views):
    """The frame's origin is a third of a metre from the object, which is placed far better."""
    stated = Rig(track=True).send_mask(views[0].mask).play(views).messages("~/pose")[-1].pose
    pose, covariance = (
        matrix(stated.pose.position, stated.pose.orientation),
        stated.covariance.reshape(6, 6),
    )
    lever = pose[:3, :3] @ CORNERS.mean(axis=0)
    at_object = np.hstack([np.eye(3), np.cross(lever, np.eye(3))])
    sigma = np.sqrt(np.trace(at_object @ covariance @ at_object.T))
    assert 2e-5 < sigma < 5e-4
    assert np.sqrt(np.trace(covariance[:3, :3])) > 3 * sigma


def test_without_a_pick_the_camera_is_placed_in_the_scene():
    eyes = [sim.look_from(0.5 + 0.03 * n, 0.35) for n in range(8)]
    rig = Rig(track=True).play(
        sim.Camera(400, 300, seed=n).render(BOX, e, TABLE) for n, e in enumerate(eyes)
    )
    stated = rig.messages("~/pose")[-1]
    pose = matrix(stated.pose.pose.position, stated.pose.pose.orientation)
    assert wire.frame_of(stated) == "tracked"
    np.testing.assert_allclose(pose, inverse(eyes[0]) @ eyes[-1], atol=0.002)
    np.testing.assert_allclose(last_link(rig), inverse(pose), atol=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {"track_box": [140, 85, 265, 220]},
        {"track_box": [-0.07, -0.07, -0.06, 0.07, 0.07, 0.07], "track_box_frame": "world"},
    ],
)
def test_a_box_picks_the_object(views, settings):
    rig = Rig(track=True, **settings)
    rig.send("/tf_static", tf(EYE, 0))
    assert_follows(rig.play(views), views)


def test_a_click_turns_from_the_scene_to_the_object_and_renumbers_the_mask(views):
    rig = Rig(track=True).play(views[:3])
    rig.send("/tf_static", tf(EYE, 0))
    rig.send("clicked_point", click((0, 0, 0.05), "world"))
    assert_follows(rig.play(views[3:], 3), views, first=3)
    values = [each.data.max() for each in rig.messages("~/mask")[1:5]]
    assert values[0] == values[1] != values[2] == values[3] and min(values) >= 128


def test_a_restarted_node_numbers_its_first_track_anew(views):
    rigs = [Rig(track=True).play(views[start : start + 1], start) for start in (0, 5)]
    assert len({rig.messages("~/mask")[0].data.max() for rig in rigs}) == 2


@pytest.mark.parametrize("point", [(0.1, 0.1, -0.05), (0, 0, 1), (np.nan, 0, 0)])
def test_a_click_on_nothing_leaves_the_track_as_it_was(views, point):
    rig = Rig(track=True).send_mask(views[0].mask).play(views[:3])
    rig.send("clicked_point", click(transform(inverse(EYE), np.array(point)), "camera"))
    assert_follows(rig.play(views[3:], 3), views)
    assert "click" in rig.text


@pytest.mark.parametrize("arrival", [0, 8])
def test_a_mask_applies_to_the_frame_of_its_stamp_however_early_or_late_it_comes(views, arrival):
    rig = Rig(track=True, wait_for_pick=True).play(views[:arrival])
    assert not rig.sent["/tf"]
    rig.send_mask(views[2].mask, stamp(2)).play(views[arrival:], arrival)
    assert_follows(rig, views, first=2)


def test_only_the_first_mask_counts_until_a_reset(views):
    rig = Rig(track=True).send_mask(views[0].mask).play(views[:3])
    assert_follows(rig.send_mask(~views[3].mask).play(views[3:6], 3), views, last=5)
    assert rig.call("~/reset")[0]
    assert_follows(rig.send_mask(views[6].mask).play(views[6:], 6), views, first=6)


def test_a_mask_of_the_wrong_size_tracks_nothing_and_says_why(views):
    rig = Rig(track=True).send_mask(np.ones((50, 70), bool)).play(views[:2])
    assert not rig.sent["/tf"]
    assert "The mask is 70 x 50, the picture 400 x 300" in rig.pipeline.advice()[0]


def test_while_lost_nothing_is_published_and_diagnostics_say_so(views, empty_table):
    rig = Rig(track=True).send_mask(views[0].mask).play([*views[:3], empty_table, empty_table])
    assert [len(rig.sent[topic]) for topic in ("/tf", "~/pose", "~/mask")] == [3, 3, 3]
    assert "Tracking is lost" in rig.diagnosis().message
    assert "Tracking is lost" in rig.text
    assert_follows(rig.play(views[5:], 90), views)
    assert rig.diagnosis().message == "OK"


@pytest.mark.parametrize(("parent", "child"), [("base", "tracked"), ("tracked", "camera")])
def test_a_frame_that_tf_already_has_is_never_published(views, parent, child):
    rig = Rig(track=True)
    rig.send("/tf_static", tf(np.eye(4), 0, parent, child))
    assert not rig.play(views[:2]).sent["/tf"]
    assert "Set tracked_frame to a new name" in rig.text


def test_the_poses_do_not_depend_on_who_reads_the_field(views):
    rigs = [Rig(track=True).send_mask(views[0].mask) for _ in range(2)]
    rigs[1].read = {"/tf"}
    assert rigs[0].play(views).sent["/tf"] == rigs[1].play(views).sent["/tf"]
    assert [rig.pipeline.status()["fields"] for rig in rigs] == [11, 0]


def test_a_camera_with_no_pictures_is_tracked_by_shape(views):
    rig = Rig(RGBD[:2], track=True).send_mask(views[0].mask).play(views)
    assert_follows(rig, views, within=0.002)


def test_tracking_goes_on_by_shape_when_the_pictures_stop(views):
    rig = Rig(track=True).send_mask(views[0].mask).play(views[:3])
    for number in range(3, 40):
        rig.show(number, views[3], RGBD[:2])
    assert wire.stamp_of(links(rig)[-1]) == stamp(39)
    assert_follows(rig.play(views[4:], 40), views, within=0.002)


def test_a_frame_with_x_ahead_is_tracked_in_its_own_axes(views):
    rig = Rig(track=True, optical_frame=False).send_mask(views[0].mask).play(views)
    body = EYE @ BODY_FROM_OPTICAL.T
    np.testing.assert_allclose(last_link(rig), inverse(body) @ MOTIONS[-1] @ body, atol=0.003)


def test_a_mask_of_unregistered_colour_picks_the_object_in_the_depth(views):
    depth_from_colour, rig = sim.pose((0.03, 0, 0), (0, 0.02, 0)), Rig(track=True)
    rig.send("/tf_static", tf(depth_from_colour, 0, "camera", "colour"))
    for number, view in enumerate(views):
        colour = sim.Camera(480, 320).render(
            BOX.moved(MOTIONS[number]), EYE @ depth_from_colour, TABLE
        )
        rig.send_mask(colour.mask)
        rig.show(number, colour, RGBD[2:], "colour")
        rig.show(number, view, RGBD[:2])
    assert_follows(rig, views)


@pytest.mark.parametrize("picked", [True, False])
def test_junk_frames_get_no_pose_and_leave_the_track_whole(views, picked):
    rng, rig = np.random.default_rng(0), Rig(track=True)
    if picked:
        rig.send_mask(views[0].mask)
    rig.play(views[:3])
    wild = rng.choice([np.nan, np.inf, -1, 0, 1e30, 1e-30, 0.3], (300, 400))
    for number, depth in enumerate(
        [wild, np.zeros_like(wild), rng.uniform(0.2, 1, (300, 400)), np.ones((3, 4))], 3
    ):
        rig.send("depth/image", image(depth.astype("f4"), "32FC1", stamp(number)))
        rig.show(number, replace(views[0], image=rng.integers(0, 255, (300, 400), "u1")), ["image"])
    assert len(rig.sent["/tf"]) == 3
    assert len(rig.play(views[3:5], 7).sent["/tf"]) == 5


def test_depth_and_contacts_land_on_the_moving_object_and_nothing_while_it_is_lost(
    views, empty_table
):
    """The finger stays on one spot of the hidden face, and reports in the camera's frame."""
    vfc, spot = Rig(track=True).send_mask(views[0].mask), np.array([[-0.04, 0.01, 0.0]])
    gpis = Rig(RGBD[:2], SurfacePipeline, tracked=True, world_frame="tracked", resolution=0.003)
    gpis.read = set()
    script = [*enumerate(views[:6]), *[(None, empty_table)] * 10, *enumerate(views[6:], 6)]
    for number, (index, view) in enumerate(script):
        touched = spot + 0.05 if index is None else transform(MOTIONS[index], spot)
        gpis.send("contacts", cloud(transform(inverse(EYE), touched), stamp(number)))
        gpis.show(number, view)
        vfc.sent.clear()
        vfc.show(number, view)
        for heard, topic in ("/tf", "/tf"), ("mask", "~/mask"):
            for message in vfc.messages(topic):
                gpis.send(heard, message)
    gpis.pipeline.finish()
    scene = gpis.pipeline.workspace
    contacts = transform(EYE, scene.to_world(scene.surface.contacts().points))
    vertices = transform(EYE, scene.to_world(scene.surface.mesh().vertices))
    assert gpis.tally("contacts")["used"] == gpis.tally("depth/image")["used"] == len(views)
    assert np.linalg.norm(contacts - spot, axis=1).max() < 0.001
    assert np.quantile(np.abs(BOX.distance(vertices)), 0.99) < 0.003


@pytest.mark.parametrize("box", [[1, 2, 3], [50, 50, 10, 90], [0, 0, 0, 1, 1, 0]])
def test_a_box_that_is_no_box_is_refused(box):
    with pytest.raises(ValueError, match="track_box"):
        MotionSettings(track_box=box)


def tracked_surface(resolution=0.003):
    gpis = Rig(
        RGBD[:2], SurfacePipeline, tracked=True, world_frame="tracked", resolution=resolution
    )
    gpis.read = set()
    return gpis


def relay(vfc, gpis, number, view, order=1):
    """Show both nodes a frame, and pass on what the tracker says of it."""
    vfc.sent.clear()
    vfc.show(number, view)
    for heard, topic in [("/tf", "/tf"), ("mask", "~/mask")][::order]:
        for message in vfc.messages(topic):
            gpis.send(heard, message)
        gpis.show(number, view) if heard == ("/tf", "mask")[order < 0] else None


@pytest.mark.parametrize("order", [1, -1])
def test_a_tracker_restarted_on_a_replayed_bag_never_merges_two_objects(order):
    """The stamps and the frames are the same, and only the pick differs."""
    solids, camera = [BOX.at(0, -0.07, 0), sim.cylinder().at(0, 0.07, 0)], sim.Camera(320, 240)
    eyes = [sim.look_from(0.1 * n, 0.4) for n in range(4)]
    shots = [camera.render(solids[0] | solids[1], eye, TABLE) for eye in eyes]
    gpis = tracked_surface()
    for solid in solids:
        vfc = Rig(track=True).send_mask(camera.render(solid, eyes[0], TABLE).mask)
        for number, shot in enumerate(shots):
            relay(vfc, gpis, number, shot, order)
        vertices = transform(eyes[0], gpis.pipeline.workspace.surface.mesh().vertices)
        assert len(vertices) > 500
        assert np.quantile(np.abs(solid.distance(vertices)), 0.99) < 0.004
