"""A chunk's mesh, with a speck added for each cell that it does not cover.

So a return counts in a query even if it is too small, lone or oblique to mesh. In cells.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.meshes import Mesh
from vfc_gpis_ros.gpis.map.grid import CHUNK, Grid, is_obstacle, is_outvoted
from vfc_gpis_ros.gpis.map.patches import Patches
from vfc_gpis_ros.gpis.map.welding import welded
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import (
    Vector,
    along,
    minus,
    plus,
    row,
    set_row,
    tangents,
    vector,
)

SPECK_RADIUS = 0.05
SPECK_VARIANCE = 0.5**2  # it stands for the returns in a whole voxel
_PADDING = 8
_ROOM = CHUNK + 2 * _PADDING


def obstacles_of(grid: Grid, patches: Patches) -> Mesh:
    vertices, triangles, variance = welded(patches, grid.corners, np.zeros(3), 1.0)
    specks = _specks(grid, patches.blocks, vertices)
    more = np.arange(len(vertices), len(vertices) + len(specks), dtype=np.int32).reshape(-1, 3)
    doubt = np.full(len(specks), SPECK_VARIANCE)
    return Mesh(
        np.concatenate([vertices, specks]),
        np.concatenate([triangles, more]),
        np.concatenate([variance, doubt]),
    )


@kernel
def _specks(grid: Grid, blocks: Array, vertices: Points) -> Points:
    """Three corners each: of a tiny triangle on a surfel, and all alike for a cell with none."""
    x, y, z = row(grid.corners, blocks[0])
    origin = (x & -CHUNK) - _PADDING, (y & -CHUNK) - _PADDING, (z & -CHUNK) - _PADDING
    meshed, room, count = np.zeros((_ROOM, _ROOM, _ROOM), np.bool_), 0, 0
    for index in range(len(vertices)):
        meshed[_voxel(minus(row(vertices, index), origin), 0.5)] = True
    for block in blocks:
        room += 3 * grid.sizes[block]
    specks = np.empty((room, 3))
    for block in blocks:
        for member in range(grid.sizes[block]):
            cell, surfel = (
                grid.cells[grid.members[block, member]],
                grid.surfels[grid.members[block, member]],
            )
            fitted = surfel.position if surfel.variance > 0 else surfel.source_position
            place = vector(cell.position if is_obstacle(cell) else fitted)
            point = plus(place, row(grid.corners, block))
            if not is_outvoted(cell) and not _is_near(meshed, _voxel(minus(point, origin), 0.0)):
                one, two = tangents(vector(surfel.normal))
                radius = SPECK_RADIUS if surfel.variance > 0 else 0.0
                set_row(specks, count, along(point, plus(one, two), -radius))
                set_row(specks, count + 1, along(point, one, radius))
                set_row(specks, count + 2, along(point, two, radius))
                count += 3
    return specks[:count]


@inline
def _voxel(point: Vector, rounding: float) -> Vector:
    return _index(point[0] + rounding), _index(point[1] + rounding), _index(point[2] + rounding)


@inline
def _index(coordinate: float) -> int:
    return int(min(max(coordinate, 0.0), _ROOM - 2.0))


@inline
def _is_near(meshed: Array, voxel: Vector) -> bool:
    """Whether a vertex is nearest to one of the voxel's corners."""
    found = False
    for corner in range(8):
        found |= meshed[
            voxel[0] + (corner >> 2), voxel[1] + (corner >> 1 & 1), voxel[2] + (corner & 1)
        ]
    return found
