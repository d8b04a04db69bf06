"""The touch loop over DDS: sim_node's finger follows `~/next_touches` and reports a wrench."""

from pathlib import Path

import numpy as np
import yaml
from harness import LATCHED, UNHURRIED
from scipy.spatial import cKDTree
from std_srvs.srv import SetBool, Trigger

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_points
from vfc_gpis_ros.messages.poses import matrix_of
from vfc_gpis_ros.sim.arm import Arm
from vfc_gpis_ros.sim.robot import Robot
from vfc_gpis_ros.sim.scenes import tabletop
from vfc_gpis_ros.sim.stream import DEPTH

CONFIG = yaml.safe_load((Path(__file__).parents[2] / "config/simulation.yaml").read_text())
PARAMETERS = CONFIG["/**/gpis"]["ros__parameters"]
TOUCHES = "geometry_msgs/msg/PoseArray"


def error_of(cloud, solid):
    """The mean distance from the mesh to the solid and back, leaving out the underside."""
    vertices, truth = read_points(cloud), solid.surface_points(3000)
    truth = truth[truth[:, 2] > 0.01]
    return (np.abs(solid.distance(vertices)).mean() + cKDTree(vertices).query(truth)[0].mean()) / 2


def test_planned_touches_felt_through_a_wrench_bring_the_error_down(client):
    solid = sim.box((0.05, 0.05, 0.1)).at(0.04, 0, 0.05) | sim.box((0.1, 0.05, 0.03)).at(
        -0.03, 0, 0.015
    )
    client.start("gpis", **PARAMETERS | UNHURRIED | {"publish_rate": 20})
    shapes = client.listen("gpis/variance", wire.CLOUD, LATCHED)
    plans = client.listen("gpis/next_touches", TOUCHES, LATCHED)
    robot = Robot(
        tabletop(solid, sway=0), sim.Camera(320, 240), wire.SECOND, topics=DEPTH, arm=Arm()
    )

    def play(seconds):
        client.send(robot.run_until(robot.now + round(seconds * wire.SECOND)))
        client.spin(0.005)

    def catch_up(since):
        for outputs in (shapes, plans):
            client.wait_until(
                lambda outputs=outputs: outputs and wire.stamp_of(outputs[-1]) >= since
            )

    play(0.5)
    catch_up(robot.now)
    robot.topics, before = (), error_of(shapes[-1], solid)
    for _ in range(12):
        robot.reach(matrix_of(plans[-1].poses[0]))
        started = robot.now
        while robot.is_reaching:
            play(0.05)
        if (nearly_back := robot.now - wire.SECOND // 10) > started:  # else it could not set out
            catch_up(nearly_back)
    assert error_of(shapes[-1], solid) < 0.6 * before


def test_the_simulation_feeds_both_nodes_and_follows_their_plans(client):
    client.start("gpis", **PARAMETERS, max_wait=30)
    client.start("vfc")
    fields = client.listen("vfc/motion", wire.CLOUD)
    hulls = client.listen("gpis/planner_mesh", "shape_msgs/msg/Mesh", LATCHED)
    node = client.start(
        "sim", rate=3, width=320, touches=2, remap={"next_touches": "gpis/next_touches"}
    )
    node.wait_for_log("Touch 2 of 2.", patience=120)
    client.wait_until(lambda: fields and fields[-1].width > 50 and hulls and hulls[-1].vertices)
    client.wait_until(lambda: client.count("gpis", "/wrench used") > 100)

    hull = np.array([(p.x, p.y, p.z) for p in hulls[-1].vertices])
    assert np.median(tabletop().solid.distance(hull)) > 0
    assert np.abs(hull).max() < 0.2
    assert client.call("gpis/freeze", SetBool, data=True).success
    assert client.call("gpis/tare", Trigger).success
    assert node.interrupt() == 0
