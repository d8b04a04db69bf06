"""vfc_node as a process, alone and with gpis_node, fed over DDS."""

import numpy as np
import pytest
from harness import LATCHED, UNHURRIED

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_columns, read_points, write_cloud
from vfc_gpis_ros.messages.poses import matrix_of
from vfc_gpis_ros.sim.scenes import turntable
from vfc_gpis_ros.sim.stream import RGBD, TYPES, camera_messages

START, FRAME = 1000 * wire.SECOND, wire.SECOND // 10


def test_a_sliding_camera_gives_its_motion_in_pixels(client):
    client.start("vfc", **UNHURRIED)
    fields, flows = client.listen("vfc/motion", wire.CLOUD), client.listen("vfc/flow", wire.IMAGE)
    overlays, arrows = (
        client.listen("vfc/overlay", wire.IMAGE),
        client.listen("vfc/arrows", wire.MARKER),
    )
    camera = sim.Camera(320, 240)
    for n in range(4):
        view = camera.render(sim.table(), sim.look_at((0.01 * n, 0, 0.5), (0.01 * n, 0, 0)))
        client.send(camera_messages(view, START + n * FRAME, ["image"]))
    client.wait_until(lambda: fields and flows and overlays and arrows)

    shift = [-0.01 / 0.5 * camera.matrix[0, 0], 0]
    assert fields[-1].width > 50
    assert np.median(read_columns(fields[-1], ["dx", "dy"]), axis=0) == pytest.approx(
        shift, abs=0.2
    )
    flow = np.frombuffer(flows[-1].data, np.float32).reshape(240, 320, 2)
    assert flow[120, 160] == pytest.approx(shift, abs=0.3)
    assert (overlays[-1].width, overlays[-1].encoding) == (320, "bgr8")


def test_another_matchers_outliers_are_removed(client):
    client.start("vfc")
    fields = client.listen("vfc/motion", wire.CLOUD)
    rng = np.random.default_rng(0)
    source = rng.uniform(-1, 1, (400, 3))
    target = source + np.array([0.1, 0, -0.05]) + rng.normal(0, 0.001, (400, 3))
    target[200:] = rng.uniform(-1, 1, (200, 3))
    columns = {f"target_{axis}": target[:, n] for n, axis in enumerate("xyz")}
    client.publish("matches", wire.CLOUD, write_cloud(START, "camera", source, **columns))
    client.wait_until(lambda: fields)
    assert 190 <= fields[0].width <= 202
    assert np.abs(read_columns(fields[0], ["dx", "dy", "dz"]) - (0.1, 0, -0.05)).mean() < 0.002


def test_the_two_nodes_build_a_turning_object_without_its_table(client):
    client.launch("vfc", track=True, wait_for_pick=True, **UNHURRIED)
    client.launch(
        "gpis",
        tracked=True,
        world_frame="tracked",
        resolution=0.003,
        remap={"mask": "vfc/mask"},
        **UNHURRIED,
    )
    for node in client.processes:
        node.wait_for_log("Ready.")
    poses = client.listen("vfc/pose", "geometry_msgs/msg/PoseWithCovarianceStamped")
    for topic in RGBD:
        client.advertise(topic, TYPES[topic], readers=1 if topic in ("image", "camera_info") else 2)
    scene, camera, count = turntable(sim.box().at(0, 0, 0.05), period=6.0), sim.Camera(), 45
    first = scene.view(camera, 0)
    client.send(camera_messages(first, START, ["mask"]))
    client.wait_until(lambda: client.count("vfc", "/mask used"))

    def show(view):
        shown = len(poses)
        client.send(camera_messages(view, START + shown * FRAME))
        client.wait_until(lambda: len(poses) > shown)

    def fused():
        client.wait_until(lambda: client.settled("gpis", "/depth/image") == len(poses))
        return client.count("gpis", "/depth/image used")

    # The object stands still until the two nodes have found each other.
    client.wait_until(lambda: show(first) or client.count("gpis", "/depth/image used"))
    fused_at_rest = fused()
    for n in range(count):
        show(scene.view(camera, n / 10))
    assert fused() == fused_at_rest + count
    variances = client.listen("gpis/variance", wire.CLOUD, LATCHED)
    client.wait_until(lambda: variances)

    camera_from_tracked = matrix_of(poses[-1].pose.pose)
    in_tracked = read_points(variances[-1])
    at_start = transform(first.world_from_camera, in_tracked)
    at_end = transform(first.world_from_camera @ camera_from_tracked, in_tracked)
    assert np.quantile(np.abs(scene.solid.distance(at_start)), 0.99) < 0.003
    assert np.abs(scene.solid_at((count - 1) / 10).distance(at_end)).mean() < 0.001
    assert np.ptp(at_start[:, :2], axis=0) == pytest.approx([0.08, 0.06], abs=0.008)
