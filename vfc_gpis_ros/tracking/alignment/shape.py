"""A keyframe's surfels against the depth image."""

import math

import numpy as np

from vfc_gpis_ros.arrays import CameraMatrix, DepthImage, Points
from vfc_gpis_ros.geometry.noise import DepthNoise, tolerance
from vfc_gpis_ros.geometry.pinhole import depth_at, inside, project
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, dot, row, set_row
from vfc_gpis_ros.tracking.alignment.residuals import Rows, blank, first, put

FAR_BEHIND = 0.8  # the measured depth over a surfel's
NORMAL_REACH = 0.8  # tolerances: over less, a normal's noise would pass for relief
LATERAL_SIGMA = 0.3  # pixels: how far across its ray a measurement may lie


@kernel
def shape_rows(
    points: Points,
    normals: Points,
    depth: DepthImage,
    camera: CameraMatrix,
    noise: DepthNoise,
    slack: float,
) -> tuple[Rows, int, int, int]:
    """Each surfel's plane should hold the point measured on its ray, within `slack` tolerances.

    Also counts, of the other surfels that face the camera from within the image, those that it
    sees through, those that it fails to see, and those with no return or far behind another thing.
    """
    rows, count, seen_through, unseen, hidden = blank(len(points)), 0, 0, 0, 0
    for n in range(len(points)):
        point, normal = row(points, n), row(normals, n)
        (u, v), facing = project(camera, point), _incidence(point, normal)
        if not (inside(depth, u, v, 0) and facing > noise.least_facing):
            continue
        behind = depth_at(depth, camera, noise, u, v) - point[2]
        residual, limit = dot(normal, point) * behind / point[2], slack * tolerance(noise, point[2])
        if abs(residual) < limit and abs(behind) < 2 * limit:
            axial = noise.sigma_share * tolerance(noise, point[2]) * facing
            lateral = LATERAL_SIGMA * point[2] / camera[0, 0]
            sigma = math.sqrt(axial**2 + lateral**2 * (1 - facing**2))
            put(rows, count, n, point, normal, residual, sigma)
            count += 1
        elif behind > 0:
            seen_through += 1
        elif depth[int(v), int(u)] > FAR_BEHIND * point[2]:
            unseen += 1
        else:
            hidden += 1
    return first(rows, count), seen_through, unseen, hidden


@kernel
def measured_normals(
    points: Points, depth: DepthImage, camera: CameraMatrix, noise: DepthNoise
) -> Points:
    """The depth image's own normal where it shows each point; zero near an edge."""
    normals = np.zeros((len(points), 3))
    for n in range(len(points)):
        (u, v), z = project(camera, row(points, n)), points[n, 2]
        reach = max(NORMAL_REACH * tolerance(noise, z) * camera[0, 0] / z, 2.0)
        across = down = bend = 0.0
        for x, y in ((-reach, -reach), (reach, -reach), (-reach, reach), (reach, reach)):
            step = depth_at(depth, camera, noise, u + x, v + y) - z
            across, down, bend = across + step / x / 4, down + step / y / 4, bend + step / 4
        if abs(bend) < tolerance(noise, z):
            x, y = camera[0, 0] * across, camera[1, 1] * down
            z = -z - (u - camera[0, 2]) * across - (v - camera[1, 2]) * down
            scale = 1 / math.sqrt(x * x + y * y + z * z)
            set_row(normals, n, (scale * x, scale * y, scale * z))
    return normals


@inline
def _incidence(point: Vector, normal: Vector) -> float:
    return -dot(point, normal) / math.sqrt(dot(point, point))
