"""The surface's surfels against the depth image."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.noise import DepthNoise, tolerance
from vfc_gpis_ros.geometry.pinhole import depth_at, inside, project
from vfc_gpis_ros.geometry.poses import move, rotate
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, dot, row, set_row
from vfc_gpis_ros.tracking.alignment.residuals import Rows, blank, first, put

FAR_BEHIND = 0.8  # the measured depth over a surfel's
NORMAL_REACH = 3  # pixels


@kernel
def facing(
    points: Points,
    normals: Points,
    pose: Pose,
    depth: DepthImage,
    camera: CameraMatrix,
    noise: DepthNoise,
    in_scene: bool,
) -> Array:
    """The indices of the surfels in the image that face the camera.

    In a scene, those far behind what the camera sees are in another room, and are left out.
    """
    chosen, count = np.empty(len(points), np.int64), 0
    for n in range(len(points)):
        point, normal = move(pose, row(points, n)), rotate(pose, row(normals, n))
        u, v = project(camera, point)
        if not (inside(depth, u, v, 0) and _incidence(point, normal) > noise.least_facing):
            continue
        if not in_scene or depth[int(v), int(u)] > FAR_BEHIND * point[2]:
            chosen[count] = n
            count += 1
    return chosen[:count]


@kernel
def shape_rows(
    points: Points,
    normals: Points,
    variance: Array,
    pose: Pose,
    depth: DepthImage,
    camera: CameraMatrix,
    noise: DepthNoise,
    slack: float,
) -> tuple[Rows, int]:
    """Each surfel's plane should hold the point measured on its ray, within `slack` tolerances.

    Also gives the number of surfels that the camera sees through.
    """
    rows, count, seen_through = blank(len(points)), 0, 0
    for n in range(len(points)):
        point, normal = move(pose, row(points, n)), rotate(pose, row(normals, n))
        u, v = project(camera, point)
        behind = depth_at(depth, camera, noise, u, v) - point[2]
        residual, limit = dot(normal, point) * behind / point[2], slack * tolerance(noise, point[2])
        if abs(residual) < limit and abs(behind) < 2 * limit:
            sigma = noise.sigma_share * tolerance(noise, point[2]) * _incidence(point, normal)
            put(rows, count, point, normal, residual, math.sqrt(variance[n] + sigma * sigma))
            count += 1
        elif behind > 0:
            seen_through += 1
    return first(rows, count), seen_through


@kernel
def measured_normals(
    points: Points, depth: DepthImage, camera: CameraMatrix, noise: DepthNoise
) -> Points:
    """The depth image's own normal where it shows each point; zero near an edge."""
    normals, reach = np.zeros((len(points), 3)), float(NORMAL_REACH)
    for n in range(len(points)):
        u, v = project(camera, row(points, n))
        across = depth_at(depth, camera, noise, u + reach, v) - depth_at(
            depth, camera, noise, u - reach, v
        )
        down = depth_at(depth, camera, noise, u, v + reach) - depth_at(
            depth, camera, noise, u, v - reach
        )
        if not math.isnan(across + down):
            x, y = camera[0, 0] * across, camera[1, 1] * down
            z = -2 * reach * points[n, 2] - (u - camera[0, 2]) * across - (v - camera[1, 2]) * down
            scale = 1 / math.sqrt(x * x + y * y + z * z)
            set_row(normals, n, (scale * x, scale * y, scale * z))
    return normals


@inline
def _incidence(point: Vector, normal: Vector) -> float:
    return -dot(point, normal) / math.sqrt(dot(point, point))
