"""Coordinates that do not depend on the units, and a coarse grid over them.

Compiled code holds points as three rows, x, y and z, so that its loops vectorise. In 2D, z is 0.
"""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline, step

STRAY = 5.0  # in RMS radii: a point further out has no say in the centre or the scale
FAR = 1e3  # scaled coordinates stop here, so that their powers stay finite
_ROUNDS = 8


@step
def centre_and_radius(points: Array, rows: Array) -> tuple[Array, float]:
    """The mean and the RMS radius of the (N, D) points' `rows`, without strays."""
    last = points.shape[1] - 1
    has_z = last - 1
    x, y, z, radius = points[rows[0], 0], points[rows[0], 1], has_z * points[rows[0], last], np.inf
    for _ in range(_ROUNDS):
        count = sum_x = sum_y = sum_z = squares = furthest = 0.0
        for n in rows:
            px, py, pz = points[n, 0], points[n, 1], has_z * points[n, last]
            square = (px - x) ** 2 + (py - y) ** 2 + (pz - z) ** 2
            if square <= (STRAY * radius) ** 2:
                count, sum_x, sum_y, sum_z = count + 1, sum_x + px, sum_y + py, sum_z + pz
                squares, furthest = squares + square, max(furthest, square)
        moved = (sum_x / count - x) ** 2 + (sum_y / count - y) ** 2 + (sum_z / count - z) ** 2
        x, y, z = sum_x / count, sum_y / count, sum_z / count
        radius = math.sqrt(max(squares / count - moved, 1e-12 * moved))
        if math.sqrt(furthest) + math.sqrt(moved) <= STRAY * radius:
            break
    centre = np.zeros(3)
    centre[0], centre[1], centre[2] = x, y, z
    return centre, radius


@step
def scaled(points: Array, rows: Array, centre: Array, unit: float) -> Array:
    """(points[rows] - centre) / unit, as three rows."""
    out = np.zeros((3, len(rows)))
    for axis in range(points.shape[1]):
        for n in range(len(rows)):
            out[axis, n] = min(max((points[rows[n], axis] - centre[axis]) / unit, -FAR), FAR)
    return out


@inline
def cells_across(dimensions: int) -> int:
    return 8 if dimensions == 2 else 5


@inline
def cell_side(radius: float, dimensions: int) -> float:
    """The grid spans 1.6 RMS radii to each side, which holds an evenly filled 16:9 image."""
    return 3.2 * radius / cells_across(dimensions)


@step
def grid_cells(points: Array, radius: float, dimensions: int, shift: float) -> Array:
    """Each point's cell, in a grid moved by `shift` cells. The border cells hold all beyond."""
    across, side = cells_across(dimensions), cell_side(radius, dimensions)
    cells = np.zeros(points.shape[1], np.uint32)
    for axis in range(dimensions):
        for n in range(len(cells)):
            place = min(max(points[axis, n] / side + across / 2 + shift, 0.0), across - 1.0)
            cells[n] = cells[n] * across + np.int32(place)
    return cells
