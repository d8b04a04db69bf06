"""Removing cells: those that a sensor sees through, and those that the user clears."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.pinhole import Frame, contains, ends_beyond, farthest, tile_under
from vfc_gpis_ros.gpis.frames.planes import BAND_SHIFT
from vfc_gpis_ros.gpis.map.grid import SIDE, Grid, remove_cell
from vfc_gpis_ros.jit.kernels import inline, kernel, step
from vfc_gpis_ros.jit.vectors import (
    Matrix,
    Vector,
    along,
    dot,
    matrix_of,
    minus,
    plus,
    product,
    row,
    single,
    singles,
    transposed_product,
    unsigned,
    vector,
)

_AT_ONCE = 16
_MIDDLE = (SIDE / 2,) * 3
BLOCK_RADIUS = 0.87 * SIDE + 2  # cells may lie a little outside their block
# A tile's nearest return must lie this many cells, plus this many sigmas, behind a cell.
MARGIN, MARGIN_SIGMAS = 0.7, 0.5


@kernel
def carve(grid: Grid, frame: Frame, relative_noise: Array) -> None:
    """Count evidence against each cell that the frame's rays pass. One with none left goes."""
    front, bits = frame.tiles.front, frame.tiles.front.view(np.int32)
    projection, origin = matrix_of(frame.pinhole.projection), vector(frame.pinhole.origin)
    blocks, numbers = _cells_in_view(grid, frame)
    for index in range(len(numbers)):
        block, cell = blocks[index], grid.cells[numbers[index]]
        corner = singles(minus(row(grid.corners, block), origin))
        projected = product(projection, plus(corner, vector(cell.position)))
        tile, depth = tile_under(projected, front.shape[0], front.shape[1]), projected[2]
        if not ends_beyond(front[tile], depth + single(MARGIN)):
            continue
        sigma = relative_noise[bits[tile] >> BAND_SHIFT] * depth
        margin = single(MARGIN) + single(MARGIN_SIGMAS) * sigma
        if ends_beyond(front[tile], depth + margin) and not cell.touched:
            cell.evidence -= 1
            if cell.evidence <= 0:
                remove_cell(grid, block, grid.slots[block, cell.slot])


@step
def _cells_in_view(grid: Grid, frame: Frame) -> tuple[Array, Array]:
    """Each one's block and number. From a flat list, the processor fetches many cells at once."""
    projection, origin = matrix_of(frame.pinhole.projection), vector(frame.pinhole.origin)
    reach, count = farthest(frame.tiles), 0
    blocks = np.empty(grid.used[0].cells + _AT_ONCE, np.uint32)
    numbers = np.empty(len(blocks), np.uint32)
    for block in range(grid.used[0].blocks):
        corner = singles(minus(row(grid.corners, block), origin))
        size = grid.sizes[block] * may_see_block(projection, corner, frame.tiles.front.shape, reach)
        for start in range(0, size, _AT_ONCE):
            for member in range(_AT_ONCE):  # a fixed count, so that the loop's end is foreseen
                at = unsigned(count + start + member)
                blocks[at], numbers[at] = block, grid.members[block, unsigned(start + member)]
        count += size
    return blocks[:count], numbers[:count]


@inline
def may_see_block(projection: Matrix, corner: Vector, shape: tuple[int, int], reach: float) -> bool:
    """Whether the ball round a block, whose corner is relative to the sensor, meets the view."""
    middle, (right, down, forward) = plus(corner, singles(_MIDDLE)), projection
    left, up = along(right, forward, single(-shape[1])), along(down, forward, single(-shape[0]))
    radius = single(BLOCK_RADIUS)
    return bool(
        (dot(forward, middle) < reach + radius)
        & (dot(right, middle) > -radius * np.sqrt(dot(right, right)))
        & (dot(down, middle) > -radius * np.sqrt(dot(down, down)))
        & (dot(left, middle) < radius * np.sqrt(dot(left, left)))
        & (dot(up, middle) < radius * np.sqrt(dot(up, up)))
    )


@kernel
def clear_boxes(grid: Grid, boxes: Array, world_from_box: Array, touched_only: bool) -> None:
    """Remove the cells inside any of the (N, 2, 3) boxes."""
    rotation = row(world_from_box, 0), row(world_from_box, 1), row(world_from_box, 2)
    origin = world_from_box[0, 3], world_from_box[1, 3], world_from_box[2, 3]
    for block in range(grid.used[0].blocks):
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
