import subprocess
import sys
import tracemalloc
from contextlib import closing
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from driver_shapes import SHAPES, SOLID, views
from drivers import START, camera_info, cloud, compressed, image, millimetres, tf
from recordings import read_ply, read_summary, replay, write_bag

from vfc_gpis_ros import sim
from vfc_gpis_ros.cli.bags import Bag
from vfc_gpis_ros.messages import wire

PERIOD = wire.SECOND // 30
STEP = 0.003  # metres to the right, for each frame


def filmed(count=12, with_tf=True):
    """A camera that slides past the box, with the topic names of a real driver."""
    camera, records = sim.Camera(320, 240, noise=0.3), []
    for index in range(count):
        stamp, pose = START + index * PERIOD, sim.look_from(0.6) @ sim.pose((index * STEP, 0, 0))
        view = camera.render(SOLID, pose, sim.table(-0.05))
        info = camera_info(view.camera_matrix, view.depth.shape, stamp)
        sent = {
            **({"/tf": tf(pose, stamp)} if with_tf else {}),
            "/cam/depth/camera_info": info,
            "/cam/depth/image_rect_raw": image(millimetres(view.depth), "16UC1", stamp),
            "/cam/color/camera_info": info,
            "/cam/color/image_raw": image(view.image, "mono8", stamp),
        }
        records += [(stamp, *each) for each in sent.items()]
    return records


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("film") / "bag", filmed())


def two_clouds(path):
    records = []
    for name, view in ("left", views()[0]), ("right", views()[2]):
        records.append((START, "/tf_static", tf(view.world_from_camera, child=name)))
        records.append((START, f"/{name}/points", cloud(view.camera_points(), frame=name)))
    return write_bag(path, records)


def used(out, node="gpis"):
    return {topic: tally["used"] for topic, tally in read_summary(out)[node]["inputs"].items()}


def test_a_bag_gives_a_mesh_and_motion_fields_with_no_options(film, tmp_path):
    assert replay(film, tmp_path) == 0
    vertices, variance = read_ply(tmp_path / "mesh.ply")
    assert np.median(np.abs((SOLID | sim.table(-0.05)).distance(vertices))) < 5e-4
    assert (variance > 0).all()
    with np.load(tmp_path / "motion.npz") as fields:
        assert len(fields) == read_summary(tmp_path)["motion_fields"] == 11
        assert all(
            np.median(each["dx"]) == pytest.approx(-STEP, abs=5e-4) for each in fields.values()
        )
    assert used(tmp_path)["/cam/depth/image_rect_raw"] == 12
    assert cv2.imread(str(tmp_path / "overlay_0.jpg")).shape == (240, 320, 3)


def test_every_run_writes_the_same_bytes(film, tmp_path):
    runs = []
    for out in tmp_path / "a", tmp_path / "b":
        assert replay(film, out, "--write-bag", out / "bag", "--resolution", 0.01) == 0
        runs.append({each.relative_to(out): each.read_bytes() for each in out.rglob("*.*")})
    assert len(runs[0]) > 5 and runs[0] == runs[1]


@pytest.mark.parametrize(("storage", "name"), [("ROS1", "a.bag"), ("SQLITE3", "a"), ("MCAP", "a")])
def test_each_kind_of_bag_is_read(storage, name, tmp_path):
    bag = write_bag(tmp_path / name, SHAPES["clean cloud"].recording(), storage)
    for path in bag, *bag.glob("*"):
        assert replay(path, tmp_path / "out") == 0
        assert used(tmp_path / "out") == {"/tf": 3, "/points": 3}


def test_the_output_bag_has_what_rviz_needs(film, tmp_path):
    assert replay(film, tmp_path, "--write-bag", tmp_path / "shown", "--resolution", 0.01) == 0
    with closing(Bag(tmp_path / "shown")) as shown:
        assert {"/gpis/mesh", "/gpis/variance", "/vfc/arrows", "/tf_static", "/diagnostics"} <= set(
            shown.types
        )
        assert (shown.counts["/tf"], shown.counts["/vfc/motion"]) == (12, 11)
        last = list(shown.records(["/gpis/variance"]))[-1].content
    assert last.width == len(read_ply(tmp_path / "mesh.ply")[0])


def test_a_time_range_keeps_the_calibration_and_static_tf_from_outside_it(tmp_path):
    view = views()[0]
    records = [(START, "/depth/camera_info", camera_info(view.camera_matrix, view.depth.shape))]
    for stamp in range(START, START + 10 * wire.SECOND, wire.SECOND):
        records.append((stamp, "/depth/image", image(millimetres(view.depth), "16UC1", stamp)))
    records.append((stamp, "/tf_static", tf(view.world_from_camera, stamp)))
    assert replay(write_bag(tmp_path / "bag", records), tmp_path, "--start", 2.5, "--end", 5.5) == 0
    assert used(tmp_path)["/depth/image"] == 3
    assert read_summary(tmp_path)["gpis"]["status"]["world_frame"] == "world"


def test_several_sensors_are_asked_about_and_may_all_be_chosen(tmp_path, capsys):
    bag = two_clouds(tmp_path / "bag")
    assert replay(bag, tmp_path) == 1
    assert "/left/points, /right/points. Choose" in capsys.readouterr().err
    assert replay(bag, tmp_path, "--topic", "/left/points", "--topic", "right/points") == 0
    assert used(tmp_path)["/left/points"] == used(tmp_path)["/right/points"] == 1


def test_a_terminal_is_asked_by_number(tmp_path, monkeypatch):
    import io

    monkeypatch.setattr(sys, "stdin", io.StringIO("2\n"))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert replay(two_clouds(tmp_path / "bag"), tmp_path) == 0
    assert "/left/points" not in used(tmp_path) and used(tmp_path)["/right/points"] == 1


def test_one_cameras_copies_and_our_own_outputs_are_not_candidates(tmp_path):
    view = views()[0]
    extra = {
        "/depth/points": cloud(view.camera_points()),
        "/depth/image/compressedDepth": compressed(
            millimetres(view.depth), "16UC1; compressedDepth", prefix=bytes(12)
        ),
        "/ir/image_raw": image(millimetres(view.depth), "mono16"),
        "/gpis/variance": cloud(np.eye(3), frame="world"),
    }
    records = [(START, *each) for each in extra.items()] + SHAPES["clean depth"].recording()
    assert replay(write_bag(tmp_path / "bag", records), tmp_path) == 0
    assert set(used(tmp_path)) == {"/tf", "/depth/image", "/depth/camera_info"}


def test_touch_alone_gives_a_closed_mesh(tmp_path):
    points = 0.05 * sim.sphere(1.0).surface_points(80, 0)
    bag = write_bag(tmp_path / "bag", [(START, "/hand/contacts", cloud(points, frame="world"))])
    assert replay(bag, tmp_path, "--set", "closed=true") == 0
    radii = np.linalg.norm(read_ply(tmp_path / "mesh.ply")[0], axis=1)
    assert np.median(np.abs(radii - 0.05)) < 0.001


def test_another_cameras_calibration_is_never_borrowed(tmp_path, capsys):
    view = views()[0]
    records = [
        (START, "/cam/color/camera_info", camera_info(view.camera_matrix, (150, 200), frame="rgb")),
        (START, "/cam/depth/image", image(millimetres(view.depth), "16UC1")),
    ]
    bag = write_bag(tmp_path / "bag", records)
    assert replay(bag, tmp_path) == 1
    assert "/cam/depth/image has no CameraInfo" in capsys.readouterr().err
    assert replay(bag, tmp_path, "--topic", "depth_info=/cam/color/camera_info") == 0


@pytest.mark.parametrize(
    "text",
    [
        "resolution: 2e-2",
        "/**: {ros__parameters: {resolution: 0.02, use_sim_time: true, keypoints: sift}}",
        "/**: {ros__parameters: {resolution: 0.02, robot_name: r2, max_angle: 1}}",
        "/**/gpis: {ros__parameters: {resolution: 0.02}}\n/**: {ros__parameters: {resolution: 1}}",
        "arm: {gpis: {ros__parameters: {resolution: 0.02}}}\nrviz: {ros__parameters: {a: 1}}",
    ],
)
def test_a_parameter_file_may_have_any_layout_that_ros_takes(text, tmp_path):
    (tmp_path / "p.yaml").write_text(text)
    bag = write_bag(tmp_path / "bag", SHAPES["clean depth"].recording())
    assert replay(bag, tmp_path, "--params", tmp_path / "p.yaml") == 0
    assert read_summary(tmp_path)["gpis"]["status"]["resolution"] == 0.02


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--set resolutoin=1", 'Did you mean "resolution"'),
        ("--set vfc.resolution=1", 'no setting "resolution"'),
        ("--resolution -1", "from 0 to 10 m"),
        ("--frame map", "Set world_frame:=world"),
        ("--topic /nope", "no messages on /nope. It has /cam/color/camera_info (12 CameraInfo)"),
        ("--topic points=/tf", "not sensor_msgs/msg/PointCloud2"),
        ("--start 9", "lasts 0.367 s"),
        ("--mask m.png", "Add --track"),
        ("--track --mask missing.png", "missing.png"),
        ("--params missing.yaml", "missing.yaml"),
        ("--write-bag .", "already exists"),
        ("--write-bag run#1", "SQLite"),
    ],
)
def test_a_failure_is_one_message_that_names_the_cause(options, cause, film, tmp_path, capsys):
    assert replay(film, tmp_path, *options.split()) == 1
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1


def test_what_is_not_a_bag_or_is_cut_short_is_refused_by_name(film, tmp_path, capsys):
    whole = next(film.glob("*.mcap")).read_bytes()
    files = {"a.mcap": whole[: len(whole) // 2], "b.bag": b"junk", "c.db3": b"", "d.txt": b"junk"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    for name in *files, "missing":
        assert replay(tmp_path / name, tmp_path / "out") == 1
        assert name in capsys.readouterr().err


def test_an_earlier_runs_files_do_not_pass_for_this_ones(film, tmp_path):
    assert (
        replay(film, tmp_path, "--resolution", 0.02)
        == replay(film, tmp_path, "--only", "motion")
        == 0
    )
    assert not (tmp_path / "mesh.ply").exists() and (tmp_path / "motion.npz").exists()


@pytest.mark.parametrize("fault", [None, KeyboardInterrupt, OSError(28, "No space left")])
def test_a_run_that_fails_leaves_the_last_results(tmp_path, monkeypatch, fault):
    bag, out = write_bag(tmp_path / "bag", SHAPES["clean cloud"].recording()), tmp_path / "out"
    assert replay(bag, out) == 0
    before = {each: each.read_bytes() for each in out.iterdir()}
    with monkeypatch.context() as patch:
        if fault:
            patch.setattr("vfc_gpis_ros.cli.writers.write_report", Mock(side_effect=fault))
            assert replay(bag, out, "--resolution", 0.02) != 0
        else:
            assert replay(bag, out, "--frame", "misspelt", "--write-bag", tmp_path / "shown") == 1
            assert "misspelt" in read_summary(out / "failed")["error"]
    assert {each: each.read_bytes() for each in out.iterdir() if each.name != "failed"} == before
    assert replay(bag, out, "--write-bag", tmp_path / "shown") == 0
    assert set(out.iterdir()) == set(before)


def peak_bytes(*arguments):
    tracemalloc.start()
    try:
        assert replay(*arguments) == 0
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3", "ROS1"])
def test_a_bag_is_streamed(tmp_path, storage):
    points, stamps = views()[0].camera_points(), range(START, START + 400 * PERIOD, PERIOD)
    records = ((t, "/points", cloud(points, t)) for t in stamps)
    bag = write_bag(tmp_path / ("a.bag" if storage == "ROS1" else "a"), records, storage)
    assert replay(bag, tmp_path, "--end", 1) == 0  # loads the code
    assert peak_bytes(bag, tmp_path) < len(stamps) * points.nbytes / 3
    assert used(tmp_path)["/points"] == len(stamps)


def test_a_written_bag_is_streamed(tmp_path):
    pictures = [message for _, topic, message in filmed(2) if topic.endswith("image_raw")]
    pictures = [each.data.reshape(240, 320) for each in pictures]
    stamps = range(START, START + 100 * PERIOD, PERIOD)
    records = ((t, "/image", image(pictures[k % 2], "mono8", t)) for k, t in enumerate(stamps))
    bag = write_bag(tmp_path / "a", records)
    assert replay(bag, tmp_path, "--end", 0.2, "--write-bag", tmp_path / "b") == 0
    peak = peak_bytes(bag, tmp_path, "--write-bag", tmp_path / "c")
    assert peak < (tmp_path / "c/c.db3").stat().st_size / 3


@pytest.mark.parametrize("left_out", ["nothing", "color"])
def test_tracking_gives_the_cameras_path_and_a_mesh_of_the_object_alone(tmp_path, left_out):
    first = sim.look_from(0.6)
    mask = sim.Camera(320, 240).render(SOLID, first, sim.table(-0.05)).mask
    cv2.imwrite(str(tmp_path / "mask.png"), mask * np.uint8(255))
    records = [each for each in filmed(with_tf=False) if left_out not in each[1]]
    bag = write_bag(tmp_path / "bag", records)
    assert replay(bag, tmp_path, "--track", "--mask", tmp_path / "mask.png") == 0
    rows = np.loadtxt(tmp_path / "trajectory.txt")
    assert rows[:, 0] - START / wire.SECOND == pytest.approx(np.arange(12) / 30, abs=1e-5)
    assert rows[:, 1:] == pytest.approx(
        np.array([[n * STEP, 0, 0, 0, 0, 0, 1] for n in range(12)]), abs=2e-3
    )
    in_world = read_ply(tmp_path / "mesh.ply")[0] @ first[:3, :3].T + first[:3, 3]
    assert np.median(np.abs(SOLID.distance(in_world))) < 0.001


def run_and_list_modules(*arguments):
    code = "import sys, vfc_gpis_ros.cli.main as m\ntry: m.main()\nfinally: print(*sys.modules)"
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return set(subprocess.run(command, check=True, text=True, capture_output=True).stdout.split())


def test_help_loads_nothing_heavy_and_replay_neither_ros_nor_open3d(film, tmp_path):
    assert not run_and_list_modules("replay", "--help") & {"numpy", "numba", "rosbags"}
    loaded = run_and_list_modules("replay", film, "--out", tmp_path)
    assert (tmp_path / "mesh.ply").exists() and not loaded & {"rclpy", "open3d"}
