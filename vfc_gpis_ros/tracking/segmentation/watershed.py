"""Spreading labels over a depth image.

They never cross a jump in depth, and cross a concave crease, where two things touch, last of all.
"""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage
from vfc_gpis_ros.geometry.noise import DepthNoise, jump, tolerance
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.tracking.windows import SQUARE

UNKNOWN, OBJECT, BACKGROUND = 0, 1, 2
CREASE_REACH = 0.012  # radians; over less, a right angle would not stand out from the noise
CREASE_STEP = 0.4  # of a tolerance
CREASE_LEVELS = 8  # steps; deeper creases are all alike


def without_pinholes(depth: DepthImage) -> DepthImage:
    """Depth registered to another camera has a grid of gaps, which would stop a flood."""
    return np.where(depth > 0, depth, cv2.morphologyEx(depth, cv2.MORPH_CLOSE, SQUARE))


def creases(depth: DepthImage, camera: CameraMatrix, noise: DepthNoise) -> Array:
    """How concave the surface is at each pixel: 0 where it is smooth or convex."""
    return _crease_levels(
        cv2.blur(depth, (3, 3)), camera, noise, max(round(CREASE_REACH * camera[0, 0]), 3)
    )


def smooth_pieces(depth: DepthImage, levels: Array, noise: DepthNoise, gap: int = 0) -> Array:
    """The number of each pixel's piece, or 0 on jumps and creases, whose gaps are closed."""
    steps = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    smooth = cv2.erode((levels <= 1).view(np.uint8), np.ones((gap + 1, gap + 1), np.uint8))
    smooth *= (levels == 0) & (steps < noise.smallest_jump * depth)
    return cv2.connectedComponents(smooth, connectivity=4)[1]


@kernel
def flood(
    depth: DepthImage, camera: CameraMatrix, noise: DepthNoise, levels: Array, labels: Array
) -> None:
    """Spread the labels over the unknown pixels, lowest crease level first: a watershed."""
    height, width = depth.shape
    following = np.empty(height * width, np.int32)  # each level's queue is a linked list
    heads, tails = np.full(CREASE_LEVELS, -1, np.int64), np.full(CREASE_LEVELS, -1, np.int64)
    for y in range(height):
        for x in range(width):
            if labels[y, x] != UNKNOWN and depth[y, x] > 0 and _has_unknown_neighbour(labels, y, x):
                _enqueue(following, heads, tails, int(levels[y, x]), y * width + x)
    level = 0
    while level < CREASE_LEVELS:
        if heads[level] < 0:
            level += 1
            continue
        y, x = divmod(heads[level], width)
        heads[level] = following[heads[level]]
        limit = jump(camera, noise, float(depth[y, x]), 1)
        for j, i in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if not (0 <= j < height and 0 <= i < width and labels[j, i] == UNKNOWN):
                continue
            if abs(depth[j, i] - depth[y, x]) < limit:
                labels[j, i] = labels[y, x]
                _enqueue(following, heads, tails, max(level, int(levels[j, i])), j * width + i)


@inline
def _has_unknown_neighbour(labels: Array, y: int, x: int) -> bool:
    below, right = min(y + 1, labels.shape[0] - 1), min(x + 1, labels.shape[1] - 1)
    vertical = min(labels[max(y - 1, 0), x], labels[below, x])
    return min(vertical, labels[y, max(x - 1, 0)], labels[y, right]) == UNKNOWN


@inline
def _enqueue(following: Array, heads: Array, tails: Array, level: int, pixel: int) -> None:
    following[pixel] = -1
    if heads[level] < 0:
        heads[level] = pixel
    else:
        following[tails[level]] = pixel
    tails[level] = pixel


@kernel
def _crease_levels(depth: DepthImage, camera: CameraMatrix, noise: DepthNoise, reach: int) -> Array:
    height, width = depth.shape
    levels = np.zeros(depth.shape, np.uint8)
    for y in range(reach, height - reach):
        for x in range(reach, width - reach):
            z, sag = float(depth[y, x]), 0.0
            left, right = depth[y, x - reach], depth[y, x + reach]
            above, below = depth[y - reach, x], depth[y + reach, x]
            front = z - jump(
                camera, noise, z, reach
            )  # what is nearer than this hides, and does not touch
            if min(left, right) > front:
                sag = 2 * z - left - right
            if min(above, below) > front:
                sag = max(sag, 2 * z - above - below)
            sag /= CREASE_STEP * tolerance(noise, z)
            levels[y, x] = int(min(sag, CREASE_LEVELS - 1.0)) if sag > 0 else 0
    return levels
