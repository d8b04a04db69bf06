"""Matches as the layered fit holds them, and what a wrong one looks like."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import step
from vfc_gpis_ros.vfc.basis import expand
from vfc_gpis_ros.vfc.pairs import LARGEST
from vfc_gpis_ros.vfc.scene import Scene, cell_count, cell_side, grid_cells, scaled

MAX_SAMPLE = 4096  # layers are found among this many matches, and then label all
SAME_KEYPOINT = 1e-3  # in RMS radii: targets that round to the same multiple are one keypoint
_GOLDEN = 0.6180339887
_MIXER = 0x5851F42D4C957F2D


class Matches(NamedTuple):
    source: Array  # (3, N)
    target: Array  # (3, N)
    features: Array  # (M, N), the basis at each source
    clutter: Array  # (N,), the density of outliers at each target


@step
def finite_rows(source: Array, target: Array) -> Array:
    rows, count, last = np.zeros(len(source), np.uint32), 0, source.shape[1] - 1
    for n in range(len(source)):
        start = abs(source[n, 0]) + abs(source[n, 1]) + abs(source[n, last])
        end = abs(target[n, 0]) + abs(target[n, 1]) + abs(target[n, last])
        rows[count] = n
        count += start + end < LARGEST
    return rows[:count]


@step
def sample_of(rows: Array) -> Array:
    """One row from each of MAX_SAMPLE equal runs, at a place that follows no period."""
    sample = np.zeros(min(len(rows), MAX_SAMPLE), np.uint32)
    if len(rows) <= MAX_SAMPLE:
        return rows
    for n in range(MAX_SAMPLE):
        first, last = n * len(rows) // MAX_SAMPLE, (n + 1) * len(rows) // MAX_SAMPLE
        turns = n * n * _GOLDEN
        sample[n] = rows[first + int((turns - int(turns)) * (last - first))]
    return sample


@step
def outlier_density(target: Array, rows: Array, scene: Scene) -> Array:
    """For each grid cell. A wrong match lands on any keypoint, so this is the targets' density."""
    points = scaled(target, rows, scene.target_centre, scene.unit)
    cells = grid_cells(points, scene.target_radius, scene.dimensions, 0.0)
    density = np.zeros(cell_count(scene.dimensions))
    for n in range(len(cells)):
        density[cells[n]] += 1
    volume = cell_side(scene.target_radius, scene.dimensions) ** scene.dimensions
    for cell in range(len(density)):
        density[cell] = (density[cell] + 1) / ((len(cells) + len(density)) * volume)
    return density


@step
def gather(source: Array, target: Array, rows: Array, density: Array, scene: Scene) -> Matches:
    start = scaled(source, rows, scene.source_centre, scene.unit)
    end = scaled(target, rows, scene.target_centre, scene.unit)
    cells = grid_cells(end, scene.target_radius, scene.dimensions, 0.0)
    clutter = np.zeros(len(rows))
    for n in range(len(rows)):
        clutter[n] = density[cells[n]]
    return Matches(start, end, expand(scene.basis, start), clutter)


@step
def keypoint_numbers(target: Array, radius: float) -> Array:
    """For each of (3, N) targets, the first one at the same place, by a hash table."""
    count, size = target.shape[1], 64
    while size < 4 * count:
        size *= 2
    keys, numbers = np.zeros(count, np.int64), np.zeros(count, np.uint32)
    for axis in range(3):
        for n in range(count):
            place = np.int64(np.floor(target[axis, n] / (SAME_KEYPOINT * radius) + 0.5))
            keys[n] = (keys[n] + place) * _MIXER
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
def split(rows: Array, probability: Array) -> tuple[Array, Array]:
    """The rows whose probability is above a half, and the others."""
    likely, others = np.zeros(len(rows), np.uint32), np.zeros(len(rows), np.uint32)
    count = 0
    for n in range(len(rows)):
        likely[count] = others[n - count] = rows[n]
        count += probability[n] > 0.5
    return likely[:count], others[: len(rows) - count]
