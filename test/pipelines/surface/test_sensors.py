"""Clouds in fixed frames, skewed sweeps, pinned misses and wide lenses."""

from functools import cache

import cv2
import numpy as np
import pytest
from drivers import START, camera_info, cloud, image, millimetres, odometry, tf
from lidars import HALL, beams, cast, distance, pixel_rays, timed_cloud
from rig import played

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.messages.cameras import read_camera
from vfc_gpis_ros.messages.wire import SECOND
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

CELL = 0.1
MATRIX, SHAPE = np.array([[100, 0, 79.5], [0, 100, 59.5], [0, 0, 1]]), (120, 160)
FIELD = np.array([[-900, -900, 0], [900, 900, 900]])


def at(seconds):
    return START + round(seconds * SECOND)


def fused(records, **settings):
    return played(SurfacePipeline, records, **{"resolution": CELL} | settings)


def vertices(rig):
    return rig.pipeline.displays.mesh().vertices


def thinned(points, cell):
    points = points.reshape(-1, 3)
    return points[np.unique(np.floor(points / cell), axis=0, return_index=True)[1]]


def slam(place, thin=0.0, frame="camera_init"):
    """A drive round the partition, in a frame that starts at the sensor."""
    start, records = sim.pose((-4, 2, 1)), []
    for t in np.arange(20) / 5:
        pose = sim.pose((2.2 * t, -3.2 * np.sin(0.8 * t), 0), (0, 0, 0.1 * t))
        points = transform(pose, cast(start @ pose, beams(), noise=0.01))
        sent = cloud(thinned(points, thin) if thin else points, at(t), frame)
        records += [(at(t), *place(pose, at(t))), (at(t), "points", sent)]
    return start, records


def by_tf(pose, stamp):
    return "/tf", tf(pose, stamp, "camera_init", "body")


def by_odometry(pose, stamp):
    return "/Odometry", odometry(pose, stamp, "camera_init", "body")


@pytest.mark.parametrize(
    ("place", "thin", "frame"),
    [
        (by_tf, 0, "camera_init"),
        (by_tf, 0.1, "camera_init"),
        (by_odometry, 0, "camera_init"),
        (by_tf, 0, "site"),
    ],
)
def test_a_slam_cloud_has_both_sides_of_a_partition_facing_out(place, thin, frame):
    start, records = slam(place, thin, frame)
    link = ("camera_init", "site") if frame == "site" else ("body", "imu")
    surface = fused(
        [(START, "/tf_static", tf(np.eye(4), START, *link)), *records]
    ).pipeline.workspace.surface
    beside = transform(inverse(start), np.array([[0.3, 2, 1], [-0.3, 2, 1]]))
    assert surface.query(beside).distance == pytest.approx(0.2, abs=0.03)


def test_a_slam_cloud_with_no_pose_at_all_is_refused_once_it_has_left_its_origin():
    rig = fused([each for each in slam(by_tf)[1] if each[1] == "points"])
    assert rig.tally("points")["dropped"]["no sensor frame"] >= 10


def test_a_thinned_real_lidar_is_followed_through_its_map(shared_data):
    records = []
    for index, path in enumerate(sorted((shared_data / "scans/kitti_00").rglob("*.npz"))):
        sweep, stamp = np.load(path), at(index / 5)
        pose = sweep["world_from_sensor"]
        points = thinned(transform(pose, sweep["points_2mm"].T[::3] * 0.002), 0.5)
        records += [
            (stamp, *by_tf(pose, stamp)),
            (stamp, "points", cloud(points, stamp, "camera_init")),
        ]
    assert 'start at "body"' in fused(records, resolution=1.0).text


@pytest.mark.parametrize("thin", [0, 0.1])
def test_a_still_lidar_keeps_its_origin_while_something_that_it_tracks_moves(thin):
    points, records = cast(sim.pose((-2, -1, 1)), beams(), noise=0.01), []
    for t in np.arange(10) / 2:
        records += [(at(t), "/tf", tf(sim.pose((t + 0.5, -1, 0.5)), at(t), "lidar", "person"))]
        records += [
            (at(t), "points", cloud(thinned(points, thin) if thin else points, at(t), "lidar"))
        ]
    rig = fused(records)
    assert rig.tally("points")["used"] == 10 and "start at" not in rig.text


def turning(seconds):
    return sim.pose((seconds - 4, -1, 1), (0, 0, 1.5 * seconds))


DELAYS = np.arange(360) / 3600


@cache
def skewed(seconds):
    return cast(np.array([turning(seconds + delay) for delay in DELAYS]), beams())


TIMES = {  # the field; its values, from the sweep's start; and the stamp's delay
    "Velodyne": ("time", lambda _: np.float32(DELAYS), 0),
    "stamped at its end": ("time", lambda _: np.float32(DELAYS - 0.1), 0.1),
    "Ouster": ("t", lambda _: np.uint32(DELAYS * 1e9), 0),
    "microseconds": ("offset_time", lambda _: np.int32(DELAYS * 1e6), 0),
    "milliseconds": ("time", lambda _: np.float32(DELAYS * 1e3), 0),
    "Hesai": ("timestamp", lambda start: start / 1e9 + DELAYS, 0),
    "RoboSense": ("timestamp", lambda start: start / 1e9 + DELAYS, 0.1),
    "Livox": ("timestamp", lambda start: start + DELAYS * 1e9, 0),
    "whole nanoseconds": ("timestamp", lambda start: np.uint64(start + DELAYS * 1e9), 0),
    "uptime": ("timestamp", lambda _: 4321.5 + DELAYS, 0),
}


def sweeps(form):
    name, times, delay = TIMES[form]
    records = [(at(t + 0.05), "/tf", tf(turning(t), at(t))) for t in np.arange(-1, 25) / 50]
    for t in 0, 0.3:
        sent = timed_cloud(skewed(t), at(t + delay), "camera", name, times(at(t)))
        records.append((at(t + 0.1), "points", sent))
    return records


@pytest.mark.parametrize("form", TIMES)
def test_a_sweep_is_deskewed(form):
    rig = fused(sweeps(form), world_frame="world")
    assert rig.tally("points")["used"] == 2
    assert np.quantile(distance(vertices(rig)), 0.9) < 0.01


def test_deskewing_can_be_turned_off():
    assert np.quantile(distance(vertices(fused(sweeps("Ouster"), deskew=False))), 0.9) > 0.1


def panning(step):
    return sim.look_at((0.2 * step, 0, 1), (4, 0.3 * step, 0.5))


def shown(pose, points, step, form):
    records = [(at(step / 10), "/tf", tf(pose, at(step / 10)))]
    if form == "cloud":
        returns = points.reshape(-1, 3)
        return [*records, (at(step / 10), "points", cloud(returns, at(step / 10)))]
    depth = points[..., 2]
    pixels = (millimetres(depth), "16UC1") if form == "mm" else (np.float32(depth), "32FC1")
    info = at(step / 10), "depth/camera_info", camera_info(MATRIX, SHAPE)
    return [*records, info, (at(step / 10), "depth/image", image(*pixels, at(step / 10)))]


@pytest.mark.parametrize("form", ["float", "mm", "cloud"])
@pytest.mark.parametrize(
    ("as_range", "limit", "noise", "count"),
    [(True, 8, 0, 1), (False, 8, 0.02, 1), (False, 8, 0, 6), (False, 6.5535, 0, 1)],
    ids=["a range", "a depth among noise", "a depth that moves", "full scale"],
)
def test_a_cameras_pinned_misses_make_no_wall(form, as_range, limit, noise, count):
    rays, records = pixel_rays(MATRIX, SHAPE), []
    limit *= 10 if (form, limit) == ("mm", 6.5535) else 1
    for step in range(count):
        points = cast(panning(step), rays, (), FIELD, noise)
        ends = rays * limit / (np.linalg.norm(rays, axis=2, keepdims=True) if as_range else 1)
        points = np.where(points[..., 2:] < ends[..., 2:], points, ends)
        records += shown(panning(step), points, step, form)
    found = vertices(fused(records))
    assert len(found) > 500 and np.abs(found[:, 2]).max() < 0.2


@pytest.mark.parametrize("rings", [16, 1])
def test_a_lidars_pinned_misses_make_no_wall(rings):
    rays, pose = beams(rings, degrees=15 * (rings > 1)), sim.pose((-4, -1, 1))
    points = cast(pose, rays, noise=0.01)
    points = np.where(np.linalg.norm(points, axis=2, keepdims=True) < 5, points, 5 * rays)
    rig = fused(shown(pose, points, 0, "cloud"))
    assert "a range of 5 m" in rig.text and distance(vertices(rig)).max(initial=0) < 2 * CELL


def test_a_noiseless_lidars_last_ring_on_the_floor_is_no_limit():
    points = cast(sim.pose((0, 0, 1)), beams(16, degrees=15), (), FIELD)
    points[np.linalg.norm(points, axis=2) > 30] = np.nan
    assert "far limit" not in fused(shown(sim.pose((0, 0, 1)), points, 0, "cloud")).text


@pytest.mark.parametrize("form", ["float", "mm", "cloud"])
@pytest.mark.parametrize("path", ["rests", "slides", "nears", "turns about"])
def test_a_wall_that_faces_a_noiseless_camera_stays(form, path):
    records, things = [], [([5, -0.4, 0], [5.5, 0.4, 0.8])]
    for step in range(4):
        eye = {"slides": (2, 0.2 * step, 1), "nears": (2 + 0.2 * step, 0, 1)}.get(path, (2, 0, 1))
        ahead = (0, 1, 0) if path == "turns about" and step % 2 else (1, 0, 0)
        pose = sim.look_at(eye, np.add(eye, ahead))
        records += shown(pose, cast(pose, pixel_rays(MATRIX, SHAPE), things), step, form)
    rig = fused(records)
    assert "far limit" not in rig.text and np.sum(vertices(rig)[:, 0] > HALL[1, 0] - 0.01) > 1000


@pytest.mark.parametrize("noise", [0, 0.1, 0.4])
def test_so_does_one_that_a_stereo_camera_rounds_to_one_disparity(noise):
    pose, things = sim.look_at((2, 0, 1), (6, 0, 1)), [([4, -1, 0], [5, 0.2, 0.8])]
    points = cast(pose, pixel_rays(MATRIX, SHAPE), things)
    points[..., 2] = 400 / np.rint(np.random.default_rng(0).normal(400 / points[..., 2], noise))
    assert "far limit" not in fused(shown(pose, points, 0, "mm")).text


@pytest.mark.parametrize("name", ["7scenes_redkitchen", "arc_tote_change"])
def test_pinned_misses_are_found_in_one_real_frame(shared_data, name):
    path = shared_data / "sequences" / name / "depth/000000.png"
    depth = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[..., None] / 1000
    points = np.repeat(np.where(depth > 0, depth, 10), 3, axis=2)
    assert "a depth of 10 m" in fused(shown(np.eye(4), points, 0, "mm")).text


def test_real_depth_has_no_far_limit(shared_data):
    folder, records = shared_data / "sequences/7scenes_redkitchen", []
    poses = np.loadtxt(folder / "poses.txt")[:, 1:].reshape(-1, 4, 4)
    for step, path in enumerate(sorted(folder.glob("depth/*.png"))):
        depth = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)[::4, ::4, None] / 1000
        records += shown(poses[step], np.repeat(depth, 3, axis=2), step, "mm")
    assert "far limit" not in fused(records).text


LENSES = {
    "rational_polynomial": np.array([5.2, 3.4, 0.002, -0.001, 0.17, 5.53, 5.1, 0.92]),
    "equidistant": np.array([0.03, -0.01, 0.002, 0.0]),
    "plumb_bob": np.array([-0.03, 0.002, 0.002, 0.001, 0.0]),
}


@pytest.mark.parametrize("model", LENSES)
def test_every_pixel_of_a_wide_lens_is_fused_along_its_own_ray(model):
    info = camera_info(MATRIX, SHAPE, d=LENSES[model], distortion_model=model)
    rays = read_camera(info, SHAPE, rectified=False).rays(SHAPE).astype(float)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixels = project(rays.reshape(-1, 1, 3), np.zeros(3), np.zeros(3), MATRIX, LENSES[model])[0]
    assert np.abs(pixels.reshape(*SHAPE, 2) - np.dstack(np.indices(SHAPE)[::-1])).max() < 0.02

    pose = sim.look_at((3.5, 0.5, 1.2), (6, 0.9, 1.1))
    points, placed = cast(pose, rays), (START, "/tf", tf(pose))
    depth = START, "depth/image", image(np.float32(points[..., 2]), "32FC1")
    found = vertices(fused([placed, (START, "depth/camera_info", info), depth]))
    truth = transform(pose, points).reshape(-1, 3)
    assert np.quantile(distance(found), 0.9) < 0.01
    assert np.ptp(found[:, 1]) == pytest.approx(np.ptp(truth[:, 1]), abs=1.5 * CELL)


@pytest.mark.parametrize("frame", ["camera", "right"])
def test_a_stereo_pairs_second_camera_stands_a_baseline_aside(frame):
    left, beside = sim.look_at((3.5, 2, 1), (6, 4, 1)), sim.pose((0.3, 0, 0))
    depth = np.float32(cast(left @ beside, pixel_rays(MATRIX, SHAPE))[..., 2])
    records = [
        (START, "/tf", tf(left)),
        (START, "/tf_static", tf(beside, parent="camera", child="right")),
        (
            START,
            "depth/camera_info",
            camera_info(MATRIX, SHAPE, p=(MATRIX @ inverse(beside)[:3]).ravel()),
        ),
        (START, "depth/image", image(depth, "32FC1", frame=frame)),
    ]
    assert np.quantile(distance(vertices(fused(records))), 0.9) < 0.01
