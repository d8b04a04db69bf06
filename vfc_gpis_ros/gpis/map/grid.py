"""The map's storage. A voxel has up to two cells, a block 4^3 voxels, and a chunk 16^3 blocks.

Work is found chunk by chunk, so that its cost does not grow with the map.
A cell is the running mean of the samples that face one way, so both sides of a thin wall fit in
one voxel. Lengths are in cells, and a cell's position is relative to its block's low corner.
One that frames have outvoted is dormant: it makes no surface, but remembers the votes.
"""

from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.paging import Pages
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, row, set_row, set_vector, unsigned

SIDE = 4
SLOTS = 2 * SIDE**3
CHUNK = 16 * SIDE  # voxels along a side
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
        ("normal", *_VECTOR),  # their mean. Zero for a mere obstacle, which makes no surface
        ("scatter", np.float32),  # their weighted squared residuals, less what noise explains
        ("residual", np.float32),  # the last one's
        ("frames", np.float32),  # how many frames the mean is made of
        ("pose_variance", np.float32),  # the part of the variance that never averages away
        ("shared", np.float32),  # the sigma of its mean from errors that its neighbours share
        ("footprint", np.float32),  # the least gap between the rays that saw it
        ("last_frame", np.int32),
        ("evidence", np.int8),  # frames that saw it, less those that saw through it
        ("missed", np.uint8),  # whether the last of them saw through it
        ("inner", np.uint8),  # whether it has been seen away from an edge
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
CHUNK_HEADER = np.dtype(
    [
        ("low", np.int32, (3,)),  # the box round its blocks, in voxels
        ("high", np.int32, (3,)),
        ("last", np.int32),  # its newest block
        ("size", np.int32),  # how many blocks
        ("changes", np.int32),  # those of its blocks, together
    ]
)
# A block's `changes`: its cells took samples; it must be fitted again; its surfels changed; it must
# be meshed again; it gained or lost a mere obstacle.
SAMPLED, STALE, RESHAPED, UNMESHED, OBSTRUCTED = 1, 2, 4, 8, 16


class Grid(NamedTuple):
    used: Array  # one record: how many chunks, blocks and cells are in use, and the frame's number
    table: Array  # open addressing: chunk numbers
    keys: Array  # (chunks,) int64
    chunks: Array
    places: Array  # (chunks, 16^3) block numbers
    corners: Array  # (blocks, 3) int32, in voxels
    owners: Array  # (blocks,) its chunk
    previous: Array  # (blocks,) the block that its chunk gained before it
    neighbours: Array  # (blocks, 27) block numbers
    changes: Array  # (blocks,)
    sizes: Array  # (blocks,) how many members
    members: Array  # (blocks, SLOTS) cell numbers, packed at the front
    slots: Array  # (blocks, SLOTS) int8: each voxel's two places among the members
    cells: Array
    surfels: Array
    spare: Array  # the numbers of unused cells, from `used.cells` on


_ARRAYS = {  # the largest of each kind first
    "chunks": ["places", "keys", "chunks"],
    "blocks": [
        "members",
        "slots",
        "neighbours",
        "corners",
        "owners",
        "previous",
        "changes",
        "sizes",
    ],
    "cells": ["surfels", "cells", "spare"],
}
_HEADROOM = {"chunks": 8, "blocks": 27, "cells": 2}  # the most that one step adds
BYTES_PER_BLOCK = 2500  # with its usual dozen cells


def empty_grid(chunks: int = 16, blocks: int = 256, cells: int = 2048) -> Grid:
    return Grid(
        np.zeros(1, [(name, np.int64) for name in (*_ARRAYS, "frame")]),
        np.full(4 * chunks, NONE, np.int32),
        np.empty(chunks, np.int64),
        np.empty(chunks, CHUNK_HEADER),
        np.empty((chunks, (CHUNK // SIDE) ** 3), np.int32),
        np.empty((blocks, 3), np.int32),
        np.empty(blocks, np.int32),
        np.empty(blocks, np.int32),
        np.empty((blocks, 27), np.int32),
        np.zeros(blocks, np.uint8),
        np.zeros(blocks, np.int32),
        np.empty((blocks, SLOTS), np.int32),
        np.empty((blocks, SLOTS), np.int8),
        np.zeros(cells, CELL),
        np.zeros(cells, SURFEL),
        np.arange(cells, dtype=np.int32),
    )


def grown(grid: Grid, pages: Pages, **wanted: int) -> Grid:
    """With room for so many more chunks, blocks or cells, and for whatever has run out."""
    for kind, names in _ARRAYS.items():
        first, needed = (
            getattr(grid, names[0]),
            int(grid.used[kind][0]) + _HEADROOM[kind] + wanted.get(kind, 0),
        )
        if needed > len(first):
            length = max(needed, pages.next_length(first))
            grid = grid._replace(
                **pages.longer({name: getattr(grid, name) for name in names}, length)
            )
            if kind == "cells":
                grid.spare[len(first) :] = np.arange(len(first), length)
    if len(grid.table) < 2 * len(grid.keys):
        grid = grid._replace(table=np.full(4 << len(grid.keys).bit_length(), NONE, np.int32))
        _rehash(grid)
    return grid


@inline
def is_full(grid: Grid) -> bool:
    used = grid.used[0]
    return bool(
        used.chunks + 8 > len(grid.keys)
        or used.blocks + 27 > len(grid.sizes)
        or used.cells + 2 > len(grid.cells)
    )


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
def _place_in_table(grid: Grid, corner: Vector) -> tuple[int, int]:
    """That of the block's chunk, and the chunk's key."""
    key = key_of((corner[0] & -CHUNK, corner[1] & -CHUNK, corner[2] & -CHUNK))
    return probe(grid.table, grid.keys, key), key


@inline
def _place_in_chunk(corner: Vector) -> int:
    return int((corner[0] >> 2 & 15) << 8 | (corner[1] >> 2 & 15) << 4 | corner[2] >> 2 & 15)


@inline
def block_at(grid: Grid, corner: Vector) -> int:
    chunk = grid.table[_place_in_table(grid, corner)[0]]
    return (
        NONE
        if chunk == NONE
        else int(grid.places[unsigned(chunk), unsigned(_place_in_chunk(corner))])
    )


@inline
def _enrol(grid: Grid, block: int, corner: Vector) -> None:
    """Enter a new block in its chunk, which is made if need be."""
    place, key = _place_in_table(grid, corner)
    if grid.table[place] == NONE:
        chunk = grid.table[place] = grid.used[0].chunks
        grid.used[0].chunks += 1
        new, grid.keys[chunk] = grid.chunks[chunk], key
        new.last, new.size, new.changes = NONE, 0, 0
        set_vector(new.low, corner)
        set_vector(new.high, corner)
        for each in range(grid.places.shape[1]):
            grid.places[chunk, each] = NONE
    chunk = grid.owners[block] = grid.table[place]
    header, grid.places[chunk, _place_in_chunk(corner)] = grid.chunks[chunk], block
    grid.previous[block], header.last, header.size = header.last, block, header.size + 1
    for axis in range(3):
        header.low[axis] = min(header.low[axis], corner[axis])
        header.high[axis] = max(header.high[axis], corner[axis] + SIDE)


@inline
def add_block(grid: Grid, corner: Vector) -> int:
    block = grid.used[0].blocks
    grid.used[0].blocks += 1
    _enrol(grid, block, corner)
    mark(grid, block, UNMESHED)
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
    cell.footprint, cell.shared, cell.inner, cell.missed = np.inf, 0, 0, 0
    surfel.variance = surfel.source_noise = 0
    return int(number)


@inline
def is_outvoted(cell: Any) -> bool:
    """Whether it is dormant, and not even an obstacle."""
    return bool(cell.missed and cell.evidence <= 0)


@inline
def is_obstacle(cell: Any) -> bool:
    return bool((cell.normal[0] == 0) & (cell.normal[1] == 0) & (cell.normal[2] == 0))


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
    # The members' order decides the mesh's last bits.
    is_shown = grid.surfels[number].variance + grid.surfels[last].variance > 0
    mark(grid, block, RESHAPED if is_shown else OBSTRUCTED)
    if grid.cells[number].touched:
        mark_round(grid, block, STALE)


@inline
def mark(grid: Grid, block: int, change: int) -> None:
    if grid.changes[unsigned(block)] & change != change:
        grid.changes[block] |= change
        grid.chunks[grid.owners[block]].changes |= change


@inline
def mark_round(grid: Grid, block: int, change: int) -> None:
    for neighbour in range(27):
        if grid.neighbours[block, neighbour] != NONE:
            mark(grid, grid.neighbours[block, neighbour], change)


@kernel
def add_blocks(grid: Grid, corners: Array, changes: Array) -> None:
    for index in range(len(corners)):
        x, y, z = row(corners, index)
        mark(grid, add_block(grid, (np.int64(x), np.int64(y), np.int64(z))), changes[index])


@kernel
def _rehash(grid: Grid) -> None:
    for chunk in range(grid.used[0].chunks):
        grid.table[probe(grid.table, grid.keys, grid.keys[chunk])] = chunk
