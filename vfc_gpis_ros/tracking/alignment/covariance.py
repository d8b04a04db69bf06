"""The covariance of a pose: (6, 6), of a twist about the tracked frame's origin, in its axes.

It is the sum of the view's own part, that of the keyframes it rests on, and the calibration's.
"""

from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.tracking.alignment.normal_equations import Term

# A warp of the depth moves the pose by about this many times the misfit that the best pose leaves.
WARP_PER_MISFIT = 1.5
# The share of a motion that a focal length about 1% wrong adds to it, which no fit can show.
CALIBRATION = 0.003
LEAST_INFORMATION = 1e-8  # of the mean: keeps the variance of a motion that nothing holds finite


def view_covariance(
    terms: Sequence[Term], warp: float, pose: Pose, centre: Array, units: Array
) -> Array:
    """From the noise, and from a misfit beyond it of `warp` metres.

    Noise averages out. A warp, from the lens or the shutter, is shared by all the rows. The terms
    are about `centre`, in the camera's frame, and `units` come from `twist_units`.
    """
    trusted = np.sum([term.information * term.independent for term in terms], axis=0)
    trusted += LEAST_INFORMATION * np.trace(trusted[:3, :3]) * np.diag(units**-2)
    change = twist_in(np.linalg.inv(pose), centre)
    covariance = np.linalg.inv(trusted) + np.diag((WARP_PER_MISFIT * warp * units) ** 2)
    return change @ covariance @ change.T


def calibration_covariance(path: float, points: Points) -> Array:
    """For points of the tracked frame that have come `path` metres since the first view.

    Each step errs the same way, so this grows in sigma where noise grows in variance.
    """
    change = twist_in(np.eye(4), points.mean(axis=0))
    return change * (CALIBRATION * path * twist_units(points)) ** 2 @ change.T


def sigma_at(points: Points, covariance: Array) -> float:
    """How far, along any one direction, the pose may misplace points of the tracked frame."""
    levers = np.cross(points[:, None], np.eye(3))
    jacobians = np.dstack([np.broadcast_to(np.eye(3), levers.shape), levers])
    return float(np.sqrt(np.mean(np.sum(jacobians @ covariance * jacobians, axis=2))))


def twist_in(a_from_b: Pose, centre: Array) -> Array:
    """(6, 6): takes a twist about `centre` in frame b to the same motion about the origin of a."""
    x, y, z = transform(a_from_b, centre)
    change = np.zeros((6, 6))
    change[:3, :3] = change[3:, 3:] = a_from_b[:3, :3]
    change[:3, 3:] = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ a_from_b[:3, :3]
    return change


def twist_units(points: Points) -> Array:
    """(6,): how much of each part of a twist about the points' mean moves them about a metre."""
    return np.repeat([1.0, 1 / np.sqrt(points.var(axis=0).sum())], 3)
