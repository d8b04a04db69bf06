"""Gauss-Newton's normal equations for a pose and the camera's timing, from rows of evidence.

A twist (v, w) moves a point p by v + w x (p - centre), so a row with direction d has the Jacobian
J = (d, (p - centre) x d, d . dp/dreadout, d . dp/dlag).
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import cross, dot, minus, row, vector
from vfc_gpis_ros.tracking.alignment.residuals import Rows
from vfc_gpis_ros.tracking.timing import flow_at

UNKNOWNS = 8
MIN_ROWS = 30  # of one kind, for it to count in full
OUTLIER_SIGMAS = 3.0  # where a row's weight has fallen to a quarter
NEARNESS_POWER = 4  # of the depth, by which near texture is discounted at first
MIN_SCALE = 0.1  # of the sensor model's sigmas, for data with no noise
RIDGE = 1e-3  # of the information, which keeps a motion that a term does not hold near zero
TILES = 4  # along each side of what is seen; the rows in one tile may share their error
SIGMAS_PER_MEDIAN = 1.4826  # for the size of a Gaussian variable


class Term(NamedTuple):
    information: Array  # J'WJ
    pull: Array  # J'Wr
    shared: float  # the share of the residuals' variance that whole tiles have in common


def normal_equations(
    rows: Rows,
    slopes: Points,
    lagging: Array,
    centre: Array,
    least_scale: float = 0.0,
    far_first: bool = False,
) -> Term:
    """Weighted by Geman and McClure's rho, at the scale that the residuals themselves show.

    `slopes` are the model's derivatives by the readout, and `lagging` is the velocity for rows
    from the picture, else zero. Neighbours share their errors, so the weights are divided by
    Kish's design effect.
    """
    errors = rows.residuals / rows.sigmas
    scale = max(robust_sigma(errors[::2]), least_scale, MIN_SCALE)
    roots = 1 / (scale * rows.sigmas * (1 + (errors / (OUTLIER_SIGMAS * scale)) ** 2))
    weights = roots**2
    if far_first:
        # Texture is surer near the camera, where a small thing that creeps could drag a whole scene
        # along. Once the rest has set the pose, such a thing stands out as an outlier.
        weights *= np.minimum(rows.points[:, 2] / centre[2], 1) ** NEARNESS_POWER
    sums = _sum_products(rows, slopes, lagging, weights, centre)
    information, pull = sums[:, :UNKNOWNS], sums[:, UNKNOWNS]
    # Its errors are judged at its own best pose. Else whichever term fitted better would gain
    # weight from the others' misfit, and so take over.
    own = np.linalg.solve(
        information[:6, :6] * (1 + RIDGE * np.eye(6)) + 1e-9 * np.eye(6), pull[:6]
    )
    before, alone, together = _variances(rows, roots, own, centre)
    effect = max(together / alone, 1.0)
    excess = effect * (
        max(alone / before, (MIN_SCALE / scale) ** 2) if scale > least_scale else 1.0
    )
    return Term(
        information / excess, pull / excess, min((effect - 1) * TILES**2 / max(len(roots), 1), 1)
    )


def robust_sigma(values: Array) -> float:
    """A standard deviation about zero, from the median size."""
    middle = len(values) // 2
    return (
        SIGMAS_PER_MEDIAN * float(np.partition(np.abs(values), middle)[middle])
        if len(values)
        else 0.0
    )


@kernel
def _variances(rows: Rows, roots: Array, twist: Array, centre: Array) -> tuple[float, float, float]:
    """The sum of the weighted squares; the same after the twist; and that of the tiles' sums."""
    left = top = np.inf
    right = bottom = -np.inf
    for n in range(len(roots)):
        x, y, z = row(rows.points, n)
        left, right = min(left, x / z), max(right, x / z + 1e-6)
        top, bottom = min(top, y / z), max(bottom, y / z + 1e-6)
    sums, before, alone, together = np.zeros((TILES, TILES, 3)), 1e-12, 1e-12, 0.0
    for n in range(len(roots)):
        x, y, z = row(rows.points, n)
        i = max(min(int(TILES * (x / z - left) / (right - left)), TILES - 1), 0)
        j = max(min(int(TILES * (y / z - top) / (bottom - top)), TILES - 1), 0)
        moved = dot(row(rows.directions, n), flow_at(minus((x, y, z), vector(centre)), twist))
        error = roots[n] * (rows.residuals[n] - moved)
        before += (roots[n] * rows.residuals[n]) ** 2
        alone += error * error
        for axis in range(3):
            earlier = sums[j, i, axis]
            sums[j, i, axis] += error * rows.directions[n, axis]
            together += sums[j, i, axis] ** 2 - earlier**2
    return before, alone, together


@kernel
def _sum_products(
    rows: Rows, slopes: Points, lagging: Array, weights: Array, centre: Array
) -> Array:
    """(8, 9): the weighted sum of J' [J r]."""
    sums = np.zeros((UNKNOWNS, UNKNOWNS + 1))
    for n in range(len(weights)):
        jacobian = _jacobian(rows, slopes, lagging, n, centre)
        for i in range(UNKNOWNS):
            weighted = weights[n] * jacobian[i]
            for j in range(UNKNOWNS):
                sums[i, j] += weighted * jacobian[j]
            sums[i, UNKNOWNS] += weighted * rows.residuals[n]
    return sums


@inline
def _jacobian(
    rows: Rows, slopes: Points, lagging: Array, n: int, centre: Array
) -> tuple[float, ...]:
    point, direction = row(rows.points, n), row(rows.directions, n)
    by_time = dot(direction, row(slopes, rows.sources[n])), dot(direction, flow_at(point, lagging))
    return direction + cross(minus(point, vector(centre)), direction) + by_time
