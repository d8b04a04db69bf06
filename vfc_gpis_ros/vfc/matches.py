"""Matches as the layered fit holds them, and what a wrong one looks like."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import step
from vfc_gpis_ros.vfc.basis import expand
from vfc_gpis_ros.vfc.domain import Domain, cell_count, cell_side, grid_cells, scaled

CLUMP_SPLIT = 3  # parts along a cell's side
MIN_CLUMP = 4.0  # the targets that chance may put in one part


class Matches(NamedTuple):
    source: Array  # (3, N)
    target: Array  # (3, N)
    features: Array  # (M, N), the basis at each source
    clutter: Array  # (N,), the density of outliers at each target


@step
def outlier_density(target: Array, rows: Array, domain: Domain) -> Array:
    """For each grid cell. A wrong match lands on any keypoint, so this is the targets' density."""
    points = scaled(target, rows, domain.target_centre, domain.unit)
    cells = grid_cells(points, domain.target_radius, domain.dimensions, 1, 0.0)
    density = np.zeros(cell_count(domain.dimensions))
    for n in range(len(cells)):
        density[cells[n]] += 1
    volume = cell_side(domain.target_radius, domain.dimensions) ** domain.dimensions
    for cell in range(len(density)):
        density[cell] = (density[cell] + 1) / ((len(cells) + len(density)) * volume)
    return density


@step
def gather(source: Array, target: Array, rows: Array, density: Array, domain: Domain) -> Matches:
    start = scaled(source, rows, domain.source_centre, domain.unit)
    end = scaled(target, rows, domain.target_centre, domain.unit)
    cells = grid_cells(end, domain.target_radius, domain.dimensions, 1, 0.0)
    clutter = np.zeros(len(rows))
    for n in range(len(rows)):
        clutter[n] = density[cells[n]]
    return Matches(start, end, expand(domain.basis, start), clutter)


@step
def raise_clutter_in_clumps(matches: Matches, domain: Domain) -> None:
    """Where targets crowd into a small part of a cell, a wrong match is likelier to land there."""
    cells = grid_cells(matches.target, domain.target_radius, domain.dimensions, CLUMP_SPLIT, 0.0)
    counts = np.zeros(cell_count(domain.dimensions) * CLUMP_SPLIT**domain.dimensions, np.uint32)
    for n in range(len(cells)):
        counts[cells[n]] += 1
    volume = (cell_side(domain.target_radius, domain.dimensions) / CLUMP_SPLIT) ** domain.dimensions
    for n in range(len(cells)):
        crowd = (counts[cells[n]] - MIN_CLUMP) / (len(cells) * volume)
        matches.clutter[n] = max(matches.clutter[n], crowd)
