"""Poses as matrices, and as quaternions x y z w. scipy's rotations are too slow to import."""

import math
from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.jit.kernels import inline
from vfc_gpis_ros.jit.vectors import Vector, dot, row


def inverse(a_from_b: Pose) -> Pose:
    b_from_a = np.eye(4)
    b_from_a[:3, :3] = a_from_b[:3, :3].T
    b_from_a[:3, 3] = -a_from_b[:3, 3] @ a_from_b[:3, :3]
    return b_from_a


def transform(a_from_b: Pose, points: Array) -> Array:
    """Points in b, (..., 3), as points in a."""
    return points @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def pose_matrix(position: Sequence[float], quaternion: Sequence[float]) -> Pose:
    x, y, z, w = quaternion
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position[0]],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position[1]],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position[2]],
            [0, 0, 0, 1],
        ]
    )


def quaternion_of(pose: Pose) -> Array:
    """The rotation's unit quaternion, with w >= 0: the best-conditioned column of 4 q q^T."""
    r = pose[:3, :3]
    outer = np.empty((4, 4))
    outer[:3, :3] = r + r.T + (1 - np.trace(r)) * np.eye(3)
    outer[3, :3] = outer[:3, 3] = r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]
    outer[3, 3] = 1 + np.trace(r)
    column = outer[outer.diagonal().argmax()]
    return column / math.copysign(np.linalg.norm(column), column[3])


@inline
def rotate(pose: Pose, v: Vector) -> Vector:
    return dot(row(pose, 0), v), dot(row(pose, 1), v), dot(row(pose, 2), v)


@inline
def move(pose: Pose, point: Vector) -> Vector:
    x, y, z = rotate(pose, point)
    return x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]
