"""Whatever type and QoS a publisher has, and whenever it starts, its messages arrive."""

import subprocess
import sys
from pathlib import Path

import cv2
import harness
import numpy as np
import pytest
from harness import BEST_EFFORT, LATCHED, RELIABLE, UNHURRIED

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.messages.poses import write_tf
from vfc_gpis_ros.sim.stream import camera_messages


def cloud(second):
    view = sim.Camera(80, 60).render(sim.room(), sim.look_at((0, 0, 1), (2, 0, 1)))
    return camera_messages(view, second * wire.SECOND, ["points"])


def policies_of_readers(client):
    readers = client.node.get_subscriptions_info_by_topic("/points")
    return [(each.qos_profile.reliability, each.qos_profile.durability) for each in readers]


def test_publishers_of_every_qos_are_heard_in_turn(client):
    client.start("gpis", world_frame="camera", resolution=0.05)
    for heard, qos in enumerate([BEST_EFFORT, RELIABLE, LATCHED, RELIABLE], start=1):
        client.advertise("points", wire.CLOUD, qos)
        client.wait_until(
            lambda qos=qos: policies_of_readers(client) == [(qos.reliability, qos.durability)]
        )
        client.wait_for_readers("points")
        client.send(cloud(heard))
        client.wait_until(lambda heard=heard: client.count("gpis", "/points received") == heard)


def test_what_was_latched_before_the_start_arrives_once(client):
    client.advertise("/tf_static", wire.TF, LATCHED, readers=0)
    client.publish("/tf_static", wire.TF, write_tf(0, "world", "camera", sim.pose((0, 0, 1))))
    client.advertise("points", wire.CLOUD, LATCHED, readers=0)
    client.send(cloud(1))
    client.start("gpis", world_frame="world", resolution=0.05, **UNHURRIED)
    client.wait_until(lambda: client.count("gpis", "/points used"))
    assert client.count("gpis", "/points received") == 1


def test_a_compressed_topic_is_read_as_such(client):
    client.start("vfc", **UNHURRIED)
    fields = client.listen("vfc/motion", wire.CLOUD)
    client.advertise("image", wire.COMPRESSED_IMAGE)
    camera = sim.Camera(320, 240)
    for frame in range(1, 6):
        png = cv2.imencode(".png", camera.render(sim.table(), sim.look_from(0.01 * frame)).image)[1]
        header = wire.header(frame * wire.SECOND // 10, "camera")
        image = wire.build(wire.COMPRESSED_IMAGE, header=header, format="png", data=png.ravel())
        client.publish("image", wire.COMPRESSED_IMAGE, wire.serialise(image))
    client.wait_until(lambda: fields and fields[-1].width > 50)


DRIVER = """
import harness, numpy
from vfc_gpis_ros.messages import clouds, wire
with harness.Client({profile}) as client:
    client.advertise("points", wire.CLOUD, harness.{qos})
    client.meet("gpis")
    for n in range(1, {sent} + 1):
        data = clouds.write_cloud(n, "camera", numpy.ones((10**6, 3)))
        client.publish("points", wire.CLOUD, data)
        client.spin(0.2)
    client.wait_until(lambda: client.count("gpis", "/points received") >= 4)
"""


@pytest.mark.parametrize(
    ("qos", "profile", "sent"),
    [("RELIABLE", None, 4), ("BEST_EFFORT", "harness.DRIVER_PROFILE", 8)],
)
def test_million_point_clouds_arrive(client, qos, profile, sent):
    """Best effort may lose some. Without the profile it loses nearly all."""
    client.start("gpis", world_frame="camera", resolution=0.05)
    driver = [sys.executable, "-c", DRIVER.format(qos=qos, profile=profile, sent=sent)]
    subprocess.run(driver, cwd=Path(harness.__file__).parent, check=True)


def test_a_nodes_large_outputs_reach_a_best_effort_reader(client):
    client.start("vfc", **UNHURRIED)
    flows = client.listen("vfc/flow", wire.IMAGE, BEST_EFFORT)
    camera = sim.Camera()
    for n in range(1, 10):
        view = camera.render(sim.table(), sim.look_from(0.01 * n))
        client.send(camera_messages(view, n * wire.SECOND // 10, ["image"]))
    client.wait_until(lambda: len(flows) >= 4)  # half of them


def test_a_burst_of_contacts_is_kept_whole(client):
    client.start("gpis", world_frame="world", resolution=0.005)
    for n, point in enumerate(sim.sphere().surface_points(900)):
        client.publish("contacts", wire.CLOUD, write_cloud(n + 1, "world", np.array([point])))
    client.wait_until(lambda: client.count("gpis", "/contacts used") == 900)
