import numpy as np
import pytest

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_points
from vfc_gpis_ros.messages.images import read_depth
from vfc_gpis_ros.messages.tf import TransformBuffer
from vfc_gpis_ros.sim.arm import Arm
from vfc_gpis_ros.sim.robot import Robot
from vfc_gpis_ros.sim.scenes import SCENES, tabletop

START = 100 * wire.SECOND


def played(robot, seconds):
    """A TF buffer, and the other messages by topic."""
    tf, messages = TransformBuffer(), {}
    for sent in robot.run_until(START + round(seconds * wire.SECOND)):
        message = wire.parse(sent.data, sent.type)
        if sent.topic == "/tf":
            tf.add(message, False)
        else:
            messages.setdefault(sent.topic, []).append(message)
    return tf, messages


@pytest.mark.parametrize("name", SCENES)
def test_clouds_placed_by_tf_lie_on_the_scene_and_agree_with_depth(name):
    scene = SCENES[name]()
    robot = Robot(scene, sim.Camera(80, 60, noise=0), START, 2, ("/tf", "points", "depth/image"))
    tf, messages = played(robot, 1.0)
    assert [wire.stamp_of(each) - START for each in messages["points"]] == [0, 5e8, 1e9]
    points = read_points(messages["points"][-1])
    placed = transform(tf.lookup("world", "camera", START + wire.SECOND), points)
    assert (
        np.abs((scene.solid_at(1.0) | (scene.background or scene.solid)).distance(placed)).max()
        < 1e-4
    )
    depth = read_depth(messages["depth/image"][-1])
    assert depth[depth > 0] == pytest.approx(points[:, 2], abs=0.00051)


def test_a_stroke_presses_once_where_it_was_sent():
    scene = tabletop(sim.sphere(0.05).at(0, 0, 0.05))
    robot = Robot(scene, sim.Camera(), START, topics=(), arm=Arm())
    robot.reach(sim.pose((-0.06, 0, 0.05)))
    tf, messages = played(robot, 3.0)
    pressing = [each for each in messages["wrench"] if abs(each.wrench.force.x) > 1]
    assert not robot.is_reaching
    assert [each.wrench.force.x for each in pressing] == pytest.approx([-3] * 6, abs=0.1)
    tip = tf.lookup("world", "fingertip", wire.stamp_of(pressing[0]))[:3, 3]
    assert tip == pytest.approx([-0.055, 0, 0.05], abs=0.0005)


def test_the_arm_does_not_start_a_stroke_from_under_the_table():
    robot = Robot(tabletop(), sim.Camera(), START, topics=(), arm=Arm())
    robot.reach(sim.pose((0, 0, 0), (0, -np.pi / 2, 0)))
    assert not any(each.wrench.force.z for each in played(robot, 3.0)[1]["wrench"])
