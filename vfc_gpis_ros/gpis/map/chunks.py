"""Finding chunks by their place or their changes, and listing their blocks."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.pinhole import Pinhole, farthest
from vfc_gpis_ros.gpis.map.grid import (
    NONE,
    Grid,
)
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import (
    Matrix,
    Vector,
    along,
    dot,
    matrix_of,
    minus,
    plus,
    single,
    singles,
    times,
    vector,
)

OVERHANG = 2.0  # cells and vertices may lie this far outside their block


def headers_of(grid: Grid) -> Array:
    return grid.chunks[: grid.used["chunks"][0]]


def boxes_of(grid: Grid) -> tuple[Array, Array]:
    """Each chunk's low and high corner, round all that it holds."""
    headers = headers_of(grid)
    return headers["low"] - OVERHANG, headers["high"] + OVERHANG


def chunks_meeting(grid: Grid, box: Array) -> Array:
    low, high = boxes_of(grid)
    return np.flatnonzero(((low <= box[1]) & (high >= box[0])).all(axis=1))


@kernel
def chunks_in_view(grid: Grid, pinhole: Pinhole, front: Array) -> Array:
    projection, reach = matrix_of(pinhole.projection), farthest(front)
    chunks, count = np.empty(grid.used[0].chunks, np.int64), 0
    for chunk in range(len(chunks)):
        low, high = vector(grid.chunks[chunk].low), vector(grid.chunks[chunk].high)
        middle = singles(minus(times(plus(low, high), 0.5), vector(pinhole.origin)))
        radius = single(np.sqrt(dot(minus(high, low), minus(high, low))) / 2 + OVERHANG)
        chunks[count] = chunk
        count += may_see(projection, middle, radius, front.shape, reach)
    return chunks[:count]


@inline
def may_see(
    projection: Matrix, middle: Vector, radius: float, shape: tuple[int, ...], reach: float
) -> bool:
    """Whether a ball, whose middle is relative to the sensor, meets the view."""
    right, down, forward = projection
    left, up = along(right, forward, single(-shape[1])), along(down, forward, single(-shape[0]))
    return bool(
        (dot(forward, middle) < reach + radius)
        & (dot(right, middle) > -radius * np.sqrt(dot(right, right)))
        & (dot(down, middle) > -radius * np.sqrt(dot(down, down)))
        & (dot(left, middle) < radius * np.sqrt(dot(left, left)))
        & (dot(up, middle) < radius * np.sqrt(dot(up, up)))
    )


@kernel
def blocks_of(grid: Grid, chunks: Array) -> Array:
    """Chunk by chunk, and oldest first."""
    end = 0
    for chunk in chunks:
        end += grid.chunks[chunk].size
    blocks = np.empty(end, np.int32)
    for index in range(len(chunks) - 1, -1, -1):
        block = grid.chunks[chunks[index]].last
        while block != NONE:
            end -= 1
            blocks[end], block = block, grid.previous[block]
    return blocks


def take_changed(grid: Grid, change: int) -> Array:
    """The blocks that have this mark, which they lose. In the order of `blocks_of`."""
    changes = headers_of(grid)["changes"]
    blocks = blocks_of(grid, np.flatnonzero(changes & change))
    blocks = blocks[grid.changes[blocks] & change > 0]
    grid.changes[blocks] ^= change
    changes &= ~change
    return blocks
