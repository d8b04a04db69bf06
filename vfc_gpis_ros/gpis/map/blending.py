"""The implicit function on a block's 5 x 5 x 5 nodes: a partition of unity over the surfels.

    f(x) = sum w n . (x - p) / sum w,    w = trust (1 - |x - p|^2 / RADIUS^2)^8

A node has a front side, of the surfels that face as the nearest one does, and a back side, of
those that oppose it. A wall that is thinner than a cell thus keeps both its faces.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.map.grid import SIDE
from vfc_gpis_ros.gpis.map.nearby import RADIUS, Nearby, choose_between
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.simd import (
    WIDTH,
    Lanes,
    broadcast,
    first,
    greater,
    lesser,
    root,
    store,
    where,
)
from vfc_gpis_ros.jit.vectors import (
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
)

OPPOSED = -0.3  # the cosine between the normals of a wall's two faces is below this
NODES = 128  # 125, in whole lanes; a node's back side is at its number plus this
# Tangent planes bulge out of a curved surface by about as much as cell means and flat triangles
# cut into it. Scatter between frames shrinks it further, and more of the bulge makes up for that.
GAIN_PER_BLUR, MOST_GAIN = 8.0, 1.25
MOST_SWELLING = 0.2  # more would put spikes on thin things


class Nodes(NamedTuple):
    """Weighted means over the surfels of each side."""

    places: Array  # (3, NODES)
    weight: Array  # (2 NODES,) the sum of w; 0 where a side has no surfel
    value: Array
    variance: Array
    normals: Array  # (3, 2 NODES)
    centres: Array  # (3, 2 NODES), relative to the node


@step
def empty_nodes() -> Nodes:
    sides, places = np.empty((9, 2 * NODES), single), np.full((3, NODES), single(-99))
    for node in range(125):
        set_column(places, node, place_of(node))
    return Nodes(places, sides[0], sides[1], sides[2], sides[3:6], sides[6:9])


@inline
def place_of(node: int) -> Vector:
    return node // 25, node // 5 % 5, node % 5


@inline
def blend(nearby: Nearby, count: int, nodes: Nodes) -> bool:
    """Fill in the nodes. Returns whether any has a back side."""
    may_oppose, two_sided, zero = _may_oppose(nearby, count), False, broadcast(0)
    for start in range(0, NODES, WIDTH):
        chosen = choose_between(nearby, count, start // 25, min((start + WIDTH - 1) // 25, SIDE))
        store(nodes.weight, start, zero)
        store(nodes.weight, NODES + start, zero)
        facing = zero, zero, zero
        if may_oppose:
            facing = _nearest_normal(nearby, chosen, columns(nodes.places, start))
        for side in range(2 if chosen else 0):
            if not _blend_side(nearby, chosen, may_oppose, facing, side, start, nodes):
                break
            two_sided = True
    return two_sided


@inline
def _blend_side(
    nearby: Nearby,
    chosen: int,
    may_oppose: bool,
    facing: Vector,
    side: int,
    start: int,
    nodes: Nodes,
) -> bool:
    """One side of sixteen nodes. Returns whether some surfel belongs to the other."""
    places, zero = columns(nodes.places, start), broadcast(0)
    weight = value = variance = blur = left_out = zero
    normal = centre = zero, zero, zero
    for turn in range(chosen):
        index = nearby.chosen[turn]
        offset = minus(column(nearby.points, index), places)
        its_normal, share = column(nearby.normals, index), _kernel(offset) * nearby.trust[index]
        if may_oppose:
            cosine = dot(facing, its_normal)
            belongs = cosine < OPPOSED if side else cosine >= OPPOSED
            left_out += where(belongs, 0, share)
            share = where(belongs, share, 0)
        weight += share
        value -= share * dot(offset, its_normal)
        variance += share * nearby.variance[index]
        blur += share * nearby.blur[index]
        normal, centre = along(normal, its_normal, share), along(centre, offset, share)
    at, scale = side * NODES + start, where(weight > 0, 1 / weight, 0)
    value, normal, centre = value * scale, times(normal, scale), times(centre, scale)
    swelling = _swelling(value + dot(normal, centre), blur * scale)
    store(nodes.weight, at, weight)
    store(nodes.value, at, value - swelling)
    store(nodes.variance, at, variance * scale + swelling * swelling)
    store_columns(nodes.normals, at, normal)
    store_columns(nodes.centres, at, centre)
    return bool(first(left_out > 0) < WIDTH)


@inline
def _swelling(bulge: Lanes, blur: Lanes) -> Lanes:
    """How far a convex surface is moved out. `bulge` is f, less the height over the mean plane."""
    gain = lesser(GAIN_PER_BLUR * root(blur), MOST_GAIN)
    return lesser(greater(0 - bulge * gain, 0), MOST_SWELLING)


@inline
def _kernel(offset: Vector) -> Lanes:
    share = 1 - dot(offset, offset) * (1 / RADIUS**2)
    share = where(share > 0.1, share * share, 0)  # the tail would underflow, which is slow
    share *= share
    return share * share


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
def _nearest_normal(nearby: Nearby, chosen: int, places: Vector) -> Vector:
    x = y = z = broadcast(0)
    least = broadcast(np.inf)
    for turn in range(chosen):
        index = nearby.chosen[turn]
        offset = minus(column(nearby.points, index), places)
        square, (a, b, c) = dot(offset, offset), column(nearby.normals, index)
        nearer = square < least
        x, y, z = where(nearer, a, x), where(nearer, b, y), where(nearer, c, z)
        least = where(nearer, square, least)
    return x, y, z
