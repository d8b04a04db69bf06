import json
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from drivers import START, tf, tf_of
from scipy.spatial.transform import Rotation, Slerp

from vfc_gpis_ros import sim
from vfc_gpis_ros.cli.bags import Bag
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.messages import poses
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.tf import HISTORY, TransformBuffer
from vfc_gpis_ros.messages.wire import SECOND, frame_of, stamp_of

MILLISECOND = SECOND // 1000


def at(x):
    return sim.pose((x, 0, 0))


def sliding(seconds, speed=1.0, buffer=None):
    buffer = buffer or TransformBuffer()
    for time in seconds:
        buffer.add(tf(at(speed * time), START + round(time * SECOND)), static=False)
    return buffer


def x_at(buffer, seconds):
    return buffer.lookup("world", "camera", START + round(seconds * SECOND))[0, 3]


def assert_agrees_with_tf2(records, rng):
    """Ask both about random frames and times while the records come in."""
    buffer, script, ours, frames = TransformBuffer(), [], [], set()
    for topic, message in records:
        buffer.add(message, static=topic == "/tf_static")
        for link in message.transforms:
            shift, turn = link.transform.translation, link.transform.rotation
            numbers = shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w
            action = "static" if topic == "/tf_static" else "add"
            script.append([action, stamp_of(link), frame_of(link), link.child_frame_id, *numbers])
            frames |= {frame_of(link), link.child_frame_id}
        target, source = rng.choice(sorted(frames), 2, replace=False)
        stamp = max(buffer.newest - int(rng.uniform(-0.2, 3) * SECOND), 0) * (rng.random() > 0.1)
        script.append(["lookup", stamp, target, source])
        try:
            ours.append(buffer.lookup(target, source, stamp))
        except Unusable:
            ours.append(None)
    command = ["/usr/bin/python3", "-I", Path(__file__).with_name("tf2_oracle.py")]
    reply = subprocess.run(
        command, input=json.dumps(script), text=True, capture_output=True, env={}
    )
    assert reply.returncode == 0, reply.stderr
    theirs = json.loads(reply.stdout)
    assert [each is None for each in ours] == [each is None for each in theirs]
    pairs = [(a, poses.pose_matrix(b[:3], b[3:])) for a, b in zip(ours, theirs, strict=True) if b]
    assert len(pairs) > len(ours) / 2
    assert max(np.abs(a - b).max() for a, b in pairs) < 1e-7


@pytest.mark.tf2
def test_a_random_tree_agrees_with_tf2():
    rng = np.random.default_rng(0)
    parents = {f"f{n}": f"f{rng.integers(n)}" for n in range(1, 9)}
    records = []
    for index in range(2000):
        child = f"f{index % 8 + 1}"
        # tf2 turns stamps into float seconds, and so is exact only for small ones.
        stamp = 5 * SECOND + index * 10 * MILLISECOND + int(rng.integers(200 * MILLISECOND))
        message = tf(sim.pose(rng.normal(size=3), rng.normal(size=3)), stamp, parents[child], child)
        records.append(("/tf_static" if child in ("f3", "f6") else "/tf", message))
    assert_agrees_with_tf2(records, rng)


@pytest.mark.tf2
def test_a_real_robot_agrees_with_tf2(shared_data):
    with closing(Bag(shared_data / "bags/ros2/nav2_turtlebot.mcap")) as bag:
        records = [record[1:] for record in bag.records(["/tf", "/tf_static"])]
    assert_agrees_with_tf2(records, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(5))
def test_rotation_is_interpolated_along_the_shorter_arc(seed):
    turns, buffer = (
        Rotation.from_rotvec(np.random.default_rng(seed).normal(size=(2, 3))),
        TransformBuffer(),
    )
    buffer.add(tf_of((0, 0, 0), turns[0].as_quat(), START), static=False)
    buffer.add(tf_of((4, 0, 0), -turns[1].as_quat(), START + SECOND), static=False)
    pose = buffer.lookup("world", "/camera", START + SECOND // 4)
    assert pose[:3, :3] == pytest.approx(Slerp([0, 1], turns)(0.25).as_matrix())
    assert pose[:3, 3] == pytest.approx([1, 0, 0])


@pytest.mark.parametrize("rotvec", [(0, 0, 0), (np.pi, 0, 0), (0, 2.2, -2.2), (0.3, -1, 0.2)])
def test_a_pose_survives_its_quaternion(rotvec):
    pose = sim.pose((1, 2, 3), rotvec)
    assert poses.pose_matrix(pose[:3, 3], poses.quaternion_of(pose)) == pytest.approx(pose)
    assert inverse(pose) == pytest.approx(np.linalg.inv(pose))


def test_it_waits_for_the_future_and_gives_up_on_the_past():
    buffer = sliding([0, 0.1])
    with pytest.raises(NotYet, match=r"0\.100 s after the newest"):
        x_at(buffer, 0.2)
    with pytest.raises(Unusable, match="before the oldest") as refusal:
        x_at(buffer, -0.1)
    assert not isinstance(refusal.value, NotYet)


def test_history_is_bounded():
    buffer = sliding(np.arange(0, 30, 0.1))
    assert x_at(buffer, 30.1 - HISTORY / SECOND) == pytest.approx(20.1)
    with pytest.raises(Unusable):
        x_at(buffer, 19)


def test_a_static_transform_holds_at_any_time_whatever_its_stamp():
    for stamp in 0, START + 100 * SECOND:
        buffer = TransformBuffer()
        buffer.add(tf(at(2), stamp), static=True)
        assert x_at(buffer, 5) == 2


def test_time_may_start_again():
    buffer = sliding([0, 1], speed=-1, buffer=sliding(range(8)))
    assert x_at(buffer, 0.5) == pytest.approx(-0.5)
    with pytest.raises(NotYet):
        x_at(buffer, 5)


def test_one_stamp_far_in_the_future_does_no_lasting_harm():
    buffer = sliding([0, 0.1, 1e6])
    with pytest.raises(Unusable):
        x_at(buffer, 0.15)
    assert x_at(sliding([0.2, 0.3], buffer=buffer), 0.25) == pytest.approx(0.25)


def test_a_silence_is_bridged_only_if_nothing_moved():
    moving, still = sliding([0, 3]), sliding([0, 3], speed=0)
    moving.max_gap = still.max_gap = SECOND
    assert x_at(still, 1) == 0
    with pytest.raises(Unusable, match="max_tf_gap"):
        x_at(moving, 1)


@pytest.mark.parametrize(
    "bad",
    [
        tf_of((np.nan, 0, 0), (0, 0, 0, 1)),
        tf_of((1e30, 0, 0), (0, 0, 0, 1)),
        tf_of((0, 0, 0), (0, 0, 0, 0)),
        tf_of((0, 0, 0), (np.inf, 0, 0, 1)),
        tf(at(1), parent="camera", child="world"),
        tf(at(1), parent="camera"),
        tf(at(1), child=""),
    ],
)
def test_a_bad_transform_is_refused_and_its_companions_kept(bad):
    buffer, message = sliding([0]), tf(at(1), START + SECOND)
    message.transforms.insert(0, bad.transforms[0])
    with pytest.raises(Unusable):
        buffer.add(message, static=False)
    assert x_at(buffer, 0.5) == pytest.approx(0.5)
    assert buffer.root("camera") == "world"


def test_a_broken_tree_names_the_root_to_use():
    with pytest.raises(NotYet, match="Set world_frame:=world, or publish map -> world"):
        sliding([0]).lookup("map", "camera", START)
