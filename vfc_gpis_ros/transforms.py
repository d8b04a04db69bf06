"""Applying and undoing a pose."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose


def inverse(a_from_b: Pose) -> Pose:
    b_from_a = np.eye(4)
    b_from_a[:3, :3] = a_from_b[:3, :3].T
    b_from_a[:3, 3] = -a_from_b[:3, 3] @ a_from_b[:3, :3]
    return b_from_a


def transform(a_from_b: Pose, points: Array) -> Array:
    """Points in b, (..., 3), as points in a."""
    return points @ a_from_b[:3, :3].T + a_from_b[:3, 3]
