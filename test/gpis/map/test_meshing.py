import numpy as np
import pytest
from meshes import area, area_vectors, fused, middles, unpaired_edges

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.jit import threads

BALL = sim.sphere(0.05)


def all_round(solid, count=4, **camera):
    camera = sim.Camera(320, 240, **camera)
    poses = [pose for tilt in (-0.9, 0.1, 0.9) for pose in sim.orbit(count, 0.3, tilt)]
    return [camera.render(solid, pose) for pose in poses]


def meshed_after_each(views):
    surface = gpis.Surface(0.003)
    for view in views:
        fused([view], surface=surface).mesh()
    return surface


def test_the_incremental_mesh_of_a_ball_is_closed_and_wound_outward():
    mesh = meshed_after_each(all_round(BALL)).mesh()
    assert unpaired_edges(mesh) == 0
    assert len(mesh.vertices) - len(mesh.triangles) // 2 == 2  # Euler: one sphere, no spare vertex
    volume = np.einsum("nd,nd", middles(mesh), area_vectors(mesh)) / 3
    assert volume == pytest.approx(4 / 3 * np.pi * 0.05**3, rel=0.005)


def test_the_incremental_mesh_agrees_with_a_fresh_fit_to_within_its_sigma():
    views = all_round(sim.mug(), count=8)
    mesh = meshed_after_each(views).mesh()
    apart = abs(fused(views).query(mesh.vertices).distance) / np.sqrt(mesh.variance)
    assert apart.mean() < 0.25
    assert np.mean(apart < 1) > 0.98


def test_a_frame_leaves_the_mesh_elsewhere_untouched():
    surface = fused(all_round(BALL, count=2))
    before = surface.mesh()
    elsewhere = sim.Camera(320, 240).render(BALL.at(0, 1, 0), sim.look_from(0, target=(0, 1, 0)))
    after = fused([elsewhere], surface=surface).mesh()
    assert len(after.vertices) > len(before.vertices)
    assert np.array_equal(after.vertices[after.vertices[:, 1] < 0.5], before.vertices)


def test_the_result_does_not_depend_on_the_number_of_threads(monkeypatch):
    views, results = all_round(sim.mug()), []
    points = np.random.default_rng(0).uniform(-0.1, 0.1, (9000, 3))
    for cores in 1, 3:
        monkeypatch.setattr(threads, "core_count", lambda cores=cores: cores)
        surface = meshed_after_each(views)
        results.append([*surface.mesh(), *surface.query(points)])
    assert all(map(np.array_equal, *results))


def test_a_wall_thinner_than_a_cell_keeps_both_faces():
    plate = sim.box((0.1, 0.1, 0.002)).moved(sim.pose(rotation=(0.2, 0.1, 0)))
    mesh = fused(all_round(plate), resolution=0.004).mesh()
    upward = area_vectors(mesh) @ plate.normals([[0, 0, 0.001]])[0]
    assert upward[upward > 0].sum() == pytest.approx(0.01, rel=0.1)
    assert -upward[upward < 0].sum() == pytest.approx(0.01, rel=0.1)
    assert np.median(abs(plate.distance(mesh.vertices))) < 0.0002


@pytest.mark.parametrize("depth", [1.0, 1.003])
def test_an_exact_plane_gives_a_flat_mesh_of_its_own_size(depth):
    surface = gpis.Surface(0.01)
    surface.add_depth(
        np.full((100, 100), depth), [[200, 0, 50], [0, 200, 50], [0, 0, 1]], np.eye(4)
    )
    mesh = surface.mesh()
    np.testing.assert_allclose(mesh.vertices[:, 2], depth, atol=1e-5)
    assert area(mesh) == pytest.approx((depth / 2) ** 2, rel=0.04)
    assert (mesh.variance > 0).all()


def test_the_labels_lie_on_outside_and_inside_the_surface():
    points, labels = fused(all_round(BALL)).labels()
    distance = BALL.distance(points)
    assert abs(distance[labels == 0]).mean() < 0.0005
    assert distance[labels == 1].min() > 0.003
    assert distance[labels == -1].max() < -0.003
