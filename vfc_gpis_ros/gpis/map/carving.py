"""Removing cells: those that a sensor sees through, and those that the user clears."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.pinhole import (
    Pinhole,
    contains,
    ends_beyond,
    farthest,
    tile_angle,
    tile_under,
)
from vfc_gpis_ros.gpis.frames.planes import BAND_SHIFT, band_of
from vfc_gpis_ros.gpis.frames.tiles import BORDER
from vfc_gpis_ros.gpis.free_space.rays import Rays
from vfc_gpis_ros.gpis.map.chunks import OVERHANG, may_see
from vfc_gpis_ros.gpis.map.grid import SIDE, Grid, remove_cell
from vfc_gpis_ros.jit.kernels import inline, kernel, step
from vfc_gpis_ros.jit.simd import WIDTH, gather, greater, load, store, where
from vfc_gpis_ros.jit.vectors import (
    along,
    matrix_of,
    minus,
    plus,
    product,
    row,
    single,
    singles,
    transposed_product,
    unit,
    unsigned,
    vector,
)

_AT_ONCE = 16
_MIDDLE = (SIDE / 2,) * 3
BLOCK_RADIUS = 0.87 * SIDE + OVERHANG
# A tile's nearest return must lie this many cells, plus this many sigmas, behind a cell.
MARGIN, MARGIN_SIGMAS = 0.7, 0.5
# Rays this many cells apart, and this many times as far as those that saw a cell, may miss it.
RESOLVED, COARSER = 2.0, 3.0
FREE_MARGIN = 0.5  # space this near the end of a ray, beyond its sigma, does not count as free
CELL_RADIUS = 0.8
_LEAST_REACH = 1e-3  # 0 would say that there was no return


@kernel
def rays_of(pinhole: Pinhole, front: Array, relative_noise: Array) -> Rays:
    """Each ray is free to a little short of its return, and of those beside it."""
    rows, width = front.shape
    reach = np.zeros(front.shape, single)
    for v in range(BORDER, rows - BORDER):
        for u in range(BORDER, width - BORDER, WIDTH):
            beside = greater(load(front, (v, u - 1)), load(front, (v, u + 1)))
            beside = greater(beside, greater(load(front, (v - 1, u)), load(front, (v + 1, u))))
            own = load(front, (v, u))
            sure = 1 - gather(relative_noise, band_of(own))
            short = greater(sure / greater(own, beside) - FREE_MARGIN, _LEAST_REACH)
            store(reach, (v, u), where(own > 0, short, 0))
    flat, bits, noise, count = front.reshape(-1), front.view(np.int32).reshape(-1), 0.0, 1e-9
    for index in range(0, len(flat), 61):
        if flat[index] > 0:
            noise, count = noise + relative_noise[bits[index] >> BAND_SHIFT], count + 1
    return Rays(pinhole, reach, noise / count)


@kernel
def carve(
    grid: Grid, blocks: Array, rays: Rays, front: Array, relative_noise: Array, weight: int
) -> None:
    """Count `weight` against each cell that the rays pass. One with no evidence left goes.

    One that stays has outvoted the frame, and so ends its rays.
    """
    projection, origin = matrix_of(rays.pinhole.projection), vector(rays.pinhole.origin)
    bits, angle = front.view(np.int32), single(tile_angle(rays.pinhole))
    owners, numbers = _cells_in_view(grid, blocks, rays.pinhole, front)
    for index in range(len(numbers)):
        block, cell = owners[index], grid.cells[numbers[index]]
        point = plus(singles(minus(row(grid.corners, block), origin)), vector(cell.position))
        projected = product(projection, point)
        tile, depth = tile_under(projected, front.shape[0], front.shape[1]), projected[2]
        if not ends_beyond(front[tile], depth + single(MARGIN)) or cell.touched:
            continue
        sigma, footprint = relative_noise[bits[tile] >> BAND_SHIFT] * depth, angle * depth
        margin = single(MARGIN) + single(MARGIN_SIGMAS) * sigma
        # A ray that grazes a surface passes its cells too, but not the points just beneath them.
        beneath = product(
            projection, along(point, unit(vector(cell.normal)), -max(margin, footprint))
        )
        under = tile_under(beneath, front.shape[0], front.shape[1])
        if ends_beyond(front[tile], depth + margin) and ends_beyond(front[under], beneath[2]):
            if footprint < max(single(RESOLVED), single(COARSER) * cell.footprint):
                cell.evidence -= weight
            if cell.evidence <= 0:
                remove_cell(grid, block, grid.slots[block, cell.slot])
            else:
                _end_rays(rays.reach, tile, depth, footprint)


@inline
def _end_rays(reach: Array, tile: tuple[int, int], depth: float, footprint: float) -> None:
    v, u, radius = int(tile[0]), int(tile[1]), int(min(CELL_RADIUS / footprint + 0.5, 16))
    end = max(depth - single(FREE_MARGIN), single(_LEAST_REACH))
    for y in range(max(v - radius, 0), min(v + radius + 1, reach.shape[0])):
        for x in range(max(u - radius, 0), min(u + radius + 1, reach.shape[1])):
            reach[y, x] = min(reach[y, x], end)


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


@kernel
def clear_boxes(
    grid: Grid, blocks: Array, boxes: Array, world_from_box: Array, touched_only: bool
) -> None:
    """Remove the cells inside any of the (N, 2, 3) boxes."""
    rotation = row(world_from_box, 0), row(world_from_box, 1), row(world_from_box, 2)
    origin = world_from_box[0, 3], world_from_box[1, 3], world_from_box[2, 3]
    for block in blocks:
        corner = minus(row(grid.corners, block), origin)
        middle = transposed_product(rotation, plus(corner, _MIDDLE))
        for box in boxes:
            if max(minus(row(box, 0), middle) + minus(middle, row(box, 1))) > 2 * BLOCK_RADIUS:
                continue
            for member in range(grid.sizes[block] - 1, -1, -1):
                cell = grid.cells[grid.members[block, member]]
                point = transposed_product(rotation, plus(corner, vector(cell.position)))
                if contains(box, point) and (cell.touched or not touched_only):
                    remove_cell(grid, block, member)
