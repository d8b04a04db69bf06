"""Small motions as (x, y, z, rx, ry, rz): a shift and a rotation vector."""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import transform

ORIGIN = np.zeros(3)
_CROSS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)  # v times it: the matrix of v x


def motion_of(twist: Array, centre: Array = ORIGIN) -> Pose:
    """The turn about `centre`, and then the shift."""
    motion = np.eye(4)
    motion[:3, :3] = cv2.Rodrigues(twist[3:6])[0]
    motion[:3, 3] = twist[:3] + centre - motion[:3, :3] @ centre
    return motion


def twist_of(motion: Pose, centre: Array = ORIGIN) -> Array:
    """The inverse of `motion_of`."""
    turn = motion[:3, :3]
    # OpenCV's Rodrigues rounds angles under 1e-5 to zero, which is far below any camera's noise.
    return np.concatenate([transform(motion, centre) - centre, cv2.Rodrigues(turn)[0].ravel()])


def twist_in(a_from_b: Pose, centre: Array = ORIGIN) -> Array:
    """(..., 6, 6): takes a twist about `centre` in b to the same motion about the origin of a."""
    rotation = a_from_b[..., :3, :3]
    lever = rotation @ centre + a_from_b[..., :3, 3]
    change = np.zeros((*rotation.shape[:-2], 6, 6))
    change[..., :3, :3] = change[..., 3:, 3:] = rotation
    change[..., :3, 3:] = (lever @ _CROSS).reshape(rotation.shape) @ rotation
    return change


def twist_units(points: Points) -> Array:
    """(6,): how much of each part of a twist about the points' mean moves them about a metre."""
    return np.repeat([1.0, 1 / np.sqrt(points.var(axis=0).sum())], 3)


def jacobians(points: Points, directions: Points) -> Array:
    """(N, 6): how far a twist about the origin moves each point along its direction."""
    return np.hstack([directions, np.cross(points, directions)])


def sigma_at(points: Points, covariance: Array) -> float:
    """How far, along any one direction, a twist with this covariance moves the points."""
    rows = jacobians(np.repeat(points, 3, axis=0), np.tile(np.eye(3), (len(points), 1)))
    return float(np.sqrt(np.mean(np.sum(rows @ covariance * rows, axis=1))))


def shift_between(pose: Pose, other: Pose, points: Points) -> float:
    """How far apart two poses put the points, on average."""
    return float(np.linalg.norm(transform(pose - other, points), axis=1).mean())


def displacement(twists: Array, distance: float) -> float:
    """About how far (..., 6) twists move what lies at this distance, as a root mean square."""
    squares = np.square(twists).reshape(-1, 6).mean(axis=0)
    return float(np.sqrt(squares[:3].sum() + distance**2 * squares[3:].sum()))
