"""gpis_node finds poses that are not on /tf, over DDS."""

import numpy as np
from drivers import odometry, tf
from harness import LATCHED, UNHURRIED

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_points
from vfc_gpis_ros.sim.stream import DEPTH, camera_messages

SOLID, MOUNT = sim.sphere(0.06), sim.pose((0.1, 0, 0.05), (0, 0.3, 0))


def test_a_namespaced_mount_and_an_odometry_place_the_camera(client):
    client.start("gpis", world_frame="odom", resolution=0.004, max_lag=UNHURRIED["max_lag"])
    client.advertise("/robot/tf_static", wire.TF, LATCHED)
    client.publish("/robot/tf_static", wire.TF, wire.serialise(tf(MOUNT, parent="base")))
    for n, pose in enumerate(sim.orbit(8)):
        stamp, view = (1000 + n) * wire.SECOND // 10, sim.Camera(160, 120).render(SOLID, pose)
        moved = wire.serialise(odometry(pose @ inverse(MOUNT), stamp))
        client.publish("/odom", wire.POSES[0], moved)
        client.send(camera_messages(view, stamp, DEPTH[1:]))
    client.wait_until(lambda: client.count("gpis", "/depth/image used") == 8)
    clouds = client.listen("gpis/variance", wire.CLOUD, LATCHED)
    client.wait_until(lambda: clouds)
    points = read_points(clouds[-1])
    assert np.abs(SOLID.distance(points)).mean() < 0.001 and np.ptp(points[:, 0]) > 0.11
