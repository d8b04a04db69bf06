"""The implicit function on a block's 5 x 5 x 5 nodes: a partition of unity over the surfels.

    f(x) = sum w n . (x - p) / sum w,    w = (1 - |x - p|^2 / RADIUS^2)^8

A node has a front side, of the surfels that face as the nearest one does, and a back side, of
those that oppose it. A wall that is thinner than a cell thus keeps both its faces.

Blocks agree to the last bit on the nodes they share, so the mesh has no cracks: positions are
rounded until their differences are exact, and every block sums the surfels in the same order.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline, step
from vfc_gpis_ros.gpis.blocks.grid import NONE, SIDE, SLOTS, Grid, shift_to
from vfc_gpis_ros.gpis.tune import P
from vfc_gpis_ros.gpis.vectors import (
    Vector,
    along,
    column,
    columns,
    dot,
    minus,
    plus,
    set_column,
    single,
    singles,
    store_columns,
    times,
    vector,
)
from vfc_gpis_ros.lanes import WIDTH, Lanes, first, lesser, root, spread, store, where

RADIUS = 2.0
OPPOSED = -0.3  # the cosine between the normals of a wall's two faces is below this
NODES = 128  # 125, in whole lanes; a node's back side is at its number plus this
_ROUNDING = 4096


class Nearby(NamedTuple):
    points: Array  # (3, N), relative to the block's corner
    normals: Array  # (3, N)
    variance: Array
    trust: Array
    blur: Array
    chosen: Array


class Nodes(NamedTuple):
    """Weighted means over the surfels of each side."""

    places: Array  # (3, NODES)
    weight: Array  # (2 NODES,) the sum of w; 0 where a side has no surfel
    value: Array
    variance: Array
    normals: Array  # (3, 2 NODES)
    centres: Array  # (3, 2 NODES), relative to the node


@step
def empty_field() -> tuple[Nearby, Nodes]:
    surfels, sides = np.empty((9, 27 * SLOTS), single), np.empty((9, 2 * NODES), single)
    places = np.full((3, NODES), single(-99))
    for node in range(125):
        set_column(places, node, (node // 25, node // 5 % 5, node % 5))
    nodes = Nodes(places, sides[0], sides[1], sides[2], sides[3:6], sides[6:9])
    return Nearby(surfels[0:3], surfels[3:6], surfels[6], surfels[7], surfels[8], np.empty(27 * SLOTS, np.uint32)), nodes


@inline
def gather_surfels(grid: Grid, block: int, nearby: Nearby) -> int:
    count, half = 0, single(SIDE / 2)
    for neighbour in range(27):
        other, shift = grid.neighbours[block, neighbour], singles(shift_to(neighbour))
        for member in range(0 if other == NONE else grid.sizes[other]):
            surfel = grid.surfels[np.uint32(grid.members[np.uint32(other), member])]
            x, y, z = plus(_rounded(vector(surfel.position)), shift)
            gap = _beyond(x, half), _beyond(y, half), _beyond(z, half)
            at = np.uint32(count)
            set_column(nearby.points, at, (x, y, z))
            set_column(nearby.normals, at, vector(surfel.normal))
            nearby.variance[at], nearby.trust[at] = surfel.variance, surfel.trust
            nearby.blur[at] = surfel.blur
            count += (dot(gap, gap) < single(RADIUS**2)) & (surfel.variance > 0)
    return count


@inline
def _rounded(point: Vector) -> Vector:
    x, y, z = times(point, single(_ROUNDING))
    return times((np.floor(x), np.floor(y), np.floor(z)), single(1 / _ROUNDING))


@inline
def _beyond(coordinate: float, half: float) -> float:
    return max(abs(coordinate - half) - half, single(0))


@inline
def blend(nearby: Nearby, count: int, nodes: Nodes) -> bool:
    """Fill in the nodes. Returns whether any has a back side."""
    may_oppose, two_sided, zero = _may_oppose(nearby, count), False, spread(0)
    for start in range(0, NODES, WIDTH):
        places, reached = columns(nodes.places, start), _reaching(nearby, count, start)
        facing = _nearest_normal(nearby, reached, places) if may_oppose else (zero, zero, zero)
        store(nodes.weight, NODES + start, zero)
        for side in range(2):
            weight = value = variance = blur = other_side = zero
            normal = centre = zero, zero, zero
            for turn in range(reached):
                index = nearby.chosen[turn]
                offset = minus(column(nearby.points, index), places)
                share, its_normal = _kernel(offset) * nearby.trust[index], column(nearby.normals, index)
                if may_oppose:
                    cosine = dot(facing, its_normal)
                    belongs = cosine < OPPOSED if side else cosine >= OPPOSED
                    share, other_side = where(belongs, share, 0), other_side + where(belongs, 0, share)
                weight += share
                value -= share * dot(offset, its_normal)
                variance += share * nearby.variance[index]
                blur += share * nearby.blur[index]
                normal, centre = along(normal, its_normal, share), along(centre, offset, share)
            at, scale = side * NODES + start, where(weight > 0, 1 / weight, 0)
            normal, centre = times(normal, scale), times(centre, scale)
            store(nodes.weight, at, weight)
            value *= scale
            bulge = value + dot(normal, centre)
            store(nodes.value, at, value + bulge * lesser(P[20] - 1 + P[56] * root(blur * scale), P[57]))
            store(nodes.variance, at, variance * scale)
            store_columns(nodes.normals, at, normal)
            store_columns(nodes.centres, at, centre)
            if first(other_side > 0) == WIDTH:
                break
            two_sided = True
    return two_sided


@inline
def _kernel(offset: Vector) -> Lanes:
    share = 1 - dot(offset, offset) * (1 / RADIUS**2)
    share = where(share > 0.1, share * share, 0)  # the tail would underflow, which is slow
    share *= share
    return share * share


@inline
def _reaching(nearby: Nearby, count: int, start: int) -> int:
    """Choose the surfels near the one or two slabs that hold the sixteen nodes from `start`."""
    low, high = single(start // 25 - RADIUS), single(min((start + WIDTH - 1) // 25, SIDE) + RADIUS)
    reached = 0
    for index in range(count):
        nearby.chosen[np.uint32(reached)] = index
        reached += (low < nearby.points[0, index]) & (nearby.points[0, index] < high)
    return reached


@inline
def _may_oppose(nearby: Nearby, count: int) -> bool:
    """False if all normals lie within half the opposing angle of their mean."""
    mean = singles((0, 0, 0))
    for index in range(count):
        mean = plus(mean, column(nearby.normals, index))
    limit, found = np.sqrt(single(0.51 + OPPOSED / 2) * dot(mean, mean)), False
    for index in range(count):
        found |= dot(mean, column(nearby.normals, index)) <= limit
    return found


@inline
def _nearest_normal(nearby: Nearby, count: int, places: Vector) -> Vector:
    x = y = z = spread(0)
    least: Lanes = spread(np.inf)
    for turn in range(count):
        index = nearby.chosen[turn]
        offset = minus(column(nearby.points, index), places)
        square, (a, b, c) = dot(offset, offset), column(nearby.normals, index)
        nearer = square < least
        x, y, z = where(nearer, a, x), where(nearer, b, y), where(nearer, c, z)
        least = where(nearer, square, least)
    return x, y, z
