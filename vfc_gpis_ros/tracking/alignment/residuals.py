"""The one form that all evidence takes: this point should move so far along this direction."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import Vector, set_row


class Rows(NamedTuple):
    """In the depth camera's frame."""

    sources: Array  # the index of each row's point in the model
    points: Points
    directions: Points  # unit length
    residuals: Array  # metres
    sigmas: Array


@inline
def put(
    rows: Rows, n: int, source: int, point: Vector, direction: Vector, residual: float, sigma: float
) -> None:
    set_row(rows.points, n, point)
    set_row(rows.directions, n, direction)
    rows.sources[n], rows.residuals[n], rows.sigmas[n] = source, residual, sigma


@step
def blank(count: int) -> Rows:
    points, directions = np.empty((count, 3)), np.empty((count, 3))
    return Rows(np.empty(count, np.int64), points, directions, np.empty(count), np.empty(count))


@step
def first(rows: Rows, n: int) -> Rows:
    return Rows(
        rows.sources[:n], rows.points[:n], rows.directions[:n], rows.residuals[:n], rows.sigmas[:n]
    )
