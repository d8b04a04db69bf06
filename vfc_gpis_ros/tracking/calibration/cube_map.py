"""Binning directions on the six faces of a cube, which serves a camera and a lidar alike."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Points
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, row

_TRIAL_SIDE, _MAX_SIDE = 24, 200  # bins along the edge of a face


def side_for(points: Points, bins: float) -> int:
    """The bins along a face's edge at which the points fill about so many."""
    filled = max(_count_filled(points, _TRIAL_SIDE), 1)
    return min(max(round(_TRIAL_SIDE * math.sqrt(bins / filled)), 1), _MAX_SIDE)


@inline
def on_face(point: Vector) -> tuple[int, float, float, float]:
    """The face, and (u, v, w) = (a, b, 1) / |c|, where c is the coordinate along its axis."""
    x, y, z = point
    if abs(z) >= abs(x) and abs(z) >= abs(y):
        axis, a, b, c = 2, x, y, z
    elif abs(x) >= abs(y):
        axis, a, b, c = 0, y, z, x
    else:
        axis, a, b, c = 1, z, x, y
    w = 1 / max(abs(c), 1e-12)
    return 2 * axis + (c < 0), a * w, b * w, w


@inline
def from_face(face: int, a: float, b: float, depth: float) -> Vector:
    """A vector in a face's axes, in the sensor's."""
    c = -depth if face % 2 else depth
    return (a, b, c) if face >= 4 else (c, a, b) if face < 2 else (b, c, a)


@inline
def bin_on_face(face: int, u: float, v: float, side: int) -> int:
    half = 0.4999999 * side
    return (face * side + int((v + 1) * half)) * side + int((u + 1) * half)


@inline
def bin_of(point: Vector, side: int) -> int:
    face, u, v, _ = on_face(point)
    return bin_on_face(face, u, v, side)


@kernel
def _count_filled(points: Points, side: int) -> int:
    filled, count = np.zeros(6 * side * side, np.bool_), 0
    for n in range(len(points)):
        place = bin_of(row(points, n), side)
        count += not filled[place]
        filled[place] = True
    return count
