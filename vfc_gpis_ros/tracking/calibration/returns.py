"""An even sample of a frame's returns, from a depth image or a cloud alike."""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points
from vfc_gpis_ros.geometry.pinhole import unproject
from vfc_gpis_ros.geometry.sampling import GOLDEN, scattered
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.vectors import row, set_row


class Returns(NamedTuple):
    data: Array  # (H, W) float32 depth, or (N, 3) float64 points in the sensor's frame
    camera: CameraMatrix | None
    mask: Array  # (H, W) or (N,) bool: the returns to use

    def sample(self, count: int) -> Points:
        """About `count` of them, or all, in the sensor's frame."""
        stride = max(np.count_nonzero(self.mask) / count, 1.0)
        if self.camera is None:
            return _sample_cloud(self.data, self.mask, stride)
        return _sample_depth(self.data, self.camera, self.mask, round(math.sqrt(stride)))


@kernel
def _sample_depth(depth: DepthImage, camera: CameraMatrix, mask: Array, stride: int) -> Points:
    height, width = depth.shape
    points, count = np.empty(((height // stride + 1) * (width // stride + 1), 3)), 0
    for v in range(0, height, stride):
        for u in range(v // stride % stride, width, stride):  # out of step with any grid of gaps
            if mask[v, u]:
                set_row(points, count, unproject(camera, u, v, float(depth[v, u])))
                count += 1
    return points[:count]


@kernel
def _sample_cloud(cloud: Points, mask: Array, stride: float) -> Points:
    points, count = np.empty((int(len(cloud) / stride), 3)), 0
    for run in range(len(points)):
        index = min(int((run + scattered(run, GOLDEN)) * stride), len(cloud) - 1)
        if mask[index]:
            set_row(points, count, row(cloud, index))
            count += 1
    return points[:count]
