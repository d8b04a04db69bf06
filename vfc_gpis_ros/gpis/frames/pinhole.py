"""Where a frame was taken from, and the space that it saw through. Lengths are in cells."""

from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.tiles import BORDER, Tiles
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.simd import WIDTH, broadcast, least, lesser, load, where
from vfc_gpis_ros.jit.vectors import Vector, column, cross, dot, set_row, single, times, unsigned


class Pinhole(NamedTuple):
    origin: Array  # (3,)
    rays: Array  # (3, 3); the point (u, v, q) is origin + rays @ (u, v, 1) / q
    projection: Array  # (3, 3), the inverse of `rays`


class Frame(NamedTuple):
    pinhole: Pinhole
    tiles: Tiles
    jump: float  # the relative change of depth that parts two surfaces


@step
def pinhole_along(origin: Array, rays: Array) -> Pinhole:
    a, b, c = column(rays, 0), column(rays, 1), column(rays, 2)
    projection, scale = np.empty((3, 3)), 1 / dot(a, cross(b, c))
    set_row(projection, 0, times(cross(b, c), scale))
    set_row(projection, 1, times(cross(c, a), scale))
    set_row(projection, 2, times(cross(a, b), scale))
    return Pinhole(origin, rays, projection)


@inline
def tile_angle(pinhole: Pinhole) -> float:
    return float(np.sqrt(dot(column(pinhole.rays, 0), column(pinhole.rays, 0))))


@inline
def farthest(fronts: Array) -> float:
    """The greatest depth that any tile's rays all reach."""
    smallest = broadcast(np.inf)
    for v in range(BORDER, fronts.shape[0] - BORDER):
        for u in range(BORDER, fronts.shape[1] - BORDER, WIDTH):
            front = load(fronts, (v, u))
            smallest = where(front > 0, lesser(smallest, front), smallest)
    return single(1) / least(smallest)


@inline
def tile_under(projected: Vector, rows: int, columns: int) -> tuple[int, int]:
    """The tile that (u, v, 1) * depth falls on; the empty corner tile if it is out of sight."""
    x, y, depth = projected
    u, v = x / depth, y / depth
    in_sight = (depth > 0) & (u > 0) & (v > 0) & (u < single(columns - 1)) & (v < single(rows - 1))
    return unsigned(v if in_sight else single(0)), unsigned(u if in_sight else single(0))


@inline
def ends_beyond(front: float, depth: float) -> bool:
    """Whether the rays of a tile, whose largest inverse depth is `front`, pass `depth`."""
    return (front * depth > 0) & (front * depth < 1)


@inline
def contains(box: Array, point: Vector) -> Any:
    """Whether the (2, 3) box holds a point; for lanes, a mask."""
    x, y, z = point
    inside = (box[0, 0] <= x) & (x <= box[1, 0]) & (box[0, 1] <= y) & (y <= box[1, 1])
    return inside & (box[0, 2] <= z) & (z <= box[1, 2])
