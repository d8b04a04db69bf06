"""Ending older frames' rays at a surface that appeared later. In cells."""

from vfc_gpis_ros.gpis.frames.pinhole import ends_beyond
from vfc_gpis_ros.gpis.free_space.visibility import Keyframes, look
from vfc_gpis_ros.gpis.map.carving import may_see_block
from vfc_gpis_ros.gpis.map.grid import Grid
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import (
    Vector,
    matrix_of,
    minus,
    plus,
    row,
    single,
    singles,
    vector,
)

SHADOW_RADIUS = 0.8  # of a cell


@kernel
def cast_shadows(keyframes: Keyframes, grid: Grid, since: int) -> None:
    """End older frames' rays at the cells that appeared after frame `since`."""
    for block in range(grid.used[0].blocks):
        corner, newest = row(grid.corners, block), -1
        for member in range(grid.sizes[block]):
            newest = max(newest, grid.cells[grid.members[block, member]].first_frame)
        for index in range(len(keyframes.headers) if newest > since else 0):
            header = keyframes.headers[index]
            offset, shape = minus(corner, vector(header.origin)), (header.rows, header.columns)
            if may_see_block(matrix_of(header.projection), singles(offset), shape, header.farthest):
                for member in range(grid.sizes[block]):
                    cell = grid.cells[grid.members[block, member]]
                    if cell.first_frame > max(since, header.frame) and not cell.touched:
                        _cover(keyframes, index, plus(corner, vector(cell.position)))


@inline
def _cover(keyframes: Keyframes, index: int, point: Vector) -> None:
    """End one frame's rays at a cell that they passed."""
    place, depth = look(keyframes, index, point)
    header = keyframes.headers[index]
    if not ends_beyond(keyframes.fronts[place], depth):
        return
    reach = int(min(SHADOW_RADIUS / (depth * header.tile_angle) + 0.5, 16))
    v, u = divmod(place - header.start, header.columns)
    for y in range(max(v - reach, 0), min(v + reach + 1, header.rows)):
        for x in range(max(u - reach, 0), min(u + reach + 1, header.columns)):
            at = header.start + y * header.columns + x
            if ends_beyond(keyframes.fronts[at], depth + single(2)):  # not by noise or slope alone
                keyframes.fronts[at] = 1 / depth
