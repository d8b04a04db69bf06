"""A sensor's frame as a pinhole image of tiles, each a little smaller than a cell.

Lengths are in cells. A point is (u, v, q): its place in the image, where tile (row, column) starts
at v = row, u = column, and its inverse depth. A plane is linear in these, so a tile's mean lies on
it, and averaging along the rays removes the noise where the noise is.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline, step
from vfc_gpis_ros.gpis.tune import P
from vfc_gpis_ros.gpis.vectors import Vector, single
from vfc_gpis_ros.lanes import WIDTH, load, store, where

BORDER = 2  # empty tiles round the image, so that no neighbourhood leaves it
TILE = 0.8  # a tile's side at the frame's typical depth
NEAREST, FARTHEST = 0.01, 65536.0  # a depth outside these is no return
STEEPEST = 4.0  # a slope beyond 76 degrees between two tiles may be a jump between two surfaces
JUMP_PER_JITTER = 2.5
GOLDEN = 0.6180339887  # samples at steps of this never fall in step with an image's rows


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
def typical(values: Array) -> float:
    """The mean of non-negative values, with the far tail cut off."""
    mean = single(np.inf)
    for _ in range(6):
        limit, total, count = P[55] * mean, single(0), single(1e-9)
        for index in range(len(values)):
            total += values[index] if values[index] <= limit else single(0)
            count += single(values[index] <= limit)
        mean = total / count
    return float(mean)


@inline
def typical_depth(depths: Array) -> float:
    """A depth that about two thirds of the points are nearer than."""
    mean = square = 0.0
    for depth in depths:
        mean += np.log(depth) / len(depths)
        square += np.log(depth) ** 2 / len(depths)
    return float(np.exp(mean + 0.5 * np.sqrt(max(square - mean**2, 0.0))))


@step
def smallest_jump(tiles: Tiles, tile_angle: float) -> float:
    """The relative change of depth that neither slope nor noise explains. `tiles` holds sums."""
    rows, columns = tiles.q.shape
    stride = 1 + int(np.sqrt(rows * columns / 2000))
    jitter, count = np.empty((rows // stride + 1) * (columns // stride + 1), single), 0
    for row in range(BORDER, rows - BORDER, stride):
        for column in range(BORDER, columns - BORDER, stride):
            here, right = (row, column), (row, column + 1)
            if tiles.points[here] > 0 and tiles.points[right] > 0:
                q = tiles.q[here] / tiles.points[here]
                between = abs(q - tiles.q[right] / tiles.points[right])
                jitter[count] = (between + tiles.front[here] - tiles.back[here]) / q
                count += 1
    return min(max(P[35] * tile_angle, P[36] * typical(jitter[:count])), P[54] * tile_angle)


@step
def coarsening(tiles: Tiles, tile_angle: float) -> float:
    """How much longer the tiles should be for their noise to leave a normal. `tiles` holds sums."""
    rows, columns = tiles.q.shape
    stride = 1 + int(np.sqrt(rows * columns / 2000))
    bends, count = np.empty((rows // stride + 1) * (columns // stride + 1), single), 0
    for row in range(BORDER, rows - BORDER, stride):
        for column in range(BORDER, columns - BORDER, stride):
            a, b, c = (row, column - 1), (row, column), (row, column + 1)
            if min(tiles.points[a], tiles.points[b], tiles.points[c]) > 0:
                q = tiles.q[b] / tiles.points[b]
                bends[count] = abs(tiles.q[a] / tiles.points[a] + tiles.q[c] / tiles.points[c] - 2 * q) / q
                count += 1
    # The mean size of a second difference is twice the standard deviation.
    return float(np.sqrt(typical(bends[:count]) / 2 / tile_angle / P[52]))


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
