"""A box turns full circle before a camera whose focal length is 6% wrong, so the track drifts."""

from dataclasses import replace

import numpy as np
import pytest
from motion_rig import RGBD, Rig, stamp

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.geometry.poses import inverse, pose_matrix, transform
from vfc_gpis_ros.messages.images import read_mask
from vfc_gpis_ros.messages.tracks import pose_in, read_path
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline

EYE, BOX, TABLE, COUNT = sim.look_from(0.5, 0.4), sim.box(), sim.table(-0.05), 60
MOTIONS = [sim.pose(rotation=(0, 0, np.radians(7) * n)) for n in range(COUNT)]
POINTS = transform(inverse(EYE), BOX.surface_points(50))
TRUTH = [inverse(EYE) @ motion @ EYE for motion in MOTIONS]


@pytest.fixture(scope="module")
def turned():
    camera, zoom = sim.Camera(320, 240), np.diag([1.06, 1.06, 1])
    shots = [camera.render(BOX.moved(motion), EYE, TABLE) for motion in MOTIONS]
    shots = [replace(each, camera_matrix=each.camera_matrix @ zoom) for each in shots]
    vfc = Rig(track=True).send_mask(shots[0].mask)
    vfc.read = {"/tf", "~/mask", "~/path"}
    vfc.play(shots).pipeline.finish()
    return vfc, shots


def as_published(vfc):
    moves = [each.transforms[0].transform for each in vfc.messages("/tf")]
    parts = [(each.translation, each.rotation) for each in moves]
    return [pose_matrix((p.x, p.y, p.z), (q.x, q.y, q.z, q.w)) for p, q in parts]


def apart(pose, other):
    return np.linalg.norm(transform(pose - other, POINTS), axis=1).mean()


def test_closing_the_loop_revises_the_past_and_tf_does_not_jump(turned):
    published, path = as_published(turned[0]), read_path(turned[0].messages("~/path")[-1])
    assert list(path) == [stamp(n) for n in range(COUNT)]
    revised = [inverse(pose_in(each)) for each in path.values()]
    before, after = (np.array(list(map(apart, each, TRUTH))) for each in (published, revised))
    late = slice(40, 48)  # in the last quarter of the turn, just before it meets the start
    assert before[late].min() > 0.004
    assert after[late].mean() < before[late].mean() / 2
    assert before[52] < 0.001
    errors = [inverse(truth) @ pose for truth, pose in zip(TRUTH, published, strict=True)]
    assert max(map(apart, errors, errors[1:])) < 0.002


def test_the_surface_is_fused_again_at_the_revised_poses(turned):
    """It is then the surface that those poses give from the start, and not that of TF's."""
    vfc, shots = turned
    paths, expected = vfc.messages("~/path"), gpis.Surface(0.003)
    rig = Rig(RGBD[:2], SurfacePipeline, tracked=True, world_frame="tracked", resolution=0.003)
    rig.read = set()
    sent = zip(shots, vfc.messages("/tf"), vfc.messages("~/mask"), paths[-1].poses, strict=True)
    for number, (shot, link, mask, revised) in enumerate(sent):
        rig.show(number, shot)
        rig.send("/tf", link)
        rig.send("mask", mask)
        expected.add_depth(shot.depth, shot.camera_matrix, pose_in(revised), read_mask(mask))

    def misfit():
        vertices = rig.pipeline.workspace.surface.mesh().vertices
        return np.quantile(np.abs(expected.query(vertices).distance), 0.9)

    assert misfit() > 0.001
    rig.send("vfc/path", paths[-1])
    assert misfit() < 0.0003
