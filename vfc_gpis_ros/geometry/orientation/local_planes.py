"""A plane for each cell of a cloud."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.geometry.voxels import group_means, voxel_groups
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.threads import core_count, in_parallel, shares_of
from vfc_gpis_ros.jit.vectors import (
    Matrix,
    Vector,
    along,
    cross,
    dot,
    minus,
    product,
    row,
    set_row,
    times,
    unit,
)

_NEIGHBOURS, _CLOSEST = 16, 6
_ROUNDS = 2


class LocalPlanes(NamedTuple):
    points: Points  # the mean of each cell's points
    counts: Array
    normals: Array  # of either sign
    neighbours: Array  # (N, K) indices, nearest first
    stated: Array  # (N, 3) the mean of the normals that came with the cell's points


def local_planes(
    points: Points, stated: Array, size: float, thickness: float, reach: float
) -> LocalPlanes:
    """For cells of this `size`. A surface's points lie within `thickness` of its plane.

    A cell with few others within `reach` is a stray, and is left out.
    """
    offsets = points - np.median(some_of(points, 1000), axis=0)
    first, cell = voxel_groups(offsets, size)
    if stated.any():  # the two faces of a thin wall must not be averaged
        cell = voxel_groups(offsets, size, (stated * stated[first[cell]]).sum(1) < 0)[1]
    means, stated, counts = group_means(cell, points), group_means(cell, stated), np.bincount(cell)
    distances, neighbours = kd_tree(means).query(means, _NEIGHBOURS, workers=core_count())
    kept = distances[:, _CLOSEST] < reach
    neighbours = np.where(np.r_[kept, False][neighbours], neighbours, neighbours[:, :1])[kept]
    planes = LocalPlanes(
        means[kept],
        counts[kept].astype(float),
        np.empty((len(neighbours), 3)),
        (np.cumsum(kept) - 1)[neighbours],
        stated[kept],
    )
    shares = shares_of(np.arange(len(neighbours)), 10_000)
    in_parallel(lambda some: _fit_normals(planes, some, thickness), shares)
    return planes


@kernel
def _fit_normals(planes: LocalPlanes, some: Array, thickness: float) -> None:
    """Reweighted least squares, which lets go of what lies round an edge or behind a thin wall.

    It starts from the closest neighbours and from all, and keeps the plane that more of them fit.
    """
    for index in some:
        best, most = (0.0, 0.0, 1.0), -1.0
        for first in _CLOSEST, _NEIGHBOURS:
            normal, support = (0.0, 0.0, 0.0), 0.0
            for turn in range(_ROUNDS + 1):
                count = _NEIGHBOURS if turn else first
                normal, support = _refitted(planes, index, count, times(normal, 1 / thickness))
            if support > most and dot(normal, normal) > 0.5:
                best, most = normal, support
        set_row(planes.normals, index, best)


@inline
def _refitted(planes: LocalPlanes, index: int, count: int, slope: Vector) -> tuple[Vector, float]:
    """The normal of `count` neighbours, and their weight, which falls with `slope` . offset."""
    zero = 0.0, 0.0, 0.0
    total, mean, moments = 0.0, zero, (zero, zero, zero)
    for rank in range(count):
        other = planes.neighbours[index, rank]
        offset = minus(row(planes.points, other), row(planes.points, index))
        weight = planes.counts[other] / (1 + dot(slope, offset) ** 4)
        total, mean = total + weight, along(mean, offset, weight)
        moments = _plus_outer(moments, offset, weight)
    return _thinnest_axis(_plus_outer(moments, mean, -1 / total)), total


@inline
def _plus_outer(matrix: Matrix, a: Vector, weight: float) -> Matrix:
    b = times(a, weight)
    return along(matrix[0], a, b[0]), along(matrix[1], a, b[1]), along(matrix[2], a, b[2])


@inline
def _thinnest_axis(moments: Matrix) -> Vector:
    """The eigenvector of the least eigenvalue, by powers of the adjugate."""
    a, b, c = moments
    adjugate = cross(b, c), cross(c, a), cross(a, b)
    axis = adjugate[0] if adjugate[0][0] > adjugate[1][1] else adjugate[1]
    axis = adjugate[2] if adjugate[2][2] > max(adjugate[0][0], adjugate[1][1]) else axis
    scale = 1 / (abs(adjugate[0][0] + adjugate[1][1] + adjugate[2][2]) + 1e-300)
    for _ in range(3):
        axis = times(product(adjugate, axis), scale)
    return unit(times(axis, scale))
