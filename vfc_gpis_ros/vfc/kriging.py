"""A Gaussian process's posterior at a point, given the samples nearest to it.

The correlations are Wendland's functions of r, the distance over the support. They are as smooth as
Matern's of order 1/2, 3/2 and 5/2, and need no exponential:

    (1 - r)^2,    (1 - r)^4 (1 + 4 r),    (1 - r)^6 (1 + 6 r + 35 r^2 / 3)
"""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, kernel

ORDERS = 3
BATCH = 32  # systems solved side by side, so that each step vectorises
UNROLLED = 4  # products summed in a register before a store


@kernel
def krige(
    places: Array, values: Array, noise: Array, points: Array, near: Array, order: int, scale: Array
) -> Array:
    """(5, M): at each point the mean's three components, the variance, and v^T K^-1 v / n.

    `places` and `values` are (N, 3) and `points` (M, 3), in units of the support. Point m is given
    n samples `near[m]`, whose noise is `noise` times `scale[m]`, with the prior's variance as 1.
    """
    count = near.shape[1]
    posterior = np.empty((5, len(points)))
    joint = np.empty((count + 4, count + 1, BATCH))
    offsets = np.zeros((count + 1, 3, BATCH))
    for first in range(0, len(points), BATCH):
        for b in range(BATCH):
            m = min(first + b, len(points) - 1)
            for i in range(count):
                joint[i, i, b] = 1 + noise[near[m, i]] * scale[m]
                for axis in range(3):
                    offsets[i, axis, b] = places[near[m, i], axis] - points[m, axis]
                    joint[count + 1 + axis, i, b] = values[near[m, i], axis]
            joint[count, count, b] = 1.0
            for axis in range(3):
                joint[count + 1 + axis, count, b] = 0.0
        _correlate(offsets, order, joint)
        _eliminate(joint, count)
        for b in range(min(BATCH, len(points) - first)):
            misfit = 0.0
            for axis in range(3):
                posterior[axis, first + b] = -joint[count + 1 + axis, count, b]
                for i in range(count):
                    misfit += joint[count + 1 + axis, i, b] ** 2
            posterior[3, first + b], posterior[4, first + b] = (
                joint[count, count, b],
                misfit / count,
            )
    return posterior


@inline
def _correlate(offsets: Array, order: int, joint: Array) -> None:
    linear, quadratic = (0.0, 4.0, 6.0)[order], (0.0, 0.0, 35 / 3)[order]
    for i in range(len(offsets)):
        for j in range(i):
            for b in range(BATCH):
                x = offsets[i, 0, b] - offsets[j, 0, b]
                y = offsets[i, 1, b] - offsets[j, 1, b]
                z = offsets[i, 2, b] - offsets[j, 2, b]
                r = min(math.sqrt(x * x + y * y + z * z), 1.0)
                square = (1 - r) * (1 - r)
                power = square * (square if order > 0 else 1.0) * (square if order > 1 else 1.0)
                joint[i, j, b] = power * (1 + r * (linear + quadratic * r))


@inline
def _eliminate(joint: Array, count: int) -> None:
    """Cholesky's elimination of the samples. It leaves the posterior in the point's column."""
    for j in range(count + 1):
        for i in range(j, len(joint)):
            for k in range(0, j - j % UNROLLED, UNROLLED):
                for b in range(BATCH):
                    total = 0.0
                    for u in range(UNROLLED):
                        total += joint[i, k + u, b] * joint[j, k + u, b]
                    joint[i, j, b] -= total
            for k in range(j - j % UNROLLED, j):
                for b in range(BATCH):
                    joint[i, j, b] -= joint[i, k, b] * joint[j, k, b]
        if j < count:
            for b in range(BATCH):
                joint[j, j, b] = 1 / math.sqrt(joint[j, j, b])
            for i in range(j + 1, len(joint)):
                for b in range(BATCH):
                    joint[i, j, b] *= joint[j, j, b]
