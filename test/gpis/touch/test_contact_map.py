"""Contacts and swept paths, and how they are squared with the camera."""

import numpy as np
import pytest
from touching import (
    BALL,
    BOUNDS,
    EYE,
    RADIUS,
    RESOLUTION,
    ball_view,
    directions,
    empty_view,
    error,
    is_watertight,
    see,
    seen,
    view_of,
    volume,
)

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.gpis.touch.records import BALL as BALL_RECORD
from vfc_gpis_ros.gpis.touch.records import MOST_BALLS, merged_balls

AROUND = directions(60)
UP = np.array([[0.0, 0, 1]])


def felt_ball(surface=None):
    surface = surface or gpis.Surface(RESOLUTION, BOUNDS)
    surface.add_contacts(RADIUS * AROUND, AROUND)
    return surface


def one_contact():
    surface = gpis.Surface(RESOLUTION)
    surface.add_contacts(0 * UP, UP)
    return surface


def contact_count(surface):
    return len(surface.contacts().points)


def test_a_contact_is_observed_surface():
    found = felt_ball().query(RADIUS * AROUND)
    assert found.observed.all() and np.abs(found.distance).max() < 0.0003


@pytest.mark.parametrize("normals", [AROUND, None], ids=["normals", "no normals"])
def test_touch_alone_gives_the_shape(normals):
    surface = gpis.Surface(RESOLUTION)
    surface.add_contacts(RADIUS * AROUND, normals)
    assert error(surface, BALL) < 0.0005
    assert volume(*surface.mesh(closed=True)[:2]) == pytest.approx(4.189 * RADIUS**3, rel=0.03)


def test_the_noise_of_bare_contacts_is_estimated():
    rays, surface = directions(90), gpis.Surface(RESOLUTION)
    surface.add_contacts(rays * np.random.default_rng(1).normal(RADIUS, 0.004, (90, 1)))
    assert error(surface, BALL) < 0.0016
    assert 0.0015 < np.median(np.sqrt(surface.mesh(closed=True).variance)) < 0.012


def test_contacts_without_normals_complete_a_view():
    surface = seen(ball_view())
    surface.add_contacts(RADIUS * AROUND[AROUND @ EYE < 0])
    assert error(surface, BALL) < 0.0006


@pytest.mark.parametrize("name", ["icub_cleaner", "icub_lego"])
def test_real_contacts_close_and_predict_those_left_out(shared_data, name):
    points = np.loadtxt(shared_data / "touch" / name / "contacts.csv", delimiter=",", skiprows=1)
    left_out, surface = np.arange(len(points)) % 5 == 0, gpis.Surface(RESOLUTION)
    surface.add_contacts(points[~left_out])
    assert is_watertight(surface.mesh(closed=True).triangles)
    assert np.median(np.abs(surface.query(points[left_out], closed=True).distance)) < 0.01


def test_a_stream_of_contacts_and_paths_merges():
    surface, rng = gpis.Surface(RESOLUTION), np.random.default_rng(0)
    for jitter in rng.normal(0, 0.0003, (3000, 1, 3)):
        surface.add_contacts(jitter, UP)
        surface.add_free_space(jitter + 0.02 * UP, 0.005)
    assert len(surface.labels().points) <= 40
    assert abs(surface.query(0 * UP).distance[0]) < 0.0003


def test_only_the_newest_paths_are_kept():
    balls = np.zeros(MOST_BALLS + 10, BALL_RECORD)
    balls["time"] = balls["point"][:, 0] = np.arange(len(balls))
    assert merged_balls(balls, RESOLUTION)["time"].min() == 10


@pytest.mark.parametrize("offset", [-0.003, 0.003])
@pytest.mark.parametrize("closed", [False, True])
def test_a_contact_outweighs_the_camera(offset, closed):
    surface, contact = see(seen(ball_view()), ball_view(), 10), [(RADIUS + offset) * EYE]
    surface.add_contacts(contact, [EYE])
    assert abs(see(surface, ball_view(), 10).query(contact, closed).distance[0]) < 0.001


@pytest.mark.parametrize("frames_first", [0, 3])
def test_a_glass_that_the_camera_sees_through_stays(frames_first):
    surface = felt_ball(see(gpis.Surface(RESOLUTION, BOUNDS), empty_view(), frames_first))
    assert error(see(surface, empty_view(), 15), BALL) < 0.0005


def test_a_glass_stays_when_the_thing_beside_it_is_taken():
    beside = view_of(sim.sphere(0.03).at(0, 0.1, 0))
    surface = see(see(felt_ball(seen(beside)), beside, 6), empty_view(), 15)
    assert error(surface, BALL) < 0.0005


@pytest.mark.parametrize("touch_first", [False, True])
def test_a_picked_object_leaves_no_ghost(touch_first):
    surface = see(felt_ball(), ball_view()) if touch_first else felt_ball(seen(ball_view()))
    assert contact_count(see(surface, ball_view(), 8)) >= 58
    assert len(see(surface, empty_view(), 15).mesh(closed=True).triangles) == 0
    assert surface.is_empty


def test_contacts_stay_while_something_hides_the_object():
    surface = see(felt_ball(seen(ball_view())), view_of(sim.sphere(0.06).at(*0.25 * EYE)), 15)
    assert contact_count(see(surface, ball_view(), 6)) >= 58


@pytest.mark.parametrize("radius", [0, 0.005])
@pytest.mark.parametrize("phase", [0, 0.001, 0.0025])
def test_a_finger_that_sweeps_through_a_contact_removes_it(radius, phase):
    surface = one_contact()
    surface.add_free_space((np.arange(-0.03, 0.03, 0.005)[:, None] + phase) * UP, radius)
    assert contact_count(surface) == 0


@pytest.mark.parametrize("radius", [0, 0.005])
@pytest.mark.parametrize("side", ["own", "other side of a thin wall"])
def test_a_finger_that_stops_at_a_contact_leaves_it(radius, side):
    surface, gaps = one_contact(), radius + np.arange(-0.0005, 0.05, 0.002)[:, None]
    surface.add_free_space(gaps * UP if side == "own" else -(gaps + 0.002) * UP, radius)
    assert contact_count(surface) == 1


def test_a_contact_on_an_old_path_holds():
    surface = gpis.Surface(RESOLUTION)
    surface.add_free_space(np.arange(-0.03, 0.03, 0.002)[:, None] * UP, 0.005)
    surface.add_contacts(0 * UP, UP)
    assert abs(surface.query(0 * UP, closed=True).distance[0]) < 0.0005


def test_an_object_put_on_an_old_path_has_no_tunnel():
    surface = gpis.Surface(RESOLUTION, BOUNDS)
    surface.add_free_space(np.linspace(0.1 * EYE, -0.1 * EYE, 100), 0.008)
    assert see(surface, ball_view()).query([0.02 * EYE], closed=True).distance[0] < -0.015


def test_a_finger_erases_the_seen_surface_that_it_goes_through():
    surface = seen(ball_view())
    surface.add_free_space(np.linspace(0.1 * EYE, 0 * EYE, 50), 0.012)
    assert np.linalg.norm(surface.mesh().vertices - RADIUS * EYE, axis=1).min() > 0.006


def test_a_path_behind_the_seen_surface_is_observed_and_outside():
    surface, behind = seen(ball_view()), [-0.1 * EYE]
    before = surface.query(behind)
    surface.add_free_space(behind, 0.005)
    after = surface.query(behind)
    assert not before.observed[0] and after.observed[0]
    assert after.distance[0] > 0 and after.variance[0] < before.variance[0] / 2


@pytest.mark.parametrize("turn", [0, 0.7])
def test_clear_forgets_contacts_and_surface_in_its_box_alone(turn):
    surface, pose = felt_ball(seen(ball_view())), sim.pose((0, 0, 0), (0, 0, turn))
    surface.clear([[-1, 0, -1], [1, 1, 1]], pose)
    assert (surface.mesh().vertices @ pose[:3, 1]).max() < 2 * RESOLUTION
    assert contact_count(surface) == np.count_nonzero(AROUND @ pose[:3, 1] < 0)


def test_contacts_outside_the_bounds_are_left_out():
    surface = gpis.Surface(RESOLUTION, BOUNDS)
    surface.add_contacts(UP, UP)
    assert surface.is_empty


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.add_contacts([[0, 0, np.nan]]), "NaN"),
        (lambda s: s.add_contacts([[0, 0, 1e30]]), "beyond"),
        (lambda s: s.add_contacts([[0, 0, 0], [0, 0, 1e8]]), "from where the map began"),
        (lambda s: s.add_contacts([0, 0, 1]), "shape"),
        (lambda s: s.add_contacts(AROUND, UP), "1 normals for 60"),
        (lambda s: s.add_contacts(UP, UP, -1), "sigma"),
        (lambda s: s.add_free_space(UP, np.nan), "radius"),
        (lambda s: s.next_touches(-1), "count"),
        (lambda s: s.hull(-1), "sigmas"),
        (lambda s: s.confine([[0, 0, 0, 1]]), "normal"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, cause):
    surface = one_contact()
    before = surface.mesh(closed=True).vertices
    with pytest.raises(ValueError, match=cause):
        call(surface)
    np.testing.assert_array_equal(surface.mesh(closed=True).vertices, before)
