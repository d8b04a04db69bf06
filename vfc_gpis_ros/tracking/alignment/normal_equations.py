"""Gauss-Newton's normal equations for a pose, from rows of evidence.

A twist (v, w) moves a point p by v + w x (p - centre), so a row with direction d has the Jacobian
J = (d, (p - centre) x d).
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import cross, minus, row, vector
from vfc_gpis_ros.tracking.alignment.residuals import Rows

MIN_ROWS = 30  # of one kind, for it to count in full
OUTLIER_SIGMAS = 3.0  # where a row's weight has fallen to a quarter
NEARNESS_POWER = 4  # of the depth, by which near texture is discounted at first
MIN_SCALE = 0.5  # no term is trusted more than twice what its sigmas say
INDEPENDENT_ROWS = 40  # neighbouring rows share their errors, so a term counts as this many
SIGMAS_PER_MEDIAN = 1.4826  # for the size of a Gaussian variable


class Term(NamedTuple):
    information: Array  # J'WJ
    pull: Array  # J'Wr
    independent: float  # the share of its rows that count as independent


def normal_equations(
    rows: Rows, centre: Array, far_first: bool = False, independent: int = INDEPENDENT_ROWS
) -> Term:
    """Weighted by Geman and McClure's rho, at the scale that the residuals themselves show."""
    sigmas = max(robust_sigma(rows.residuals[::3] / rows.sigmas[::3]), MIN_SCALE) * rows.sigmas
    weights = (sigmas * (1 + (rows.residuals / (OUTLIER_SIGMAS * sigmas)) ** 2)) ** -2
    if far_first:
        # Texture is surer near the camera, where a small thing that creeps could drag a whole scene
        # along. Once the rest has set the pose, such a thing stands out as an outlier.
        weights *= np.minimum(rows.points[:, 2] / centre[2], 1) ** NEARNESS_POWER
    sums = _sum_products(rows, rows.directions, weights, centre)
    return Term(sums[:, :6], sums[:, 6], independent / max(len(weights), independent))


def robust_sigma(values: Array) -> float:
    """A standard deviation about zero, from the median size."""
    middle = len(values) // 2
    return (
        SIGMAS_PER_MEDIAN * float(np.partition(np.abs(values), middle)[middle])
        if len(values)
        else 0.0
    )


def leverage(rows: Rows, directions: Points, centre: Array) -> Array:
    """The mean of J'J, with the second J taken along other directions. Few rows count for less."""
    weights = np.full(len(directions), 1 / (len(directions) + MIN_ROWS))
    return _sum_products(rows, directions, weights, centre)[:, :6]


@kernel
def _sum_products(rows: Rows, directions: Points, weights: Array, centre: Array) -> Array:
    """(6, 7): the weighted sum of J' [K r], where K is the Jacobian along `directions`."""
    sums = np.zeros((6, 7))
    for n in range(len(weights)):
        first = _jacobian(rows.points, rows.directions, n, centre)
        second = _jacobian(rows.points, directions, n, centre)
        for i in range(6):
            weighted = weights[n] * first[i]
            for j in range(6):
                sums[i, j] += weighted * second[j]
            sums[i, 6] += weighted * rows.residuals[n]
    return sums


@inline
def _jacobian(points: Points, directions: Points, n: int, centre: Array) -> tuple[float, ...]:
    direction = row(directions, n)
    return direction + cross(minus(row(points, n), vector(centre)), direction)
