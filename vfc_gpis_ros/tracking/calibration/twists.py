"""Small motions as six numbers: a shift, then a rotation vector."""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Pose


def motion_of(twist: Array) -> Pose:
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = cv2.Rodrigues(twist[3:])[0], twist[:3]
    return motion


def twist_of(motion: Pose) -> Array:
    """From the rotation's skew part, which keeps its precision at small angles."""
    skew = (motion[[2, 0, 1], [1, 2, 0]] - motion[[1, 2, 0], [2, 0, 1]]) / 2
    sine = np.sqrt(skew @ skew) + 1e-300
    angle = np.arctan2(sine, (motion[:3, :3].trace() - 1) / 2)
    return np.concatenate([motion[:3, 3], skew * (angle / sine)])


def adjoint(a_from_b: Array) -> Array:
    """(..., 6, 6): takes a twist in b to the same motion in a."""
    rotation, shift = a_from_b[..., :3, :3], a_from_b[..., :3, 3:]
    result = np.zeros((*a_from_b.shape[:-2], 6, 6))
    result[..., :3, :3] = result[..., 3:, 3:] = rotation
    result[..., :3, 3:] = np.cross(shift, rotation, axis=-2)
    return result


def displacement(twists: Array, distance: float) -> float:
    """About how far (..., 6) twists move what lies at this distance, as a root mean square."""
    squares = np.square(twists).reshape(-1, 6).mean(axis=0)
    return float(np.sqrt(squares[:3].sum() + distance**2 * squares[3:].sum()))
