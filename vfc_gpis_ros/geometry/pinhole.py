"""The pinhole camera: from points to pixels and back. Pixel centres are at whole numbers."""

import math
from typing import Any

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points
from vfc_gpis_ros.geometry.noise import DepthNoise, jump
from vfc_gpis_ros.jit.kernels import inline
from vfc_gpis_ros.jit.vectors import Vector

MIN_RETURNS, MAX_LOPSIDE = 3.0, 0.5  # of the nine pixels round a point; and pixels


@inline
def project(camera: CameraMatrix, point: Vector) -> tuple[float, float]:
    """The pixel (u, v), which is NaN for a point behind the camera."""
    scale = 1.0 / point[2] if point[2] > 0 else math.nan
    return (
        camera[0, 0] * point[0] * scale + camera[0, 2],
        camera[1, 1] * point[1] * scale + camera[1, 2],
    )


def _unproject(camera: CameraMatrix, u: Any, v: Any, z: Any) -> Vector:
    return (u - camera[0, 2]) * z / camera[0, 0], (v - camera[1, 2]) * z / camera[1, 1], z


unproject = inline(_unproject)


def points_at(depth: DepthImage, camera: CameraMatrix, rows: Array, columns: Array) -> Points:
    """(..., 3): what a depth image measured at these pixels, in the camera's frame."""
    return np.stack(_unproject(camera, columns, rows, depth[rows, columns]), axis=-1)


def pixels_of(points: Points, camera: CameraMatrix) -> Array:
    """(N, 2), and NaN behind the camera."""
    rays = points @ camera.T
    return rays[:, :2] / np.where(rays[:, 2:] > 0, rays[:, 2:], np.nan)


@inline
def inside(image: Array, u: float, v: float, margin: int) -> bool:
    return margin <= u < image.shape[1] - 1 - margin and margin <= v < image.shape[0] - 1 - margin


@inline
def depth_at(
    depth: DepthImage, camera: CameraMatrix, noise: DepthNoise, u: float, v: float
) -> float:
    """The depth between pixels, averaged over 3 x 3. NaN on an edge or among missing returns."""
    if not inside(depth, u, v, 1):
        return math.nan
    left, top = int(u), int(v)
    total, weight, nearest, farthest, across, down = 0.0, 0.0, math.inf, 0.0, 0.0, 0.0
    for y in range(top - 1, top + 3):
        for x in range(left - 1, left + 3):
            z = float(depth[y, x])
            if z > 0:
                share = min(1.0, 2.0 - abs(x - u)) * min(1.0, 2.0 - abs(y - v))
                total, weight = total + share * z, weight + share
                across, down = across + share * (x - u), down + share * (y - v)
                nearest, farthest = min(nearest, z), max(farthest, z)
    # Scattered gaps do no harm, but returns on one side only would bias the mean on a slope.
    lopsided = across * across + down * down > (MAX_LOPSIDE * weight) ** 2
    if weight < MIN_RETURNS or lopsided or farthest - nearest > jump(camera, noise, nearest, 3):
        return math.nan
    return total / weight
