"""A stereo camera's errors, and frames that disagree."""

from dataclasses import replace

import numpy as np
import pytest
from meshes import area, fused

from vfc_gpis_ros import sim

TABLE, BOX = sim.table(), sim.box().at(0, 0, 0.05)
ABOVE = sim.look_at((0.001, 0, 0.5))
both_inputs = pytest.mark.parametrize("as_clouds", [False, True])


def stereo_views(solid, poses):
    camera = sim.StereoCamera()
    return [camera.render(solid, pose) for pose in poses]


def in_the_middle(points):
    return abs(points[:, :2]).max(axis=1) < 0.1


def sigmas_off(mesh, solid):
    return (abs(solid.distance(mesh.vertices)) / np.sqrt(mesh.variance))[
        in_the_middle(mesh.vertices)
    ]


@both_inputs
@pytest.mark.parametrize(
    "places, repeats", [(1, 1), (1, 20), (8, 1)], ids=["one", "still", "moving"]
)
def test_a_stereo_cameras_sigma_is_true(places, repeats, as_clouds):
    poses = repeats * [sim.look_from(0.8 * place, 0.5, 0.7) for place in range(places)]
    off = sigmas_off(
        fused(stereo_views(TABLE | BOX, poses), as_clouds=as_clouds).mesh(), TABLE | BOX
    )
    assert np.mean(off < 2) > 0.88 and np.mean(off < 0.5) < 0.85


def test_a_new_viewpoint_lowers_the_sigma_and_a_repeated_one_does_not():
    def sigma(poses):
        mesh = fused(stereo_views(TABLE, poses)).mesh()
        return np.sqrt(np.median(mesh.variance[in_the_middle(mesh.vertices)]))

    moving = [sim.pose((0.02 * step, 0, 0)) @ ABOVE for step in range(-4, 4)]
    assert sigma(moving) < 0.8 * sigma(8 * [ABOVE]) > 0.6 * sigma([ABOVE])


def test_widened_edges_leave_no_fringe():
    poses = [sim.look_from(0.5 * place, 0.6, 0.6) for place in range(12)]
    mesh = fused(stereo_views(TABLE | BOX, poses)).mesh()
    fringe = area(
        mesh, lambda points: in_the_middle(points) & ((TABLE | BOX).distance(points) > 0.002)
    )
    assert fringe < 1e-4


@both_inputs
def test_frames_that_disagree_by_several_cells_make_one_surface(as_clouds):
    rng, camera = np.random.default_rng(0), sim.Camera(320, 240)
    views = [camera.render(TABLE, ABOVE) for _ in range(30)]
    moved = [sim.pose((0, 0, rng.normal(0, 0.005))) @ ABOVE for _ in views]
    views = [replace(view, world_from_camera=pose) for view, pose in zip(views, moved, strict=True)]
    mesh = fused(views, 0.0025, as_clouds=as_clouds).mesh()
    assert area(mesh, in_the_middle) == pytest.approx(0.04, rel=0.05)
    assert abs(mesh.vertices[in_the_middle(mesh.vertices), 2]).mean() < 0.002


def test_many_far_views_do_not_spoil_a_near_one():
    def error(surface):
        vertices = surface.mesh().vertices
        return abs(vertices[abs(vertices[:, :2]).max(axis=1) < 0.08, 2]).mean()

    surface = fused(stereo_views(TABLE, [sim.look_at((0.001, 0, 0.3))]), 0.004)
    far = stereo_views(TABLE, 4 * [sim.look_at((0.001, 0, 1.5))])
    assert error(fused(25 * far, surface=surface)) < 0.0005  # a tenth of theirs


def test_a_removed_object_goes_within_half_a_second_of_stereo_frames():
    def on_box(surface):
        return area(surface.mesh(), lambda points: in_the_middle(points) & (points[:, 2] > 0.015))

    pose = sim.look_from(0.4, 0.5, 0.6)
    surface = fused(10 * stereo_views(TABLE | BOX, 4 * [pose]), 0.004)
    before = on_box(surface)
    fused(stereo_views(TABLE, 15 * [pose]), surface=surface)
    assert on_box(surface) < 0.01 * before and before > 0.01
    assert surface.query([(0, 0, 0.07)]).distance[0] > 0.04
