"""The map's storage: a hash of blocks of 4 x 4 x 4 voxels, each voxel with up to two cells.

A cell is the running mean of the samples that face one way, so both sides of a thin wall fit in
one voxel. Lengths are in cells, and a cell's position is relative to its block's low corner.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, row, set_row

SIDE = 4
SLOTS = 2 * SIDE**3
NONE = -1
EXTENT = 2**19  # voxels either way from the map's anchor; what a 64-bit key holds
# From a block's corner to those of its neighbours.
SHIFTS = SIDE * (np.array([*np.ndindex(3, 3, 3)]) - 1)
HOME = 13  # a block's own place among its 27 neighbours

_VECTOR = np.float32, (3,)
CELL = np.dtype(
    [
        ("position", *_VECTOR),
        ("weight", np.float32),  # the sum of the samples' inverse variances
        ("normal", *_VECTOR),  # their mean, not of unit length
        ("scatter", np.float32),  # their weighted squared residuals, less what noise explains
        ("residual", np.float32),  # the last one's
        ("frames", np.float32),  # how many frames the mean is made of
        ("pose_variance", np.float32),  # the part of the variance that never averages away
        ("first_frame", np.int32),
        ("last_frame", np.int32),
        ("evidence", np.int8),  # frames that saw it, less those that saw through it
        ("touched", np.uint8),
        ("slot", np.uint8),
    ],
    align=True,
)
# A cell as its block's GP corrects it, and what the cell was at that time.
SURFEL = np.dtype(
    [
        ("position", *_VECTOR),
        ("variance", np.float32),  # 0 for a cell that is not part of the surface
        ("normal", *_VECTOR),
        ("source_noise", np.float32),  # 0 for a cell that was never fitted
        ("source_position", *_VECTOR),
        ("trust", np.float32),  # its weight in the blend
        ("blur", np.float32),  # the variance of the frames round it, which shrinks what is curved
        ("sheet_middle", *_VECTOR),
        ("sheet_normal", *_VECTOR),  # zero but for the first surfel of each sheet
    ],
    align=True,
)
# A block's `changes`: its cells took samples; it must be fitted again; its surfels changed.
SAMPLED, STALE, RESHAPED = 1, 2, 4


class Grid(NamedTuple):
    used: Array  # one record: how many blocks and cells are in use, and the frame's number
    table: Array  # open addressing: block numbers
    keys: Array  # (blocks,) int64
    corners: Array  # (blocks, 3) int32, in voxels
    neighbours: Array  # (blocks, 27) block numbers
    changes: Array  # (blocks,)
    sizes: Array  # (blocks,) how many members
    members: Array  # (blocks, SLOTS) cell numbers, packed at the front
    slots: Array  # (blocks, SLOTS) int8: each voxel's two places among the members
    cells: Array
    surfels: Array
    spare: Array  # the numbers of unused cells, from `used.cells` on


_BLOCK_ARRAYS = ["keys", "corners", "neighbours", "changes", "sizes", "members", "slots"]
_CELL_ARRAYS = ["cells", "surfels", "spare"]
_FEW_BLOCKS, _FEW_CELLS = 2048, 16384  # a small grid grows fast, to be copied less often


def empty_grid(blocks: int, cells: int) -> Grid:
    """`blocks` is a power of two."""
    return Grid(
        used=np.zeros(1, [("blocks", np.int64), ("cells", np.int64), ("frame", np.int64)]),
        table=np.full(4 * blocks, NONE, np.int32),
        keys=np.empty(blocks, np.int64),
        corners=np.empty((blocks, 3), np.int32),
        neighbours=np.empty((blocks, 27), np.int32),
        changes=np.zeros(blocks, np.uint8),
        sizes=np.zeros(blocks, np.int32),
        members=np.empty((blocks, SLOTS), np.int32),
        slots=np.empty((blocks, SLOTS), np.int8),
        cells=np.zeros(cells, CELL),
        surfels=np.zeros(cells, SURFEL),
        spare=np.arange(cells, dtype=np.int32),
    )


def grown(grid: Grid) -> Grid:
    """With more room for whatever has run out. The system backs only the pages in use."""
    blocks, cells = len(grid.keys), len(grid.cells)
    if grid.used["cells"][0] == cells:
        larger, names = empty_grid(1, _larger(cells, _FEW_CELLS)), _CELL_ARRAYS
    else:
        larger, names = empty_grid(_larger(blocks, _FEW_BLOCKS), 1), _BLOCK_ARRAYS
        grid = grid._replace(table=larger.table)
        _rehash(grid)
    for name in names:
        old = getattr(grid, name).view(np.uint8)  # numpy copies records slowly
        getattr(larger, name).view(np.uint8)[: len(old)] = old
    return grid._replace(**{name: getattr(larger, name) for name in names})


def _larger(size: int, few: int) -> int:
    return size * (8 if size <= few else 2)


@inline
def is_full(grid: Grid) -> bool:
    used = grid.used[0]
    return bool(used.blocks + 27 > len(grid.keys) or used.cells == len(grid.cells))


@inline
def key_of(voxel: Vector) -> int:
    """A number for each voxel within EXTENT, in 60 bits."""
    return int((voxel[0] + EXTENT) << 40 | (voxel[1] + EXTENT) << 20 | (voxel[2] + EXTENT))


@inline
def corner_of(voxel: Vector) -> Vector:
    return voxel[0] & -SIDE, voxel[1] & -SIDE, voxel[2] & -SIDE


@inline
def slot_of(voxel: Vector) -> int:
    """The first of the voxel's two slots."""
    return int(2 * (((voxel[0] & 3) * SIDE + (voxel[1] & 3)) * SIDE + (voxel[2] & 3)))


@inline
def probe(table: Array, keys: Array, key: int) -> int:
    """The place in an open-addressed table that holds `key`'s number, or where it would go."""
    place = np.int64(np.uint64(key) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33))
    place ^= place >> 15
    while True:
        place &= len(table) - 1
        if table[place] == NONE or keys[table[place]] == key:
            return int(place)
        place += 1


@inline
def block_at(grid: Grid, corner: Vector) -> int:
    return int(grid.table[probe(grid.table, grid.keys, key_of(corner))])


@inline
def add_block(grid: Grid, corner: Vector) -> int:
    block = grid.used[0].blocks
    grid.used[0].blocks += 1
    grid.keys[block] = key_of(corner)
    grid.table[probe(grid.table, grid.keys, grid.keys[block])] = block
    set_row(grid.corners, block, corner)
    for slot in range(SLOTS):
        grid.slots[block, slot] = NONE
    for neighbour in range(27):
        x, y, z = row(SHIFTS, neighbour)
        other = block_at(grid, (corner[0] + x, corner[1] + y, corner[2] + z))
        grid.neighbours[block, neighbour] = other
        if other != NONE:
            grid.neighbours[other, 26 - neighbour] = block
    return int(block)


@inline
def add_cell(grid: Grid, block: int, slot: int) -> int:
    """The number of a new cell with no weight."""
    number = grid.spare[grid.used[0].cells]
    grid.used[0].cells += 1
    grid.members[block, grid.sizes[block]] = number
    grid.slots[block, slot] = grid.sizes[block]
    grid.sizes[block] += 1
    cell, surfel = grid.cells[number], grid.surfels[number]
    cell.weight = cell.scatter = cell.frames = cell.pose_variance = 0
    cell.evidence, cell.touched, cell.slot, cell.last_frame = 0, 0, slot, NONE
    cell.first_frame = grid.used[0].frame
    surfel.variance = surfel.source_noise = 0
    grid.changes[block] |= SAMPLED
    return int(number)


@inline
def remove_cell(grid: Grid, block: int, member: int) -> None:
    """The block's last member takes the removed one's place."""
    grid.sizes[block] -= 1
    number, last = grid.members[block, member], grid.members[block, grid.sizes[block]]
    grid.members[block, member] = last
    grid.slots[block, grid.cells[last].slot] = member
    grid.slots[block, grid.cells[number].slot] = NONE
    grid.used[0].cells -= 1
    grid.spare[grid.used[0].cells] = number
    grid.changes[block] |= RESHAPED
    if grid.cells[number].touched:
        mark_round(grid, block, STALE)


@inline
def mark_round(grid: Grid, block: int, change: int) -> None:
    for neighbour in range(27):
        if grid.neighbours[block, neighbour] != NONE:
            grid.changes[grid.neighbours[block, neighbour]] |= change


@kernel
def add_blocks(grid: Grid, corners: Array) -> None:
    for index in range(len(corners)):
        x, y, z = row(corners, index)
        add_block(grid, (np.int64(x), np.int64(y), np.int64(z)))


@kernel
def _rehash(grid: Grid) -> None:
    for block in range(grid.used[0].blocks):
        grid.table[probe(grid.table, grid.keys, grid.keys[block])] = block
