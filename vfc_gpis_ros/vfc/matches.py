"""The matches that no layer has taken yet, and what an outlier among them looks like."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import step
from vfc_gpis_ros.vfc.frames import cell_side, cells_across, grid_cells

SAME_KEYPOINT = 1e-3  # targets that round to the same multiple of this are one keypoint


class Matches(NamedTuple):
    """Both point sets are centred, and in units of the sources' RMS radius."""

    source: Array  # (3, N)
    target: Array  # (3, N)
    features: Array  # (M, N), the basis at each source
    clutter: Array  # (N,), the density of outliers at each target
    keypoint: Array  # (N,), equal for matches that share a target


class Scene(NamedTuple):
    """What is known of all the matches, in the same units."""

    dimensions: int
    target_radius: float
    threshold: float  # infinite where none was stated
    precision: Array  # of the prior on a field's coefficients
    T: Array


@step
def outlier_density(target: Array, scene: Scene) -> Array:
    """For each grid cell. A wrong match lands on any keypoint, so this is the targets' density."""
    density = np.ones(cells_across(scene.dimensions) ** scene.dimensions)
    volume = cell_side(scene.target_radius, scene.dimensions) ** scene.dimensions
    total = len(density) + target.shape[1]
    for cell in grid_cells(target, scene.target_radius, scene.dimensions, 0.0):
        density[cell] += 1
    for cell in range(len(density)):
        density[cell] /= total * volume
    return density


@step
def clutter_at(target: Array, density: Array, scene: Scene) -> Array:
    cells = grid_cells(target, scene.target_radius, scene.dimensions, 0.0)
    clutter = np.zeros(len(cells))
    for n in range(len(cells)):
        clutter[n] = density[cells[n]]
    return clutter


@step
def keypoint_numbers(target: Array, radius: float) -> Array:
    """For each target, the first one at the same place, by a hash table."""
    count, size = target.shape[1], 64
    while size < 4 * count:
        size *= 2
    keys, numbers = np.zeros(count, np.int64), np.zeros(count, np.uint32)
    for axis in range(3):
        for n in range(count):
            place = np.int64(np.floor(target[axis, n] / (SAME_KEYPOINT * radius) + 0.5))
            keys[n] = (keys[n] + place) * 0x5851F42D4C957F2D
    table = np.zeros(size, np.uint32)  # a match's number plus one, or 0
    for n in range(count):
        slot = (keys[n] >> 40) & (size - 1)
        while table[slot] and keys[table[slot] - 1] != keys[n]:
            slot = (slot + 1) & (size - 1)
        if not table[slot]:
            table[slot] = n + 1
        numbers[n] = table[slot] - 1
    return numbers


@step
def without(matches: Matches, probability: Array) -> Matches:
    """The matches that probably do not belong to a layer."""
    rows, count = np.zeros(len(probability), np.uint32), 0
    for n in range(len(probability)):
        rows[count] = n
        count += probability[n] <= 0.5
    rows = rows[:count]
    clutter, keypoint = np.zeros(count), np.zeros(count, np.uint32)
    renumbered = np.zeros(len(probability), np.uint32)
    for n in range(count):
        renumbered[matches.keypoint[rows[n]]] = n
    for n in range(count):
        clutter[n], keypoint[n] = matches.clutter[rows[n]], renumbered[matches.keypoint[rows[n]]]
    source, target = columns(matches.source, rows), columns(matches.target, rows)
    return Matches(source, target, columns(matches.features, rows), clutter, keypoint)


@step
def columns(table: Array, chosen: Array) -> Array:
    out = np.zeros((len(table), len(chosen)))
    for m in range(len(table)):
        for n in range(len(chosen)):
            out[m, n] = table[m, chosen[n]]
    return out
