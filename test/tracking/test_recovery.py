from dataclasses import replace

import numpy as np
import pytest

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.sim.scenes import room_tour
from vfc_gpis_ros.tracking import mapping
from vfc_gpis_ros.tracking.picking import pick_region
from vfc_gpis_ros.tracking.tracker import Tracker
from vfc_gpis_ros.tracking.view import View

EYE, TABLE = sim.look_from(0.3, 0.45), sim.table(-0.05).textured(0.02)
BOX, TWIN_SHIFT = sim.box().at(0, -0.065, 0), sim.pose((0, 0.13, 0))
SCREEN = sim.box((0.01, 0.12, 0.25)).at(0.14, -0.02, 0.05)


def follow(solid, frames):
    """Frames are (the solid's motion, what else is there, the eye). NaN means lost."""
    camera, points, errors = sim.Camera(320, 240), solid.surface_points(50), []
    for n, (motion, others, eye) in enumerate(frames):
        shown = camera.render(solid.moved(motion), eye, others)
        view = View(shown.depth, shown.camera_matrix, shown.image)
        if not n:
            tracker, first = Tracker(view, pick_region(view, shown.mask)), inverse(eye) @ motion
        elif estimate := tracker.follow(view):
            misses = transform(estimate.pose @ first - inverse(eye) @ motion, points)
            errors.append(np.linalg.norm(misses, axis=1).mean())
        else:
            errors.append(np.nan)
    return np.array(errors)


@pytest.mark.parametrize("grain", [0.01, 0])
@pytest.mark.parametrize("twin_from", [0, 2])
def test_a_hidden_box_is_not_swapped_for_its_twin(grain, twin_from):
    box = (BOX | sim.sphere(0.03).at(0.02, -0.04, 0.04)).textured(grain)
    both = TABLE | box.moved(TWIN_SHIFT)
    others = [both if twin_from == 0 else TABLE] * 2 + [both | SCREEN] * 3 + [both] * 2
    errors = follow(box, [(np.eye(4), each, EYE) for each in others])
    assert np.isnan(errors).tolist() == [False, True, True, True, False, False]
    assert np.nanmax(errors) < 0.002


def test_a_box_that_is_taken_away_is_not_swapped_for_its_twin_as_the_camera_moves():
    others, away = TABLE | BOX.moved(TWIN_SHIFT), sim.pose((0, -3, 0))
    moved = sim.pose((0, 0.1, 0)) @ EYE  # the twin now shows about where the box did
    back = sim.pose((0.02, 0.01, 0))
    frames = [(np.eye(4), EYE)] * 2 + [(away, EYE), (away, moved), (away, moved), (back, moved)]
    errors = follow(BOX, [(motion, others, eye) for motion, eye in frames])
    assert np.isnan(errors).tolist() == [False, True, True, True, False]
    assert np.nanmax(errors) < 0.002


@pytest.mark.parametrize("azimuth", [0.8, 1.6, 2.4])
def test_a_plain_mug_that_stands_still_on_a_patterned_table_is_held(azimuth):
    mug, eye = sim.mug().textured(0).at(0, 0, -0.005), sim.look_from(azimuth, 0.3)
    assert follow(mug, [(np.eye(4), TABLE, eye)] * 5).max() < 0.001


@pytest.mark.parametrize("pictured", [True, False])
def test_a_mapped_view_is_found_at_once_and_a_search_does_not_grow_with_the_map(
    pictured, monkeypatch
):
    camera, scene, aligned = sim.Camera(240, 180), room_tour(period=90), []
    for n in range(-3, 12):  # a wall and a floor alone would not fix a pose
        ball = sim.sphere(0.15 + 0.07 * (n % 3)).at(
            1.3 * np.cos(n / 3), 1.3 * np.sin(n / 3), 0.5 + 0.2 * (n * n % 5)
        )
        scene = replace(scene, solid=scene.solid | ball)

    def show(n):
        shown = scene.view(camera, n)
        return View(shown.depth, shown.camera_matrix, shown.image if pictured else None)

    tracker, eye = Tracker(show(0)), lambda n: scene.world_from_camera(2 * np.pi * n / 90)
    assert all(tracker.follow(show(n)) for n in range(1, 40))
    assert len(tracker.keyframes.all) > 10
    align = mapping.align
    monkeypatch.setattr(mapping, "align", lambda *given: aligned.append(1) or align(*given))
    for n in 4.5, 30.5, 17.5:
        aligned.clear()
        assert not tracker.follow(View(np.full((180, 240), 0.3), camera.matrix))
        estimate = tracker.follow(show(n))
        assert np.abs(estimate.pose - inverse(eye(n)) @ eye(0)).max() < 0.02
        assert len(aligned) < 12
