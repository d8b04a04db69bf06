import signal

import numpy as np
from harness import LATCHED, RELIABLE, Client
from std_srvs.srv import SetBool

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.messages import planning, wire
from vfc_gpis_ros.messages.clouds import write_cloud


def touch_a_ball(client):
    points = 0.05 * sim.sphere(1.0).surface_points(40, 0)
    client.publish("contacts", wire.CLOUD, write_cloud(1, "world", points))
    client.wait_until(lambda: client.settled("gpis", "/contacts"))


def test_a_node_outlives_a_robot_wide_parameter_and_saves_when_its_terminal_closes(
    client, tmp_path
):
    path = str(tmp_path / "map")
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup
    client.callback(signal.signal, signal.SIGHUP, before)
    node = client.start("gpis", world_frame="world", save_path=path, robot_name="r2", track=True)
    assert "Ignoring unknown parameters: robot_name." in node.log
    touch_a_ball(client)
    node.process.send_signal(signal.SIGHUP)
    assert node.wait_for_exit() == 0
    assert len(gpis.Surface.load(path).contacts().points) == 40


def test_a_restarted_volatile_planner_gets_the_frozen_shape(client):
    client.start("gpis", world_frame="world", resolution=0.01)
    touch_a_ball(client)
    client.call("gpis/freeze", SetBool, data=True)
    latched = client.listen("gpis/planner_mesh", planning.SHAPE, LATCHED)
    client.wait_until(lambda: latched)
    for _ in range(2):
        with Client() as planner:
            shapes = []
            kind = type(latched[0])
            planner.node.create_subscription(kind, "gpis/planner_mesh", shapes.append, RELIABLE)
            shape = planner.wait_until(lambda shapes=shapes: shapes)[0]
        radii = np.linalg.norm([(each.x, each.y, each.z) for each in shape.vertices], axis=1)
        assert shape == latched[0] and 0.045 < np.median(radii) < 0.08
