"""The ray of each pixel of a distorted image."""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix

_WIDEST = np.radians(88)  # a depth along the axis means nothing at a right angle to it
_TABLE, _ROUNDS = 8192, 4


def pixel_slopes(pixels: Array, matrix: CameraMatrix, terms: Array, fisheye: bool) -> Array:
    """x / z and y / z at (N, 2) pixels; NaN past where the model folds. `terms` are OpenCV's.

    OpenCV's own inverse is a fixed-point iteration, which fails on a wide lens. The radial part is
    a function of one number, so a table inverts it, and the rest is small.
    """
    tilt = None if fisheye or not terms[12:].any() else np.r_[np.zeros(12), terms[12:]]
    bent = (
        cv2.undistortPoints(np.ascontiguousarray(pixels[:, None], np.float32), matrix, tilt)
        .reshape(-1, 2)
        .T
    )
    with np.errstate(all="ignore"):
        straight, radii = _radial_table(terms, fisheye)
        x, y = bent
        for count in range(_ROUNDS if not fisheye and terms[[2, 3, 8, 9, 10, 11]].any() else 1):
            radial = bent - _decentring(terms, x, y) if count else bent
            radius = np.maximum(np.hypot(*radial), 1e-12)
            x, y = radial * (np.interp(radius, radii, straight, right=np.nan) / radius)
    return np.column_stack([x, y])


def _radial_table(terms: Array, fisheye: bool) -> tuple[Array, Array]:
    """Distances from the axis without and with the distortion, as far as the second rises."""
    angles = np.linspace(0, _WIDEST, _TABLE)
    straight = np.tan(angles)
    if fisheye:
        radii = angles * np.polyval([*terms[3::-1], 1], angles**2)
    else:
        above, below = ([*terms[each], 1] for each in ([4, 1, 0], [7, 6, 5]))
        radii = straight * np.polyval(above, straight**2) / np.polyval(below, straight**2)
    end = np.append(np.diff(radii) > 0, False).argmin() + 1
    return straight[:end], radii[:end]


def _decentring(terms: Array, x: Array, y: Array) -> Array:
    (p1, p2), (s1, s2, s3, s4), square = terms[2:4], terms[8:12], x * x + y * y
    return np.array(
        [
            2 * p1 * x * y + p2 * (square + 2 * x * x) + square * (s1 + s2 * square),
            2 * p2 * x * y + p1 * (square + 2 * y * y) + square * (s3 + s4 * square),
        ]
    )
