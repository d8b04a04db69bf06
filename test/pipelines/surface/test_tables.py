"""remove_plane takes a table off, and no more."""

import json

import cv2
import numpy as np
import pytest
from drivers import START, camera_info, image, tf
from lidars import cast, pixel_rays
from rig import played
from scipy.spatial import cKDTree

from vfc_gpis_ros import sim
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.pipelines.surface.pipeline import SurfacePipeline


def left_of(depths, matrix, poses):
    records = [(START, "depth/camera_info", camera_info(matrix, depths[0].shape))]
    for stamp, (depth, pose) in enumerate(zip(depths, poses, strict=True), START):
        sent = image(np.float32(depth), "32FC1", stamp)
        records += [(stamp, "/tf", tf(pose, stamp)), (stamp, "depth/image", sent)]
    rig = played(SurfacePipeline, records, resolution=0.003, remove_plane=True, max_range=1.5)
    return rig.pipeline.displays.mesh().vertices


def test_a_flat_thing_stays_on_a_table_with_a_lower_rim_and_a_pose_that_is_off():
    matrix = sim.Camera(320, 240).matrix
    floor = np.array([[-9, -9, -0.014], [9, 9, 9]])
    things = [([-0.22, -0.22, -1], [0.22, 0.22, 0]), ([-0.06, -0.04, 0], [0.06, 0.04, 0.012])]
    poses = [sim.look_from(azimuth, 0.5, 1.0) for azimuth in (0, 2)]
    depths = [cast(p, pixel_rays(matrix, (240, 320)), things, floor, 0.001)[..., 2] for p in poses]
    found = left_of(depths[:1], matrix, poses[:1])
    assert np.ptp(found[:, :2], axis=0) == pytest.approx([0.12, 0.08], abs=0.008)
    found = left_of(depths, matrix, [poses[0], sim.pose((0, 0, 0.007)) @ poses[1]])
    assert np.ptp(found[:, :2], axis=0) == pytest.approx([0.12, 0.08], abs=0.012)


@pytest.mark.parametrize(
    ("scene", "thing", "table"),
    [
        ("uoc_marker", np.s_[135:220, 450:490], np.s_[330:450, 20:380]),
        ("uoc_demo0", np.s_[330:420, 180:290], np.s_[100:260, 50:140]),
    ],
    ids=["a lying marker", "low in a bowl"],
)
def test_on_real_tables(shared_data, scene, thing, table):
    folder = shared_data / "tabletops" / scene
    stated = json.loads((folder / "scene.json").read_text())
    depth = cv2.imread(str(folder / "depth.png"), cv2.IMREAD_UNCHANGED) * stated["depth_unit"]
    matrix, pose = np.array(stated["camera"]), np.array(stated["world_from_camera"])
    points = transform(pose, pixel_rays(matrix, depth.shape) * depth[..., None])
    low, bare = points[thing][depth[thing] > 0], points[table][depth[table] > 0]
    low, left = (
        low[(low[:, 2] > 0.012) & (low[:, 2] < 0.02)],
        cKDTree(left_of([depth], matrix, [pose])),
    )
    assert len(low) > 100 and np.mean(left.query(low)[0] < 0.004) > 0.9
    assert left.query(bare)[0].min() > 0.01
