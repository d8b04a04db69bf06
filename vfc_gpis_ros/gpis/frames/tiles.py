"""A sensor's frame as a pinhole image of tiles, each a little smaller than a cell.

Lengths are in cells. A point is (u, v, q): its place in the image, where tile (row, column) starts
at v = row, u = column, and its inverse depth. A plane is linear in these, so a tile's mean lies on
it, and averaging along the rays removes the noise where the noise is.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.simd import WIDTH, load, store, where
from vfc_gpis_ros.jit.vectors import Vector, single

BORDER = 2  # empty tiles round the image, so that no neighbourhood leaves it
NEAREST, FARTHEST = 0.01, 65536.0  # a depth outside these is no return


class Tiles(NamedTuple):
    """(rows, columns) float32 each, and zero in an empty tile."""

    u: Array
    v: Array
    q: Array
    points: Array  # how many were averaged
    front: Array  # the largest q
    back: Array  # the smallest q; infinite in an empty tile


@step
def empty_tiles(rows: int, columns: int) -> Tiles:
    """Room for this many tiles inside the border, in whole lanes."""
    planes = np.zeros((6, rows + 2 * BORDER, -(-columns // WIDTH) * WIDTH + 2 * BORDER), single)
    planes[5].fill(np.inf)
    return Tiles(planes[0], planes[1], planes[2], planes[3], planes[4], planes[5])


@inline
def deposit(tiles: Tiles, at: tuple[int, int], point: Vector) -> None:
    u, v, q = point
    tiles.u[at] += u
    tiles.v[at] += v
    tiles.q[at] += q
    tiles.points[at] += single(1)
    tiles.front[at] = max(tiles.front[at], q)
    tiles.back[at] = min(tiles.back[at], q)


@inline
def sums_to_means(tiles: Tiles) -> None:
    for row in range(BORDER, tiles.q.shape[0] - BORDER):
        for column in range(BORDER, tiles.q.shape[1] - BORDER, WIDTH):
            at = row, column
            points = load(tiles.points, at)
            share = where(points > 0, 1 / points, 0)
            store(tiles.u, at, load(tiles.u, at) * share)
            store(tiles.v, at, load(tiles.v, at) * share)
            store(tiles.q, at, load(tiles.q, at) * share)


@inline
def empty_if_mixed(tiles: Tiles, row: int, column: int, jump: float) -> bool:
    """Empty a tile that holds two surfaces, and leave in `back` where the front one ends."""
    at = row, column
    limit = tiles.front[at] * single(1 - jump)
    if tiles.back[at] >= limit:
        return False
    tiles.u[at] = tiles.v[at] = tiles.q[at] = tiles.points[at] = 0
    tiles.back[at] = limit
    return True
