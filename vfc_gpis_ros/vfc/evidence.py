"""How much better a layer explains its matches than chance does, in nats."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import Vector, column, set_column, square_distance
from vfc_gpis_ros.vfc.domain import Domain
from vfc_gpis_ros.vfc.growth import Layer, Membership
from vfc_gpis_ros.vfc.matches import Matches
from vfc_gpis_ros.vfc.rows import LIKELY

PATCH_SIGMAS = 7.0  # keypoints nearer than this look alike, and so go wrong together
MIN_PATCH = 0.03  # in RMS radii
PROBES = 32  # matches whose surroundings are looked at


@inline
def gain(layer: Layer, members: Membership) -> float:
    """The log likelihood ratio against outliers alone: sum ln [(1 - gamma) (1 + odds)]."""
    total, product = -len(members.claims) * math.log(1 + layer.prior_odds), 1.0
    for n in range(len(members.claims)):
        product *= 1 + members.claims[n]
        if product > 1e100:  # a logarithm is slow, so one is taken only before an overflow
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@step
def independent_share(
    layer: Layer, members: Membership, matches: Matches, taken: Array, domain: Domain
) -> float:
    """The share of the gain that stands, given how real matchers go wrong.

    A patch of neighbouring matches counts once, and the few that any motion can fit count nothing.
    A place has one motion, so a match counts less the more it is surrounded by `taken`, the (3, K)
    sources of the earlier layers.
    """
    count, size = len(members.share), 0
    source, target, share = np.empty((3, count)), np.empty((3, count)), np.empty(count)
    for n in range(count):
        set_column(source, size, column(matches.source, n))
        set_column(target, size, column(matches.target, n))
        share[size] = members.share[n]
        size += members.probability[n] > LIKELY
    patch = max(PATCH_SIGMAS**2 * layer.noise.variance, (MIN_PATCH * domain.target_radius) ** 2)
    patches = standing = probed = 0.0
    for i in range(0, size, 1 + size // PROBES):
        place, crowd = column(target, i), 0.0
        for j in range(size):
            crowd += share[j] * (square_distance(column(target, j), place) < patch)
        alone = share[i] / max(crowd, 1.0)
        patches += alone
        standing += alone * _hold_on(column(source, i), source, size, taken)
        probed += share[i]
    patches *= members.support / probed
    free_patches = 2 if layer.rigid else domain.dimensions + 1
    return standing / probed * (1 - free_patches / patches)


@inline
def _hold_on(place: Vector, own: Array, size: int, taken: Array) -> float:
    """The chance that two inliers round a place, out to its second `own` one, are both own."""
    if not taken.shape[1]:
        return 1.0
    first = second = math.inf
    for j in range(size):
        apart = square_distance(column(own, j), place)
        if MIN_PATCH**2 < apart < second:
            first, second = min(first, apart), max(first, apart)
    rivals = 0
    for j in range(taken.shape[1]):
        rivals += square_distance(column(taken, j), place) < second
    return (2 / (2 + rivals)) ** 2
