"""Opening a map that was saved in version 1 of the format, which kept free space as frames."""

from collections.abc import Mapping

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.noise import BANDS, SensorNoise
from vfc_gpis_ros.gpis.frames.pinhole import Pinhole
from vfc_gpis_ros.gpis.frames.tiles import BORDER, FARTHEST, NEAREST
from vfc_gpis_ros.gpis.free_space.space import FreeSpace
from vfc_gpis_ros.gpis.map.carving import carve, rays_of
from vfc_gpis_ros.gpis.map.chunks import blocks_of, chunks_in_view
from vfc_gpis_ros.gpis.map.columns import read_column, require
from vfc_gpis_ros.gpis.map.consensus import visible_cells
from vfc_gpis_ros.gpis.map.grid import EXTENT, Grid
from vfc_gpis_ros.jit.simd import WIDTH

# Columns that version 1 lacks: its own name for each, or the value to take.
NEW_IN_VERSION_2: dict[str, str | float] = {
    "cells.touched": "cells.felt",
    "cells.footprint": 1.0,
    "cells.shared": 0.0,
    "cells.inner": 1,
    "cells.missed": 0,
}


def restore_free_space(state: Mapping[str, Array], grid: Grid, space: FreeSpace) -> None:
    """Play the frames again, oldest first. Their rays end at the map's cells, and remove none."""
    fronts, origins = read_column(state, "fronts", "f4"), read_column(state, "sights.origin", "3f8")
    projections = read_column(state, "sights.projection", "(3,3)f4", len(origins)).astype(float)
    rows, widths = (
        read_column(state, f"sights.{name}", "i8", len(origins)) for name in ("rows", "columns")
    )
    require(
        (rows > 2) & (rows < 2**24) & (widths < 2**24) & (widths % WIDTH == 2 * BORDER), "sights"
    )
    require((rows * widths).sum() == len(fronts), "fronts")
    require((fronts == 0) | (fronts > 1 / FARTHEST / 2) & (fronts < 2 / NEAREST), "fronts")
    require(
        (abs(origins) < EXTENT).all() and (np.linalg.cond(projections) < 1e12).all()
        if len(rows)
        else True,
        "sights",
    )
    exact, end = np.zeros(BANDS, np.float32), 0
    for number, (origin, projection) in enumerate(zip(origins, projections, strict=True)):
        start, end = end, end + rows[number] * widths[number]
        front = fronts[start:end].reshape(rows[number], -1)
        rays = rays_of(Pinhole(origin, np.linalg.inv(projection), projection), front, exact)
        blocks = blocks_of(grid, chunks_in_view(grid, rays.pinhole, front))
        carve(
            grid,
            visible_cells(grid, blocks, rays.pinhole, front),
            rays,
            front,
            SensorNoise(exact, 0.0, 0.0),
            0.0,
            False,
        )
        space.add([rays], number)
        space.keep_newest()
