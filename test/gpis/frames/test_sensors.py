"""Depth images and clouds as sensors give them."""

from dataclasses import replace

import numpy as np
import pytest
from meshes import area, fused
from scipy.ndimage import binary_erosion

from vfc_gpis_ros import gpis, sim

both_inputs = pytest.mark.parametrize("as_clouds", [False, True])


def views_of(solid, count=6, noise=1.0):
    camera = sim.Camera(noise=noise)
    return [camera.render(solid, pose) for pose in sim.orbit(count, 0.6)]


@both_inputs
@pytest.mark.parametrize("solid", [sim.sphere(), sim.box(), sim.mug()], ids=["ball", "box", "mug"])
@pytest.mark.parametrize("noise", [0.5, 1.0, 2.5])
def test_the_mesh_is_far_finer_than_the_noise_and_its_sigma_is_true(solid, noise, as_clouds):
    mesh = fused(views_of(solid, noise=noise), as_clouds=as_clouds).mesh()
    error = abs(solid.distance(mesh.vertices))
    assert error.mean() < 0.0001 + 0.00012 * noise  # a pixel's sigma is 1.3 mm times `noise`
    assert_calibrated(mesh, solid)


def assert_calibrated(mesh, solid):
    """A true Gaussian has 95% within two sigma, and 38% within half a sigma."""
    sigmas = abs(solid.distance(mesh.vertices)) / np.sqrt(mesh.variance)
    assert np.mean(sigmas < 2) > 0.88 and np.mean(sigmas < 0.5) < 0.8


def test_a_background_with_no_noise_does_not_hide_the_objects():
    view = views_of(sim.sphere(), count=1)[0]
    clamped = replace(view, depth=np.where(view.mask, view.depth, np.float32(1.2)))
    mesh = fused([clamped], surface=gpis.Surface(0.003, [[-0.1] * 3, [0.1] * 3])).mesh()
    assert_calibrated(mesh, sim.sphere())


def test_the_variance_is_high_where_the_error_is():
    mesh = fused(views_of(sim.box())).mesh()
    error = abs(sim.box().distance(mesh.vertices))[np.argsort(mesh.variance)]
    assert error[-len(error) // 10 :].mean() > 2 * error.mean()


def test_pose_sigma_never_averages_away():
    mesh = fused(views_of(sim.sphere(), count=1) * 30, pose_sigma=0.002).mesh()
    assert 0.002 <= np.sqrt(mesh.variance.min()) < np.sqrt(np.median(mesh.variance)) < 0.0022


def test_stated_noise_replaces_the_estimate():
    views = views_of(sim.sphere(), count=1)
    estimated, stated = (np.median(fused(views, noise=n).mesh().variance) for n in (None, 0.006))
    assert stated > 2 * estimated


@pytest.mark.parametrize("solid", [sim.sphere(), sim.mug(wall=0.003)], ids=["ball", "thin mug"])
def test_scatter_between_frames_is_part_of_the_variance(solid):
    rng, views = np.random.default_rng(0), views_of(solid, count=24)
    for view in views:
        view.world_from_camera[:3, 3] += rng.normal(0, 0.001, 3)
    mesh = fused(views).mesh()
    assert_calibrated(mesh, solid)


@both_inputs
def test_flying_pixels_and_stray_points_leave_no_floaters(as_clouds):
    rng, views = np.random.default_rng(0), []
    for view in views_of(sim.box(), count=12):
        edge = view.mask & ~(np.roll(view.mask, 1, 1) & np.roll(view.mask, -1, 1))
        depth = view.depth + (edge & (rng.random(edge.shape) < 0.5)) * rng.uniform(
            0.01, 0.1, edge.shape
        )
        strays = rng.random(edge.shape) < 0.001
        views.append(replace(view, depth=np.where(strays, rng.uniform(0.3, 1, edge.shape), depth)))
    mesh = fused(views, as_clouds=as_clouds).mesh()
    assert area(mesh) > 0.025
    assert area(mesh, lambda points: abs(sim.box().distance(points)) > 0.003) < 0.01 * area(mesh)
    assert abs(sim.box().distance(mesh.vertices)).max() < 0.015


@both_inputs
def test_the_flying_pixels_of_a_thin_thing_make_no_second_surface(as_clouds):
    rng, ring = np.random.default_rng(0), sim.ring(0.05, 0.003)
    view = sim.Camera().render(ring, sim.look_from(0, 0.6, 1.2))
    edge = view.mask & ~binary_erosion(view.mask)
    flying = (edge & (rng.random(edge.shape) < 0.5)) * rng.uniform(0.01, 0.1, edge.shape)
    mesh = fused([replace(view, depth=view.depth + flying)], as_clouds=as_clouds).mesh()
    assert area(mesh) > 0.001
    assert area(mesh, lambda points: ring.distance(points) > 0.01) < 0.02 * area(mesh)


@both_inputs
@pytest.mark.parametrize("noise", [1.3, 1.8, 2.2, 4.5])
def test_the_error_grows_no_faster_than_the_noise(noise, as_clouds):
    mesh = fused(views_of(sim.sphere(), 2, noise), as_clouds=as_clouds).mesh()
    assert abs(sim.sphere().distance(mesh.vertices)).mean() < 0.00015 * noise


def test_distances_round_a_thin_plate_are_positive_and_true():
    plate = sim.box((0.1, 0.03, 0.0025))
    points = np.random.default_rng(0).uniform(-0.08, 0.08, (3000, 3))
    points = points[plate.distance(points) > 0.003]
    found = fused(views_of(plate, count=12)).query(points).distance
    assert np.mean(found > 0) > 0.98
    assert np.mean(abs(found - plate.distance(points)) < 0.0015) > 0.9


def test_a_strip_one_pixel_wide_is_kept():
    depth, surface = np.zeros((60, 80)), gpis.Surface(0.003)
    depth[30, 10:70] = 1.0
    surface.add_depth(depth, [[600, 0, 40], [0, 600, 30], [0, 0, 1]], np.eye(4))
    along = np.linspace((-0.045, 0, 1), (0.045, 0, 1))
    assert abs(surface.query(along).distance).max() < 0.001


def test_a_sparse_lidar_gives_whole_ground_and_walls():
    low, high, rng = np.array([-8, -6, -1.5]), np.array([8, 6, 5]), np.random.default_rng(0)
    tilt, turn = np.meshgrid(np.radians(np.linspace(-25, 7, 17)), np.linspace(0, 2 * np.pi, 1800))
    rays = np.stack([np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)], -1)
    rays = rays.reshape(-1, 3) + 1e-9
    ranges = np.maximum(low / rays, high / rays).min(axis=1) + rng.normal(0, 0.01, len(rays))
    surface = gpis.Surface(0.1)
    surface.add_cloud(rays * ranges[:, None], np.zeros(3))

    turn, radius = rng.uniform(0, 2 * np.pi, 2000), rng.uniform(3.5, 5.7, 2000)
    ground = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), np.full(2000, -1.5)])
    wall = rng.uniform((8, -5.5, -1.2), (8, 5.5, 0.8), (2000, 3))
    for points in ground, wall:  # the rings lie up to 0.8 m apart there
        assert np.mean(abs(surface.query(points).distance) < 0.03) > 0.97
    vertices = surface.mesh().vertices
    assert np.mean(np.minimum(abs(vertices - low), abs(vertices - high)).min(axis=1) < 0.1) > 0.98


def test_a_dense_clouds_holes_stay_open():
    view = sim.Camera().render(sim.ring(0.025, 0.012), sim.look_from(0, 0.5, 1.4))
    assert np.linalg.norm(fused([view], as_clouds=True).mesh().vertices[:, :2], axis=1).min() > 0.01


def test_a_cloud_keeps_the_surfaces_that_lie_behind_others():
    sheet = np.stack(np.meshgrid(*[np.linspace(-0.1, 0.1, 100)] * 2, [0]), -1).reshape(-1, 3)
    surface = gpis.Surface(0.005)
    surface.add_cloud(np.vstack([np.add(sheet, (0, 0, z)) for z in (1, 1.1)]), np.zeros(3))
    for z in 1, 1.1:
        at_depth = area(surface.mesh(), lambda points, z=z: abs(points[:, 2] - z) < 0.001)
        assert at_depth == pytest.approx(0.04, rel=0.08)


def test_pixels_larger_than_cells_give_a_whole_surface():
    surface = gpis.Surface(0.01)
    surface.add_depth(np.full((9, 12), 2.0), [[40, 0, 5.5], [0, 40, 4], [0, 0, 1]], np.eye(4))
    assert area(surface.mesh()) == pytest.approx(9 * 12 * 0.05**2, rel=0.12)


@pytest.mark.parametrize("nothing", [np.nan, np.inf, -np.inf, -1.0, 1e30])
def test_every_form_of_no_return_gives_the_same_mesh(nothing):
    view = views_of(sim.sphere(), count=1)[0]
    other = replace(view, depth=np.where(view.mask, view.depth, np.float32(nothing)))
    found = fused([view]).query(fused([other]).mesh().vertices)
    assert len(found.distance) > 1000
    assert np.percentile(abs(found.distance), 99) < 0.0005


def test_points_at_no_usable_range_are_passed_over():
    view, surface = views_of(sim.sphere(), count=1)[0], gpis.Surface(0.003)
    bad = [[np.nan] * 3, [np.inf, 0, 0], [1e30, 0, 1e300], view.origin]
    surface.add_cloud(np.vstack([bad, view.points(), bad]), view.origin)
    assert area(surface.mesh()) > 0.011
    assert abs(sim.sphere().distance(surface.mesh().vertices)).max() < 0.002


@pytest.mark.open3d
def test_the_bunnys_scans_lie_on_its_reference_mesh(shared_data):
    import open3d

    folder, surface = shared_data / "scans" / "stanford_bunny", gpis.Surface(0.001)
    poses = np.loadtxt(folder / "poses.txt")[:, 1:].reshape(-1, 4, 4)
    for path, pose in zip(sorted(folder.glob("points/*")), poses, strict=True):
        scan = open3d.io.read_point_cloud(str(path)).transform(pose)
        surface.add_cloud(np.asarray(scan.points), pose[:3, 3])
    scene = open3d.t.geometry.RaycastingScene()
    reference = shared_data / "meshes" / "stanford_bunny.ply"
    scene.add_triangles(open3d.t.io.read_triangle_mesh(str(reference)))
    error = scene.compute_distance(surface.mesh().vertices.astype(np.float32)).numpy()
    assert area(surface.mesh()) > 0.05
    assert error.mean() <= 0.00008
