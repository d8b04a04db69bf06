"""Linear algebra on matrices so small that a call into BLAS would cost more than the work."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step

_SQUARINGS = 24  # power iteration to the power 2^24 separates all but equal eigenvalues


@inline
def row_dot(first: Array, i: int, second: Array, j: int) -> float:
    """first[i] . second[j]"""
    total = 0.0
    for n in range(first.shape[1]):
        total += first[i, n] * second[j, n]
    return total


@step
def whitener(matrix: Array) -> Array:
    """The lower triangular W with W^T W = inverse(matrix). Reads the lower triangle only."""
    size = len(matrix)
    root, inverse = np.zeros((size, size)), np.zeros((size, size))
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if j < i:
                root[i, j] = rest * inverse[j, j]
            else:
                inverse[i, i] = 1 / math.sqrt(max(rest, 1e-14 * matrix[i, i]))
        for j in range(i):
            for k in range(j, i):
                inverse[i, j] -= inverse[i, i] * root[i, k] * inverse[k, j]
    return inverse


@step
def best_rotation(moment: Array) -> Array:
    """The rotation R that maximises sum t . R s, given moment = sum s t^T (Horn's quaternion)."""
    trace = moment[0, 0] + moment[1, 1] + moment[2, 2]
    shift = 2 * math.sqrt(row_dot(moment, 0, moment, 0) + row_dot(moment, 1, moment, 1))
    shift += 2 * math.sqrt(row_dot(moment, 2, moment, 2)) + 1e-100
    power, square = np.zeros((4, 4)), np.zeros((4, 4))
    power[0, 0] = shift + trace
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        power[0, i + 1] = power[i + 1, 0] = moment[j, k] - moment[k, j]
        power[j + 1, k + 1] = power[k + 1, j + 1] = moment[j, k] + moment[k, j]
        power[i + 1, i + 1] = shift + 2 * moment[i, i] - trace
    for _ in range(_SQUARINGS):
        size = (power[0, 0] + power[1, 1] + power[2, 2] + power[3, 3]) ** 2
        for i in range(4):
            for j in range(4):
                square[i, j] = row_dot(power, i, power, j) / size
        power, square = square, power
    q = 0
    for i in range(4):
        q = i if power[i, i] > power[q, q] else q
    rotation, two = np.zeros((3, 3)), 2 / row_dot(power, q, power, q)
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        w, x, y, z = power[q, 0], power[q, i + 1], power[q, j + 1], power[q, k + 1]
        rotation[i, i] = 1 - two * (y * y + z * z)
        rotation[j, k], rotation[k, j] = two * (y * z - w * x), two * (y * z + w * x)
    return rotation
