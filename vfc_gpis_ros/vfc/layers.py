"""Layered VFC: grow one motion after another, then let them compete for every match."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import kernel, step
from vfc_gpis_ros.vfc.basis import Basis
from vfc_gpis_ros.vfc.growth import MIN_SUPPORT, Layer
from vfc_gpis_ros.vfc.labels import label
from vfc_gpis_ros.vfc.matches import finite_rows, gather, outlier_density, sample_of, split
from vfc_gpis_ros.vfc.repeats import without_copies
from vfc_gpis_ros.vfc.scene import Scene, scaled, survey
from vfc_gpis_ros.vfc.search import candidates

MAX_LAYERS = 16


@kernel
def label_matches(
    source: Array, target: Array, threshold: float, parent: Array, axis: Array, precision: Array
) -> tuple[Array, Array, int]:
    """Each match's probability and layer, and the number of layers.

    The Basis comes as three arrays, which numba takes from Python much faster than a tuple.
    """
    usable = finite_rows(source, target)
    sample = sample_of(usable)
    scene = survey(source, target, sample, threshold, Basis(parent, axis, precision))
    density = outlier_density(target, sample, scene)
    distinct = without_copies(source, target, sample, scene)
    layers = _find_layers(source, target, distinct, density, scene)
    probability, labels = label(source, target, usable, layers, density, scene)
    return probability, labels, len(layers)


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
def _joined(first: Array, second: Array) -> Array:
    """Side by side. numba takes seconds to compile np.hstack."""
    width = first.shape[1]
    out = np.zeros((3, width + second.shape[1]))
    for axis in range(3):
        for n in range(out.shape[1]):
            out[axis, n] = first[axis, n] if n < width else second[axis, n - width]
    return out
