"""Turning cells into surfels: each block's GPs move its cells onto their zero set."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.quadric import gradient_of
from vfc_gpis_ros.gpis.map.chunks import take_changed
from vfc_gpis_ros.gpis.map.fusion import MEMORY
from vfc_gpis_ros.gpis.map.gp import (
    Gp,
    empty_gp,
    factorise,
    find_gradients,
    invert_tail,
    left_out_error,
    mean_at_label,
    solve,
    variance_at_label,
)
from vfc_gpis_ros.gpis.map.grid import RESHAPED, SAMPLED, STALE, Grid, mark, mark_round
from vfc_gpis_ros.gpis.map.halo import Halo, cell_noise, empty_halo, gather
from vfc_gpis_ros.gpis.map.sheets import DONE, OFF_SURFACE, WAITING, Sheet, label_sheet
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.threads import in_parallel, shares_of
from vfc_gpis_ros.jit.vectors import (
    along,
    column,
    dot,
    minus,
    plus,
    set_vector,
    single,
    singles,
    unit,
    vector,
)

# A sheet with fewer cells, or less evidence between them, is a floater unless it was touched.
FEWEST_CELLS, FEWEST_SIGHTINGS = 4, 7
NEW_THING = 24  # so many cells of a sheet, where earlier frames saw none, need no second frame
RECONSIDERED = 0.6  # a cell that was left out is fitted again when its noise falls to this share
MOST_DRIFT = 0.3  # the mean squared move of a block's cells over their variance
# A cell with this share of its sheet's usual weight, this far off what the rest predict, is noise.
FAINT, STRAY = 0.4, 0.2
MOST_MOVE = 1.5
# A cell that was only ever seen at an edge must lie this near the surface that so many inner cells
# of its sheet predict. A thin thing has none, and must be seen in so many frames.
EDGE_STRAY, FEWEST_INNER, THIN_FRAMES = 0.3, 3, 5
EDGE_SIGMA = 0.8  # of such a cell, in gaps between rays
# These scale the variance so that two sigma covers 95% of simulated surfaces. The blend averages
# several surfels, and a few frames' scatter understates the error of their mean.
FITTED_SCALE, SHARED_SCALE, LEAST_SIGMA = 0.28, 4.0, 0.012
UPHEAVAL = 4  # so many new cells change the neighbours' fits too
BLOCKS_PER_THREAD = 48  # fewer are done sooner than another thread wakes


class Votes(NamedTuple):
    """What speaks for a sheet."""

    evidence: int
    is_new: bool
    inner: int  # how many of its cells were seen away from an edge


def refit_changed(grid: Grid) -> None:
    _mark_stale(grid, take_changed(grid, SAMPLED))
    stale = take_changed(grid, STALE)
    stale = stale[grid.sizes[stale] > 0]
    grid.changes[stale] |= RESHAPED
    grid.chunks["changes"][grid.owners[stale]] |= RESHAPED
    in_parallel(lambda some: refit(grid, some), shares_of(stale, BLOCKS_PER_THREAD))


@kernel
def _mark_stale(grid: Grid, sampled: Array) -> None:
    """Those whose cells have moved by a fair part of their uncertainty since their fit."""
    for block in sampled:
        drift, new_cells = _drift(grid, block)
        if new_cells >= UPHEAVAL:
            mark_round(grid, block, STALE)
        elif new_cells or drift > MOST_DRIFT * grid.sizes[block]:
            mark(grid, block, STALE)


@inline
def _drift(grid: Grid, block: int) -> tuple[float, int]:
    drift, new_cells = single(0), 0
    for member in range(grid.sizes[block]):
        number = grid.members[block, member]
        cell, surfel = grid.cells[number], grid.surfels[number]
        if surfel.source_noise == 0:
            new_cells += 1
            continue
        if surfel.variance == 0 and cell.evidence > 0:
            is_surer = cell_noise(cell) < single(RECONSIDERED) * surfel.source_noise
            drift += single(is_surer) * grid.sizes[block]
        moved = minus(vector(cell.position), vector(surfel.source_position))
        doubt = surfel.source_noise + single(SHARED_SCALE) * surfel.blur / cell.frames
        drift += dot(moved, vector(surfel.normal)) ** 2 / doubt
        # The variance must follow the cell's noise too, even where the mean stays put.
        drift += single(0.3) * abs(single(1) - cell_noise(cell) / surfel.source_noise)
    return drift, new_cells


@kernel
def refit(grid: Grid, blocks: Array) -> None:
    """Each block reads cells and writes only its own surfels, so blocks may be fitted at once."""
    halo, gp = empty_halo(), empty_gp()
    for block in blocks:
        own, count = gather(grid, block, halo)
        for index in range(count):
            is_overruled = dot(column(halo.normals, index), column(halo.normals, index)) < 0.5
            halo.stages[index] = DONE if is_overruled else WAITING
        for index in range(own):
            cell, surfel = grid.cells[halo.numbers[index]], grid.surfels[halo.numbers[index]]
            surfel.variance, surfel.blur, surfel.source_noise = 0, 0, cell_noise(cell)
            set_vector(surfel.source_position, vector(cell.position))
            set_vector(surfel.normal, column(halo.normals, index))
            set_vector(surfel.sheet_normal, singles((0, 0, 0)))
        for seed in range(own):
            if halo.stages[seed] == WAITING:
                sheet, number = label_sheet(halo, own, count, seed, gp), halo.numbers[seed]
                votes, size = _votes_of(grid, halo, sheet), sheet.end - OFF_SURFACE
                is_real = size >= FEWEST_CELLS and votes.evidence >= FEWEST_SIGHTINGS
                if is_real or votes.is_new or grid.cells[number].touched:
                    factorise(gp, sheet.end, sheet.prior_variance)
                    solve(gp, sheet.end)
                    invert_tail(gp, sheet.targets, sheet.end)
                    find_gradients(gp, sheet.targets, sheet.end)
                    _write_surfels(grid, halo, gp, sheet, votes)


@inline
def _votes_of(grid: Grid, halo: Halo, sheet: Sheet) -> Votes:
    evidence = disputed = inner = 0
    for label in range(OFF_SURFACE, sheet.end):
        cell = grid.cells[halo.numbers[halo.sources[label]]]
        evidence, inner = evidence + cell.evidence, inner + cell.inner
        disputed += cell.evidence == 0
    return Votes(evidence, disputed >= NEW_THING, inner)


@inline
def _write_surfels(grid: Grid, halo: Halo, gp: Gp, sheet: Sheet, votes: Votes) -> None:
    """One Newton step takes each target onto the zero set."""
    first = grid.surfels[halo.numbers[halo.sources[sheet.targets]]]
    set_vector(first.sheet_middle, sheet.middle)
    set_vector(first.sheet_normal, sheet.normal)
    between_frames = _variance_between_frames(grid, halo, sheet)
    for label in range(sheet.targets, sheet.end):
        number = halo.numbers[halo.sources[label]]
        cell, surfel = grid.cells[number], grid.surfels[number]
        if cell.evidence == 0 and not votes.is_new:
            continue
        if not cell.inner and not _is_confirmed(
            cell.evidence, votes.inner, left_out_error(gp, label)
        ):
            continue
        is_faint = FAINT * sheet.usual_weight * gp.noise[label] > 1
        if is_faint and abs(left_out_error(gp, label)) > STRAY and not cell.touched:
            continue
        prior_gradient = gradient_of(sheet.mean, column(gp.points, label))
        gradient = plus(prior_gradient, column(gp.gradients, label))
        slope, value = np.sqrt(dot(gradient, gradient)), mean_at_label(gp, label) - gp.values[label]
        fitted = variance_at_label(gp, label, sheet.prior_variance)
        if dot(gradient, sheet.normal) > 0.3 and abs(value) < MOST_MOVE * slope:
            set_vector(surfel.normal, unit(gradient))
        else:  # the sheet does not describe this cell, which stays as it was measured
            slope, value, fitted = single(1), single(0), gp.noise[label] + value * value
        position = along(vector(cell.position), vector(surfel.normal), -value / slope)
        set_vector(surfel.position, position)
        # An error that a frame's pixels share is not lessened by the neighbours, only by frames.
        # The frames' scatter shows it, and so does one frame's roughness, even if all frames agree.
        shared = max(SHARED_SCALE * between_frames / cell.frames, cell.shared**2)
        shared += cell.pose_variance + (0 if cell.inner else EDGE_SIGMA * cell.footprint) ** 2
        surfel.variance = (
            FITTED_SCALE * max(fitted, single(0)) / (slope * slope) + shared + LEAST_SIGMA**2
        )
        surfel.blur = between_frames
        surfel.trust = single(MEMORY) if cell.touched else cell.frames


@inline
def _is_confirmed(evidence: int, inner: int, error: float) -> bool:
    return abs(error) <= EDGE_STRAY if inner >= FEWEST_INNER else evidence >= THIN_FRAMES


@inline
def _variance_between_frames(grid: Grid, halo: Halo, sheet: Sheet) -> float:
    scatter = weight = single(0)
    for label in range(sheet.targets, sheet.end):
        cell = grid.cells[halo.numbers[halo.sources[label]]]
        scatter, weight = scatter + cell.scatter, weight + cell.weight
    return max(scatter / weight, single(0))
