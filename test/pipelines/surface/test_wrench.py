"""A fingertip's wrench, from statics."""

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.pipelines.surface.wrench import Fingertip

RATE, RADIUS = 500, 0.01
CENTRE, LEVEL = np.array([0, 0, 0.1]), np.eye(3)
BIAS = np.array([3, -2, 9, 0.1, 0.2, -0.1])


def force_at(point, force):
    return np.r_[force, np.cross(point, force)]


def feel(wrenches, rotations=None, rate=RATE):
    """Whether each reading is a contact. The last is repeated until all have been judged."""
    tip, poses = Fingertip(CENTRE), np.tile(np.eye(4), (len(wrenches), 1, 1))
    poses[:, :3, :3] = LEVEL if rotations is None else rotations
    poses[:, :3, 3] = -poses[:, :3, :3] @ CENTRE  # the tip stays where it is
    touching = np.zeros(len(wrenches) + rate, bool)
    for count in range(len(wrenches) + rate // 10):
        wrench, pose = (each[min(count, len(each) - 1)] for each in (wrenches, poses))
        felt = tip.feel(count * 10**9 // rate, wrench, (pose, pose), 1.0, 0.5)
        touching[[load.reading.stamp * rate // 10**9 for load in felt.touching]] = True
    return touching[: len(wrenches)]


def pressed(forces):
    return [BIAS + force_at(CENTRE, [force, 0, 0]) for force in forces]


def turning_tool(count):
    """Two kilograms off the axis, turned every way, with noise."""
    time = np.arange(count)[:, None] / RATE
    rotations = Rotation.from_rotvec(1.5 * np.sin(time * [1.0, 1.7, 2.3])).as_matrix()
    weights = [force_at([0.01, 0, 0.05], rotation.T @ [0, 0, -19.6]) for rotation in rotations]
    noise = np.random.default_rng(0).normal(0, [0.1] * 3 + [0.002] * 3, (count, 6))
    return BIAS + weights + noise, rotations


def test_a_contact_begins_above_the_threshold_and_ends_below_the_lower_one():
    touching = feel(pressed(np.repeat([0, 0.8, 1.5, 0.8, 0.3], 100))).reshape(5, 100)
    assert touching[:, 20:].mean(1).tolist() == [0, 0, 1, 1, 0]


def test_no_contact_lingers_after_the_tip_has_left():
    assert not feel(pressed(np.repeat([0, 20, 0], 100)))[200:].any()


def test_a_slow_press_is_not_learnt_as_bias():
    assert feel(pressed(np.r_[np.zeros(RATE), np.linspace(0, 2, 4 * RATE)]))[-1]


def test_a_drifting_bias_is_no_contact():
    assert not feel(pressed(np.linspace(0, 6, 1200)), rate=10).any()


def test_strong_vibration_is_no_contact():
    shake = 4 * np.sin(2 * np.pi * 130 * np.arange(2000) / RATE)
    assert not feel(pressed(np.r_[np.zeros(200), shake])).any()
    assert not feel(pressed(shake)).any()


def test_a_real_drill_is_no_contact_and_hides_none(shared_data):
    with AnyReader([shared_data / "bags/ros1/wrench_drill.bag"]) as bag:
        read = [bag.deserialize(data, each.msgtype).wrench for each, _, data in bag.messages()]
    wrenches = np.array([[getattr(v, a) for v in (w.force, w.torque) for a in "xyz"] for w in read])
    assert not feel(wrenches).any() and not feel(wrenches[3000:]).any()
    wrenches[5000:5200, 2] += 2
    assert feel(wrenches)[5020:5200].all()


def test_the_weight_of_a_turning_tool_is_no_contact_and_hides_none():
    wrenches, rotations = turning_tool(3000)
    wrenches[2500:2700, 0] += 2
    touching = feel(wrenches, rotations, rate=RATE // 5)
    assert touching[2520:2700].all() and not touching[:2500].any() and not touching[2700:].any()


@pytest.mark.parametrize("friction", [0, 0.6])
def test_the_torque_gives_the_normal_whatever_the_friction(friction):
    normal, tangent = np.array([0.6, 0, -0.8]), np.array([0, 1, 0])
    load = force_at(CENTRE - RADIUS * normal, 3 * (normal + friction * tangent))
    np.testing.assert_allclose(Fingertip(CENTRE).normal(load, RADIUS), normal, atol=1e-9)


def test_a_push_on_the_shaft_is_refused():
    with pytest.raises(Unusable, match="fingertip_offset"):
        Fingertip(CENTRE).normal(force_at(CENTRE / 2, [3, 0, 0]), RADIUS)
