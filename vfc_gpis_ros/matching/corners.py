"""Fast matches between consecutive frames: Shi-Tomasi corners, followed by Lucas-Kanade."""

import math

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import kernel

MAX_CORNERS, SPACING = 600, 6  # and pixels between them, in the image that is searched
SEARCH_PIXELS = 320 * 240  # corners are sought in an image halved down to this area
MIN_QUALITY = 0.002  # of the best corner's: low, so that dim parts of the image get corners too
WINDOW = 16  # OpenCV's Lucas-Kanade runs fastest on multiples of 8
COARSEST_SIDE = 30  # pixels, at the pyramid's top
PATCH_RADIUS, MIN_CORRELATION = 7, 0.75  # the patches round a match must correlate this well
# Between unrelated pictures up to a fifth of the corners are that alike by chance. Where hardly
# more than that are found again, only near-perfect matches count.
CHANCE_SHARE, SURE_CORRELATION = 0.3, 0.93
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)


def match_corners(before: Array, after: Array) -> tuple[Array, Array]:
    """(N, 2) pixels of corners in `before`, and where each is in `after`. Both images are uint8."""
    levels = max(round(math.log2(min(before.shape) / COARSEST_SIDE)), 0)
    corners = find_corners(before)
    return follow_corners(before, after, corners, corners, WINDOW, levels)


def find_corners(grey: Array, count: int = MAX_CORNERS, spacing: int = SPACING) -> Array:
    """(N, 2) well-spread corners. `spacing` is in pixels of the reduced image that is searched."""
    scale = 1
    while grey.size > SEARCH_PIXELS:
        grey, scale = cv2.pyrDown(grey), 2 * scale
    corners = cv2.goodFeaturesToTrack(grey, count, MIN_QUALITY, spacing)
    return np.zeros((0, 2)) if corners is None else scale * corners.reshape(-1, 2).astype(float)


def follow_corners(
    before: Array, after: Array, corners: Array, guesses: Array, window: int, levels: int
) -> tuple[Array, Array]:
    """The corners that are found again near their guesses, and where.

    Lucas-Kanade settles somewhere even on sensor noise or across a cut, and neighbours settle
    alike, which would pass for a consensus. So the two patches must also look the same.
    """
    if not len(corners) or before.shape != after.shape:
        return np.zeros((0, 2)), np.zeros((0, 2))
    found, status, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        corners.astype(np.float32),
        guesses.astype(np.float32),
        winSize=(window, window),
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    settled = status.ravel() > 0
    source, target = corners[settled], found.reshape(-1, 2)[settled].astype(float)
    correlation = _correlation(_own(before), _own(after), source, target)
    alike = correlation > MIN_CORRELATION
    if alike.sum() < CHANCE_SHARE * len(corners):
        alike = correlation > SURE_CORRELATION
    return source[alike], target[alike]


def _own(grey: Array) -> Array:
    """A message's pixels are read-only, and for those the kernel would be compiled again."""
    return np.require(grey, np.uint8, ["C", "W"])


@kernel
def _correlation(before: Array, after: Array, source: Array, target: Array) -> Array:
    """The correlation of the patches round each match; 0 where one leaves the image."""
    correlation = np.zeros(len(source))
    reach, area = PATCH_RADIUS, (2 * PATCH_RADIUS + 1) ** 2
    right, bottom = before.shape[1] - reach - 1, before.shape[0] - reach - 1
    for n in range(len(source)):
        u, v, x, y = source[n, 0], source[n, 1], target[n, 0], target[n, 1]
        if not (reach <= u <= right and reach <= x <= right):
            continue
        if not (reach <= v <= bottom and reach <= y <= bottom):
            continue
        sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0
        for down in range(-reach, reach + 1):
            for across in range(-reach, reach + 1):
                a = int(before[int(v + 0.5) + down, int(u + 0.5) + across]) - 128
                b = int(after[int(y + 0.5) + down, int(x + 0.5) + across]) - 128
                sum_a += a
                sum_b += b
                sum_aa += a * a
                sum_bb += b * b
                sum_ab += a * b
        variances = float(area * sum_aa - sum_a * sum_a) * float(area * sum_bb - sum_b * sum_b)
        correlation[n] = (area * sum_ab - sum_a * sum_b) / math.sqrt(variances + 1.0)
    return correlation
