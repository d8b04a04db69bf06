"""The map's cells as flat arrays, in block order."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import kernel
from vfc_gpis_ros.gpis.blocks.grid import Grid, vector
from vfc_gpis_ros.gpis.vectors import plus, row, set_row, times


@kernel
def seen_surfels(grid: Grid, anchor: Array, resolution: float) -> tuple[Array, Array, Array]:
    """Points, normals and variance, in metres, of the surfels that were not felt."""
    room, count = grid.used[0].cells, 0
    points, normals, variance = np.empty((room, 3)), np.empty((room, 3)), np.empty(room)
    for block in range(grid.used[0].blocks):
        corner = plus(row(grid.corners, block), vector(anchor))
        for member in range(grid.sizes[block]):
            number = grid.members[block, member]
            surfel = grid.surfels[number]
            if surfel.variance > 0 and not grid.cells[number].felt:
                set_row(points, count, times(plus(corner, vector(surfel.position)), resolution))
                set_row(normals, count, vector(surfel.normal))
                variance[count] = surfel.variance * resolution**2
                count += 1
    return points[:count], normals[:count], variance[:count]


def cell_numbers(grid: Grid) -> Array:
    blocks = grid.used["blocks"][0]
    members = grid.members[:blocks]
    return members[np.arange(members.shape[1]) < grid.sizes[:blocks, None]]
