"""Which points of a surface a finger has gone through, or a camera has seen through."""

from collections.abc import Callable

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import kernel

_NEARBY = 3.0  # cells; the part of a path that decides whether it passes through a point
_LOPSIDED = 0.35  # |sum of offsets| / sum of |offsets| is 0.5 beside a flat face, and 0 on a path


def swept_through(
    points: Points, variance: Array, times: Array, balls: Array, resolution: float
) -> Array:
    """Whether each point lies well inside a ball newer than itself, or among their centres.

    The second covers a thin finger, whose balls hold nothing. A finger that ends at the point, or
    at the other side of a thin wall, does neither.
    """
    through = np.zeros(len(points), bool)
    reach = balls["radius"].max(initial=0) + _NEARBY * resolution
    balls = balls[within(balls["point"], points, reach)] if len(points) else balls[:0]
    if len(balls):
        near = np.flatnonzero(within(points, balls["point"], reach))
        near = near[np.argsort(points[near, 0])]
        slack = np.maximum(2 * np.sqrt(variance[near]), resolution / 2)
        centres, radii, made = (balls[name].copy() for name in ("point", "radius", "time"))
        xs, nearby = np.ascontiguousarray(points[near, 0]), _NEARBY * resolution
        inside, sums = np.zeros(len(near), bool), np.zeros((len(near), 5))
        _gather(xs, points[near], slack, times[near], centres, radii, made, nearby, inside, sums)
        among = np.linalg.norm(sums[:, :3], axis=1) <= _LOPSIDED * sums[:, 3]
        through[near] = inside | (among & (sums[:, 4] > 0))
    return through


def outdated(
    balls: Array, points: Points, variance: Array, time: Array | int, reach: float, cell: float
) -> Array:
    """Whether each ball is within `reach` of surface points that lie across an older path."""
    backward, times = balls.copy(), np.broadcast_to(time, len(points))
    backward["time"] *= -1
    backward["radius"] -= cell / 2  # so that what a sweep just spared does not count
    across = swept_through(points, variance, -times, backward, cell)
    if not across.any():
        return np.zeros(len(balls), bool)
    return within(balls["point"], points[across], reach) & (balls["time"] < times[across].max())


def seen_through(points: Points, is_free: Callable[[Points], Array], resolution: float) -> Array:
    """Whether space is free all round each point, but for one side, where a table may be."""
    around = points[:, None] + 1.5 * resolution * np.vstack([np.eye(3), -np.eye(3), np.zeros(3)])
    return is_free(around.reshape(-1, 3)).reshape(-1, 7).sum(1) >= 6


def in_any(points: Points, centres: Points, radii: Array) -> Array:
    """Whether each point is in some ball. A fourth axis evens out the radii for one search."""
    inside = np.zeros(len(points), bool)
    if len(radii) and (near := within(points, centres, reach := radii.max())).any():
        from scipy.spatial import cKDTree

        tree = cKDTree(np.column_stack([centres, np.sqrt(reach**2 - radii**2)]))
        lifted = np.pad(points[near], ((0, 0), (0, 1)))
        inside[near] = tree.query(lifted, distance_upper_bound=reach)[0] < np.inf
    return inside


def within(points: Points, others: Points, reach: float) -> Array:
    """Whether each point is within `reach` of the bounding box of some others."""
    return ((points >= others.min(0) - reach) & (points <= others.max(0) + reach)).all(1)


@kernel
def _gather(
    xs: Array,
    points: Points,
    slack: Array,
    times: Array,
    centres: Points,
    radii: Array,
    ball_times: Array,
    nearby: float,
    inside: Array,
    sums: Array,
) -> None:
    """`points` is sorted by `xs`. `sums` gets the weighted offsets, their lengths and weights."""
    for ball in range(len(radii)):
        x, reach = centres[ball, 0], max(radii[ball], nearby)
        for index in range(np.searchsorted(xs, x - reach), np.searchsorted(xs, x + reach)):
            dy, dz = centres[ball, 1] - points[index, 1], centres[ball, 2] - points[index, 2]
            squared = (x - xs[index]) ** 2 + dy * dy + dz * dz
            if squared < reach * reach and ball_times[ball] > times[index]:
                distance = np.sqrt(squared)
                inside[index] |= distance < radii[ball] - slack[index]
                weight = max(1 - distance / nearby, 0.0)
                sums[index, 0] += weight * (x - xs[index])
                sums[index, 1] += weight * dy
                sums[index, 2] += weight * dz
                sums[index, 3] += weight * distance
                sums[index, 4] += weight
