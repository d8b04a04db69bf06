"""The surfels that reach a block's nodes, gathered relative to its corner.

Blocks agree to the last bit on the nodes they share, so the mesh has no cracks: positions are
rounded until their differences are exact, and every block lists the surfels in the same order.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.map.grid import NONE, SHIFTS, SIDE, SLOTS, Grid
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import (
    Vector,
    dot,
    plus,
    set_column,
    single,
    singles,
    times,
    unsigned,
    vector,
)

RADIUS = 2.0  # how far a surfel reaches
_ROUNDING = 4096


class Nearby(NamedTuple):
    points: Array  # (3, N)
    normals: Array  # (3, N)
    variance: Array
    trust: Array
    blur: Array
    chosen: Array  # see `choose_between`


@step
def empty_nearby() -> Nearby:
    rows, chosen = np.empty((9, 27 * SLOTS), single), np.empty(27 * SLOTS, np.uint32)
    return Nearby(rows[0:3], rows[3:6], rows[6], rows[7], rows[8], chosen)


@inline
def gather_surfels(grid: Grid, block: int, nearby: Nearby) -> int:
    count = 0
    for neighbour in range(27):
        other, shift = grid.neighbours[block, neighbour], singles(SHIFTS[neighbour])
        for member in range(0 if other == NONE else grid.sizes[other]):
            number = unsigned(grid.members[unsigned(other), member])
            surfel = grid.surfels[number]
            x, y, z = plus(_rounded(vector(surfel.position)), shift)
            gap, at = (_beyond_block(x), _beyond_block(y), _beyond_block(z)), unsigned(count)
            set_column(nearby.points, at, (x, y, z))
            nearby.chosen[at] = number
            count += (dot(gap, gap) < single(RADIUS**2)) & (surfel.variance > 0)
    for index in range(count):
        surfel = grid.surfels[nearby.chosen[index]]
        set_column(nearby.normals, index, vector(surfel.normal))
        nearby.variance[index] = surfel.variance
        nearby.trust[index], nearby.blur[index] = surfel.trust, surfel.blur
    return count


@inline
def choose_between(nearby: Nearby, count: int, first_x: int, last_x: int) -> int:
    """List in `chosen` the surfels that may reach these slabs of nodes, and count them."""
    low, high, chosen = single(first_x - RADIUS), single(last_x + RADIUS), 0
    for index in range(count):
        nearby.chosen[unsigned(chosen)] = index
        chosen += (low < nearby.points[0, index]) & (nearby.points[0, index] < high)
    return chosen


@inline
def _rounded(point: Vector) -> Vector:
    x, y, z = times(point, single(_ROUNDING))
    return times((np.floor(x), np.floor(y), np.floor(z)), single(1 / _ROUNDING))


@inline
def _beyond_block(coordinate: float) -> float:
    return max(abs(coordinate - single(SIDE / 2)) - single(SIDE / 2), single(0))
