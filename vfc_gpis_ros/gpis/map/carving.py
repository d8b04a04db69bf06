"""Removing cells: those that a sensor sees through, and those that the user clears."""

from typing import Any

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.noise import BAND_SHIFT, SensorNoise, band_of
from vfc_gpis_ros.gpis.frames.pinhole import (
    Pinhole,
    contains,
    ends_beyond,
    tile_angle,
    tile_under,
)
from vfc_gpis_ros.gpis.frames.tiles import BORDER
from vfc_gpis_ros.gpis.free_space.rays import Rays
from vfc_gpis_ros.gpis.map.consensus import BLOCK_RADIUS, Visible
from vfc_gpis_ros.gpis.map.fusion import RAY_SIGMAS, is_surer
from vfc_gpis_ros.gpis.map.grid import (
    OBSTRUCTED,
    SIDE,
    STALE,
    Grid,
    is_obstacle,
    mark,
    mark_round,
    remove_cell,
)
from vfc_gpis_ros.jit.kernels import inline, kernel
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
    vector,
)

# A tile's nearest return must lie this many cells, plus this many sigmas, behind a cell.
MARGIN, MARGIN_SIGMAS = 0.7, 0.5
# Rays this many cells apart, and this many times as far as those that saw a cell, may miss it.
RESOLVED, COARSER = 2.0, 3.0
FREE_MARGIN = 0.5  # space this near the end of a ray, beyond its sigma, does not count as free
CELL_RADIUS = 0.8
LEAST_EVIDENCE = -6  # a dormant cell is forgotten at this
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
    grid: Grid,
    visible: Visible,
    rays: Rays,
    front: Array,
    noise: SensorNoise,
    gate: float,
    votes: bool,
) -> None:
    """If the frame `votes`, it counts against each cell that its rays pass.

    One with evidence left has outvoted the frame, and so ends its rays. `gate` is the share of the
    depth by which frames may disagree.
    """
    projection, origin = matrix_of(rays.pinhole.projection), vector(rays.pinhole.origin)
    flat, angle = front.reshape(-1), single(tile_angle(rays.pinhole))
    bits = flat.view(np.int32)
    for index in range(len(visible.tiles)):
        tile, depth = visible.tiles[index], visible.depths[index]
        if not ends_beyond(flat[tile], depth + max(single(MARGIN), single(gate) * depth)):
            continue
        block, cell = visible.blocks[index], grid.cells[visible.numbers[index]]
        point = plus(singles(minus(row(grid.corners, block), origin)), vector(cell.position))
        sigma, footprint = noise.relative[bits[tile] >> BAND_SHIFT] * depth, angle * depth
        margin = single(MARGIN) + single(MARGIN_SIGMAS) * sigma
        if is_surer(cell, single(noise.shared) * sigma):
            margin += single(RAY_SIGMAS * noise.shared) * sigma
        # A ray that grazes a surface passes its cells too, but not the points just beneath them.
        beneath = along(point, unit(vector(cell.normal)), -max(margin, footprint))
        beneath = product(projection, beneath)
        under = tile_under(beneath, front.shape[0], front.shape[1])
        passes = ends_beyond(flat[tile], depth + margin) and ends_beyond(front[under], beneath[2])
        if passes and not cell.touched:
            if votes and footprint < max(single(RESOLVED), single(COARSER) * cell.footprint):
                _outvote(grid, block, cell)
            if cell.evidence > 0:
                _end_rays(rays.reach, divmod(tile, front.shape[1]), depth, footprint)


@inline
def _outvote(grid: Grid, block: int, cell: Any) -> None:
    cell.evidence -= 1
    if cell.evidence <= (0 if is_obstacle(cell) else LEAST_EVIDENCE):
        remove_cell(grid, block, grid.slots[block, cell.slot])
    elif cell.evidence == 0 or (cell.evidence == -1 and not cell.missed):
        mark_round(grid, block, STALE)
    elif cell.evidence < 0 and not cell.missed:
        mark(grid, block, OBSTRUCTED)
    cell.missed = 1


@inline
def _end_rays(reach: Array, tile: tuple[int, int], depth: float, footprint: float) -> None:
    v, u, radius = int(tile[0]), int(tile[1]), int(min(CELL_RADIUS / footprint + 0.5, 16))
    end = max(depth - single(FREE_MARGIN), single(_LEAST_REACH))
    for y in range(max(v - radius, 0), min(v + radius + 1, reach.shape[0])):
        for x in range(max(u - radius, 0), min(u + radius + 1, reach.shape[1])):
            reach[y, x] = min(reach[y, x], end)


@kernel
def clear_boxes(
    grid: Grid, blocks: Array, boxes: Array, world_from_box: Array, touched_only: bool
) -> None:
    """Remove the cells inside any of the (N, 2, 3) boxes."""
    rotation = row(world_from_box, 0), row(world_from_box, 1), row(world_from_box, 2)
    origin = world_from_box[0, 3], world_from_box[1, 3], world_from_box[2, 3]
    for block in blocks:
        corner = minus(row(grid.corners, block), origin)
        middle = transposed_product(rotation, plus(corner, (SIDE / 2, SIDE / 2, SIDE / 2)))
        for box in boxes:
            if max(minus(row(box, 0), middle) + minus(middle, row(box, 1))) > 2 * BLOCK_RADIUS:
                continue
            for member in range(grid.sizes[block] - 1, -1, -1):
                cell = grid.cells[grid.members[block, member]]
                point = transposed_product(rotation, plus(corner, vector(cell.position)))
                if contains(box, point) and (cell.touched or not touched_only):
                    remove_cell(grid, block, member)
