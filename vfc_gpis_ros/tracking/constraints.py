"""What a view says about a pose: through the shape, the texture and the outline.

Each gives rows of one form: this point should move so far along this direction.
"""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.compiled import inline, kernel, step
from vfc_gpis_ros.tracking.pinhole import (
    Vector,
    depth_at,
    dot,
    inside,
    jump,
    move,
    project,
    rotate,
    row,
    tolerance,
)

MIN_FACING = 0.25  # cosine of the incidence past which a sensor's depth is poor
FAR_BEHIND = 0.8  # the measured depth over a surfel's
NOISE_PER_TOLERANCE = 1 / 8
GREY_SIGMA = 2.0  # levels of 255
TEXTURE_SIGMA, OUTLINE_SIGMA = 0.25, 1.5  # pixels
OUTLINE_REACH = 8  # pixels
NORMAL_REACH = 3


class Rows(NamedTuple):
    """In the depth camera's frame."""

    points: Points
    directions: Points  # unit length
    residuals: Array  # metres
    sigmas: Array


@kernel
def facing(
    points: Points,
    normals: Points,
    pose: Pose,
    depth: DepthImage,
    camera: CameraMatrix,
    in_scene: bool,
) -> Array:
    """The indices of the surfels in the image that face the camera.

    In a scene, those far behind what the camera sees are in another room, and are left out.
    """
    chosen, count = np.empty(len(points), np.int64), 0
    for n in range(len(points)):
        point, normal = move(pose, row(points, n)), rotate(pose, row(normals, n))
        u, v = project(camera, point)
        if not (inside(depth, u, v, 0) and _incidence(point, normal) > MIN_FACING):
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
    slack: float,
) -> tuple[Rows, int]:
    """Each surfel's plane should hold the point measured on its ray, within `slack` tolerances.

    Also gives the number of surfels that the camera sees through.
    """
    rows, count, seen_through = _blank(len(points)), 0, 0
    for n in range(len(points)):
        point, normal = move(pose, row(points, n)), rotate(pose, row(normals, n))
        u, v = project(camera, point)
        behind = depth_at(depth, camera, u, v) - point[2]
        residual, limit = dot(normal, point) * behind / point[2], slack * tolerance(point[2])
        if abs(residual) < limit and abs(behind) < 2 * limit:
            noise = NOISE_PER_TOLERANCE * tolerance(point[2]) * _incidence(point, normal)
            _put(rows, count, point, normal, residual, math.sqrt(variance[n] + noise * noise))
            count += 1
        elif behind > 0:
            seen_through += 1
    return _first(rows, count), seen_through


@kernel
def measured_normals(points: Points, depth: DepthImage, camera: CameraMatrix) -> Points:
    """The depth image's own normal where it shows each point; zero near an edge."""
    normals, reach = np.zeros((len(points), 3)), float(NORMAL_REACH)
    for n in range(len(points)):
        u, v = project(camera, row(points, n))
        across = depth_at(depth, camera, u + reach, v) - depth_at(depth, camera, u - reach, v)
        down = depth_at(depth, camera, u, v + reach) - depth_at(depth, camera, u, v - reach)
        if not math.isnan(across + down):
            x, y = camera[0, 0] * across, camera[1, 1] * down
            z = -2 * reach * points[n, 2] - (u - camera[0, 2]) * across - (v - camera[1, 2]) * down
            scale = 1 / math.sqrt(x * x + y * y + z * z)
            normals[n, 0], normals[n, 1], normals[n, 2] = scale * x, scale * y, scale * z
    return normals


@kernel
def texture_rows(
    points: Points,
    shades: Array,
    pose: Pose,
    depth: DepthImage,
    camera: CameraMatrix,
    grey: Array,
    colour_camera: CameraMatrix,
    colour_from_depth: Pose,
) -> tuple[Rows, float]:
    """Each point that is not hidden should keep its shade, up to one gain and one offset.

    Also gives the correlation of the shades then and now.
    """
    rows, count = _blank(len(points)), 0
    then, now, slopes = np.empty(len(points)), np.empty(len(points)), np.empty(len(points))
    depth_from_colour = colour_from_depth.T
    for n in range(len(points)):
        point = move(pose, row(points, n))
        if not _is_shown(point, depth, camera):
            continue
        seen = move(colour_from_depth, point)
        u, v = project(colour_camera, seen)
        if not inside(grey, u, v, 1):
            continue
        x = colour_camera[0, 0] * (_shade(grey, u + 0.5, v) - _shade(grey, u - 0.5, v)) / seen[2]
        y = colour_camera[1, 1] * (_shade(grey, u, v + 0.5) - _shade(grey, u, v - 0.5)) / seen[2]
        rise = rotate(depth_from_colour, (x, y, -(x * seen[0] + y * seen[1]) / seen[2]))
        slope = math.sqrt(dot(rise, rise)) + 1e-9
        sigma = math.sqrt(
            (GREY_SIGMA / slope) ** 2 + (TEXTURE_SIGMA * point[2] / camera[0, 0]) ** 2
        )
        _put(rows, count, point, (rise[0] / slope, rise[1] / slope, rise[2] / slope), 0.0, sigma)
        then[count], now[count], slopes[count] = shades[n], _shade(grey, u, v), slope
        count += 1
    gain, offset, likeness = _match_exposure(then, now, count)
    for n in range(count):
        rows.residuals[n] = (gain * then[n] + offset - now[n]) / slopes[n]
    return _first(rows, count), likeness


@kernel
def outline_rows(
    points: Points, outward: Points, pose: Pose, depth: DepthImage, camera: CameraMatrix
) -> tuple[Rows, int]:
    """Each point of an outline should lie where the depth falls away, in its outward direction.

    Also gives the number of points past which the surface goes on.
    """
    rows, count, overrun = _blank(len(points)), 0, 0
    for n in range(len(points)):
        point, out = move(pose, row(points, n)), rotate(pose, row(outward, n))
        u, v = project(camera, point)
        if not inside(depth, u, v, OUTLINE_REACH + 1):
            continue
        du, dv = out[0] - out[2] * point[0] / point[2], out[1] - out[2] * point[1] / point[2]
        length = math.sqrt(du * du + dv * dv) + 1e-9
        pixels = _edge_offset(depth, camera, u, v, du / length, dv / length, point[2])
        if pixels == math.inf:
            overrun += 1
        elif not math.isnan(pixels):
            size = point[2] / camera[0, 0]
            normal = (
                du / length,
                dv / length,
                -(du * point[0] + dv * point[1]) / (length * point[2]),
            )
            _put(rows, count, point, normal, pixels * size, OUTLINE_SIGMA * size)
            count += 1
    return _first(rows, count), overrun


@inline
def _edge_offset(
    depth: DepthImage, camera: CameraMatrix, u: float, v: float, du: float, dv: float, z: float
) -> float:
    """Pixels along (du, dv) to the last one of the surface at depth z.

    Infinite if the surface goes on, and NaN if it is not there or something hides its edge.
    """
    last, band = math.nan, jump(camera, z, 3)
    for offset in range(-OUTLINE_REACH, OUTLINE_REACH + 1):
        here = float(depth[int(v + offset * dv + 0.5), int(u + offset * du + 0.5)])
        if abs(here - z) < band:
            last = float(offset)
        elif last == offset - 1 and 0 < here < z:
            last = math.nan
    return math.inf if last == OUTLINE_REACH else last


@inline
def _match_exposure(then: Array, now: Array, count: int) -> tuple[float, float, float]:
    """The gain and offset that give `then` the mean and spread of `now`, and their correlation."""
    a = b = aa = bb = ab = 0.0
    for n in range(count):
        a, b = a + then[n] / count, b + now[n] / count
    for n in range(count):
        aa += (then[n] - a) ** 2
        bb += (now[n] - b) ** 2
        ab += (then[n] - a) * (now[n] - b)
    gain = math.sqrt((bb + 1) / (aa + 1))
    return gain, b - gain * a, ab / math.sqrt(aa * bb + 1)


@inline
def _is_shown(point: Vector, depth: DepthImage, camera: CameraMatrix) -> bool:
    """Whether the depth agrees at the point and just round it, where blur mixes shades."""
    u, v = project(camera, point)
    if not inside(depth, u, v, 2):
        return False
    x, y, band = int(u + 0.5), int(v + 0.5), jump(camera, point[2], 3)
    for z in (depth[y - 2, x], depth[y + 2, x], depth[y, x - 2], depth[y, x + 2]):
        if z > 0 and abs(z - point[2]) > band:
            return False
    return abs(depth[y, x] - point[2]) < 1.5 * tolerance(point[2])


@inline
def _shade(grey: Array, u: float, v: float) -> float:
    x, y = int(u), int(v)
    upper = (x + 1 - u) * grey[y, x] + (u - x) * grey[y, x + 1]
    lower = (x + 1 - u) * grey[y + 1, x] + (u - x) * grey[y + 1, x + 1]
    return (y + 1 - v) * upper + (v - y) * lower


@inline
def _incidence(point: Vector, normal: Vector) -> float:
    return -dot(point, normal) / math.sqrt(dot(point, point))


@inline
def _put(
    rows: Rows, n: int, point: Vector, direction: Vector, residual: float, sigma: float
) -> None:
    for axis in range(3):
        rows.points[n, axis], rows.directions[n, axis] = point[axis], direction[axis]
    rows.residuals[n], rows.sigmas[n] = residual, sigma


@step
def _blank(count: int) -> Rows:
    return Rows(np.empty((count, 3)), np.empty((count, 3)), np.empty(count), np.empty(count))


@step
def _first(rows: Rows, count: int) -> Rows:
    return Rows(
        rows.points[:count], rows.directions[:count], rows.residuals[:count], rows.sigmas[:count]
    )
