"""Whatever type and QoS a publisher has, and whenever it starts, its messages arrive."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from harness import BEST_EFFORT, LATCHED, RELIABLE

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.messages.poses import write_tf
from vfc_gpis_ros.sim.stream import camera_messages


def cloud(width, second):
    view = sim.Camera(width, width * 3 // 4).render(sim.room(), sim.look_at((0, 0, 1), (2, 0, 1)))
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
        client.spin(0.5)
        client.send(cloud(80, heard))
        client.wait_until(lambda heard=heard: client.count("gpis", "/points received") == heard)


def test_what_was_latched_before_the_start_arrives_once(client):
    client.advertise("/tf_static", wire.TF, LATCHED, readers=0)
    client.publish("/tf_static", wire.TF, write_tf(0, "world", "camera", sim.pose((0, 0, 1))))
    client.advertise("points", wire.CLOUD, LATCHED, readers=0)
    client.send(cloud(80, 1))
    client.start("gpis", world_frame="world", resolution=0.05)
    client.wait_until(lambda: client.count("gpis", "/points used"))
    assert client.count("gpis", "/points received") == 1


def test_a_compressed_topic_is_read_as_such(client):
    client.start("vfc")
    fields = client.listen("vfc/motion", wire.CLOUD)
    client.advertise("image", wire.COMPRESSED_IMAGE)
    camera = sim.Camera(320, 240)
    for frame in range(1, 6):
        png = cv2.imencode(".png", camera.render(sim.table(), sim.look_from(0.01 * frame)).image)[1]
        header = wire.header(frame * wire.SECOND // 10, "camera")
        image = wire.build(wire.COMPRESSED_IMAGE, header=header, format="png", data=png.ravel())
        client.publish("image", wire.COMPRESSED_IMAGE, wire.serialise(image))
    client.wait_until(lambda: fields and fields[-1].width > 50)


def test_million_point_clouds_all_arrive(client):
    client.start("gpis", world_frame="camera", resolution=0.05)
    for second in range(1, 4):
        client.send(cloud(1200, second))
    client.wait_until(lambda: client.count("gpis", "/points received") == 3)
    client.wait_until(lambda: client.count("gpis", "/points used"))


DRIVER = """
import harness, numpy
from vfc_gpis_ros.messages import clouds, wire
with harness.Client() as client:
    client.advertise("points", wire.CLOUD, harness.BEST_EFFORT)
    client.spin(1.0)
    for second in range(1, 11):
        data = clouds.write_cloud(second, "camera", numpy.zeros((300_000, 3)))
        client.publish("points", wire.CLOUD, data)
        client.spin(0.1)
    client.spin(1.0)
"""


def test_the_dds_profile_lets_large_best_effort_clouds_through(client):
    client.start("gpis", world_frame="camera", resolution=0.05)
    root = Path(__file__).parents[2]
    profile = {
        f"{name}_DEFAULT_PROFILES_FILE": str(root / "config/fastdds.xml")
        for name in ("FASTRTPS", "FASTDDS")
    }
    subprocess.run(
        [sys.executable, "-c", DRIVER],
        cwd=root / "benchmarks",
        env=os.environ | profile,
        check=True,
    )
    client.wait_until(lambda: client.count("gpis", "/points received") >= 9, patience=10)


def test_a_burst_of_contacts_is_kept_whole(client):
    client.start("gpis", world_frame="world", resolution=0.005)
    for n, point in enumerate(sim.sphere().surface_points(900)):
        client.publish("contacts", wire.CLOUD, write_cloud(n + 1, "world", np.array([point])))
    client.wait_until(lambda: client.count("gpis", "/contacts used") == 900)
