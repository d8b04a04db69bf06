"""What is known of the matches as a whole: coordinates free of units, and a grid over them.

Compiled code holds points as three rows, x, y and z, so that its loops vectorise. In 2D, z is 0.
"""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import Vector, square_distance
from vfc_gpis_ros.vfc.basis import Basis

STRAY = 5.0  # in RMS radii: a point further out has no say in the centre or the scale
FAR = 1e3  # scaled coordinates stop here, so that their powers stay finite
GRID_SPAN = 3.2  # in RMS radii, which holds an evenly filled 16:9 image
_ROUNDS = 8  # of setting strays aside
_PROBES = 24  # points for the first guess at the centre


class Domain(NamedTuple):
    """Each point set is centred, and both are measured in `unit`, the sources' RMS radius."""

    dimensions: int
    source_centre: Vector
    target_centre: Vector
    unit: float
    target_radius: float  # in that unit, as are all lengths below
    threshold: float  # infinite where none was stated
    basis: Basis


@step
def survey(source: Array, target: Array, rows: Array, threshold: float, basis: Basis) -> Domain:
    source_centre, unit = _centre_and_radius(source, rows)
    target_centre, radius = _centre_and_radius(target, rows)
    dimensions = source.shape[1]
    return Domain(
        dimensions, source_centre, target_centre, unit, radius / unit, threshold / unit, basis
    )


@step
def reversed_domain(domain: Domain) -> Domain:
    """That of the same matches, from their targets to their sources."""
    dimensions, source_centre, target_centre, unit, radius, threshold, basis = domain
    return Domain(
        dimensions,
        target_centre,
        source_centre,
        unit * radius,
        1 / radius,
        threshold / radius,
        basis,
    )


@step
def _centre_and_radius(points: Array, rows: Array) -> tuple[Vector, float]:
    """The mean and the RMS radius of the (N, D) points' `rows`, without strays."""
    centre, radius = _rough_ball(points, rows)
    for _ in range(_ROUNDS):
        reach, count, x, y, z = (STRAY * radius) ** 2, 0.0, 0.0, 0.0, 0.0
        for n in range(len(rows)):
            point = _point(points, rows[n])
            if square_distance(point, centre) <= reach:
                count, x, y, z = count + 1, x + point[0], y + point[1], z + point[2]
        mean, squares, furthest = (x / count, y / count, z / count), 0.0, 0.0
        for n in range(len(rows)):
            point = _point(points, rows[n])
            if square_distance(point, centre) <= reach:
                squares += square_distance(point, mean)
                furthest = max(furthest, square_distance(point, mean))
        centre, radius = mean, math.sqrt(squares / count)
        if furthest <= (STRAY * radius) ** 2:
            break
    return centre, radius


@step
def _rough_ball(points: Array, rows: Array) -> tuple[Vector, float]:
    """A generous centre and radius from a few points, which a fifth of wild ones cannot spoil."""
    count = min(len(rows), _PROBES)
    centre, smallest, apart = (0.0, 0.0, 0.0), math.inf, np.empty(count)
    for i in range(0, count, 4):
        middle = _point(points, rows[i * len(rows) // count])
        for j in range(count):
            apart[j] = square_distance(_point(points, rows[j * len(rows) // count]), middle)
        for j in range(count):
            within = distinct = 0
            for k in range(count):
                within, distinct = within + (0 < apart[k] <= apart[j]), distinct + (apart[k] > 0)
            if 4 * within >= 3 * distinct > 0 and apart[j] < smallest:
                centre, smallest = middle, apart[j]
    return centre, 2 * STRAY * math.sqrt(smallest)


@inline
def _point(points: Array, n: int) -> Vector:
    return points[n, 0], points[n, 1], points[n, 2] if points.shape[1] == 3 else 0.0


@step
def scaled(points: Array, rows: Array, centre: Vector, unit: float) -> Array:
    """(points[rows] - centre) / unit, as three rows."""
    out = np.empty((3, len(rows)))
    for n in range(len(rows)):
        point = _point(points, rows[n])
        for axis in range(3):
            out[axis, n] = point[axis] - centre[axis]
    for k in range(out.size):
        out.flat[k] = min(max(out.flat[k] / unit, -FAR), FAR)
    return out


@inline
def cells_across(dimensions: int) -> int:
    return 8 if dimensions == 2 else 5


@inline
def cell_count(dimensions: int) -> int:
    return cells_across(dimensions) ** dimensions


@inline
def cell_side(radius: float, dimensions: int) -> float:
    return GRID_SPAN * radius / cells_across(dimensions)


@step
def grid_cells(points: Array, radius: float, dimensions: int, split: int, shift: float) -> Array:
    """Each point's cell, in a grid `split` times finer and moved by `shift` cells.

    The border cells hold all that lies beyond.
    """
    across, side = cells_across(dimensions) * split, cell_side(radius, dimensions) / split
    cells = np.zeros(points.shape[1], np.uint32)
    for axis in range(dimensions):
        for n in range(len(cells)):
            place = points[axis, n] / side + across / 2 + shift
            place = min(place, across - 1.0) if place > 0 else 0.0  # NaN too stays in the grid
            cells[n] = cells[n] * across + np.int32(place)
    return cells
