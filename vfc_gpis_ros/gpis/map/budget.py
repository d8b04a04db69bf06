"""How much memory the map may take, and how it shares that with free space."""

import numpy as np

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.gpis.frames.samples import Samples
from vfc_gpis_ros.gpis.map.fusion import unmapped
from vfc_gpis_ros.gpis.map.grid import Grid

# What the map, its mesh and its search tree take, with the room that they keep for growth.
BYTES_PER_BLOCK, BYTES_PER_CELL, CELLS_PER_BLOCK = 1500, 600, 12
FREE_SPACE_BYTES = 48e6  # and as much again as the map takes


class MapFull(InputError):
    """The data would take the map past its `max_bytes`."""


def map_bytes(grid: Grid) -> int:
    blocks, cells, _ = grid.used.item()
    return int(blocks * BYTES_PER_BLOCK + cells * BYTES_PER_CELL)


def room_after(grid: Grid, samples: list[Samples], max_bytes: float) -> float:
    """The bytes that free space may take. Raises MapFull if the samples would not fit."""
    taken, per_block = map_bytes(grid), BYTES_PER_BLOCK + CELLS_PER_BLOCK * BYTES_PER_CELL
    room = min(FREE_SPACE_BYTES + taken, max_bytes / 4)
    spare_blocks = max((max_bytes - room - taken) / per_block, 0)
    if sum(len(each.weights) for each in samples) > spare_blocks:
        keys = np.concatenate([unmapped(grid, each) for each in samples])
        if len(keys) > spare_blocks and len(np.unique(keys)) > spare_blocks:
            raise MapFull(
                f"This data would take the map past max_bytes, {max_bytes:.3g}. "
                "Raise that, or use a coarser resolution, a shorter range or a crop box."
            )
    return room
