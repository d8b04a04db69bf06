"""Whether a view has changed because its sensor moved, or because something in it did.

It is the sensor if one rigid motion explains the change and nothing in the view stands against it.
The target is the old view and `points` a few hundred of the new, each in the sensor's frame.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.icp import Target
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.normals import dot, unit
from vfc_gpis_ros.geometry.poses import transform

FLICKER = 0.05  # of a view: what changes by noise and at edges
_AGAINST = 0.2  # the points that may stand against a motion, for each one that it explains
_BETTER = 2 / 3  # of the median residual
_BACKGROUND = 0.01  # of a view
_LARGEST_THING = 0.8  # metres, as the root mean square from its middle: a panel 2 m square
_LINK = 0.5  # of their range: the gap across which samples are still one thing


def has_moved(target: Target, points: Points) -> bool:
    return _explains(target, points, target.align(points)) or _is_jump(target, points)


def is_back(target: Target, points: Points) -> bool:
    """Whether the view is the old one but for one part, and the rest of it fixes the pose."""
    agrees, rays = target.match(points).agrees, unit(points)
    is_local = agrees.mean() > 0.5 and rays[~agrees].var(axis=0).sum() < rays.var(axis=0).sum() / 2
    return is_local and target.is_held_by(points[agrees]) and not has_moved(target, points)


def misfit(target: Target, points: Points, motion: Pose) -> float:
    """The mean residual in tolerances, each at most one. Infinite if the motion does not fit."""
    if not _explains(target, points, motion):
        return np.inf
    match = target.match(transform(motion, points))
    return float(np.minimum(np.abs(match.residuals) / match.tolerances, 1)[match.covered].mean())


def _explains(target: Target, points: Points, motion: Pose) -> bool:
    placed = transform(motion, points)
    still, moved = target.match(points), target.match(placed)
    gained, lost = moved.agrees & ~still.agrees, moved.contradicts & still.agrees
    if gained.mean() < FLICKER or lost.sum() > _AGAINST * gained.sum():
        return False
    if moved.contradicts.sum() > gained.sum():
        return False
    # What stays put in front may be the robot itself. What stays put behind is the room.
    ranges = np.linalg.norm(points, axis=1)
    stayed = lost & (3 * np.abs(still.residuals) < still.tolerances)
    if np.mean(stayed & (ranges > np.median(ranges[gained]))) > _BACKGROUND:
        return False
    crosses = np.abs(dot(moved.normals, placed - points)) > moved.tolerances
    thing = gained & (crosses | _is_nearer(target, points))  # and not what it has uncovered
    if thing.sum() < max(FLICKER * len(points), 2):
        return False
    backdrop = _backdrop(points, thing, still.agrees)
    if not _is_object(points[thing], backdrop):
        return True
    # If the sensor moved, even the backdrop that seemed unchanged fits better for it.
    before, after = (np.median(np.abs(each.residuals[backdrop])) for each in (still, moved))
    return bool(after < _BETTER * before)


def _is_jump(target: Target, points: Points) -> bool:
    """Too far to align. What covers a view only comes nearer, and what leaves it only recedes."""
    agrees = target.match(points).agrees
    if agrees.mean() > 1 / 3:
        return False
    nearer = _is_nearer(target, points)
    either_way = min(np.mean(~agrees & nearer), np.mean(~agrees & ~nearer))
    if either_way < 2 * FLICKER:
        return False
    return not _is_object(points[~agrees & nearer], _backdrop(points, ~agrees & nearer, agrees))


def _backdrop(points: Points, thing: Array, unchanged: Array) -> Array:
    ranges = np.linalg.norm(points, axis=1)
    return unchanged & (ranges > np.quantile(ranges[thing], 0.9))


def _is_nearer(target: Target, points: Points) -> Array:
    before = target.points[kd_tree(unit(target.points)).query(unit(points))[1]]
    return dot(points, points) < dot(before, before)


def _is_object(points: Points, backdrop: Array) -> bool:
    """Whether they are smaller than a wall, hang together, and stand before something that stays.

    Over a bare floor, the sensor may as well have moved. It is the object that is taken to have.
    """
    if backdrop.sum() < _AGAINST * len(points):
        return False
    gaps = np.linalg.norm(points[:, None] - points, axis=2)
    linked = gaps <= _LINK * np.median(np.linalg.norm(points, axis=1))
    reached = linked[gaps.sum(axis=1).argmin()]
    while (grown := linked[reached].any(axis=0)).sum() > reached.sum():
        reached = grown
    return bool(reached.mean() > 0.8 and points[reached].var(axis=0).sum() < _LARGEST_THING**2)
