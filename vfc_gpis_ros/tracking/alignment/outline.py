"""A keyframe's silhouette against the edges of the depth image."""

import math

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.noise import DepthNoise, jump
from vfc_gpis_ros.geometry.pinhole import inside, project
from vfc_gpis_ros.geometry.poses import move, rotate
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import row
from vfc_gpis_ros.tracking.alignment.residuals import Rows, blank, first, put
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import SQUARE, Window, sample_pixels

MAX_OUTLINE = 300  # points of a keyframe
OUTLINE_SIGMA, OUTLINE_REACH = 1.5, 8  # pixels


def sample_outline(view: View, window: Window, mask: Array) -> tuple[Points, Points]:
    """Points on the mask's border where the depth falls away, and the outward direction at each."""
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, SQUARE)
    border = mask & (cv2.erode(solid, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)
    rows, columns = sample_pixels(border, window, MAX_OUTLINE)
    at = rows - window[0].start, columns - window[1].start
    slopes = [-cv2.Sobel(solid, cv2.CV_32F, *axis, ksize=7)[at] for axis in ((1, 0), (0, 1))]
    points = view.points(rows, columns)
    outward = np.column_stack([*slopes, np.zeros(len(rows))])
    outward -= points * ((outward * points).sum(axis=1) / (points**2).sum(axis=1))[:, None]
    found = outline_rows(points, outward, np.eye(4), view.depth, view.camera, view.noise)[0]
    kept = np.abs(found.residuals) < found.sigmas
    return found.points[kept], found.directions[kept]


@kernel
def outline_rows(
    points: Points,
    outward: Points,
    pose: Pose,
    depth: DepthImage,
    camera: CameraMatrix,
    noise: DepthNoise,
) -> tuple[Rows, int]:
    """Each point of an outline should lie where the depth falls away, in its outward direction.

    Also gives the number of points past which the surface goes on.
    """
    rows, count, overrun = blank(len(points)), 0, 0
    for n in range(len(points)):
        point, out = move(pose, row(points, n)), rotate(pose, row(outward, n))
        u, v = project(camera, point)
        if not inside(depth, u, v, OUTLINE_REACH + 1):
            continue
        du, dv = out[0] - out[2] * point[0] / point[2], out[1] - out[2] * point[1] / point[2]
        length = math.sqrt(du * du + dv * dv) + 1e-9
        pixels = _edge_offset(depth, camera, noise, u, v, du / length, dv / length, point[2])
        if pixels == math.inf:
            overrun += 1
        elif not math.isnan(pixels):
            size = point[2] / camera[0, 0]
            normal = (
                du / length,
                dv / length,
                -(du * point[0] + dv * point[1]) / (length * point[2]),
            )
            put(rows, count, point, normal, pixels * size, OUTLINE_SIGMA * size)
            count += 1
    return first(rows, count), overrun


@inline
def _edge_offset(
    depth: DepthImage,
    camera: CameraMatrix,
    noise: DepthNoise,
    u: float,
    v: float,
    du: float,
    dv: float,
    z: float,
) -> float:
    """Pixels along (du, dv) to the last one of the surface at depth z.

    Infinite if the surface goes on, and NaN if it is not there or something hides its edge.
    """
    last, band = math.nan, jump(camera, noise, z, 3)
    for offset in range(-OUTLINE_REACH, OUTLINE_REACH + 1):
        here = float(depth[int(v + offset * dv + 0.5), int(u + offset * du + 0.5)])
        if abs(here - z) < band:
            last = float(offset)
        elif last == offset - 1 and 0 < here < z:
            last = math.nan
    return math.inf if last == OUTLINE_REACH else last
