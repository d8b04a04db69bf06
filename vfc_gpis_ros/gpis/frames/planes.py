"""The plane round each tile."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.tiles import BORDER, Tiles
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.simd import (
    WIDTH,
    Lanes,
    broadcast,
    first,
    load,
    magnitude,
    store,
    where,
)
from vfc_gpis_ros.jit.vectors import Vector, along, minus, plus, single, times

FEWEST_TILES = 3  # of 25; a wire has more on its surface, and a flying pixel or a stray point fewer
OUTER_WEIGHT = 0.18  # the outer ring steadies the plane; at full weight it would round thin things
IN_LINE = 0.2  # of a jump


class Planes(NamedTuple):
    """Near tile t, the inverse depth is q[t] + per_u[t] (u - u[t]) + per_v[t] (v - v[t])."""

    q: Array  # 0 where there is no plane
    per_u: Array
    per_v: Array


@step
def fitted_planes(tiles: Tiles, jump: float) -> Planes:
    rows, columns = tiles.q.shape
    arrays = np.zeros((3, rows, columns), single)
    planes = Planes(arrays[0], arrays[1], arrays[2])
    for row in range(BORDER, rows - BORDER):
        for column in range(BORDER, columns - BORDER, WIDTH):
            if first(load(tiles.q, (row, column)) > 0) < WIDTH:
                _fit(tiles, row, column, jump, planes)
    return planes


@inline
def _fit(tiles: Tiles, row: int, column: int, jump: float, planes: Planes) -> None:
    """Least squares over those of the 5 x 5 tiles that lie on the middle one's surface."""
    middle = _tiles_at(tiles, row, column)
    limit, zero = jump * middle[2], broadcast(0)
    support = count = broadcast(1)
    sums = by_u = by_v = zero, zero, zero
    for index in range(12):
        down, right = index // 5 - 2, index % 5 - 2
        one = minus(_tiles_at(tiles, row + down, column + right), middle)
        other = minus(_tiles_at(tiles, row - down, column - right), middle)
        # However steep the surface, two opposite neighbours in line with the middle are on it.
        in_line = magnitude(one[2] + other[2]) < IN_LINE * limit
        ring = max(abs(down), abs(right))
        for offset in one, other:
            joined = (in_line | (magnitude(offset[2]) < ring * limit)) & (offset[2] + middle[2] > 0)
            weight = where(joined, 1.0 if ring == 1 else OUTER_WEIGHT, 0)
            support += where(joined, 1, 0)
            weighted = times(offset, weight)
            count, sums = count + weight, plus(sums, weighted)
            by_u, by_v = along(by_u, weighted, offset[0]), along(by_v, weighted, offset[1])
    mean = times(sums, 1 / count)
    uu, uv, uq = along(by_u, sums, 0 - mean[0])
    _, vv, vq = along(by_v, sums, 0 - mean[1])
    uu, vv = uu + 0.05, vv + 0.05  # a line of tiles faces the sensor
    scale = 1 / (uu * vv - uv * uv)
    per_u, per_v = (vv * uq - uv * vq) * scale, (uu * vq - uv * uq) * scale
    q: Lanes = middle[2] + mean[2] - per_u * mean[0] - per_v * mean[1]
    store(planes.q, (row, column), where((middle[2] > 0) & (support >= FEWEST_TILES), q, 0))
    store(planes.per_u, (row, column), per_u)
    store(planes.per_v, (row, column), per_v)


@inline
def _tiles_at(tiles: Tiles, row: int, column: int) -> Vector:
    at = row, column
    return load(tiles.u, at), load(tiles.v, at), load(tiles.q, at)
