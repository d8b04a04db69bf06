"""Keeping a box that was cleared empty, when the frames from before are fused again."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.pinhole import unproject
from vfc_gpis_ros.geometry.poses import inverse, move
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, row
from vfc_gpis_ros.pipelines.surface.scans import Scan, cloud_scan, depth_scan


class Box(NamedTuple):
    corners: Array  # (2, 3)
    map_from_box: Pose

    def unmask(self, scan: Scan, map_from_sensor: Pose) -> None:
        """Take out of the scan's mask the returns that this pose puts inside."""
        box = (
            np.ascontiguousarray(self.corners, float),
            inverse(self.map_from_box) @ map_from_sensor,
        )
        if scan.camera is None:
            _unmask_cloud(scan.data, *box, scan.mask)
        else:
            _unmask_depth(scan.data, scan.camera, *box, scan.mask)


def warm_up() -> None:
    box, limits = Box(np.zeros((2, 3)), np.eye(4)), (np.eye(4), 0.0, 1.0)
    box.unmask(depth_scan(np.ones((2, 2), np.float32), np.eye(3), *limits), np.eye(4))
    box.unmask(cloud_scan(np.eye(3), 1, *limits), np.eye(4))


@inline
def _is_outside(point: Vector, corners: Array) -> bool:
    outside = False
    for axis in range(3):
        outside |= (point[axis] < corners[0, axis]) | (point[axis] > corners[1, axis])
    return outside


@kernel
def _unmask_cloud(points: Points, corners: Array, pose: Pose, mask: Array) -> None:
    for n in range(len(points)):
        mask[n] &= _is_outside(move(pose, row(points, n)), corners)


@kernel
def _unmask_depth(
    depth: DepthImage, camera: CameraMatrix, corners: Array, pose: Pose, mask: Array
) -> None:
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            point = unproject(camera, u, v, float(depth[v, u]))
            mask[v, u] &= _is_outside(move(pose, point), corners)
