"""The layers compete for every match."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import step
from vfc_gpis_ros.vfc.domain import Domain
from vfc_gpis_ros.vfc.growth import MIN_SUPPORT, Layer
from vfc_gpis_ros.vfc.matches import Matches, gather
from vfc_gpis_ros.vfc.noise import inlier_odds
from vfc_gpis_ros.vfc.regression import misfit_of

INLIER_PROBABILITY = 0.75  # the published method's
TILE = 1000  # matches labelled at once, so that their features stay in the cache


@step
def label(
    source: Array, target: Array, usable: Array, layers: list[Layer], density: Array, domain: Domain
) -> tuple[Array, Array]:
    """Each match's probability and layer. Layers that keep too few matches leave the list."""
    while True:
        probability, labels = np.zeros(len(source)), np.zeros(len(source), np.int64)
        for first in range(0, len(usable) if len(layers) else 0, TILE):
            rows = usable[first : first + TILE]
            tile = gather(source, target, rows, density, domain)
            _compete(layers, tile, domain, rows, probability, labels)
        starved = _number_by_size(labels, len(layers))
        if starved < 0:
            return probability, labels
        layers.pop(starved)


@step
def _compete(
    layers: list[Layer],
    tile: Matches,
    domain: Domain,
    rows: Array,
    probability: Array,
    labels: Array,
) -> None:
    """Write each row's probability, and its likeliest layer counted from 1, or 0 for an outlier."""
    total, best, winner = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows), np.int64)
    for k in range(len(layers)):
        motion, noise, prior_odds, _ = layers[k]
        odds, _ = inlier_odds(misfit_of(motion, tile), noise, prior_odds, tile.clutter, domain)
        for n in range(len(rows)):
            total[n] += odds[n]
            winner[n] = k + 1 if odds[n] > best[n] else winner[n]
            best[n] = max(best[n], odds[n])
    for n in range(len(rows)):
        total[n] /= 1 + total[n]
        winner[n] *= total[n] > INLIER_PROBABILITY
    for n in range(len(rows)):
        probability[rows[n]], labels[rows[n]] = total[n], winner[n]


@step
def _number_by_size(labels: Array, count: int) -> int:
    """Renumber so that 0 is the largest layer and -1 an outlier.

    Returns the index of the smallest layer if the others have left it too few matches, or else -1.
    """
    sizes, rank = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    for k in range(1, count + 1):
        size = 0
        for n in range(len(labels)):
            size += labels[n] == k
        sizes[k] = size
    rank[0] = -1
    for k in range(1, count + 1):
        for j in range(1, count + 1):
            rank[k] += sizes[j] > sizes[k] or (sizes[j] == sizes[k] and j < k)
        if rank[k] == count - 1 and sizes[k] < MIN_SUPPORT:
            return k - 1
    for n in range(len(labels)):
        labels[n] = rank[labels[n]]
    return -1
