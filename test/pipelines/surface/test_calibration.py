"""A wrist camera whose mount and stamps are wrong, through the whole pipeline."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from drivers import START, camera_info, cloud, image, tf
from rig import Rig
from scipy.spatial.transform import Rotation
from wrist import COUNT, MOUNT_ERROR, PERIOD, SCENE, path, views

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.messages.wire import SECOND
from vfc_gpis_ros.pipelines.surface import history
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

BOX = [-0.2, -0.2, -0.03, 0.2, 0.2, 0.2]
TOOL_FROM_LINK = sim.pose((0.03, 0, 0.05), (0, -np.pi / 2, 0))  # where roll and yaw are one
LINK_FROM_OPTICAL = sim.pose((0, 0.015, 0), (-1.2092, 1.2092, -1.2092))
TOOL_FROM_OPTICAL = TOOL_FROM_LINK @ LINK_FROM_OPTICAL
OPTICAL = "camera_optical_frame"
TIP = np.array([0, 0.03, 0.25, 1])  # of a tool, in the camera's frame


def started(error=MOUNT_ERROR, live=True, **settings):
    settings = {"world_frame": "world", "resolution": 0.004, "crop_box": BOX} | settings
    rig = Rig(SurfacePipeline, live, **settings)
    rig.send("/tf_static", tf(LINK_FROM_OPTICAL, 0, "camera_link", OPTICAL))
    mount(rig, TOOL_FROM_OPTICAL @ inverse(error) @ inverse(LINK_FROM_OPTICAL))
    return rig


def mount(rig, tool_from_link):
    rig.send("/tf_static", tf(tool_from_link, 0, "tool", "camera_link"))


def show(rig, view, seconds, as_cloud=False):
    stamp, head = START + round(seconds * SECOND), {"frame": OPTICAL}
    if as_cloud:
        rig.send("points", cloud(view.camera_points()[view.depth > 0], stamp, **head))
    else:
        rig.send(
            "depth/camera_info", camera_info(view.camera_matrix, view.depth.shape, stamp, **head)
        )
        rig.send("depth/image", image(view.depth, "32FC1", stamp, **head))
    rig.run(PERIOD)


def move(rig, pose, seconds):
    stamp = START + round(seconds * SECOND)
    rig.send("/tf", tf(pose @ inverse(TOOL_FROM_OPTICAL), stamp, "world", "tool"))


def scan(rig, frames=range(COUNT), latency=0.0, as_cloud=False):
    """TF comes at 100 Hz. The arm then rests."""
    for n in frames:
        for seconds in n * PERIOD + latency + np.linspace(0.01 - PERIOD, 0, 10):
            move(rig, path(seconds), seconds)
        show(rig, views()[n % COUNT], n * PERIOD + latency, as_cloud)
    rig.run(2.0)
    return rig


def mesh_of(rig):
    return rig.pipeline.workspace.read().mesh()


def error_of(rig):
    vertices = mesh_of(rig).vertices
    return np.abs(SCENE.distance(vertices[(vertices[:, 2] > 0.01) & (vertices[:, 2] < 0.2)])).mean()


def origin_of(joint):
    xyz, rpy = (np.array(joint.find("origin").get(key).split(), float) for key in ("xyz", "rpy"))
    return sim.pose(xyz, Rotation.from_euler("xyz", rpy).as_rotvec())


@pytest.fixture(scope="module")
def exact():
    return scan(started(np.eye(4), self_calibrate=False))


@pytest.fixture(scope="module")
def wrong():
    rig = started()
    rig.read = {"/tf", "/tf_static"}
    return scan(rig, latency=0.02)


def test_the_map_is_as_good_as_with_exact_poses(wrong, exact):
    assert error_of(wrong) < 1.15 * error_of(exact)
    assert error_of(scan(started(self_calibrate=False), range(0, COUNT, 2))) > 3 * error_of(exact)


def test_clouds_are_corrected_too(exact):
    assert error_of(scan(started(), as_cloud=True)) < 1.3 * error_of(exact)


def test_the_joint_is_reported_and_tf_is_left_alone(wrong):
    status = json.loads(json.dumps(wrong.pipeline.summary()))["status"]
    joint = ElementTree.fromstring(status["/depth/image urdf"])
    assert [each.get("link") for each in joint[:2]] == ["tool", "camera_link"]
    assert origin_of(joint) == pytest.approx(TOOL_FROM_LINK, abs=0.001)
    assert status["/depth/image latency"] == pytest.approx(0.02, abs=0.0005)
    assert status["/depth/image mount_shift"] == pytest.approx(0.005, abs=0.0005)
    assert "20 ms late" in wrong.text and "<joint name='camera_link_joint'" in wrong.text
    values = {each.key: each.value for each in wrong.latest("/diagnostics").status[0].values}
    assert values["/depth/image urdf"] == status["/depth/image urdf"]
    assert not wrong.sent["/tf"] and len(wrong.sent["/tf_static"]) == 1  # the view frame
    stated = wrong.pipeline.tf.lookup("tool", OPTICAL, 0)
    assert stated == pytest.approx(TOOL_FROM_OPTICAL @ inverse(MOUNT_ERROR))


def test_the_variance_falls_and_still_covers(wrong, exact):
    mesh = mesh_of(wrong)
    assert np.median(mesh.variance) < 0.25 * np.median(mesh_of(exact).variance)
    assert np.mean(np.abs(SCENE.distance(mesh.vertices)) < 2 * np.sqrt(mesh.variance)) > 0.9


def test_a_true_arm_gets_the_same_surface_and_no_advice(exact):
    rig = scan(started(np.eye(4)))
    assert error_of(rig) == pytest.approx(error_of(exact), rel=0.02)
    assert "Calibrated" not in rig.text


def test_a_joint_that_is_pasted_in_is_not_corrected_twice(exact):
    rig = scan(started())
    mount(rig, origin_of(ElementTree.fromstring(rig.pipeline.status()["/depth/image urdf"])))
    rig.call("~/reset")
    scan(rig, range(COUNT, COUNT + 4))
    assert error_of(rig) < 2 * error_of(exact)


def test_contacts_stay_and_a_cleared_box_stays_empty():
    rig, corners = started(), np.array([[-0.14, -0.1, 0.02], [-0.02, 0.02, 0.11]])  # the ball
    for n in range(7):  # too few for a fit, until the arm rests
        move(rig, path(3 * n * PERIOD), n * PERIOD)
        show(rig, views()[3 * n], n * PERIOD)
    rig.send("clear", cloud(corners, 0, "world"))
    touched = corners.mean(axis=0, keepdims=True)
    rig.send("contacts", cloud(touched, START, "world"))
    before = error_of(rig)
    rig.run(2.0)
    surface = rig.pipeline.workspace.read()
    assert error_of(rig) < 0.5 * before
    assert surface.contacts().points == pytest.approx(touched, abs=1e-6)
    points = surface.surfels().points
    assert not ((points > corners[0] + 0.004) & (points < corners[1] - 0.004)).all(axis=1).any()


def test_a_loaded_map_stays_and_the_new_frames_are_corrected(exact, tmp_path):
    far, surface = sim.sphere(0.05).at(0, 0, 2.0), gpis.Surface(0.004)
    view = sim.Camera(160, 120).render(far, sim.look_from(0.0, target=(0, 0, 2.0)))
    surface.add_depth(view.depth, view.camera_matrix, view.world_from_camera)
    surface.save(tmp_path / "map.gpis")
    rig = started(load_path=str(tmp_path / "map.gpis"))
    (tmp_path / "map.gpis").unlink()
    assert error_of(scan(rig)) < 1.15 * error_of(exact)
    assert (mesh_of(rig).vertices[:, 2] > 1).sum() == len(surface.mesh().vertices)


def test_a_frozen_map_holds_still_until_it_thaws():
    rig = started()
    for n in range(7):
        move(rig, path(3 * n * PERIOD), n * PERIOD)
        show(rig, views()[3 * n], n * PERIOD)
    rig.call("~/freeze", True)
    before = error_of(rig)
    rig.run(2.0)
    assert error_of(rig) == before
    rig.call("~/freeze", False)
    assert error_of(rig) < 0.5 * before


def test_a_long_wait_fills_no_memory_and_what_was_then_hidden_is_not_lost():
    rig, camera = started(), sim.StereoCamera(320, 240, noise=0.5)
    small = sim.sphere(0.015).at(0.17, -0.12, 0.015)
    cover = sim.box((0.06, 0.06, 0.06)).at(0.17, -0.12, 0.03)
    shots = [camera.render(SCENE | each, path(0)) for each in (small, cover)]
    for n in range(-90, 0):
        move(rig, path(0), n * PERIOD)
        show(rig, shots[n >= -80], n * PERIOD)
    frames = rig.pipeline.workspace.history.frames
    assert len(frames) < 12
    assert any(np.array_equal(frame.scan.data, shots[0].depth) for frame in frames)


def test_once_the_frames_cannot_all_be_kept_the_map_is_never_made_again(monkeypatch):
    monkeypatch.setattr(history, "MAX_FRAMES", 3)
    rig, old = started(crop_box=[]), sim.sphere(0.05).at(0, 0, 2.0)
    pose = sim.look_from(0.0, target=(0, 0, 2.0))
    move(rig, pose, -1.0)
    show(rig, sim.Camera(320, 240).render(old, pose), -1.0)
    rig.pipeline.change({"max_range": 0.7})
    scan(rig)
    assert "Calibrated" in rig.text and not rig.pipeline.workspace.history.frames
    assert (mesh_of(rig).vertices[:, 2] > 1).sum() > 200


def test_the_robots_own_parts_stay_filtered_out_of_late_frames():
    """The gripper moves with the camera, so the latency must not shift one against the other."""
    rig = started(self_filter=["tool 0.018 " + " ".join(map(str, TOOL_FROM_OPTICAL[:3] @ TIP))])
    camera = sim.StereoCamera(320, 240, noise=0.5)
    for n in range(16):
        for seconds in n * PERIOD + 0.03 + np.linspace(0.01 - PERIOD, 0, 10):
            move(rig, path(seconds), seconds)
        tip = sim.sphere(0.01).at(*(path(n * PERIOD) @ TIP)[:3])
        show(rig, camera.render(SCENE | tip, path(n * PERIOD)), n * PERIOD + 0.03)
    assert "30 ms late" in rig.text
    assert rig.pipeline.workspace.read().surfels().points[:, 2].max() < 0.11
