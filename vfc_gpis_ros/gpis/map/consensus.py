"""How a frame lies against the map, so that frames which disagree average along their rays.

A frame's pose and depth are off by a smooth offset. It is measured on the cells in view, and
samples are filed where the map has their surface. They still count where they were measured.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.pinhole import Pinhole, farthest, tile_under
from vfc_gpis_ros.gpis.frames.samples import Samples
from vfc_gpis_ros.gpis.frames.statistics import typical
from vfc_gpis_ros.gpis.map.chunks import OVERHANG, may_see
from vfc_gpis_ros.gpis.map.grid import SIDE, Grid
from vfc_gpis_ros.jit.kernels import kernel, step
from vfc_gpis_ros.jit.simd import WIDTH, floor, gather, where
from vfc_gpis_ros.jit.vectors import (
    columns,
    dot,
    matrix_of,
    minus,
    plus,
    product,
    row,
    single,
    singles,
    store_columns,
    times,
    unsigned,
    vector,
)

PATCH = 6  # tiles along the side of a patch, which has one offset
FACING = 0.2  # a cell that is seen more obliquely says little about the offset
SAME_SURFACE = 0.05  # a larger misfit is another surface, however poor the frames
GATE = 7.0  # times the usual misfit: the same, for these frames
SURVEYED, FEWEST_MISFITS, LEARNING_RATE = 1024, 30, 0.1
# A sensor repeats its errors within this share of the depth from one of its last viewpoints.
SAME_VIEW, VIEWPOINTS, LEAST_CORRELATION = 0.01, 16, 0.3
_AT_ONCE = 16
_MIDDLE = (SIDE / 2,) * 3
BLOCK_RADIUS = 0.87 * SIDE + OVERHANG


class Visible(NamedTuple):
    """The cells that lie on a tile with a return."""

    blocks: Array
    numbers: Array
    tiles: Array  # flat indices
    depths: Array
    misfits: Array  # the return's depth over the cell's, less one; infinite unless it faces the ray


class History(NamedTuple):
    """What the map keeps of its frames."""

    disagreement: Array  # (1,) their usual misfit, or 0
    viewpoints: Array  # (VIEWPOINTS, 3) a ring


def no_history() -> History:
    return History(np.zeros(1), np.full((VIEWPOINTS, 3), 1e9))


@kernel
def compare(
    grid: Grid, blocks: Array, pinhole: Pinhole, q: Array, history: History
) -> tuple[Visible, Array, float, float]:
    """The cells in view, the frame's offsets, its usual misfit, and the correlation of its errors
    with those of earlier frames. Its misfit joins the history.
    """
    visible = visible_cells(grid, blocks, pinhole, q)
    misfits, depths = np.empty((2, SURVEYED), single)
    found, count = 0, len(visible.tiles)
    for index in range(0, count, count // SURVEYED + 1):
        misfits[found], depths[found] = abs(visible.misfits[index]), visible.depths[index]
        found += misfits[found] < SAME_SURFACE
    usual, correlation = typical(misfits[:found]) if found > FEWEST_MISFITS else 0.0, 0.0
    if usual:
        known = history.disagreement[0]
        history.disagreement[0] = known + LEARNING_RATE * (usual - known) if known else usual
    if found:
        moved = np.inf
        for index in range(VIEWPOINTS):
            way = minus(row(history.viewpoints, index), vector(pinhole.origin))
            moved = min(moved, np.sqrt(dot(way, way)))
        alike = np.exp(-moved / (SAME_VIEW * typical(depths[:found])))
        correlation = LEAST_CORRELATION + (1 - LEAST_CORRELATION) * alike
    usual = min(usual, 2 * history.disagreement[0])  # a misplaced frame does not widen its own gate
    return visible, _offsets(grid, visible, q.shape, GATE * usual), usual, correlation


@kernel
def visible_cells(grid: Grid, blocks: Array, pinhole: Pinhole, q: Array) -> Visible:
    projection, origin = matrix_of(pinhole.projection), vector(pinhole.origin)
    owners, numbers = _cells_in_view(grid, blocks, pinhole, q)
    tiles, (depths, misfits), count = np.empty_like(owners), np.empty((2, len(owners)), single), 0
    for index in range(len(numbers)):
        block, cell, at = owners[index], grid.cells[numbers[index]], unsigned(count)
        point = plus(singles(minus(row(grid.corners, block), origin)), vector(cell.position))
        projected = product(projection, point)
        v, u = tile_under(projected, q.shape[0], q.shape[1])
        faces = dot(vector(cell.normal), point) < -single(FACING) * projected[2]
        owners[at], numbers[at] = block, numbers[index]
        tiles[at], depths[at] = v * q.shape[1] + u, projected[2]
        misfits[at] = single(1) / (q[v, u] * projected[2]) - single(1) if faces else single(np.inf)
        count += q[v, u] > 0
    return Visible(owners[:count], numbers[:count], tiles[:count], depths[:count], misfits[:count])


@step
def _offsets(grid: Grid, visible: Visible, shape: tuple[int, int], gate: float) -> Array:
    """For each patch, the mean of the misfits in and round it that lie within the gate."""
    sums = np.zeros((shape[0] // PATCH + 3, shape[1] // PATCH + 3, 2), single)
    for index in range(len(visible.tiles)):
        misfit = visible.misfits[index]
        if abs(misfit) < gate:
            v, u = divmod(visible.tiles[index], unsigned(shape[1]))
            weight = grid.cells[visible.numbers[index]].frames
            sums[v // PATCH + 1, u // PATCH + 1, 0] += weight * misfit
            sums[v // PATCH + 1, u // PATCH + 1, 1] += weight
    offsets = np.zeros((len(sums) - 2, sums.shape[1] - 2), single)
    for v in range(len(offsets)):
        for u in range(offsets.shape[1]):
            total = weight = single(0)
            for near in range(9):
                share = single(1 if near == 4 else 0.5)
                total += share * sums[v + near // 3, u + near % 3, 0]
                weight += share * sums[v + near // 3, u + near % 3, 1]
            offsets[v, u] = total / (weight + single(0.5))
    return offsets


@kernel
def file_samples(samples: Samples, pinhole: Pinhole, offsets: Array) -> None:
    """Take the offsets out of the points by which samples are filed."""
    projection = matrix_of(pinhole.projection)
    for start in range(0, len(samples.weights), WIDTH):
        point = columns(samples.smoothed, start)
        x, y, depth = product(projection, point)
        u, v = floor(x / (PATCH * depth)), floor(y / (PATCH * depth))
        seen = (depth > 0) & (u >= 0) & (v >= 0) & (u < offsets.shape[1]) & (v < offsets.shape[0])
        offset = where(seen, gather(offsets, where(seen, v * offsets.shape[1] + u, 0)), 0)
        store_columns(samples.smoothed, start, times(point, 1 / (1 + offset)))


@step
def _cells_in_view(
    grid: Grid, blocks: Array, pinhole: Pinhole, front: Array
) -> tuple[Array, Array]:
    """Each one's block and number. From a flat list, the processor fetches many cells at once."""
    projection, origin = matrix_of(pinhole.projection), vector(pinhole.origin)
    reach, count, room = farthest(front), 0, _AT_ONCE
    for block in blocks:
        room += grid.sizes[block]
    owners, numbers = np.empty(room, np.uint32), np.empty(room, np.uint32)
    for block in blocks:
        middle = singles(minus(plus(row(grid.corners, block), _MIDDLE), origin))
        size = grid.sizes[block] * may_see(
            projection, middle, single(BLOCK_RADIUS), front.shape, reach
        )
        for start in range(0, size, _AT_ONCE):
            for member in range(_AT_ONCE):  # a fixed count, so that the loop's end is foreseen
                at = unsigned(count + start + member)
                owners[at], numbers[at] = block, grid.members[block, unsigned(start + member)]
        count += size
    return owners[:count], numbers[:count]
