"""Closed shapes, against solids whose distance is known."""

import numpy as np
import pytest
from touching import (
    BALL,
    BOUNDS,
    EYE,
    POSE,
    RADIUS,
    RESOLUTION,
    ball_view,
    directions,
    error,
    explore,
    is_watertight,
    see,
    seen,
    view_of,
)

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.geometry.mesh_distance import MeshDistance
from vfc_gpis_ros.geometry.meshes import Mesh, vertex_areas
from vfc_gpis_ros.geometry.normals import unit
from vfc_gpis_ros.sim.scenes import tabletop

SOLIDS = {"ball": BALL, "box": sim.box(), "ring": sim.ring(), "bowl": sim.bowl(), "mug": sim.mug()}
ON_TABLE = sim.box((0.08, 0.06, 0.1)).at(0, 0, 0.05)


def covered(mesh, solid, sigmas=2):
    return np.mean(np.abs(solid.distance(mesh.vertices)) <= sigmas * np.sqrt(mesh.variance))


def table_view():
    return sim.Camera(320, 240, 0.5).render(ON_TABLE, sim.look_from(0.6, 0.5, 0.6), sim.table())


@pytest.mark.parametrize("solid", SOLIDS.values(), ids=SOLIDS)
def test_planned_touches_bring_the_shape_closer_and_make_it_surer(solid):
    """Each touch decides the next, so rounding sends a run elsewhere. The middle of three holds."""
    view = view_of(solid)
    first, before = seen(view).mesh(closed=True), error(seen(view), solid)
    runs = [explore(seen(view), solid, 20, sim.Finger(seed=seed)) for seed in range(3)]
    lasts = [surface.mesh(closed=True) for surface in runs]
    assert all(is_watertight(mesh.triangles) for mesh in (first, *lasts))
    assert np.median([error(surface, solid) for surface in runs]) < min(0.0018, before)
    assert np.median([covered(mesh, solid) for mesh in lasts]) > 0.8
    assert np.median([covered(mesh, solid, 0.25) for mesh in lasts]) < 0.8
    assert np.median([mesh.variance.mean() for mesh in lasts]) < first.variance.mean()


def test_what_was_seen_keeps_its_detail_and_variance():
    surface = seen(view_of(BALL | sim.sphere(0.008).at(*RADIUS * EYE)))
    fine = surface.mesh()
    front = fine.vertices @ EYE > 0.5 * RADIUS
    found = surface.query(fine.vertices[front], closed=True)
    assert np.percentile(np.abs(found.distance), 95) < 0.0002
    assert np.median(found.variance) == pytest.approx(np.median(fine.variance[front]), rel=0.3)


def test_the_shape_stays_out_of_space_that_was_seen_or_swept():
    surface, path = seen(ball_view()), np.linspace(-0.15 * EYE, 0 * EYE, 60)
    assert surface.query(path[-1:], closed=True).distance[0] < 0
    surface.add_free_space(path, 0.01)
    assert surface.query(path, closed=True).distance.min() > 0.008
    offsets = surface.mesh(closed=True).vertices - POSE[:3, 3]
    sines = np.linalg.norm(np.cross(offsets, EYE), axis=1) / np.linalg.norm(offsets, axis=1)
    assert sines.max() * 0.45 < RADIUS + 1.5 * RESOLUTION


@pytest.mark.parametrize("elevation", [0.3, 0.8, 1.4])
def test_a_bowl_seen_once_does_not_balloon(elevation):
    bowl = sim.bowl()
    surface = seen(view_of(bowl, sim.look_from(0, 0.45, elevation)))
    assert bowl.distance(surface.mesh(closed=True).vertices).mean() < 0.0015


def test_a_contact_on_a_handle_does_not_spoil_the_wall():
    mug = sim.mug()
    surface = seen(view_of(mug))
    before, touch = error(surface, mug), sim.Finger().move(mug, (-0.002, 0.1, 0), (0, -1, 0))
    surface.add_contacts([touch.point], [touch.normal])
    assert error(surface, mug) < before


def test_closed_queries_know_the_inside_and_that_it_was_not_observed():
    surface = explore(seen(ball_view()), BALL, 10)
    found = surface.query([-0.03 * EYE, 0.1 * EYE], closed=True)
    np.testing.assert_allclose(found.distance, [-0.02, 0.05], atol=0.002)
    assert found.gradient @ EYE == pytest.approx([-1, 1], abs=0.1)
    assert found.observed.tolist() == [False, True]


def test_closed_labels_lie_on_outside_and_inside():
    points, labels = explore(seen(ball_view()), BALL, 5).labels(closed=True)
    distance = BALL.distance(points)
    assert distance[labels == -1].max() < 0 < distance[labels == 1].min() + 0.001
    assert np.abs(distance[labels == 0]).max() < RESOLUTION / 2


@pytest.mark.parametrize("lowest", [0.005, -0.1], ids=["cropped away", "in the data"])
def test_the_shape_stands_on_the_table_and_is_touched_from_above_it(lowest):
    surface = seen(table_view(), [[-0.15, -0.15, lowest], [0.15, 0.15, 0.2]])
    mesh, touches = surface.mesh(closed=True), surface.next_touches(8, finger_radius=0.005)
    assert is_watertight(mesh.triangles)
    assert mesh.vertices[:, 2].min() > max(lowest, -0.003) - RESOLUTION
    assert surface.query([[0, 0, 0.04]], closed=True).distance[0] < 0
    assert len(touches.points) == 8
    assert (touches.normals[:, 2] >= 0).all() and touches.points[:, 2].min() > 0.004


def test_touches_are_spread_over_the_unseen_side():
    points, normals = seen(ball_view()).next_touches(5)
    apart = np.linalg.norm(points[:, None] - points, axis=2)[np.triu_indices(5, 1)]
    assert apart.min() > 0.015 and (points @ EYE < 0).all()
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1)
    assert ((normals * points).sum(1) > 0).all()


def test_a_way_on_which_the_finger_was_stopped_short_is_not_offered_again():
    surface = seen(ball_view())
    (point,), (normal,) = surface.next_touches(1)
    surface.add_free_space(point + np.linspace(0.1, 0.02, 40)[:, None] * normal)
    (again,), (way,) = surface.next_touches(1)
    assert np.linalg.norm(again - point) > RESOLUTION or way @ normal < 0.9


def test_a_mug_on_a_table_has_a_wall_a_floor_and_a_hollow():
    mug = tabletop().solid
    view = sim.Camera(noise=0.5).render(mug, sim.look_from(0, 0.4, 0.7, (0, 0, 0.04)), sim.table())
    surface = seen(view, [[-0.1, -0.1, -0.05], [0.1, 0.1, 0.2]])
    wall, floor, hollow = surface.query([[-0.0375, 0, 0.02], [0, 0, 0.001], [0, 0, 0.03]], True)[0]
    assert wall < 0.002 and floor < 0 and hollow > 0.02


def test_a_finger_is_not_sent_through_what_was_seen():
    mug = sim.mug()
    surface = seen(view_of(mug))
    points, normals = surface.next_touches(30, finger_radius=0.004)
    shafts = points[:, None] + np.linspace(0.012, 0.2, 100)[:, None] * normals[:, None]
    assert len(points) == 30 and np.abs(surface.query(shafts.reshape(-1, 3)).distance).min() > 0.001


@pytest.mark.parametrize("solid", [BALL, sim.bowl()], ids=["ball", "bowl"])
@pytest.mark.parametrize("sigmas", [0, 2])
def test_the_hull_is_light_and_holds_the_grown_shape(solid, sigmas):
    surface = seen(view_of(solid))
    mesh, (vertices, triangles) = surface.mesh(closed=True), surface.hull(sigmas, 3000)
    assert 1500 < len(triangles) <= 3000 and is_watertight(triangles)
    normals = unit(vertex_areas(mesh.vertices, mesh.triangles))
    grown = mesh.vertices + sigmas * np.sqrt(mesh.variance)[:, None] * normals
    outside = MeshDistance(Mesh(vertices, triangles, np.zeros(len(vertices))))(grown).distance
    assert np.percentile(outside, 99) < RESOLUTION / 2 and np.median(outside) > -0.005


def test_a_ball_far_larger_than_the_object_carves_it_too():
    surface = seen(ball_view())
    surface.add_free_space([-1.01 * EYE], 1.0)
    assert (surface.mesh(closed=True).vertices @ EYE).min() > -0.01 - RESOLUTION


def test_a_room_closes_within_the_lattice_limit():
    room, surface = sim.room(), gpis.Surface(0.02)
    for azimuth in (0, 2, 4):
        pose = sim.look_at((0, 0, 1.2), (np.cos(azimuth), np.sin(azimuth), 1))
        see(surface, sim.Camera(320, 240, 0.3).render(room, pose))
    mesh = surface.mesh(closed=True)
    assert is_watertight(mesh.triangles) and len(mesh.triangles) < 1_000_000
    assert surface.query([[0.3, 0, 1.15]], closed=True).distance[0] > 0.3


def test_a_shape_far_from_the_origin_is_as_good():
    far, view = np.array([1e6, -1e6, 300]), ball_view()
    surface = gpis.Surface(RESOLUTION, BOUNDS + far)
    surface.add_depth(view.depth, view.camera_matrix, sim.pose(far) @ POSE)
    surface.add_contacts(far + RADIUS * directions(30), directions(30))
    assert np.abs(BALL.distance(surface.mesh(closed=True).vertices - far)).mean() < 0.0005


def test_an_empty_surface_has_nothing_to_close_or_touch():
    surface = gpis.Surface(RESOLUTION)
    surface.add_free_space([[0, 0, 0]])
    assert len(surface.mesh(closed=True).triangles) == len(surface.hull()[1]) == 0
    assert surface.next_touches(3).points.shape == (0, 3)


@pytest.mark.parametrize("with_normals", [True, False])
@pytest.mark.parametrize("spans", [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1), (30, 30, 30)])
@pytest.mark.parametrize("count", [1, 2, 40])
def test_any_contacts_give_a_watertight_shape_through_them(count, spans, with_normals):
    points = np.random.default_rng(count).uniform(-0.04, 0.04, (count, 3)) * spans
    surface = gpis.Surface(RESOLUTION)
    surface.add_contacts(points, np.tile([0, 0, 1], (count, 1)) if with_normals else None, 0.0005)
    mesh = surface.mesh(closed=True)
    assert is_watertight(mesh.triangles) and (mesh.variance > 0).all()
    assert np.median(np.abs(surface.query(points, closed=True).distance)) < RESOLUTION / 2 * max(
        *spans, 1
    )
    assert np.isfinite(surface.next_touches(2).normals).all() and is_watertight(surface.hull()[1])
