"""The mesh, kept as each chunk's patches. Only those near a refitted block are made again."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.marching_cubes import case_table
from vfc_gpis_ros.gpis.map.cache import ChunkCache
from vfc_gpis_ros.gpis.map.chunks import blocks_of, headers_of, take_changed
from vfc_gpis_ros.gpis.map.grid import (
    BYTES_PER_BLOCK,
    NONE,
    SHIFTS,
    SIDE,
    UNMESHED,
    Grid,
    add_block,
    is_full,
    mark_round,
)
from vfc_gpis_ros.gpis.map.patches import Patches, march
from vfc_gpis_ros.gpis.map.refit import BLOCKS_PER_THREAD
from vfc_gpis_ros.gpis.map.welding import joined, replaced, split
from vfc_gpis_ros.gpis.paging import Pages
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.threads import in_parallel, shares_of
from vfc_gpis_ros.jit.vectors import (
    plus,
    row,
    single,
    vector,
)

_BLOCKS_AT_ONCE = 20_000  # so that meshing a large map need not hold it all in memory


class Mesher:
    def __init__(self, pages: Pages, most_bytes: float) -> None:
        # Each chunk's patches, and those of its blocks that have changed since.
        self._pages, self._held = pages, ChunkCache[tuple[Patches, set[int]]](most_bytes)

    def update(self, grid: Grid) -> Array:
        """Note the marked blocks, to mesh them when they are read. Gives their chunks."""
        blocks = take_changed(grid, UNMESHED)
        chunks, starts = np.unique(grid.owners[blocks], return_index=True)
        for chunk, own in zip(chunks.tolist(), np.split(blocks, starts)[1:], strict=True):
            if held := self._held.get(chunk):
                held[1].update(own.tolist())
        return chunks

    def patches(self, grid: Grid, chunks: Array) -> list[Patches]:
        """Each chunk's. Call `update` first."""
        held = {chunk: each for chunk in chunks.tolist() if (each := self._held.get(chunk))}
        found = {chunk: patches for chunk, (patches, _) in held.items()}
        stale = np.array([block for _, own in held.values() for block in sorted(own)], np.int32)
        for chunk, new in split(_marched(grid, stale), grid.owners[stale]) if len(stale) else ():
            found[chunk] = self._keep(chunk, replaced(found[chunk], new))
        missing = np.array([chunk for chunk in chunks.tolist() if chunk not in found], np.int64)
        sizes = headers_of(grid)["size"][missing]
        batches = np.cumsum(sizes) // _BLOCKS_AT_ONCE
        for batch in (batches == each for each in np.unique(batches)):
            self._pages.use(missing[batch], BYTES_PER_BLOCK * sizes[batch])
            blocks = blocks_of(grid, missing[batch])
            for chunk, new in split(_marched(grid, blocks), grid.owners[blocks]):
                found[chunk] = self._keep(chunk, new)
        return [found[chunk] for chunk in chunks.tolist()]

    def _keep(self, chunk: int, patches: Patches) -> Patches:
        self._held.put(chunk, (patches, set()), sum(each.nbytes for each in patches))
        return patches


def _marched(grid: Grid, blocks: Array) -> Patches:
    def march_all(left: Array) -> list[Patches]:
        parts = [march(grid, left, *case_table())]
        while len(left := left[len(parts[-1].sizes) :]):
            parts.append(march(grid, left, *case_table()))
        return parts

    shares = in_parallel(march_all, shares_of(blocks, BLOCKS_PER_THREAD))
    return joined([part for parts in shares for part in parts])


@kernel
def mark_unmeshed(grid: Grid, reshaped: Array, may_add: bool) -> int:
    """Mark the blocks whose nodes these blocks' surfels may reach, and add those that are missing.

    Returns how many it did before the grid was full.
    """
    for done, block in enumerate(reshaped):
        if may_add and is_full(grid):
            return done
        wanted = 0
        for member in range(grid.sizes[block] * may_add):
            surfel = grid.surfels[grid.members[block, member]]
            if surfel.variance > 0:
                (x, y, z), (a, b, c) = vector(surfel.position), vector(surfel.normal)
                wanted |= _reached(x, a, 9) * _reached(y, b, 3) * _reached(z, c, 1)
        for neighbour in range(27):
            if wanted >> neighbour & 1 and grid.neighbours[block, neighbour] == NONE:
                add_block(grid, plus(row(grid.corners, block), row(SHIFTS, neighbour)))
        mark_round(grid, block, UNMESHED)
    return len(reshaped)


@inline
def _reached(coordinate: float, normal: float, stride: int) -> int:
    """Along one axis, the blocks that a surfel's disc touches, as bits 0, stride and 2 stride."""
    reach = single(0.1) + single(0.85) * np.sqrt(max(single(1) - normal * normal, single(0)))
    return int(coordinate < reach) | 1 << stride | int(coordinate > SIDE - reach) << 2 * stride
