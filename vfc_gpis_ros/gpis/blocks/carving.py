"""Removing cells: those that a sensor sees through, and those that the user clears."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline, kernel
from vfc_gpis_ros.gpis.blocks.grid import SIDE, Grid, remove_cell, vector
from vfc_gpis_ros.gpis.frames.planes import BAND_SHIFT
from vfc_gpis_ros.gpis.vectors import (
    Vector,
    dot,
    matrix_of,
    minus,
    plus,
    product,
    row,
    single,
    singles,
)
from vfc_gpis_ros.gpis.frames.pinhole import Frame, contains, ends_beyond, tile_under
from vfc_gpis_ros.gpis.tune import P

BLOCK_RADIUS = 0.87 * SIDE + 1  # cells may lie a little outside their block


@kernel
def carve(grid: Grid, frame: Frame, relative_noise: Array) -> None:
    """Count evidence against each cell that the frame's rays pass, and remove it when none is left."""
    front, bits = frame.tiles.front, frame.tiles.front.view(np.int32)
    rows, columns = front.shape
    projection, origin = matrix_of(frame.pinhole.projection), vector(frame.pinhole.origin)
    middle = product(projection, singles((SIDE / 2, SIDE / 2, SIDE / 2)))
    reach = single(BLOCK_RADIUS) * np.sqrt(dot(projection[0], projection[0]))
    slack = reach + single(BLOCK_RADIUS * max(rows, columns))
    for block in range(grid.used[0].blocks):
        corner = product(projection, singles(minus(row(grid.corners, block), origin)))
        x, y, depth = plus(corner, middle)
        if min(x, y, depth * single(columns) - x, depth * single(rows) - y) < -slack:
            continue
        for member in range(grid.sizes[block] - 1, -1, -1):
            cell = grid.cells[grid.members[block, member]]
            projected = plus(corner, product(projection, vector(cell.position)))
            tile = tile_under(projected, rows, columns)
            beyond = projected[2] + single(P[5])
            if cell.felt or not ends_beyond(front[tile], beyond):
                continue
            beyond += single(P[6]) * relative_noise[bits[tile] >> BAND_SHIFT] * projected[2]
            if (P[7] == 0 and ends_beyond(front[tile], beyond)) or _all_end_beyond(front, tile, beyond):
                cell.evidence -= int(P[47])
                if cell.evidence <= 0:
                    remove_cell(grid, block, member)


@inline
def _all_end_beyond(front: Array, tile: tuple[int, int], depth: float) -> bool:
    """The tiles round it must agree, or an edge or a grazing surface would wear away."""
    returns = 0
    for v in range(tile[0] - 1, tile[0] + 2):
        for u in range(tile[1] - 1, tile[1] + 2):
            if front[v, u] * depth >= 1:
                return False
            returns += front[v, u] > 0
    return returns >= P[7]


@kernel
def clear_boxes(grid: Grid, boxes: Array, felt_only: bool) -> None:
    """Remove the cells inside any of the (N, 2, 3) boxes."""
    for block in range(grid.used[0].blocks):
        corner = row(grid.corners, block)
        for box in boxes:
            if _is_apart(box, corner):
                continue
            for member in range(grid.sizes[block] - 1, -1, -1):
                cell = grid.cells[grid.members[block, member]]
                inside = contains(box, plus(corner, vector(cell.position)))
                if inside and (cell.felt or not felt_only):
                    remove_cell(grid, block, member)


@inline
def _is_apart(box: Array, corner: Vector) -> bool:
    below, above = minus(row(box, 0), corner), minus(corner, row(box, 1))
    return bool(max(below) > 2 * SIDE or max(above) > SIDE)
