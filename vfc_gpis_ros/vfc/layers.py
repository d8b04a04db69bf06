"""Layered VFC: grow one motion after another, then let them compete for every match."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import kernel, step
from vfc_gpis_ros.vfc.basis import Basis
from vfc_gpis_ros.vfc.growth import MIN_SUPPORT, Layer
from vfc_gpis_ros.vfc.matches import Matches, finite_rows, gather, outlier_density, sample_of, split
from vfc_gpis_ros.vfc.noise import inlier_odds
from vfc_gpis_ros.vfc.regression import misfit_of
from vfc_gpis_ros.vfc.repeats import without_copies
from vfc_gpis_ros.vfc.scene import Scene, scaled, survey
from vfc_gpis_ros.vfc.search import candidates

MAX_LAYERS = 16
INLIER_PROBABILITY = 0.75
TILE = 1000  # matches labelled at once, so that their features stay in the cache


@kernel
def label_matches(
    source: Array, target: Array, threshold: float, parent: Array, axis: Array, precision: Array
) -> tuple[Array, Array, int]:
    """Each match's probability and layer, and the number of layers. The last three are a Basis."""
    usable = finite_rows(source, target)
    sample = sample_of(usable)
    scene = survey(source, target, sample, threshold, Basis(parent, axis, precision))
    density = outlier_density(target, sample, scene)
    layers = _find_layers(
        source, target, without_copies(source, target, sample, scene), density, scene
    )
    while True:
        probability, label = np.zeros(len(source)), np.zeros(len(source), np.int64)
        for first in range(0, len(usable) if len(layers) else 0, TILE):
            rows = usable[first : first + TILE]
            tile = gather(source, target, rows, density, scene)
            _compete(layers, tile, scene, rows, probability, label)
        starved = _number_by_size(label, len(layers))
        if starved < 0:
            return probability, label, len(layers)
        layers.pop(starved)


@step
def _find_layers(
    source: Array, target: Array, free: Array, density: Array, scene: Scene
) -> list[Layer]:
    layers: list[Layer] = []
    taken, has_extent = np.zeros((3, 0)), 0 < scene.target_radius < math.inf
    while has_extent and len(layers) < MAX_LAYERS and len(free) >= MIN_SUPPORT:
        found = candidates(gather(source, target, free, density, scene), taken, scene)
        if not len(found):
            break
        layer, members = found[-1]
        layers.append(layer)
        held, free = split(free, members.probability)
        taken = _joined(taken, scaled(source, held, scene.source_centre, scene.unit))
    return layers


@step
def _compete(
    layers: list[Layer], tile: Matches, scene: Scene, rows: Array, probability: Array, label: Array
) -> None:
    """Write each row's probability, and its likeliest layer counted from 1, or 0 for an outlier."""
    total, best, winner = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows), np.int64)
    for k in range(len(layers)):
        motion, noise, prior_odds, _ = layers[k]
        odds, _ = inlier_odds(misfit_of(motion, tile), noise, prior_odds, tile.clutter, scene)
        for n in range(len(rows)):
            total[n] += odds[n]
            winner[n] = k + 1 if odds[n] > best[n] else winner[n]
            best[n] = max(best[n], odds[n])
    for n in range(len(rows)):
        total[n] /= 1 + total[n]
        winner[n] *= total[n] > INLIER_PROBABILITY
    for n in range(len(rows)):
        probability[rows[n]], label[rows[n]] = total[n], winner[n]


@step
def _number_by_size(label: Array, count: int) -> int:
    """Renumber so that 0 is the largest layer and -1 an outlier.

    Returns the index of the smallest layer if the others have left it too few matches, or else -1.
    """
    sizes, rank = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    for k in range(1, count + 1):
        size = 0
        for n in range(len(label)):
            size += label[n] == k
        sizes[k] = size
    rank[0] = -1
    for k in range(1, count + 1):
        for j in range(1, count + 1):
            rank[k] += sizes[j] > sizes[k] or (sizes[j] == sizes[k] and j < k)
        if rank[k] == count - 1 and sizes[k] < MIN_SUPPORT:
            return k - 1
    for n in range(len(label)):
        label[n] = rank[label[n]]
    return -1


@step
def _joined(first: Array, second: Array) -> Array:
    """Side by side. numba takes seconds to compile np.hstack."""
    width = first.shape[1]
    out = np.zeros((3, width + second.shape[1]))
    for axis in range(3):
        for n in range(out.shape[1]):
            out[axis, n] = first[axis, n] if n < width else second[axis, n - width]
    return out
