"""Between the depth camera and the colour camera, whose pose in the other's frame is given."""

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.noise import DepthNoise
from vfc_gpis_ros.geometry.pinhole import depth_at, inside, project, unproject
from vfc_gpis_ros.geometry.poses import move
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.vectors import set_row

OVERLAP = 0.05  # pixels that a footprint is widened by, which leaves no cracks


@kernel
def lift_pixels(
    depth: DepthImage, camera: CameraMatrix, noise: DepthNoise, pose: Pose, pixels: Array
) -> Points:
    """The points at (N, 2) pixels, moved by the pose; NaN on edges and without depth."""
    points = np.empty((len(pixels), 3))
    for n in range(len(pixels)):
        u, v = pixels[n, 0], pixels[n, 1]
        set_row(
            points, n, move(pose, unproject(camera, u, v, depth_at(depth, camera, noise, u, v)))
        )
    return points


@kernel
def register(
    depth: DepthImage, camera: CameraMatrix, pose: Pose, other: CameraMatrix, seen: DepthImage
) -> None:
    """Draw each depth pixel's footprint into the other camera's image, the nearest on top."""
    reach = 0.5 * other[0, 0] / camera[0, 0] + OVERLAP
    right, bottom = seen.shape[1] - 1, seen.shape[0] - 1
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            if not depth[y, x] > 0:
                continue
            point = move(pose, unproject(camera, float(x), float(y), float(depth[y, x])))
            u, v = project(other, point)
            if not inside(seen, u, v, 0):
                continue
            for j in range(int(max(v - reach + 1, 0)), int(min(v + reach, bottom)) + 1):
                for i in range(int(max(u - reach + 1, 0)), int(min(u + reach, right)) + 1):
                    if seen[j, i] == 0 or point[2] < seen[j, i]:
                        seen[j, i] = point[2]
