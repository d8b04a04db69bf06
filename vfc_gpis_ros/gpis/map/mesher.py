"""The whole mesh, kept as patches. Only those near a refitted block are made again."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.marching_cubes import case_table
from vfc_gpis_ros.geometry.meshes import Mesh
from vfc_gpis_ros.gpis.map.cubes import EDGES
from vfc_gpis_ros.gpis.map.grid import (
    NONE,
    RESHAPED,
    SHIFTS,
    SIDE,
    Grid,
    add_block,
    is_full,
    probe,
)
from vfc_gpis_ros.gpis.map.patches import VERTEX, Patches, march
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.threads import in_parallel, shares_of
from vfc_gpis_ros.jit.vectors import plus, row, set_row, single, times, unsigned, vector

BLOCKS_PER_THREAD = 48  # fewer are done sooner than another thread wakes


class Mesher:
    def __init__(self) -> None:
        self._patches = Patches(
            np.zeros((0, 2), np.int32), np.zeros(0, VERTEX), np.zeros((0, 3), np.int16)
        )

    def update(self, grid: Grid) -> None:
        blocks = _take_reshaped(grid, len(self._patches.sizes))
        parts = in_parallel(lambda part: _marched(grid, part), shares_of(blocks, BLOCKS_PER_THREAD))
        self._patches = _replaced(self._patches, blocks, _joined(parts), grid.used["blocks"][0])

    def mesh(self, grid: Grid, anchor: Array, resolution: float) -> Mesh:
        return Mesh(*_welded(self._patches, grid.corners, anchor, resolution))


def _marched(grid: Grid, blocks: Array) -> Patches:
    parts = [march(grid, blocks, *case_table())]
    while len(blocks := blocks[len(parts[-1].sizes) :]):
        parts.append(march(grid, blocks, *case_table()))
    return _joined(parts)


def _joined(parts: list[Patches]) -> Patches:
    if len(parts) == 1:
        return parts[0]
    sizes, vertices, triangles = zip(*parts, strict=True)
    as_bytes = np.concatenate(
        [each.view(np.uint8) for each in vertices]
    )  # numpy is slow on records
    return Patches(np.concatenate(sizes), as_bytes.view(VERTEX), np.concatenate(triangles))


@kernel
def add_margins(grid: Grid) -> bool:
    """Add the empty blocks that the surfels' surface runs into. False if the grid fills first."""
    for block in range(grid.used[0].blocks):
        if grid.changes[block] & RESHAPED:
            if is_full(grid):
                return False
            wanted = 0
            for member in range(grid.sizes[block]):
                surfel = grid.surfels[grid.members[block, member]]
                if surfel.variance > 0:
                    (x, y, z), (a, b, c) = vector(surfel.position), vector(surfel.normal)
                    wanted |= _reached(x, a, 9) * _reached(y, b, 3) * _reached(z, c, 1)
            for neighbour in range(27):
                if wanted >> neighbour & 1 and grid.neighbours[block, neighbour] == NONE:
                    add_block(grid, plus(row(grid.corners, block), row(SHIFTS, neighbour)))
    return True


@inline
def _reached(coordinate: float, normal: float, stride: int) -> int:
    """Along one axis, the blocks that a surfel's disc touches, as bits 0, stride and 2 stride."""
    reach = single(0.1) + single(0.85) * np.sqrt(max(single(1) - normal * normal, single(0)))
    return int(coordinate < reach) | 1 << stride | int(coordinate > SIDE - reach) << 2 * stride


@kernel
def _take_reshaped(grid: Grid, known: int) -> Array:
    """The blocks from `known` on, and those whose nodes a changed surfel may reach."""
    blocks, count = np.empty(grid.used[0].blocks, np.int32), 0
    wanted = np.zeros(len(blocks) + 1, np.bool_)  # the last takes the marks for NONE
    for block in range(len(blocks)):
        if grid.changes[block] & RESHAPED:
            grid.changes[block] ^= RESHAPED
            for neighbour in range(27):
                wanted[grid.neighbours[block, neighbour]] = True
    for block in range(len(blocks)):
        blocks[count] = block
        count += wanted[block] or block >= known
    return blocks[:count]


@kernel
def _replaced(old: Patches, blocks: Array, new: Patches, count: int) -> Patches:
    """The old patches, but for the new ones of `blocks`, which are in order."""
    sizes = np.empty((count, 2), np.int32)
    vertices = np.empty(len(old.vertices) + len(new.vertices), VERTEX)
    triangles = np.empty((len(old.triangles) + len(new.triangles), 3), np.int16)
    merged, at, in_old, in_new, taken = (
        Patches(sizes, vertices, triangles),
        (0, 0),
        (0, 0),
        (0, 0),
        0,
    )
    for block in range(count):
        if taken < len(blocks) and blocks[taken] == block:
            _copy(new, taken, in_new, merged, block, at)
            in_new, taken = _after(new, taken, in_new), taken + 1
        else:
            _copy(old, block, in_old, merged, block, at)
        at = _after(merged, block, at)
        if block < len(old.sizes):
            in_old = _after(old, block, in_old)
    return Patches(sizes, vertices[: at[0]], triangles[: at[1]])


@inline
def _after(patches: Patches, patch: int, start: tuple[int, int]) -> tuple[int, int]:
    return start[0] + patches.sizes[patch, 0], start[1] + patches.sizes[patch, 1]


@inline
def _copy(
    source: Patches,
    patch: int,
    start: tuple[int, int],
    to: Patches,
    block: int,
    at: tuple[int, int],
) -> None:
    to.sizes[block, 0], to.sizes[block, 1] = source.sizes[patch, 0], source.sizes[patch, 1]
    for index in range(source.sizes[patch, 0]):
        to.vertices[unsigned(at[0] + index)] = source.vertices[unsigned(start[0] + index)]
    for index in range(source.sizes[patch, 1]):
        set_row(
            to.triangles,
            unsigned(at[1] + index),
            row(source.triangles, unsigned(start[1] + index)),
        )


@kernel
def _welded(
    patches: Patches, corners: Array, anchor: Array, resolution: float
) -> tuple[Array, Array, Array]:
    """Vertices, triangles and variance in metres, with each shared vertex once."""
    room = len(patches.vertices)
    vertices, variance = np.empty((room, 3)), np.empty(room)
    triangles = np.empty((len(patches.triangles), 3), np.int32)
    table = np.full(2 << int(np.log2(room + 1)), np.int32(NONE))
    keys, numbers = np.empty(room, np.int64), np.empty(EDGES, np.int32)
    count, at = 0, (0, 0)
    for block in range(len(patches.sizes)):
        corner = plus(row(corners, block), vector(anchor))
        for index in range(patches.sizes[block, 0]):
            vertex = patches.vertices[at[0] + index]
            numbers[index] = count
            if vertex.key != NONE:
                place = probe(table, keys, vertex.key)
                if table[place] != NONE:
                    numbers[index] = table[place]
                    continue
                table[place], keys[count] = count, vertex.key
            set_row(vertices, count, times(plus(corner, vector(vertex.position)), resolution))
            variance[count] = vertex.variance * resolution**2
            count += 1
        for index in range(at[1], at[1] + patches.sizes[block, 1]):
            a, b, c = row(patches.triangles, unsigned(index))
            set_row(triangles, unsigned(index), (numbers[a], numbers[b], numbers[c]))
        at = _after(patches, block, at)
    return vertices[:count], triangles, variance[:count]
