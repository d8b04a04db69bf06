"""Poses that are not on /tf, and sensors that move without any."""

import json
from functools import cache

import cv2
import numpy as np
import pytest
from drivers import START, camera_info, cloud, image, odometry, pose_stamped, tf
from lidars import THINGS, beams, cast, distance, pixel_rays
from recordings import read_ply, replay, write_bag
from rig import played

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.messages.wire import SECOND
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

MATRIX, SHAPE = np.array([[100, 0, 59.5], [0, 100, 44.5], [0, 0, 1]]), (90, 120)
MOUNT = sim.look_at((0.3, 0, 1), (1.3, 0, 0.8))
STAMPS = [START + step * SECOND // 10 for step in range(16)]
CELL = 0.08


def base(stamp):
    seconds = (stamp - START) / SECOND
    return sim.pose((0.6 * seconds - 4, -1, 0), (0, 0, 0.7 * seconds - 0.4))


def depth_of(pose, things=THINGS):
    return np.float32(cast(pose, pixel_rays(MATRIX, SHAPE), things, noise=0.005)[..., 2])


def frames(depths):
    info = [(START, "depth/camera_info", camera_info(MATRIX, SHAPE))]
    return info + [
        (t, "depth/image", image(d, "32FC1", t)) for t, d in zip(STAMPS, depths, strict=False)
    ]


@cache
def drive():
    return frames([depth_of(base(stamp) @ MOUNT) for stamp in STAMPS])


def mount(topic="/tf_static"):
    return [(START, topic, tf(MOUNT, parent="base"))]


def on_tf(topic, pose=base):
    return [(t, topic, tf(pose(t), t, "odom", "base")) for t in STAMPS]


def on(topic, kind=odometry, pose=base, **stated):
    return [(t, topic, kind(pose(t), t, **stated)) for t in STAMPS]


def astray(stamp):
    return base(2 * START - stamp)


def seeing(stamp):
    return base(stamp) @ MOUNT


SOURCES = {
    "a namespace": mount("/robot/tf_static") + on_tf("/robot/tf"),
    "a namespace, with the mount outside it": mount() + on_tf("/robot/tf"),
    "/tf, beside another robot's": mount() + on_tf("/tf") + on_tf("/other/tf", astray),
    "/tf, beside a worse odometry": mount() + on_tf("/tf") + on("/odom", pose=astray),
    "odometry": mount() + on("/odom"),
    "odometry, with the mount in a namespace": mount("/robot/tf_static") + on("/odom"),
    "odometry of the camera": mount() + on("/vio", pose=seeing, child="camera"),
    "odometry, beside a cart's": mount() + on("/odom") + on("/cart", pose=astray, child="cart"),
    "the base's pose": mount() + on("/pose", pose_stamped),
    "the camera's pose": mount() + on("/pose", pose_stamped, seeing),
    "a pose, beside a goal": on("/pose", pose_stamped, seeing) + on("/goal", pose_stamped, astray),
}


def assert_is_the_room(vertices):
    assert len(vertices) > 1500 and np.quantile(distance(vertices), 0.98) < CELL / 2


def fused(records, **settings):
    return played(SurfacePipeline, records, resolution=CELL, **settings)


def vertices(rig):
    return rig.pipeline.displays.mesh().vertices


@pytest.mark.parametrize("name", SOURCES)
def test_live(name):
    assert_is_the_room(vertices(fused(SOURCES[name] + drive())))


@pytest.mark.parametrize("name", SOURCES)
def test_in_a_replay(name, tmp_path):
    bag = write_bag(tmp_path / "bag", sorted(drive() + SOURCES[name], key=lambda each: each[0]))
    assert replay(bag, tmp_path / "out", "--resolution", CELL) == 0
    assert_is_the_room(read_ply(tmp_path / "out/mesh.ply")[0])


@pytest.mark.parametrize("name", ["a namespace", "odometry", "the base's pose"])
def test_with_the_world_frame_named(name):
    assert_is_the_room(vertices(fused(SOURCES[name] + drive(), world_frame="odom")))


def test_the_sensors_own_namespace_beats_the_rest():
    others = on_tf("/tf", astray) + on_tf("/other/tf", astray)
    assert_is_the_room(vertices(fused(mount() + others + on_tf("/depth/tf") + drive())))


@pytest.mark.parametrize(("source", "topics"), [(on, ("/a", "/b")), (on_tf, ("/a/tf", "/b/tf"))])
def test_a_tie_is_refused_and_the_advice_works(source, topics):
    records = mount() + source(topics[0], pose=astray) + source(topics[1]) + drive()
    rig = fused(records)
    assert (
        rig.tally("depth/image")["dropped"] == {"several poses": 16} and "pose_topics" in rig.text
    )
    assert_is_the_room(vertices(fused(records, pose_topics=topics[1])))


def test_a_named_pose_is_that_of_the_named_frame():
    records = SOURCES["the camera's pose"] + drive()
    assert_is_the_room(vertices(fused(records, pose_topics="/pose", pose_frame="camera")))


def test_a_replay_is_told_which_pose_with_topic(tmp_path):
    records = mount() + on("/a", pose=astray) + on("/b") + drive()
    bag = write_bag(tmp_path / "bag", sorted(records, key=lambda each: each[0]))
    assert replay(bag, tmp_path / "out", "--resolution", CELL, "--topic", "pose=/b") == 0
    assert_is_the_room(read_ply(tmp_path / "out/mesh.ply")[0])


def test_an_unused_source_is_not_listened_to_for_long():
    rig = fused(SOURCES["odometry, beside a cart's"] + drive())
    rig.run(10)
    assert [each.topics for each in rig.pipeline.inputs if each.role == "pose"] == [("/odom",)]


@pytest.mark.parametrize(
    "poses", [mount(), on_tf("/tf", lambda _: np.eye(4)) + mount("/tf_static")]
)
def test_a_camera_that_moves_with_no_pose_does_not_smear_the_map(poses):
    rig = fused(poses + drive())
    assert rig.tally("depth/image")["dropped"]["sensor moves"] >= 13
    assert np.quantile(distance(transform(base(START), vertices(rig))), 0.98) < 2 * CELL
    assert not fused(poses + drive(), trust_tf=True).tally("depth/image")["dropped"]


def test_nor_does_a_lidar_that_creeps():
    poses = [sim.pose((0.03 * step - 4, -1, 1)) for step in range(16)]
    sweeps = [cast(pose, beams(), noise=0.01).reshape(-1, 3) for pose in poses]
    shuffle = np.random.default_rng(0).permutation
    rig = fused([(t, "points", cloud(shuffle(p), t)) for t, p in zip(STAMPS, sweeps, strict=True)])
    assert rig.tally("points")["used"] * 0.03 < 3 * CELL


def test_such_a_bag_fails_and_names_the_tracker(tmp_path, capsys):
    assert replay(write_bag(tmp_path / "bag", drive()), tmp_path / "out") != 0
    assert "--track" in capsys.readouterr().err and not (tmp_path / "out/mesh.ply").exists()


@pytest.mark.parametrize(
    ("size", "start", "step"),
    [
        ((0.3, 0.5, 1.8), (-2, -2.8, 0), (0, 0.15, 0)),
        ((0.2, 1.4, 2), (-1, -2.4, 0), (-0.08, 0, 0)),
    ],
    ids=["someone walks by", "a crate comes near"],
)
def test_a_still_camera_goes_on_fusing_a_changing_scene(size, start, step):
    corners = [np.add(start, np.multiply(step, n)) for n in range(16)]
    depths = [depth_of(seeing(START), [*THINGS, (low, low + size)]) for low in corners]
    things_pose = on("/thing", pose_stamped, lambda t: sim.pose(corners[STAMPS.index(t)]))
    rig = fused(mount() + things_pose + frames(depths))
    assert rig.tally("depth/image")["used"] == 16 and rig.pipeline.workspace.frame == "base"


def test_a_cart_that_hides_all_that_fixes_the_pose_costs_only_the_frames_while_it_does():
    corners = [np.array([-2.7, 0.2 * n - 3.2, 0]) for n in range(16)]
    depths = [
        depth_of(seeing(START), [*THINGS, (low, np.add(low, (0.1, 1, 2)))]) for low in corners
    ]
    rig = fused(frames(depths))
    used = rig.tally("depth/image")["used"]
    rig.send("depth/image", image(depth_of(seeing(START)), "32FC1", rig.ros_time()))
    assert rig.tally("depth/image")["used"] == used + 1


@pytest.mark.parametrize("size", [(0.4, 0.6, 1.8), (0.6, 0.6, 0.6), (1, 1, 1)])
def test_one_thing_that_crosses_a_bare_floor_is_no_motion_of_the_camera(size):
    floor, rays = np.array([[-99, -99, 0], [99, 99, 99]]), pixel_rays(MATRIX, SHAPE)
    corners = [np.array([-2, 0.1 * n - 2.8, 0]) for n in range(16)]
    views = [cast(seeing(START), rays, [(low, low + size)], floor, 0.005) for low in corners]
    rig = fused(frames([np.float32(view[..., 2] * (view[..., 2] < 6)) for view in views]))
    assert rig.tally("depth/image")["used"] == 16


@pytest.mark.parametrize(
    ("name", "moves"),
    [
        ("hand_held/tum_fr1_rpy", True),
        ("sequences/apc_shelf", True),
        ("sequences/arc_tote_change", False),
        ("turning/new_box2", False),
    ],
)
def test_real_cameras_with_no_poses(shared_data, name, moves):
    lens = json.loads((shared_data / name / "intrinsics.json").read_text())
    matrix = np.array([[lens["fx"], 0, lens["cx"]], [0, lens["fy"], lens["cy"]], [0, 0, 1]])
    paths = sorted((shared_data / name).glob("depth/*.png"))[:15]
    depths = [np.float32(cv2.imread(str(path), cv2.IMREAD_UNCHANGED) / 1000) for path in paths]
    info = START, "depth/camera_info", camera_info(matrix, depths[0].shape)
    used = played(SurfacePipeline, [info, *frames(depths)[1:]]).tally("depth/image")["used"]
    assert used <= 2 if moves else used == len(depths)


def test_a_camera_that_comes_back_is_fused_again():
    there, away = (depth_of(seeing(stamp)) for stamp in (START, STAMPS[4]))
    tally = fused(frames([there, away, away, there, there])).tally("depth/image")
    assert (tally["used"], tally["dropped"]) == (3, {"sensor moves": 2})


def test_a_clock_six_seconds_slow_is_no_normal_start_and_never_gets_old_poses():
    def recording():
        for stamp in range(START, START + 9 * SECOND, SECOND // 2):
            pose = base(START + (stamp - START) // 4) @ sim.pose((0, 0, 1))
            yield stamp, "/tf", tf(pose, stamp)
            yield stamp, "points", cloud(cast(pose, beams()), stamp - 6 * SECOND)

    rig = fused(list(recording()))
    assert rig.tally("points")["used"] == 0 and "normal" not in rig.text
    assert "restamp" in rig.tally("points")["explanations"]["clocks differ"]
    assert_is_the_room(vertices(fused(list(recording()), restamp=True)))
