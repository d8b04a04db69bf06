"""gpis_node as a process, fed over DDS."""

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from harness import LATCHED, UNHURRIED
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_columns, read_points, write_cloud
from vfc_gpis_ros.sim.stream import CLOUDS, DEPTH, TYPES, camera_messages

SOLID = sim.sphere(0.06).at(0.1, -0.05, 0.2)
START = 1000 * wire.SECOND


def circle(client, topics=DEPTH, count=12):
    """Show the solid from all round. Each frame's TF comes after the frame, as on a real robot."""
    camera = sim.Camera(320, 240)
    for topic in topics:
        client.advertise(topic, TYPES[topic])
    for n, pose in enumerate(sim.orbit(count, target=(0.1, -0.05, 0.2))):
        view = camera.render(SOLID, pose)
        client.send(reversed(camera_messages(view, START + n * wire.SECOND // 10, topics)))
        client.spin(0.1)
    client.wait_until(lambda: client.count("gpis", f"/{topics[-1]} used") == count)


@pytest.mark.parametrize("topics", [DEPTH, CLOUDS], ids=["depth", "clouds"])
def test_a_moving_sensor_gives_the_solid_to_readers_that_come_later(client, topics):
    client.start("gpis", max_lag=30, max_wait=5)  # the first frame waits all of that for TF
    circle(client, topics)
    markers = client.listen("gpis/mesh", wire.MARKER, LATCHED)
    variances = client.listen("gpis/variance", wire.CLOUD, LATCHED)
    labels = client.listen("gpis/labels", wire.CLOUD, LATCHED)
    client.wait_until(lambda: markers and variances and labels)

    corners = np.array([(p.x, p.y, p.z) for p in markers[-1].points])
    assert markers[-1].header.frame_id == "world"
    assert len(markers[-1].colors) == len(corners)
    assert np.abs(SOLID.distance(corners)).mean() < 0.0005
    assert np.ptp(corners[:, :2], axis=0) == pytest.approx([0.12, 0.12], abs=0.005)
    sigma = np.sqrt(read_columns(variances[-1], ["variance"]))
    assert 0.0005 < np.median(sigma) < 0.004
    side = np.sign(SOLID.distance(read_points(labels[-1])))
    label = read_columns(labels[-1], ["label"])[:, 0]
    assert np.mean(side[label != 0] == label[label != 0]) > 0.95


def test_queries_are_answered_and_reset_empties_the_mesh(client):
    client.start("gpis", world_frame="world", resolution=0.004, **UNHURRIED)
    answers = client.listen("gpis/query_result", wire.CLOUD)
    markers = client.listen("gpis/mesh", wire.MARKER, LATCHED)
    circle(client)
    points = np.array([[0.1, -0.05, 0.29], [0.2, -0.05, 0.22]])
    client.publish("query", wire.CLOUD, write_cloud(START + 7, "world", points))
    client.wait_until(lambda: answers)
    assert wire.stamp_of(answers[0]) == START + 7
    distance = read_columns(answers[0], ["distance"])[:, 0]
    assert distance == pytest.approx(SOLID.distance(points), abs=0.002)

    assert not client.call("gpis/save", Trigger).success
    assert client.call("gpis/reset", Trigger).success
    client.wait_until(lambda: markers and markers[-1].action == markers[-1].DELETE)


def test_ctrl_c_saves_and_the_next_start_goes_on_from_there(client, tmp_path):
    path = str(tmp_path / "map.surface")
    node = client.start("gpis", world_frame="world", resolution=0.004, save_path=path, **UNHURRIED)
    circle(client)
    assert node.interrupt() == 0
    saved = gpis.Surface.load(path).mesh().vertices
    assert np.abs(SOLID.distance(saved)).mean() < 0.0005

    client.start("gpis", load_path=path)
    variances = client.listen("gpis/variance", wire.CLOUD, LATCHED)
    client.wait_until(lambda: variances)
    assert variances[-1].width == len(saved)


def test_a_silent_node_says_why_although_simulated_time_stands_still(client):
    client.advertise("/lidar/cloud", wire.CLOUD, readers=0)
    node = client.start("gpis", use_sim_time=True)
    node.wait_for_log("/lidar/cloud", patience=60)

    reports = client.listen("/diagnostics", wire.DIAGNOSTICS)
    client.publish("/clock", "rosgraph_msgs/msg/Clock", Clock(clock=Time(sec=77)))
    client.wait_until(lambda: reports and reports[-1].header.stamp.sec == 77)


def test_bad_messages_are_counted_and_harm_nothing(client):
    client.start("gpis", world_frame="world", resolution=0.004, **UNHURRIED)
    circle(client, count=4)
    good = write_cloud(START, "camera", np.ones((4, 3)))
    short = wire.parse(good, wire.CLOUD)
    short.width = 400
    for data in (wire.serialise(short), good.replace(b"camera", b"c\xffmera")):
        client.publish("points", wire.CLOUD, data)
    client.wait_until(lambda: client.count("gpis", "/points dropped: malformed") == 2)
    variances = client.listen("gpis/variance", wire.CLOUD, LATCHED)
    client.wait_until(lambda: variances)
    assert np.abs(SOLID.distance(read_points(variances[-1]))).mean() < 0.001
