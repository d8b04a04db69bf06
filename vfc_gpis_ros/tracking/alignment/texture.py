"""A keyframe's shades against the picture."""

import math

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.noise import DepthNoise, jump, tolerance
from vfc_gpis_ros.geometry.pinhole import inside, project
from vfc_gpis_ros.geometry.poses import move, rotate
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, dot, row
from vfc_gpis_ros.tracking.alignment.residuals import Rows, blank, first, put
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import SQUARE, Window, sample_pixels

MAX_TEXTURE = 1200  # points of a keyframe
MIN_GRADIENT = 2.5  # grey levels a pixel: well above a camera's noise, once smoothed
GREY_SIGMA = 2.0  # levels of 255
TEXTURE_SIGMA = 0.25  # pixels
SHOWN_TOLERANCES = 1.5  # a point further than this from the measured depth is hidden or misplaced


def sample_texture(view: View, window: Window, mask: Array) -> tuple[Points, Array]:
    """Points well inside the mask where the shade changes, and their shades."""
    core = cv2.erode(
        cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, SQUARE), SQUARE, iterations=2
    )
    pixels = np.round(
        view.project(view.points(*sample_pixels(core.view(bool) & mask, window, 10 * MAX_TEXTURE)))
    )
    grey = view.smooth_grey
    pixels = pixels[((pixels >= 1) & (pixels < np.subtract(grey.shape[::-1], 1))).all(axis=1)]
    u, v = pixels.astype(int).T
    gradient = np.hypot(grey[v, u + 1] - grey[v, u - 1], grey[v + 1, u] - grey[v - 1, u]) / 2
    sharp = np.flatnonzero(gradient > MIN_GRADIENT)
    sharp = some_of(sharp, MAX_TEXTURE)
    points = view.lift(pixels[sharp])
    kept = np.isfinite(points[:, 0])
    return points[kept], grey[v[sharp], u[sharp]][kept].astype(float)


@kernel
def texture_rows(
    points: Points,
    shades: Array,
    pose: Pose,
    depth: DepthImage,
    camera: CameraMatrix,
    noise: DepthNoise,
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
        point = move(pose, row(points, n))
        if not _is_shown(point, depth, camera, noise):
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
        put(rows, count, point, (rise[0] / slope, rise[1] / slope, rise[2] / slope), 0.0, sigma)
        then[count], now[count], slopes[count] = shades[n], _shade(grey, u, v), slope
        count += 1
    gain, offset, correlation = _match_exposure(then, now, count)
    for n in range(count):
        rows.residuals[n] = (gain * then[n] + offset - now[n]) / slopes[n]
    return first(rows, count), correlation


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
def _is_shown(point: Vector, depth: DepthImage, camera: CameraMatrix, noise: DepthNoise) -> bool:
    """Whether the depth agrees at the point and just round it, where blur mixes shades."""
    u, v = project(camera, point)
    if not inside(depth, u, v, 2):
        return False
    x, y, band = int(u + 0.5), int(v + 0.5), jump(camera, noise, point[2], 3)
    for z in (depth[y - 2, x], depth[y + 2, x], depth[y, x - 2], depth[y, x + 2]):
        if z > 0 and abs(z - point[2]) > band:
            return False
    return abs(depth[y, x] - point[2]) < SHOWN_TOLERANCES * tolerance(noise, point[2])


@inline
def _shade(grey: Array, u: float, v: float) -> float:
    x, y = int(u), int(v)
    upper = (x + 1 - u) * grey[y, x] + (u - x) * grey[y, x + 1]
    lower = (x + 1 - u) * grey[y + 1, x] + (u - x) * grey[y + 1, x + 1]
    return (y + 1 - v) * upper + (v - y) * lower
