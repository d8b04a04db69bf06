import numpy as np
import pytest
from meshes import area, fused

from vfc_gpis_ros import sim

BOX, TABLE, POSE = sim.box().at(0, 0, 0.05), sim.table(), sim.look_from(0.4, 0.5, 0.6)
both_inputs = pytest.mark.parametrize("as_clouds", [False, True])


def frames(solid, count):
    camera = sim.Camera(160, 120, seed=count)
    return [camera.render(solid, POSE) for _ in range(count)]


def on_box(surface):
    return area(
        surface.mesh(), lambda points: (BOX.distance(points) < 0.01) & (points[:, 2] > 0.015)
    )


@both_inputs
def test_a_removed_object_goes_within_five_frames_however_long_it_stood(as_clouds):
    surface = fused(frames(BOX | TABLE, 80), 0.006, as_clouds=as_clouds)
    before = on_box(surface)
    assert before > 0.01
    assert on_box(fused(frames(TABLE, 1), surface=surface, as_clouds=as_clouds)) > 0.9 * before
    assert on_box(fused(frames(TABLE, 4), surface=surface, as_clouds=as_clouds)) < 0.01 * before


@both_inputs
def test_what_is_hidden_or_out_of_view_stays(as_clouds):
    surface = fused(frames(BOX | TABLE, 5), 0.006, as_clouds=as_clouds)
    before = on_box(surface)
    screen = sim.sphere(0.1).at(*0.55 * POSE[:3, 3])
    away = sim.Camera(160, 120).render(TABLE, sim.look_at(POSE[:3, 3], (0.6, -0.4, 0)))
    fused(frames(screen | BOX | TABLE, 10) + 10 * [away], surface=surface, as_clouds=as_clouds)
    assert on_box(surface) > 0.98 * before


def test_masked_pixels_remove_what_they_see_through_and_add_nothing():
    surface = fused(frames(BOX, 5), 0.006)
    fused(frames(TABLE, 5), surface=surface, mask=np.zeros((120, 160), bool))
    assert on_box(surface) < 1e-4
    assert area(surface.mesh(), lambda points: BOX.distance(points) > 0.01) == 0


def test_clearing_a_turned_box_removes_that_and_no_more():
    surface = fused(frames(TABLE, 2), 0.006)
    before = area(surface.mesh())
    surface.clear([[-0.1, -0.04, -1], [0.1, 0.04, 1]], sim.pose((0.02, 0, 0), (0, 0, 0.8)))
    assert before - area(surface.mesh()) == pytest.approx(0.2 * 0.08, rel=0.15)
