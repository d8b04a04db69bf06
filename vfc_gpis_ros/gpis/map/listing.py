"""The map's surfels and labels as flat arrays, in metres."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.map.grid import Grid
from vfc_gpis_ros.gpis.map.sheets import OFFSET
from vfc_gpis_ros.gpis.results import Labels
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.vectors import plus, row, set_row, times, vector


@kernel
def seen_surfels(
    grid: Grid, blocks: Array, anchor: Array, resolution: float
) -> tuple[Array, Array, Array]:
    """Points, normals and variance of the surfels that were not touched."""
    room = count = 0
    for block in blocks:
        room += grid.sizes[block]
    points, normals, variance = np.empty((room, 3)), np.empty((room, 3)), np.empty(room)
    for block in blocks:
        corner = plus(row(grid.corners, block), vector(anchor))
        for member in range(grid.sizes[block]):
            number = grid.members[block, member]
            surfel = grid.surfels[number]
            if surfel.variance > 0 and not grid.cells[number].touched:
                set_row(points, count, times(plus(corner, vector(surfel.position)), resolution))
                set_row(normals, count, vector(surfel.normal))
                variance[count] = surfel.variance * resolution**2
                count += 1
    return points[:count], normals[:count], variance[:count]


def seen_labels(grid: Grid, blocks: Array, anchor: Array, resolution: float) -> Labels:
    """What the sheets were fitted to, but for the touched cells."""
    numbers = cell_numbers(grid, blocks)
    corners = np.repeat(grid.corners[blocks], grid.sizes[blocks], axis=0) + anchor
    seen = (grid.surfels["variance"][numbers] > 0) & (grid.cells["touched"][numbers] == 0)
    offsets = OFFSET * grid.surfels["sheet_normal"][numbers]
    leads = offsets.any(axis=1)
    middles = corners[leads] + grid.surfels["sheet_middle"][numbers[leads]]
    cells = corners[seen] + grid.surfels["source_position"][numbers[seen]]
    points = np.concatenate([cells, middles + offsets[leads], middles - offsets[leads]])
    return Labels(points * resolution, np.repeat([0, 1, -1], [len(cells), *[len(middles)] * 2]))


def cell_numbers(grid: Grid, blocks: Array | None = None) -> Array:
    """The cells of these blocks or of all, block by block."""
    blocks = np.arange(grid.used["blocks"][0]) if blocks is None else blocks
    sizes = grid.sizes[blocks]
    members = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return grid.members[np.repeat(blocks, sizes), members]
