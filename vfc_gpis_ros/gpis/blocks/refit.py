"""Turning cells into surfels: each block's GPs move its cells onto their zero set."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline, kernel
from vfc_gpis_ros.gpis.blocks.gp import (
    MOST_LABELS,
    Gp,
    empty_gp,
    factorise,
    gradients_at_labels,
    invert_tail,
    mean_at_label,
    solve,
    variance_at_label,
)
from vfc_gpis_ros.gpis.blocks.grid import RESHAPED, SAMPLED, SLOTS, STALE, Grid, set_vector, vector
from vfc_gpis_ros.gpis.blocks.halo import Halo, empty_halo, gather
from vfc_gpis_ros.gpis.blocks.sheets import MOST_TARGETS, Sheet, label_sheet
from vfc_gpis_ros.gpis.vectors import along, column, dot, minus, plus, single, times, unit
from vfc_gpis_ros.lanes import WIDTH, store
from vfc_gpis_ros.gpis.tune import P

FEWEST_CELLS = 4  # a smaller sheet is a floater, unless it was felt


@kernel
def stale_blocks(grid: Grid) -> Array:
    """The blocks whose cells have moved by a fair part of their uncertainty since their fit."""
    stale, count = np.empty(grid.used[0].blocks, np.int32), 0
    for block in range(len(stale)):
        changes = grid.changes[block]
        if changes & STALE or (changes & SAMPLED and _has_drifted(grid, block)):
            stale[count], changes = block, RESHAPED
            count += grid.sizes[block] > 0
        grid.changes[block] = changes & RESHAPED
    return stale[:count]


@inline
def _has_drifted(grid: Grid, block: int) -> bool:
    drift = single(0)
    for member in range(grid.sizes[block]):
        number = grid.members[block, member]
        cell, surfel = grid.cells[number], grid.surfels[number]
        if surfel.source_weight == 0:
            return True
        moved = dot(
            minus(vector(cell.position), vector(surfel.source_position)), vector(surfel.normal)
        )
        drift += moved * moved * surfel.source_weight / (1 + max(cell.scatter, 0) / cell.frames)
        drift += single(0.3) * (single(1) - surfel.source_weight / cell.weight)
    return drift > P[21] * grid.sizes[block]


@kernel
def refit(grid: Grid, blocks: Array) -> None:
    """Each block reads cells and writes only its own surfels, so blocks may be fitted at once."""
    halo, gp = empty_halo(), empty_gp()
    done, source = np.empty(SLOTS, np.uint8), np.empty(MOST_LABELS + MOST_TARGETS, np.uint32)
    gradients = np.empty((3, MOST_TARGETS + WIDTH), single)
    for block in blocks:
        own, count = gather(grid, block, halo)
        for index in range(own):
            cell, surfel = grid.cells[halo.numbers[index]], grid.surfels[halo.numbers[index]]
            surfel.variance, surfel.source_weight = 0, cell.weight
            set_vector(surfel.source_position, vector(cell.position))
            set_vector(surfel.normal, column(halo.normals, index))
            done[index] = dot(column(halo.normals, index), column(halo.normals, index)) < 0.5
        for seed in range(own):
            if not done[seed]:
                sheet = label_sheet(halo, own, count, done, seed, gp, source)
                if sheet.count - 2 * P[22] >= P[46] or grid.cells[halo.numbers[seed]].felt:
                    _correct(grid, halo, gp, sheet, source, gradients)


@inline
def _correct(grid: Grid, halo: Halo, gp: Gp, sheet: Sheet, source: Array, gradients: Array) -> None:
    prior = P[15] * (max(sheet.misfit - P[24], single(0)) + P[25]) / sheet.weight
    if P[14] > 0:
        best, cost = prior, 1e30
        for k in range(14):
            trial = single(0.01 * 2.0**k)
            factorise(gp, sheet.count, trial)
            c = 0.0
            for i in range(sheet.count):
                c += gp.factor[i, (sheet.count + 3) & -4] ** 2 / trial + np.log(
                    trial / gp.pivots[i] ** 2
                )
            c += P[26] * np.log(trial / P[27]) ** 2
            if c < cost:
                best, cost = trial, c
        prior = best * P[14]
    factorise(gp, sheet.count, prior)
    solve(gp, sheet.count)
    invert_tail(gp, sheet.targets, sheet.count)
    for start in range(sheet.targets, sheet.count, WIDTH):
        x, y, z = plus(gradients_at_labels(gp, start, sheet.count), sheet.normal)
        store(gradients, (0, start - sheet.targets), x)
        store(gradients, (1, start - sheet.targets), y)
        store(gradients, (2, start - sheet.targets), z)
    between = weight = single(0)
    for label in range(sheet.targets, sheet.count):
        cell = grid.cells[halo.numbers[source[label]]]
        between += cell.scatter
        weight += cell.weight
    between = max(between / weight, single(0))
    for label in range(sheet.targets, sheet.count):
        number = halo.numbers[source[label]]
        cell, surfel = grid.cells[number], grid.surfels[number]
        gradient = column(gradients, label - sheet.targets)
        height = mean_at_label(gp, label) - gp.values[label]
        if dot(gradient, sheet.normal) < 0.3:
            gradient, height = vector(surfel.normal), single(0)
        move = times(gradient, height / dot(gradient, gradient))
        set_vector(surfel.position, minus(vector(cell.position), move))
        set_vector(surfel.normal, unit(gradient))
        surfel.trust = cell.frames ** P[50] * cell.weight ** P[51]
        own = variance_at_label(gp, label, prior) / dot(gradient, gradient)
        turn = single(1) - dot(unit(vector(cell.normal)), sheet.normal)
        surfel.variance = (
            P[18] * own
            + P[19] * between / cell.frames
            + cell.pose_variance
            + P[28] ** 2
            + P[29] * turn * turn
        )
