"""Where a layer starts: a promising match, the anchor, and others that move as it does."""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import column, dot, square_distance
from vfc_gpis_ros.vfc.domain import Domain, cell_count, grid_cells
from vfc_gpis_ros.vfc.matches import Matches
from vfc_gpis_ros.vfc.triangles import best_agreement

NEIGHBOURS = 16  # of an anchor, among which a smooth seed is sought
MAX_APART = 10.0  # in RMS radii: a stray is no neighbour, however few the others are
TOLERANCE = 0.15  # of the neighbourhood's radius: how far a smooth motion is from affine there
RIGID_TOLERANCE = 1.5  # of the largest strain, since a triangle's corners are noisy too
TOLERANCE_SIGMAS = 4.0  # the first guess at the noise is a tolerance over this
MIN_SEED = 4.5  # any three matches agree with their own triangle
LEAST_VOTE = 1e-3  # above 0, so that every match can be an anchor in the end
GRIDS = 3  # shifted against each other, so that no cluster is split by all of them


class Seed(NamedTuple):
    weight: Array  # (N,), from 0 to 1
    support: float  # their sum
    variance: float  # a first guess at the noise
    rigid: bool


@step
def votes(matches: Matches, keypoint: Array, taken: Array, domain: Domain) -> Array:
    """How far each match's pair of source and target cells is fuller than chance would make it.

    Matches that share a keypoint share one ballot. Cells that hold `taken`, the earlier layers'
    sources, are less promising. The result is positive.
    """
    count, cells = len(keypoint), cell_count(domain.dimensions)
    sharers, ballot, excess, total = np.zeros(count), np.zeros(count), np.zeros(count), 0.0
    for n in range(count):
        sharers[keypoint[n]] += 1
    for n in range(count):
        ballot[n] = 1 / sharers[keypoint[n]]
        total += ballot[n]
    starts, ends, pairs = np.zeros(cells), np.zeros(cells), np.zeros((cells, cells))
    chance, others = np.empty(count), np.empty(count)
    for grid in range(GRIDS):
        shift = (grid + 0.5) / GRIDS - 0.5
        start = grid_cells(matches.source, 1.0, domain.dimensions, 1, shift)
        end = grid_cells(matches.target, domain.target_radius, domain.dimensions, 1, shift)
        for n in range(count):
            starts[start[n]] += ballot[n]
            ends[end[n]] += ballot[n]
            pairs[start[n], end[n]] += ballot[n]
        for n in range(count):
            chance[n] = starts[start[n]] * ends[end[n]] / total
            others[n] = pairs[start[n], end[n]] - 1
        for n in range(count):
            excess[n] += (others[n] - chance[n]) / math.sqrt(chance[n] + 1)
        for n in range(count):
            starts[start[n]] = ends[end[n]] = pairs[start[n], end[n]] = 0.0
    held = grid_cells(taken, 1.0, domain.dimensions, 1, shift)
    for n in range(len(held)):
        starts[held[n]] += 1
    for n in range(count):
        crowding = 1 + starts[start[n]] / NEIGHBOURS
        excess[n] = max(excess[n] + GRIDS, LEAST_VOTE) * math.sqrt(ballot[n] / crowding)
    return excess


@step
def neighbours(matches: Matches, keypoint: Array, anchor: int, domain: Domain) -> Array:
    """The matches nearest the anchor at both ends, nearest first, one for each keypoint."""
    source, target = matches.source, matches.target
    start, end = column(source, anchor), column(target, anchor)
    apart = np.empty(len(keypoint))
    for n in range(len(apart)):
        apart[n] = square_distance(column(source, n), start)
        apart[n] += square_distance(column(target, n), end) / domain.target_radius**2
    nearest, found, furthest = np.zeros(NEIGHBOURS + 1, np.uint32), 0, MAX_APART**2
    for n in range(len(apart)):
        if apart[n] < furthest and keypoint[n] != keypoint[anchor]:
            found = min(_insert(nearest, found, n, apart, keypoint), NEIGHBOURS)
            furthest = apart[nearest[found - 1]] if found == NEIGHBOURS else furthest
    return nearest[:found]


@inline
def _insert(nearest: Array, found: int, n: int, apart: Array, keypoint: Array) -> int:
    """Put match n in order among those found, unless its keypoint has a nearer one. Their count."""
    place = found
    for k in range(found):
        place = k if keypoint[nearest[k]] == keypoint[n] else place
    if place < found and apart[nearest[place]] <= apart[n]:
        return found
    found += place == found
    while place and apart[nearest[place - 1]] > apart[n]:
        nearest[place] = nearest[place - 1]
        place -= 1
    nearest[place] = n
    return found


@step
def rigid_partners(matches: Matches, anchor: int, max_strain: float) -> Array:
    """The matches, near or far, that keep their distance from the anchor."""
    source, target = matches.source, matches.target
    start, end = column(source, anchor), column(target, anchor)
    partners, found = np.zeros(source.shape[1], np.uint32), 0
    for n in range(len(partners)):
        before = math.sqrt(square_distance(column(source, n), start))
        after = math.sqrt(square_distance(column(target, n), end))
        partners[found] = n
        found += (abs(before - after) < max_strain) & (after > max_strain)
    return partners[:found]


@step
def plant(matches: Matches, anchor: int, pool: Array, max_strain: float) -> Seed:
    """The anchor, and those of the pool that agree with the best triangle that it is a corner of.

    The seed is rigid if `max_strain`, the most that a length may change, is finite.
    """
    source, target, squares = np.zeros((3, len(pool))), np.zeros((3, len(pool))), 0.0
    for n in range(len(pool)):
        for axis in range(3):
            source[axis, n] = matches.source[axis, pool[n]] - matches.source[axis, anchor]
            target[axis, n] = matches.target[axis, pool[n]] - matches.target[axis, anchor]
        squares += dot(column(target, n), column(target, n))
    rigid = max_strain < math.inf
    tolerance = (
        RIGID_TOLERANCE * max_strain if rigid else TOLERANCE * math.sqrt(squares / len(pool))
    )
    agreement = best_agreement(source, target, tolerance, max_strain)
    weight, support = np.zeros(matches.source.shape[1]), 1.0
    weight[anchor] = 1.0
    for n in range(len(pool)):
        weight[pool[n]] = agreement[n]
        support += agreement[n]
    return Seed(weight, support, (tolerance / TOLERANCE_SIGMAS) ** 2, rigid)
