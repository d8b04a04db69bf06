"""What the surface pipeline takes and gives."""

import numpy as np
import pytest
from driver_shapes import RESOLUTION, SHAPES, SOLID, views
from drivers import START, camera_info, cloud, image, millimetres, tf
from rig import Rig

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import read_columns
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

TOP = 0.05  # of the box


def started(**settings):
    return Rig(SurfacePipeline, **{"world_frame": "world", "resolution": RESOLUTION} | settings)


def show(rig, view, stamp=START, shape="clean depth"):
    for topic, message in SHAPES[shape].frame(view, stamp):
        rig.send(topic, message)
    return rig


def fused(**settings):
    return show(started(**settings), views()[0])


def vertices(rig):
    return read_columns(rig.latest("~/variance"), "xyz")


def mask_of(pixels, stamp=START, value=255):
    return image(pixels * np.uint8(value), "mono8", stamp)


def left_half(view):
    return np.broadcast_to(np.arange(200) < 100, view.depth.shape)


def columns_of(points, view):
    local = (points - view.origin) @ view.world_from_camera[:3, :3] @ view.camera_matrix.T
    return local[:, 0] / local[:, 2]


def test_each_output_lies_where_it_should():
    rig = fused()
    marker = rig.latest("~/mesh")
    corners = np.array([[point.x, point.y, point.z] for point in marker.points])
    assert marker.header.frame_id == "world" and wire.stamp_of(marker) == START
    assert np.median(np.abs(SOLID.distance(corners))) < 5e-4
    assert (read_columns(rig.latest("~/variance"), ["variance"]) >= 0.002**2 * 0.99).all()
    labels = read_columns(rig.latest("~/labels"), ["x", "y", "z", "label"])
    for label in -1, 1:
        assert np.mean(np.sign(SOLID.distance(labels[labels[:, 3] == label, :3])) == label) > 0.9
    rig.pipeline.change({"slice_axis": "y", "slice_offset": 0.01})
    cut = read_columns(rig.latest("~/variance_slice"), ["x", "y", "z", "distance"])
    above = cut[(cut[:, 2] > TOP) & (np.abs(cut[:, 0]) < 0.05)]
    assert cut[:, 1] == pytest.approx(0.01, abs=0.005)
    assert len(above) > 20 and above[:, 3] == pytest.approx(above[:, 2] - TOP, abs=0.002)


def test_an_output_is_built_only_for_a_reader_and_only_after_a_change(monkeypatch):
    rig = fused()
    with monkeypatch.context() as patch:
        patch.setattr(rig.pipeline.workspace.surface, "mesh", lambda **_: pytest.fail("meshed"))
        rig.run(5)
    rig.latest("~/mesh")
    rig.run(5)
    assert list(rig.sent) == ["~/mesh"] and len(rig.sent["~/mesh"]) == 1


def test_a_changing_surface_is_published_at_its_rate():
    rig = started(publish_rate=2.0)
    rig.read.add("~/labels")
    for index in range(20):
        show(rig, views()[0], START + index).run(0.101)
    assert len(rig.sent["~/labels"]) == 5


def test_a_query_is_answered_row_for_row_in_its_own_frame():
    rig = fused()
    rig.read.add("~/query_result")
    rig.send("/tf_static", tf(sim.pose((0, 0, TOP), (0, np.pi / 2, 0)), child="hand"))
    rig.send("query", cloud([[-0.03, 0, 0], [np.nan, 0, 0], [0, 0, 0], [9, 0, 0]], 77, "hand"))
    answer = rig.latest("~/query_result")
    table = read_columns(answer, ["distance", "gradient_x", "observed"])
    assert (answer.header.frame_id, wire.stamp_of(answer)) == ("hand", 77)
    assert table[0] == pytest.approx([0.03, -1, 1], abs=0.02)
    assert table[[0, 2], 0] == pytest.approx([0.03, 0], abs=0.001)
    assert np.isnan(table[1, 0]) and table[[1, 3], 2].tolist() == [0, 0]


def test_before_any_data_a_query_finds_nothing_observed():
    rig = Rig(SurfacePipeline)
    rig.read.add("~/query_result")
    rig.send("query", cloud(np.eye(3)))
    assert read_columns(rig.latest("~/query_result"), ["observed"]).tolist() == [[0]] * 3


def test_clear_forgets_a_box_in_a_turned_frame_and_no_more():
    rig, pose = fused(), sim.pose((0, 0, TOP), (0, 0, np.pi / 4))
    rig.send("/tf_static", tf(pose, child="hand"))
    rig.send("clear", cloud([[-1, -0.02, -0.02], [1, 0.02, 0.02]], 0, "hand"))
    left = vertices(rig)
    across = np.abs((left[left[:, 2] > TOP - 0.002] @ pose[:3, :3])[:, 1])
    assert across.min() > 0.02 - 1.5 * RESOLUTION and np.sum(across < 0.04) > 50


def test_reset_empties_the_surface_and_deletes_the_marker():
    rig = fused()
    rig.latest("~/mesh")
    assert rig.call("~/reset")[0]
    assert rig.latest("~/mesh").action == 2
    assert rig.latest("~/labels").width == rig.latest("~/variance_slice").width == 0
    assert len(vertices(show(rig, views()[1], START + 1))) > 500


def test_a_frame_with_nothing_in_range_still_clears_what_has_gone():
    rig = fused(max_range=0.6)
    empty = sim.Camera(200, 150, noise=0).render(
        sim.room((3, 3, 3), False).at(0, 0, -1), views()[0].world_from_camera
    )
    for index in range(1, 16):
        show(rig, empty, START + index)
    assert len(vertices(rig)) == 0


def test_several_sensors_feed_one_surface_each_with_its_own_sigma():
    rig = started(points_topics=["left", "right"], pose_sigma=[0.001, 0.01, 0.0])
    for name, azimuth in ("left", 0.0), ("right", np.pi):
        view = sim.Camera(200, 150, noise=0).render(SOLID, sim.look_from(azimuth, elevation=0))
        rig.send("/tf_static", tf(view.world_from_camera, child=name))
        rig.send(name, cloud(view.camera_points(), frame=name))
    x, variance = read_columns(rig.latest("~/variance"), ["x", "variance"]).T
    assert np.sqrt(np.median(variance[x > 0])) < 0.003
    assert np.sqrt(np.median(variance[x < 0])) == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("shape", ["clean depth", "clean cloud"])
@pytest.mark.parametrize(("stamp", "stride"), [(START, 1), (0, 1), (START + 5_000_000, 2)])
def test_only_masked_pixels_are_fused_even_if_the_mask_comes_later(shape, stamp, stride):
    rig, view = started(), views()[0]
    rig.publishers["/mask"] = [wire.IMAGE]
    show(rig, view, shape=shape).send("mask", mask_of(left_half(view)[::stride, ::stride], stamp))
    assert 96 < columns_of(vertices(rig), view).max() < 106


def test_a_frame_whose_mask_never_comes_is_not_fused():
    rig = started()
    rig.send("mask", mask_of(views()[0].mask, START - wire.SECOND))
    show(rig, views()[0]).run(1.0)
    assert rig.tally("depth/image")["dropped"] == {"no mask": 1}


def test_a_tracker_that_is_lost_fuses_nothing_and_a_new_track_starts_afresh():
    rig, (first, second, third) = started(tracked=True), views()
    rig.send("mask", mask_of(first.mask))
    show(show(rig, first), second, START + 1)
    rig.send("mask", mask_of(left_half(third), START + 2, value=254))
    show(rig, third, START + 2)
    assert rig.tally("depth/image")["dropped"] == {"not tracked": 1}
    assert columns_of(vertices(rig), third).max() < 106


@pytest.mark.parametrize(("distance", "chosen"), [(0.035, 0.0003), (0.35, 0.003), (2.2, 0.03)])
def test_an_unset_resolution_follows_the_range(distance, chosen):
    view = sim.Camera(noise=0).render(
        sim.box((9, 9, 1)).at(0, 0, -0.5), sim.look_from(0, distance, elevation=1.5)
    )
    rig = show(started(resolution=0.0), view, shape="32FC1")
    assert rig.pipeline.status()["resolution"] == chosen
    assert f"resolution:={chosen}" in rig.text


def test_a_sparse_cloud_gets_cells_larger_than_its_spacing():
    rig, points = started(resolution=0.0), np.mgrid[-1:1:0.1, -1:1:0.1, 1:2].reshape(3, -1).T
    rig.send("/tf_static", tf(np.eye(4)))
    rig.send("points", cloud(points))
    assert rig.pipeline.status()["resolution"] == 0.2


def test_a_dense_scan_of_a_small_object_gets_cells_that_suit_the_object():
    rig = started(resolution=0.0)
    rig.send("/tf_static", tf(np.eye(4)))
    rig.send("points", cloud(np.mgrid[:0.11:0.0004, :0.11:0.0004, 1:2].reshape(3, -1).T))
    assert rig.pipeline.status()["resolution"] == 0.002


def test_a_map_a_thousand_kilometres_out_is_as_accurate():
    rig, view, far = started(), views()[0], sim.pose((1e6, -1e6, 0))
    rig.send("/tf", tf(far @ view.world_from_camera))
    rig.send("depth/camera_info", camera_info(view.camera_matrix, view.depth.shape))
    rig.send("depth/image", image(millimetres(view.depth), "16UC1"))
    assert np.median(np.abs(SOLID.distance(vertices(rig) - far[:3, 3]))) < 3e-4


def test_at_its_memory_limit_the_map_refuses_data_and_stays_whole():
    rig = fused(max_memory=16)
    before = vertices(rig)
    rig.send("points", cloud(np.mgrid[-4:4:0.004, 2:6:0.004, 0:1].reshape(3, -1).T - [0, 0, 1]))
    assert rig.tally("points")["used"] == 0 and "max_memory" in rig.text
    assert np.array_equal(vertices(rig), before)


def test_a_saved_surface_comes_back_in_its_frame_and_goes_on_fusing(tmp_path):
    paths = {"save_path": str(tmp_path / "map"), "load_path": str(tmp_path / "map")}
    first = fused(**paths)
    first.pipeline.finish()
    second = Rig(SurfacePipeline, **paths)
    assert second.latest("~/variance").header.frame_id == "world"
    assert vertices(second) == pytest.approx(vertices(first), abs=1e-4)
    assert len(vertices(show(second, views()[2]))) > 1.2 * len(vertices(first))
    with pytest.raises(ValueError, match='has world_frame "world"'):
        started(world_frame="odom", **paths)


def test_the_timer_saves_only_a_changed_surface(tmp_path):
    path = tmp_path / "map"
    rig = fused(save_path=str(path), save_period=10.0)
    rig.run(9)
    assert not path.exists()
    rig.run(2)
    path.unlink()
    rig.run(20)
    assert not path.exists()
    assert rig.call("~/save")[0] and path.exists()


def test_an_empty_surface_never_replaces_a_saved_one(tmp_path):
    rig = fused(save_path=str(tmp_path / "map"))
    rig.call("~/save")
    saved = (tmp_path / "map").read_bytes()
    rig.call("~/reset")
    assert not rig.call("~/save")[0]
    rig.pipeline.finish()
    assert (tmp_path / "map").read_bytes() == saved


def test_paths_that_cannot_work_are_refused_at_the_start(tmp_path):
    (tmp_path / "junk").write_text("not a surface")
    for name, path in ("load_path", "missing"), ("load_path", "junk"), ("save_path", "no/folder"):
        with pytest.raises(ValueError, match=path):
            started(**{name: str(tmp_path / path)})
    assert fused().call("~/save") == (
        False,
        "There is nowhere to save. Start the node with save_path set.",
    )


def test_late_data_does_not_turn_back_the_outputs_stamp():
    rig = fused()
    rig.send("contacts", cloud(np.array([[0.0, 0.0, TOP]]), START - wire.SECOND // 2, "world"))
    assert rig.tally("contacts")["used"] == 1
    assert wire.stamp_of(rig.latest("~/variance")) == START
