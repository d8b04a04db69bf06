"""A keyframe's shades against the picture."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.noise import DepthNoise, jump, tolerance
from vfc_gpis_ros.geometry.pinhole import inside, project
from vfc_gpis_ros.geometry.poses import move, rotate
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, dot, row
from vfc_gpis_ros.tracking.alignment.residuals import Rows, blank, first, put

GREY_SIGMA = 2.0  # levels of 255
MIN_CONTRAST = GREY_SIGMA  # shades that spread less are a plain surface's, beside some edge
TEXTURE_SIGMA = 0.25  # pixels
SHOWN_TOLERANCES = 1.5  # a point further than this from the measured depth is hidden or misplaced


@kernel
def texture_rows(
    points: Points,
    shades: Array,
    shown: Array,
    grey: Array,
    colour_camera: CameraMatrix,
    colour_from_depth: Pose,
) -> tuple[Rows, float]:
    """Each point that is not hidden should keep its shade, up to one gain and one offset.

    Also gives the correlation of the shades then and now.
    """
    rows, count = blank(len(points)), 0
    then, now, slopes = np.empty(len(points)), np.empty(len(points)), np.empty(len(points))
    depth_from_colour = colour_from_depth.T
    for n in range(len(points)):
        point = row(points, n)
        seen = move(colour_from_depth, point)
        u, v = project(colour_camera, seen)
        if not (shown[n] and inside(grey, u, v, 1)):
            continue
        x = colour_camera[0, 0] * (_shade(grey, u + 0.5, v) - _shade(grey, u - 0.5, v)) / seen[2]
        y = colour_camera[1, 1] * (_shade(grey, u, v + 0.5) - _shade(grey, u, v - 0.5)) / seen[2]
        rise = rotate(depth_from_colour, (x, y, -(x * seen[0] + y * seen[1]) / seen[2]))
        slope = math.sqrt(dot(rise, rise)) + 1e-9
        sigma = math.sqrt(
            (GREY_SIGMA / slope) ** 2 + (TEXTURE_SIGMA * point[2] / colour_camera[0, 0]) ** 2
        )
        put(rows, count, n, point, (rise[0] / slope, rise[1] / slope, rise[2] / slope), 0.0, sigma)
        then[count], now[count], slopes[count] = shades[n], _shade(grey, u, v), slope
        count += 1
    gain, offset, correlation, contrast = _match_exposure(then, now, count)
    for n in range(count):
        rows.residuals[n] = (gain * then[n] + offset - now[n]) / slopes[n]
    return first(rows, count if contrast > MIN_CONTRAST else 0), correlation


@inline
def _match_exposure(then: Array, now: Array, count: int) -> tuple[float, float, float, float]:
    """The gain and offset that give `then` the mean and spread of `now`, and their correlation.

    Last comes the spread of `then`.
    """
    a = b = aa = bb = ab = 0.0
    for n in range(count):
        a, b = a + then[n] / count, b + now[n] / count
    for n in range(count):
        aa += (then[n] - a) ** 2
        bb += (now[n] - b) ** 2
        ab += (then[n] - a) * (now[n] - b)
    gain = math.sqrt((bb + 1) / (aa + 1))
    return gain, b - gain * a, ab / math.sqrt(aa * bb + 1), math.sqrt(aa / (count + 1))


@kernel
def are_shown(
    points: Points, depth: DepthImage, camera: CameraMatrix, noise: DepthNoise, slack: float
) -> Array:
    """(N,) bool: whether the depth image shows each point, within `slack` tolerances."""
    shown = np.empty(len(points), np.bool_)
    for n in range(len(points)):
        shown[n] = _is_shown(row(points, n), depth, camera, noise, slack)
    return shown


@inline
def _is_shown(
    point: Vector, depth: DepthImage, camera: CameraMatrix, noise: DepthNoise, slack: float
) -> bool:
    """Whether the depth agrees at the point and just round it, where blur mixes shades."""
    u, v = project(camera, point)
    if not inside(depth, u, v, 2):
        return False
    x, y, band = int(u + 0.5), int(v + 0.5), jump(camera, noise, point[2], 3)
    for z in (depth[y - 2, x], depth[y + 2, x], depth[y, x - 2], depth[y, x + 2]):
        if z > 0 and abs(z - point[2]) > band:
            return False
    return abs(depth[y, x] - point[2]) < slack * SHOWN_TOLERANCES * tolerance(noise, point[2])


@inline
def _shade(grey: Array, u: float, v: float) -> float:
    x, y = int(u), int(v)
    upper = (x + 1 - u) * grey[y, x] + (u - x) * grey[y, x + 1]
    lower = (x + 1 - u) * grey[y + 1, x] + (u - x) * grey[y + 1, x + 1]
    return (y + 1 - v) * upper + (v - y) * lower


@kernel
def shades_at(grey: Array, pixels: Array) -> Array:
    shades = np.empty(len(pixels))
    for n in range(len(pixels)):
        shades[n] = _shade(grey, pixels[n, 0], pixels[n, 1])
    return shades


@kernel
def best_shift(grey: Array, pixels: Array, shades: Array, reach: int) -> tuple[int, int, float]:
    """The shift of the pixels, by up to `reach`, at which the shades correlate best; and how."""
    best, now = (0, 0, -1.0), np.empty(len(pixels))
    for down in range(-(reach // 2) * 2, reach + 1, 2):
        for across in range(-(reach // 2) * 2, reach + 1, 2):
            for n in range(len(pixels)):
                x = min(max(int(pixels[n, 0] + 0.5) + across, 0), grey.shape[1] - 1)
                now[n] = grey[min(max(int(pixels[n, 1] + 0.5) + down, 0), grey.shape[0] - 1), x]
            correlation = _match_exposure(shades, now, len(now))[2]
            if correlation > best[2]:
                best = across, down, correlation
    return best
