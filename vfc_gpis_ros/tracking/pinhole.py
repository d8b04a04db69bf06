"""Moving, projecting and lifting single points, for compiled code."""

import math
from typing import TypeVar

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Pose
from vfc_gpis_ros.compiled import inline
from vfc_gpis_ros.vectors import Vector, dot, row

Depths = TypeVar("Depths", float, Array)

STEEPEST = 5.0  # depth over lateral distance; a sensor sees no surface steeper than this
MIN_RETURNS, MAX_LOPSIDE = 3.0, 0.5  # of the nine pixels round a point; and pixels
SMALLEST_JUMP = 0.015  # of the depth; a smaller step between neighbours may be noise


@inline
def rotate(pose: Pose, v: Vector) -> Vector:
    return dot(row(pose, 0), v), dot(row(pose, 1), v), dot(row(pose, 2), v)


@inline
def move(pose: Pose, point: Vector) -> Vector:
    x, y, z = rotate(pose, point)
    return x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]


@inline
def project(camera: CameraMatrix, point: Vector) -> tuple[float, float]:
    """The pixel (u, v), which is NaN for a point behind the camera."""
    scale = 1.0 / point[2] if point[2] > 0 else math.nan
    return (
        camera[0, 0] * point[0] * scale + camera[0, 2],
        camera[1, 1] * point[1] * scale + camera[1, 2],
    )


@inline
def lift(camera: CameraMatrix, u: float, v: float, z: float) -> Vector:
    return (u - camera[0, 2]) * z / camera[0, 0], (v - camera[1, 2]) * z / camera[1, 1], z


@inline
def inside(image: Array, u: float, v: float, margin: int) -> bool:
    return margin <= u < image.shape[1] - 1 - margin and margin <= v < image.shape[0] - 1 - margin


@inline
def jump(camera: CameraMatrix, z: float, pixels: int) -> float:
    """The largest change of depth over so many pixels of one surface."""
    return z * max(SMALLEST_JUMP, STEEPEST * pixels / camera[0, 0])


def depth_tolerance(z: Depths) -> Depths:
    """How far two sightings of one surface may differ at a depth, with a consumer depth camera."""
    return 0.003 + z * (0.004 + 0.0045 * z)


tolerance = inline(depth_tolerance)


@inline
def depth_at(depth: DepthImage, camera: CameraMatrix, u: float, v: float) -> float:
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
    if weight < MIN_RETURNS or lopsided or farthest - nearest > jump(camera, nearest, 3):
        return math.nan
    return total / weight
