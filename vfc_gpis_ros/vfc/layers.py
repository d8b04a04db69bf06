"""Layered VFC: grow one motion after another, then let them compete for every match."""

import math

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import kernel, step
from vfc_gpis_ros.vfc.basis import Basis
from vfc_gpis_ros.vfc.domain import Domain, reversed_domain, scaled, survey
from vfc_gpis_ros.vfc.growth import MIN_SUPPORT, Layer
from vfc_gpis_ros.vfc.labels import label
from vfc_gpis_ros.vfc.matches import gather, outlier_density
from vfc_gpis_ros.vfc.repeats import runs_backward, without_copies
from vfc_gpis_ros.vfc.rows import finite_rows, likely_first, sample_of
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
    domain = survey(source, target, sample, threshold, Basis(parent, axis, precision))
    distinct, source_keys, target_keys = without_copies(source, target, sample, domain)
    # A threshold is a distance between targets, so with one the direction must stay.
    if threshold == math.inf and runs_backward(source_keys, target_keys):
        source, target, domain = target, source, reversed_domain(domain)
    density = outlier_density(target, sample, domain)
    layers = _find_layers(source, target, distinct, density, domain)
    probability, labels = label(source, target, usable, layers, density, domain)
    return probability, labels, len(layers)


@step
def _find_layers(
    source: Array, target: Array, rows: Array, density: Array, domain: Domain
) -> list[Layer]:
    """The rows that the layers hold gather at the front of `rows`, and the free ones follow."""
    layers: list[Layer] = []
    held, has_extent = 0, 0 < domain.target_radius < math.inf
    while has_extent and len(layers) < MAX_LAYERS and len(rows) - held >= MIN_SUPPORT:
        taken = scaled(source, rows[:held], domain.source_centre, domain.unit)
        found = candidates(gather(source, target, rows[held:], density, domain), taken, domain)
        if not len(found):
            break
        layer, members = found[-1]
        layers.append(layer)
        held += likely_first(rows[held:], members.probability)
    return layers
