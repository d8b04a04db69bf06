"""Putting patches together: in place of older ones, end to end, and as one mesh."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.map.cubes import EDGES
from vfc_gpis_ros.gpis.map.grid import NONE, probe
from vfc_gpis_ros.gpis.map.patches import VERTEX, Patches
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import (
    plus,
    row,
    set_row,
    times,
    unsigned,
    vector,
)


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
    to.blocks[block] = source.blocks[patch]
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
def welded(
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
        corner = plus(row(corners, patches.blocks[block]), vector(anchor))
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


def joined(parts: list[Patches]) -> Patches:
    if len(parts) == 1:
        return parts[0]
    blocks, sizes, vertices, triangles = zip(*parts, strict=True)
    as_bytes = np.concatenate(
        [each.view(np.uint8) for each in vertices]
    )  # numpy is slow on records
    return Patches(
        np.concatenate(blocks),
        np.concatenate(sizes),
        as_bytes.view(VERTEX),
        np.concatenate(triangles),
    )


@kernel
def replaced(old: Patches, new: Patches) -> Patches:
    """The new patches, and the old ones of other blocks. Each lists its blocks in order."""
    room = len(old.blocks) + len(new.blocks)
    merged = Patches(
        np.empty(room, np.int32),
        np.empty((room, 2), np.int32),
        np.empty(len(old.vertices) + len(new.vertices), VERTEX),
        np.empty((len(old.triangles) + len(new.triangles), 3), np.int16),
    )
    at = in_old = in_new = 0, 0
    count = i = j = 0
    while i < len(old.blocks) or j < len(new.blocks):
        is_new = j < len(new.blocks) and (i == len(old.blocks) or new.blocks[j] <= old.blocks[i])
        if is_new:
            _copy(new, j, in_new, merged, count, at)
            in_new, j = _after(new, j, in_new), j + 1
        else:
            _copy(old, i, in_old, merged, count, at)
        if i < len(old.blocks) and old.blocks[i] == merged.blocks[count]:
            in_old, i = _after(old, i, in_old), i + 1
        at, count = _after(merged, count, at), count + 1
    blocks, sizes, vertices, triangles = merged
    return Patches(blocks[:count], sizes[:count], vertices[: at[0]], triangles[: at[1]])


def split(patches: Patches, owners: Array) -> Iterator[tuple[int, Patches]]:
    """A copy of each run of patches that have one owner, with that owner."""
    edges = [*np.flatnonzero(np.diff(owners, prepend=NONE)).tolist(), len(owners)]
    ends = np.vstack([[0, 0], np.cumsum(patches.sizes, axis=0)])[edges].tolist()
    for (a, b), ((v, t), (w, u)) in zip(pairwise(edges), pairwise(ends), strict=True):
        vertices = patches.vertices[v:w].view(np.uint8).copy().view(VERTEX)
        yield (
            int(owners[a]),
            Patches(
                patches.blocks[a:b].copy(),
                patches.sizes[a:b].copy(),
                vertices,
                patches.triangles[t:u].copy(),
            ),
        )
