"""The local motion that three matches define, and the others that agree with it."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import Matrix, Vector, column, cross, dot, product, square_distance

MAX_TRIANGLES = 100  # tried for each anchor
MAX_STRETCH, MAX_RIGID_STRETCH = 12.0, 1.25  # of one direction against the other
CLEAR_MAJORITY = 0.7  # once this share agrees with a triangle, no other is tried


@step
def best_agreement(source: Array, target: Array, tolerance: float, max_strain: float) -> Array:
    """How well each match agrees with the best linear map through two of them, from 0 to 1.

    Both (3, N) point sets are offsets from a third match. A triangle's far side may change its
    length by `max_strain` at most. Where no triangle is fit to try, as on a line, all agree.
    """
    size = source.shape[1]
    stretch = MAX_STRETCH if max_strain == math.inf else MAX_RIGID_STRETCH
    agreement, best, best_score, tried = np.zeros(size), np.zeros(size), 0.0, 0
    for i in range(1, size):
        for j in range(i):
            u, v = column(source, i), column(source, j)
            to_u, to_v = column(target, i), column(target, j)
            strain = math.sqrt(square_distance(u, v)) - math.sqrt(square_distance(to_u, to_v))
            if abs(strain) > max_strain or not _is_mild(u, v, to_u, to_v, stretch):
                continue
            matrix, score = _triangle_map(u, v, to_u, to_v), 0.0
            for n in range(size):
                off = square_distance(product(matrix, column(source, n)), column(target, n))
                agreement[n] = max(1 - off / (tolerance * tolerance), 0.0)
                score += agreement[n]
            if score > best_score:
                best, agreement, best_score = agreement, best, score
            tried += 1
        if best_score > CLEAR_MAJORITY * size or tried > MAX_TRIANGLES:
            break
    if not tried and max_strain == math.inf:
        for n in range(size):
            best[n] = 1.0
    return best


@inline
def _triangle_map(u: Vector, v: Vector, to_u: Vector, to_v: Vector) -> Matrix:
    """The linear map that takes edges u and v to their targets, and the normal to the normal."""
    normal, to_normal = cross(u, v), cross(to_u, to_v)
    k = 1 / dot(normal, normal)
    along_u, along_v = cross(v, normal), cross(normal, u)
    dual = (
        (along_u[0], along_v[0], normal[0]),
        (along_u[1], along_v[1], normal[1]),
        (along_u[2], along_v[2], normal[2]),
    )
    j = k / math.sqrt(math.sqrt(k * dot(to_normal, to_normal)))
    return (
        product(dual, (k * to_u[0], k * to_v[0], j * to_normal[0])),
        product(dual, (k * to_u[1], k * to_v[1], j * to_normal[1])),
        product(dual, (k * to_u[2], k * to_v[2], j * to_normal[2])),
    )


@inline
def _is_mild(u: Vector, v: Vector, to_u: Vector, to_v: Vector, stretch: float) -> bool:
    """Whether the map's two stretches have a ratio s below `stretch`, by way of s + 1 / s."""
    normal, to_normal = cross(u, v), cross(to_u, to_v)
    frobenius = dot(to_u, to_u) * dot(v, v) + dot(to_v, to_v) * dot(u, u)
    frobenius -= 2 * dot(to_u, to_v) * dot(u, v)
    areas = dot(normal, normal) * dot(to_normal, to_normal)
    is_flat = dot(normal, normal) <= 1e-12 * dot(u, u) * dot(v, v)
    return not is_flat and frobenius * frobenius < (stretch + 1 / stretch) ** 2 * areas
