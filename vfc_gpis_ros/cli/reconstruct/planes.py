"""A plane for each cell of a cloud."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.cli.reconstruct.scale import tree_of
from vfc_gpis_ros.compiled import core_count, in_parallel, inline, kernel, shares_of
from vfc_gpis_ros.gpis.neighbours import thinned
from vfc_gpis_ros.vectors import (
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
_CELL_BITS = 20
_ROUNDS = 2


class Planes(NamedTuple):
    points: Points  # the mean of each cell's points
    counts: Array
    normals: Array  # of either sign
    neighbours: Array  # (N, K) indices, nearest first
    stated: Array  # (N, 3) the mean of the normals that came with the cell's points


def local_planes(
    points: Points, stated: Array, size: float, thickness: float, reach: float
) -> Planes:
    """For cells of this `size`. A surface's points lie within `thickness` of its plane.

    A cell with few others within `reach` is a stray, and is left out.
    """
    cells = np.floor((points - np.median(points[thinned(len(points), 1000)], axis=0)) / size)
    last = 2 ** (_CELL_BITS - 1) - 1
    keys = cells.clip(-last, last).astype(np.int64) @ (2 ** (_CELL_BITS * np.arange(3)))
    keys = 2 * keys + _opposes_first_of_cell(keys, stated)
    _, cell, counts = np.unique(keys, return_inverse=True, return_counts=True)
    means, stated = (
        np.column_stack([np.bincount(cell, column) for column in each.T]) / counts[:, None]
        for each in (points, stated)
    )
    distances, neighbours = tree_of(means).query(means, _NEIGHBOURS, workers=core_count())
    kept = distances[:, _CLOSEST] < reach
    neighbours = np.where(np.r_[kept, False][neighbours], neighbours, neighbours[:, :1])[kept]
    planes = Planes(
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
def backed_sides(planes: Planes, gap: float) -> Array:
    """(N, 2) whether a thin wall's other face lies along each normal, and against it."""
    is_backed = np.zeros((len(planes.points), 2), np.bool_)
    for index in range(len(is_backed)):
        normal, balance = row(planes.normals, index), 0
        for other in planes.neighbours[index]:
            offset = minus(row(planes.points, other), row(planes.points, index))
            height = dot(offset, normal)
            if abs(height) > gap and abs(dot(normal, row(planes.normals, other))) > 0.9:
                balance += 1 if height > 0 else -1
        is_backed[index, 0], is_backed[index, 1] = balance > 1, balance < -1
    return is_backed


def _opposes_first_of_cell(keys: Array, normals: Array) -> Array | int:
    """So that the two faces of a thin wall are not averaged."""
    if not normals.any():
        return 0
    _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
    return np.einsum("ij,ij->i", normals, normals[first[cell]]) < 0


@kernel
def _fit_normals(planes: Planes, some: Array, thickness: float) -> None:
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
def _refitted(planes: Planes, index: int, count: int, slope: Vector) -> tuple[Vector, float]:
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
