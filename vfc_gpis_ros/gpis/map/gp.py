"""One small thin-plate GP, in float32. `gpis.ThinPlateGP` is the same model, solved exactly.

With k(r) = 2 (r/C)^3 - 3 (r/C)^2 + 1 and a prior variance s^2, the labels' covariance over s^2 is
A = K + diag(noise) / s^2 = U^T U. Lengths are in cells.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.simd import (
    WIDTH,
    Lanes,
    broadcast,
    lane_numbers,
    load,
    magnitude,
    root,
    store,
    total,
    where,
)
from vfc_gpis_ros.jit.vectors import (
    along,
    column,
    columns,
    dot,
    minus,
    single,
    store_columns,
    unsigned,
)

SPAN = 20.0  # C: over 1.25 times the diameter of a block with its halo
MOST_LABELS = 108
LEAST_RIDGE = 2e-5  # of the prior variance; float32 loses a smaller noise
_ROOM = MOST_LABELS + 2 * WIDTH + 4


class Gp(NamedTuple):
    points: Array  # (3, N)
    values: Array
    noise: Array  # variances
    ridge: Array  # noise / s^2
    factor: Array  # U, with U^-T values in the column after it
    pivots: Array  # 1 / diag(U)
    weights: Array  # A^-1 values
    inverse: Array  # some columns of U^-1
    precision: Array  # diag(A^-1), for the last labels
    gradients: Array  # (3, N), for the last labels


@step
def empty_gp() -> Gp:
    rows = np.zeros((12, _ROOM), single)
    factor, inverse = np.zeros((_ROOM, _ROOM), single), np.zeros((_ROOM, WIDTH), single)
    return Gp(
        rows[6:9], rows[0], rows[1], rows[2], factor, rows[3], rows[4], inverse, rows[5], rows[9:]
    )


@inline
def factorise(gp: Gp, count: int, prior_variance: float) -> None:
    """Cholesky's factorisation, four rows at a time, with the kernel evaluated on the way."""
    rows = (count + 3) & -4
    for index in range(count):
        gp.ridge[index] = max(gp.noise[index] / prior_variance, single(LEAST_RIDGE))
    for index in range(count, rows):
        gp.ridge[index], gp.values[index] = 1e12, 0
    u = gp.factor
    for top in range(0, rows, 4):
        for left in range(top & -WIDTH, rows + 1, WIDTH):
            a, b = _covariance(gp, top, left, rows), _covariance(gp, top + 1, left, rows)
            c, d = _covariance(gp, top + 2, left, rows), _covariance(gp, top + 3, left, rows)
            at = unsigned(top), unsigned(top + 1), unsigned(top + 2), unsigned(top + 3)
            for above in range(top):
                known = load(u, (above, left))
                a -= known * u[above, at[0]]
                b -= known * u[above, at[1]]
                c -= known * u[above, at[2]]
                d -= known * u[above, at[3]]
            a = _finish_row(gp, top, left, a)
            b = _finish_row(gp, top + 1, left, b - a * u[at[0], at[1]])
            c = _finish_row(gp, top + 2, left, c - a * u[at[0], at[2]] - b * u[at[1], at[2]])
            d -= a * u[at[0], at[3]] + b * u[at[1], at[3]]
            _finish_row(gp, top + 3, left, d - c * u[at[2], at[3]])


@inline
def _covariance(gp: Gp, row: int, left: int, last: int) -> Lanes:
    """Sixteen entries of a row of [A | values]."""
    at = unsigned(row)
    offset = minus(columns(gp.points, left), column(gp.points, at))
    square = dot(offset, offset)
    kernel = 1 + square * (root(square) * (2 / SPAN**3) - 3 / SPAN**2)
    place = lane_numbers() + left
    kernel += where(magnitude(place - row) < 0.5, gp.ridge[at], 0)
    return where(place < last, kernel, gp.values[at])


@inline
def _finish_row(gp: Gp, row: int, left: int, remainder: Lanes) -> Lanes:
    at = unsigned(row)
    if left <= row:
        store(gp.factor, (row, left), remainder)
        gp.pivots[at] = single(1) / np.sqrt(max(gp.factor[at, at], gp.ridge[at]))
    finished = remainder * gp.pivots[at]
    store(gp.factor, (row, left), finished)
    return finished


@inline
def solve(gp: Gp, count: int) -> None:
    """The weights, by back substitution."""
    rows, u, zero = (count + 3) & -4, gp.factor, broadcast(0)
    for left in range(0, rows + 1, WIDTH):
        store(gp.weights, left, zero)
    gp.weights[rows] = -1
    for top in range(rows - 4, -1, -4):
        a = b = c = d = zero
        for left in range((top + 4) & -WIDTH, rows + 1, WIDTH):
            known = load(gp.weights, left)
            a, b = a - known * load(u, (top, left)), b - known * load(u, (top + 1, left))
            c, d = c - known * load(u, (top + 2, left)), d - known * load(u, (top + 3, left))
        i, j, k, m = unsigned(top), unsigned(top + 1), unsigned(top + 2), unsigned(top + 3)
        z = total(d) * gp.pivots[m]
        y = (total(c) - u[k, m] * z) * gp.pivots[k]
        x = (total(b) - u[j, m] * z - u[j, k] * y) * gp.pivots[j]
        gp.weights[i] = (total(a) - u[i, m] * z - u[i, k] * y - u[i, j] * x) * gp.pivots[i]
        gp.weights[j], gp.weights[k], gp.weights[m] = x, y, z


@inline
def invert_tail(gp: Gp, start: int, count: int) -> None:
    """The precision of the labels from `start` on, which needs only that corner of U."""
    for row in range(start, count):
        gp.precision[row] = 0
    for left in range(start, count, WIDTH):
        end = min(left + WIDTH, count)
        for row in range(end - 1, start - 1, -1):
            entries = where(magnitude(lane_numbers() + (left - row)) < 0.5, 1, 0)
            for below in range(end - 1, row, -1):
                entries -= load(gp.inverse, (below, 0)) * gp.factor[row, unsigned(below)]
            entries *= gp.pivots[row]
            store(gp.inverse, (row, 0), entries)
            gp.precision[row] += total(entries * entries)


@inline
def mean_at_label(gp: Gp, index: int) -> float:
    return gp.values[index] - gp.ridge[index] * gp.weights[index]


@inline
def left_out_error(gp: Gp, index: int) -> float:
    """A label's value, less what the other labels predict there."""
    return single(gp.weights[index] / gp.precision[index])


@inline
def variance_at_label(gp: Gp, index: int, prior_variance: float) -> float:
    ridge = gp.ridge[index]
    return prior_variance * ridge * (single(1) - ridge * gp.precision[index])


@inline
def find_gradients(gp: Gp, start: int, count: int) -> None:
    """The mean's gradient at the labels from `start` on, from dk/dx = 6 (r - C) (x - x') / C^3."""
    zero = broadcast(0)
    for left in range(start, count, WIDTH):
        here, gradient = columns(gp.points, left), (zero, zero, zero)
        for index in range(count):
            offset = minus(here, column(gp.points, index))
            pull = (root(dot(offset, offset)) - SPAN) * (gp.weights[index] * single(6 / SPAN**3))
            gradient = along(gradient, offset, pull)
        store_columns(gp.gradients, left, gradient)
