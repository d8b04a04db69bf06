"""The quadric that fits a patch of points best, and the height m over it.

    m(u, v, h) = h - (a + b u + c v + d u^2 + e u v + f v^2)

u, v and h run along the patch's two tangents and its normal. A patch is a few units across.
"""

from typing import NamedTuple

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline
from vfc_gpis_ros.jit.simd import WIDTH, Lanes, broadcast, lane_numbers, load, store, total, where
from vfc_gpis_ros.jit.vectors import (
    Matrix,
    Vector,
    columns,
    dot,
    minus,
    product,
    single,
    tangents,
    transposed_product,
)

BEND_RIDGE = 20.0  # the inverse prior variance of d and f
_TERMS = 6
_HEIGHTS, _WEIGHTS = 6, 7  # the rows after the terms


class Patch(NamedTuple):
    """float32, with N in whole lanes."""

    points: Array  # (3, N)
    noise: Array  # (N,) variances
    rows: Array  # (8 or more, N) to work in
    system: Array  # (7 or more, WIDTH), likewise


class Quadric(NamedTuple):
    centre: Vector
    axes: Matrix
    flat: Vector  # a, b, c
    bend: Vector  # d, e, f


@inline
def height_over(quadric: Quadric, point: Vector) -> Lanes:
    """m at one point, or at sixteen."""
    u, v, h = product(quadric.axes, minus(point, quadric.centre))
    (a, b, c), bend = quadric.flat, quadric.bend
    return h - (a + b * u + c * v + dot(bend, (u * u, u * v, v * v)))


@inline
def gradient_of(quadric: Quadric, point: Vector) -> Vector:
    u, v, _ = product(quadric.axes, minus(point, quadric.centre))
    (_, b, c), (d, e, f) = quadric.flat, quadric.bend
    local = -(b + (d + d) * u + e * v), -(c + (f + f) * v + e * u), single(1)
    return transposed_product(quadric.axes, local)


@inline
def best_quadric(patch: Patch, start: int, end: int, centre: Vector, normal: Vector) -> Quadric:
    """Weighted least squares on the points from `start` to `end`."""
    one, two = tangents(normal)
    axes, rows, system = (one, two, normal), patch.rows, patch.system
    for left in range(0, end, WIDTH):
        u, v, h = product(axes, minus(columns(patch.points, left), centre))
        label = lane_numbers() + left
        weight = where((label >= start) & (label < end), 1 / load(patch.noise, left), 0)
        for index, lanes in enumerate((broadcast(1), u, v, u * u, u * v, v * v, h, weight)):
            store(rows, (index, left), lanes)
    for i in range(_TERMS):
        for j in range(i, _HEIGHTS + 1):
            system[i, j] = system[j, i] = _weighted_sum(rows, i, j, end)
    tilt = single(1) + system[0, 0] / single(2 * (end - start))  # a few cells keep their normal
    bend = single(BEND_RIDGE)
    for term, ridge in enumerate((single(0), tilt, tilt, bend, single(0.5) * bend, bend)):
        system[term, term] += ridge
    _eliminate(system)
    a, b, c = system[0, _HEIGHTS], system[1, _HEIGHTS], system[2, _HEIGHTS]
    d, e, f = system[3, _HEIGHTS], system[4, _HEIGHTS], system[5, _HEIGHTS]
    return Quadric(centre, axes, (a, b, c), (d, e, f))


@inline
def _weighted_sum(rows: Array, i: int, j: int, end: int) -> float:
    sums = broadcast(0)
    for left in range(0, end, WIDTH):
        sums += load(rows, (i, left)) * load(rows, (j, left)) * load(rows, (_WEIGHTS, left))
    return single(total(sums))


@inline
def _eliminate(system: Array) -> None:
    """Gauss and Jordan's method, a row at a time. The solution is left in the last column."""
    is_used = lane_numbers() <= _HEIGHTS
    for pivot in range(_TERMS):
        scaled = where(is_used, load(system, (pivot, 0)), 0) * (single(1) / system[pivot, pivot])
        for other in range(_TERMS):
            store(system, (other, 0), load(system, (other, 0)) - scaled * system[other, pivot])
        store(system, (pivot, 0), scaled)
