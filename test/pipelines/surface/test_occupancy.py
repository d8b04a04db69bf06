"""What `~/occupancy` tells a ground robot."""

from functools import cache

import cv2
import numpy as np
import pytest
import yaml
from drivers import START, camera_info, image, millimetres, tf
from recordings import replay, write_bag
from rig import Rig

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.gpis.map.reader import Reader
from vfc_gpis_ros.gpis.views import occupancy
from vfc_gpis_ros.gpis.views.occupancy import FREE, OCCUPIED, UNKNOWN, OccupancyView
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.pipelines.surface import navigation
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

CELL, BAND = 0.04, (0.1, 1.8)
GROUND = sim.box((200, 200, 1)).at(0, 0, -0.5)
CRATE = sim.box((0.6, 0.6, 0.6)).at(2.5, 0.9, 0.3)
ROOM = (
    sim.room((10, 4, 2.5), furnished=False)
    | CRATE
    | sim.cylinder(0.008, 1).at(1.62, -0.52, 0.5)  # a wire
    | sim.box((0.5, 0.5, 0.04)).at(2, 0, 0.02)  # a mat
    | sim.box((0.5, 0.5, 0.15)).at(1, 0.8, 0.075)  # a pallet
    | sim.box((0.3, 4, 0.4)).at(4.3, 0, 2.2)  # a beam
    | sim.box((0.6, 0.6, 0.04)).at(3, -1, 0.4)  # a shelf with no legs
)


def drive(world, places, camera=None, height=0.8):
    camera = camera or sim.Camera(160, 120)
    poses = [sim.look_at((x, 0, height), (x + 1, 0, height - 0.15)) for x in places]
    return [camera.render(world, pose) for pose in poses]


@cache
def tour():
    return drive(ROOM, np.arange(-2, 0.6, 0.25))


def messages(views, shift=(0, 0, 0), start=START):
    for index, view in enumerate(views):
        stamp = start + index * wire.SECOND // 10
        yield stamp, "/tf", tf(sim.pose(shift) @ view.world_from_camera, stamp)
        yield stamp, "depth/camera_info", camera_info(view.camera_matrix, view.depth.shape, stamp)
        yield stamp, "depth/image", image(millimetres(view.depth), "16UC1", stamp)


def node(views, shift=(0, 0, 0), **settings):
    rig = Rig(SurfacePipeline, world_frame="world", resolution=CELL, **settings)
    for _, topic, message in messages(views, shift):
        rig.send(topic, message)
    return rig


def published(rig):
    grid = rig.latest("~/occupancy")
    corner, shape = grid.info.origin.position, (grid.info.height, grid.info.width)
    return grid.data.reshape(shape), grid.info.resolution, np.array([corner.x, corner.y, corner.z])


def within(grid, low, high):
    """The values of the cells in a box."""
    values, resolution, origin = grid[:3]
    (x0, y0), (x1, y1) = ((np.array([low, high]) - origin[:2]) // resolution).astype(int)
    assert min(x0, y0) >= 0 and x1 < values.shape[1] and y1 < values.shape[0]
    return values[y0 : y1 + 1, x0 : x1 + 1]


def fused(views, surface=None, reach=np.inf):
    surface = surface or gpis.Surface(CELL)
    for view in views:
        depth = np.where(view.depth < reach, view.depth, 0)
        surface.add_depth(depth, view.camera_matrix, view.world_from_camera)
    return surface


def new_view(size=100.0, pose=None):
    return OccupancyView(0.05, BAND, size, np.eye(4) if pose is None else pose)


def grid_of(surface, view=None):
    with surface.reading() as reader:
        return (view or new_view()).update(reader)


def check_room(grid):
    assert (within(grid, (0.5, -0.3), (4.5, 0.3)) == FREE).mean() > 0.97  # also the mat and beam
    assert (within(grid, (2.15, 0.7), (2.25, 1.1)) == OCCUPIED).any(axis=1).all()
    assert (within(grid, (2.3, 0.7), (2.7, 1.1)) != FREE).all()
    assert (within(grid, (0.8, 0.6), (1.2, 1.0)) == OCCUPIED).mean() > 0.9
    assert (within(grid, (1.55, -0.6), (1.7, -0.45)) == OCCUPIED).any()
    assert (within(grid, (2.8, -1.2), (3.2, -0.8)) == OCCUPIED).mean() > 0.8
    assert (within(grid, (2, 1.9), (2.5, 2.1)) == OCCUPIED).any(axis=0).all()
    assert (within(grid, (2, 2.3), (4, 2.6)) == UNKNOWN).all()


@pytest.mark.parametrize("shift", [(0, 0, 0), (0, 0, -0.8), (5e5, -4e6, 312.33)])
def test_obstacles_are_judged_by_their_height_over_the_floor_wherever_that_is(shift):
    values, resolution, origin = published(node(tour(), shift))
    assert resolution == pytest.approx(0.05) and origin[2] == pytest.approx(shift[2], abs=0.03)
    check_room((values, resolution, origin - shift))


def test_the_band_can_be_changed_and_a_reset_empties_the_grid():
    rig = node(tour())
    published(rig)
    rig.pipeline.change({"max_obstacle_height": 0.25})
    assert (within(published(rig), (2.8, -1.2), (3.2, -0.8)) != OCCUPIED).all()
    with pytest.raises(ValueError, match="must be below"):
        rig.pipeline.change({"min_obstacle_height": 0.3})
    rig.call("~/reset")
    assert (published(rig)[0] == UNKNOWN).all()


def test_a_map_that_is_pinned_in_the_world_is_shown_there():
    pin, surface = sim.pose((3, -7, 1), (0.5, 1.1, -0.4)), gpis.Surface(CELL)
    for view in tour():
        pose = np.linalg.inv(pin) @ view.world_from_camera
        surface.add_depth(view.depth, view.camera_matrix, pose)
    check_room(grid_of(surface, new_view(pose=pin)))


def test_a_loaded_map_needs_no_frame(tmp_path):
    fused(tour()).save(tmp_path / "map")
    check_room(grid_of(gpis.Surface.load(tmp_path / "map")))


def test_a_lone_return_is_an_obstacle():
    surface = fused(drive(GROUND, [0, 0.2, 0.4]), reach=6)
    surface.add_cloud([(3.02, 0.02, 1.2)], (0.4, 0, 0.8))
    assert within(grid_of(surface), (3.02, 0.02), (3.02, 0.02)) == OCCUPIED


@pytest.mark.parametrize("camera", [sim.Camera, sim.StereoCamera])
@pytest.mark.parametrize("height", [0.25, 1.0])
def test_a_noisy_far_floor_is_no_obstacle(camera, height):
    views = drive(GROUND, np.arange(8) / 10, camera(320, 240), height)
    grid = grid_of(fused(views, reach=12))
    assert (grid.values == OCCUPIED).sum() < 0.001 * (grid.values == FREE).sum()
    assert (within(grid, (2.5, -1), (6, 1)) == FREE).mean() > 0.95


@pytest.mark.parametrize("offset", [0, 0.1])
def test_a_ramp_is_floor_and_ledges_are_obstacles(offset):
    ramp = sim.box((12, 2, 1)).at(6, 0, -0.5).moved(sim.pose((2, 0, 0), (0, -0.08, 0)))
    platform, deck = (
        sim.box((3, 2, 0.3)).at(3 + offset, 2.2 + offset, 0.15),
        sim.box((30, 5, 1)).at(0, 1.5, -0.5),
    )
    views = drive(ramp | platform | deck | GROUND.at(0, 0, -0.5), np.arange(-2, 2, 0.3), height=1.5)
    grid = grid_of(fused(views, reach=7))
    assert (within(grid, (2, -0.7), (7, 0.7)) == FREE).mean() > 0.95
    assert (within(grid, (1.7, 1.1), (2.5, 1.4)) == OCCUPIED).any(axis=0).all()
    assert (within(grid, (1.4, 1.4), (1.7, 1.8)) == OCCUPIED).any(axis=1).all()
    assert (within(grid, (2.5, -2.2), (4, -1.7)) == OCCUPIED).mean() > 0.8


def test_the_floor_is_that_of_the_robots_storey():
    surface = fused(drive(ROOM.at(0.5, 0.5, -3), np.arange(-2, 0.6, 0.25), height=-2.2))
    view = new_view()
    assert grid_of(surface, view).origin[2] == pytest.approx(-3, abs=0.03)
    check_room(grid_of(fused(tour(), surface), view))


def test_with_no_floor_in_sight_every_return_is_an_obstacle():
    wall = np.mgrid[2.02:2.03, -1:1:0.01, 0.3:0.5:0.01].reshape(3, -1).T
    surface = gpis.Surface(CELL)
    surface.add_cloud(wall, (0, 0, 0.4))
    grid = grid_of(surface)
    assert (within(grid, (2.02, -0.9), (2.02, 0.9)) == OCCUPIED).all() and not grid.has_floor


def test_what_comes_and_goes_is_followed_as_by_a_fresh_grid():
    surface, view = gpis.Surface(CELL), new_view()
    door = sim.box((0.1, 1.6, 2)).at(1.5, 0, 1)
    for each in tour():
        grid_of(fused([each], surface), view)
    for world, value in (ROOM | door, OCCUPIED), (ROOM, FREE):
        for each in drive(world, [0.5] * 8):
            grid = grid_of(fused([each], surface), view)
        assert (within(grid, (1.42, -0.2), (1.48, 0.2)).max(axis=1) == value).all()
        assert (within(grid, (3, -0.2), (4.5, 0.2)) == (UNKNOWN if value else FREE)).mean() > 0.95
        assert (grid.values != grid_of(surface).values).sum() < 0.01 * (grid.values >= 0).sum()


def test_a_long_drive_is_shown_round_the_robot_at_a_steady_cost(monkeypatch):
    frame = drive(sim.room((100, 2, 2.5), furnished=False), [0])[0]
    surface, view, cells, returns = gpis.Surface(CELL), new_view(30.0), [], Reader.returns

    def counted(reader, chunks):
        found = returns(reader, chunks)
        cells[-1] += len(found.points)
        return found

    monkeypatch.setattr(Reader, "returns", counted)
    for x in range(45):
        pose = sim.pose((x, 0, 0)) @ frame.world_from_camera
        surface.add_depth(np.where(frame.depth < 4, frame.depth, 0), frame.camera_matrix, pose)
        cells.append(0)
        grid = grid_of(surface, view)
    assert np.mean(cells[-10:]) < 1.3 * np.mean(cells[5:15])
    assert grid.values.shape[1] <= 30 / 0.05
    assert (within(grid, (24, -0.8), (46, 0.8)) == FREE).all()
    assert (within(grid, (24, 0.9), (46, 1.1)) == OCCUPIED).any(axis=0).all()


def test_replay_writes_a_map_that_reads_by_map_servers_rules(tmp_path):
    bag = write_bag(tmp_path / "bag", list(messages(tour())))
    assert replay(bag, tmp_path / "out", "--resolution", CELL, "--frame", "world") == 0
    about = yaml.safe_load((tmp_path / "out/occupancy.yaml").read_text())
    shades = cv2.imread(str(tmp_path / "out" / about["image"]), cv2.IMREAD_UNCHANGED)
    assert (about["mode"], about["negate"], about["origin"][2]) == ("trinary", 0, 0)
    darkness = 1 - shades[::-1] / 255
    kinds = [darkness > about["occupied_thresh"], darkness < about["free_thresh"]]
    check_room((np.select(kinds, [100, 0], -1), about["resolution"], np.array(about["origin"])))


def test_a_map_too_large_to_load_is_written_whole_in_coarser_cells(monkeypatch):
    monkeypatch.setattr(navigation, "_LONGEST_SIDE", 100)
    grid = node(tour(), occupancy_size=4).pipeline.navigation.whole_grid()
    assert grid.resolution == 0.1 and (within(grid, (0, -0.3), (4.5, 0.3)) == FREE).mean() > 0.9


def test_a_late_reader_gets_the_nearest_part_first_and_then_all(monkeypatch):
    monkeypatch.setattr(occupancy, "_CELLS_AT_ONCE", 2000)
    rig = node(tour())
    first = published(rig)
    assert within(first, (0.5, 0), (0.5, 0)) == FREE and within(first, (4, 0), (4, 0)) == UNKNOWN
    for _ in range(20):
        last = published(rig)
    check_room(last)
    assert len(rig.sent["~/occupancy"]) < 20
