"""The map a few chunks at a time, for views that must not read it all. In metres."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.meshes import Mesh
from vfc_gpis_ros.gpis.free_space.space import FreeSpace
from vfc_gpis_ros.gpis.map.anchor import Anchor
from vfc_gpis_ros.gpis.map.changes import ChangeLog
from vfc_gpis_ros.gpis.map.chunks import boxes_of, headers_of
from vfc_gpis_ros.gpis.map.grid import Grid, is_outvoted
from vfc_gpis_ros.gpis.map.listing import seen_labels
from vfc_gpis_ros.gpis.map.mesher import Mesher
from vfc_gpis_ros.gpis.map.welding import welded
from vfc_gpis_ros.gpis.results import Labels
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.vectors import plus, row, set_row, times, vector


class Returns(NamedTuple):
    """One for each cell, whether or not it is part of the surface."""

    points: Points
    normals: Array  # zero for a cell with no surfel
    sigma: Array


class Reader(NamedTuple):
    """It holds until the map next changes. An emptied map has another `log`."""

    grid: Grid
    anchor: Anchor
    log: ChangeLog
    mesher: Mesher
    space: FreeSpace
    blocks_of: Callable[[Array], Array]

    @property
    def cell_count(self) -> int:
        return int(self.grid.used["cells"][0])

    @property
    def sizes(self) -> Array:
        """How many blocks each chunk has."""
        return headers_of(self.grid)["size"]

    @property
    def times(self) -> Array:
        return self.log.times(len(self.sizes))

    def boxes(self) -> tuple[Points, Points]:
        low, high = boxes_of(self.grid)
        return self.in_metres(low), self.in_metres(high)

    def in_metres(self, places: Array) -> Array:
        return (places + self.anchor.origin) * self.anchor.resolution

    def focus(self) -> Array:
        """Where a sensor last stood or, if none has, where the map last grew."""
        places = [*self.log.viewpoints(1), *headers_of(self.grid)["high"][-1:], np.zeros(3)]
        return self.in_metres(places[0])

    def meshes(self, chunks: Array) -> list[Mesh]:
        placing = self.grid.corners, self.anchor.origin, self.anchor.resolution
        return [Mesh(*welded(each, *placing)) for each in self.mesher.patches(self.grid, chunks)]

    def labels(self, chunks: Array) -> Labels:
        blocks = self.blocks_of(chunks)
        return seen_labels(self.grid, blocks, self.anchor.origin, self.anchor.resolution)

    def returns(self, chunks: Array) -> Returns:
        blocks = self.blocks_of(chunks)
        return Returns(*_returns(self.grid, blocks, self.anchor.origin, self.anchor.resolution))

    def is_free(self, points: Points) -> Array:
        return self.space.contains(self.anchor.in_cells(points))


@kernel
def _returns(
    grid: Grid, blocks: Array, anchor: Array, resolution: float
) -> tuple[Array, Array, Array]:
    room = count = 0
    for block in blocks:
        room += grid.sizes[block]
    points, normals, sigma = np.empty((room, 3)), np.zeros((room, 3)), np.empty(room)
    for block in blocks:
        corner = plus(row(grid.corners, block), vector(anchor))
        for member in range(grid.sizes[block]):
            number = grid.members[block, member]
            cell, surfel = grid.cells[number], grid.surfels[number]
            if surfel.variance > 0:
                place, sigma[count] = vector(surfel.position), np.sqrt(surfel.variance) * resolution
                set_row(normals, count, vector(surfel.normal))
            elif is_outvoted(cell):
                continue
            else:  # it is known no better than the gap between the rays that saw it
                place = vector(cell.position)
                sigma[count] = max(cell.footprint / 2, cell.shared) * resolution
            set_row(points, count, times(plus(corner, place), resolution))
            count += 1
    return points[:count], normals[:count], sigma[:count]
