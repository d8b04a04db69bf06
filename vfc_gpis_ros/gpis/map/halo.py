"""The cells in and round a block, gathered relative to its corner."""

from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.map.grid import HOME, NONE, SHIFTS, SLOTS, Grid
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.simd import WIDTH
from vfc_gpis_ros.jit.vectors import (
    Vector,
    column,
    dot,
    minus,
    plus,
    set_column,
    single,
    singles,
    times,
    unit,
    unsigned,
    vector,
)

SCATTER_SCALE = 0.6  # neighbours share part of the scatter, and smoothing cannot remove that part
HALO = 2.5  # how far a GP looks beyond the box round its block's cells
_HOME_FIRST = np.roll(np.arange(27), -HOME)
CONTACT_ACROSS, CONTACT_ALONG = 1.5, 3.0  # a touched cell overrules the seen ones this near


class Halo(NamedTuple):
    """The block's own cells come first."""

    numbers: Array
    points: Array  # (3, N)
    normals: Array  # (3, N)
    noise: Array  # variances
    gaps: Array  # squared distances from the box round the block's own cells
    agreement: Array  # the cosine with the sheet in hand; -1 on a layer before or behind it
    touched: Array
    stages: Array  # whether a sheet has taken each cell
    sources: Array  # the cell of each label of the sheet in hand


@step
def empty_halo() -> Halo:
    room = 27 * SLOTS
    rows = np.zeros((9, room + 2 * WIDTH), single)
    indices = np.empty((4, room + 8), np.uint32)
    return Halo(
        indices[0],
        rows[0:3],
        rows[3:6],
        rows[6],
        rows[7],
        rows[8],
        indices[1],
        indices[2],
        indices[3],
    )


@inline
def gather(grid: Grid, block: int, halo: Halo) -> tuple[int, int]:
    """How many cells are the block's own, and how many there are in all."""
    low, high = singles((9, 9, 9)), singles((-9, -9, -9))
    for member in range(grid.sizes[block]):
        x, y, z = vector(grid.cells[grid.members[block, member]].position)
        low = min(low[0], x), min(low[1], y), min(low[2], z)
        high = max(high[0], x), max(high[1], y), max(high[2], z)
    count, touched, reach = 0, 0, single(HALO**2)
    for neighbour in _HOME_FIRST:
        other, shift = grid.neighbours[block, neighbour], singles(SHIFTS[neighbour])
        for member in range(0 if other == NONE else grid.sizes[other]):
            number = unsigned(grid.members[unsigned(other), member])
            cell, at = grid.cells[number], unsigned(count)
            point = plus(vector(cell.position), shift)
            halo.numbers[at], halo.gaps[at] = number, _gap(point, low, high)
            set_column(halo.points, at, point)
            count += (halo.gaps[at] < reach) | (cell.touched > 0)
            touched += cell.touched
    for index in range(count):
        cell = grid.cells[unsigned(halo.numbers[index])]
        set_column(
            halo.normals,
            index,
            times(unit(vector(cell.normal)), single(cell.evidence >= cell.missed)),
        )
        halo.noise[index], halo.touched[index] = cell_noise(cell), cell.touched
    if touched:
        _overrule(grid, halo, count)
    return grid.sizes[block], count


@inline
def cell_noise(cell: Any) -> float:
    """The variance of a cell's mean: from noise within frames, and from scatter between them."""
    return (
        single(1) + single(SCATTER_SCALE) * max(cell.scatter, single(0)) / cell.frames
    ) / cell.weight


@inline
def _gap(point: Vector, low: Vector, high: Vector) -> float:
    below, above, zero = minus(low, point), minus(point, high), single(0)
    gap = (
        max(below[0], above[0], zero),
        max(below[1], above[1], zero),
        max(below[2], above[2], zero),
    )
    return dot(gap, gap)


@inline
def _overrule(grid: Grid, halo: Halo, count: int) -> None:
    """Touch outweighs sight: the cells under a contact lose their normals, and so take no part."""
    for index in range(count):
        if not halo.touched[index]:
            continue
        normal = column(halo.normals, index)
        for other in range(count):
            offset = minus(column(halo.points, other), column(halo.points, index))
            height = dot(offset, normal)
            under = (
                abs(height) < CONTACT_ALONG and dot(offset, offset) - height**2 < CONTACT_ACROSS**2
            )
            facing = dot(column(halo.normals, other), normal) > 0.5
            if under and facing and not halo.touched[other]:
                set_column(halo.normals, other, singles((0, 0, 0)))
