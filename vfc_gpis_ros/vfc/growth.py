"""EM for one layer, from a seed outward."""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import column, dot
from vfc_gpis_ros.vfc.domain import Domain
from vfc_gpis_ros.vfc.matches import Matches
from vfc_gpis_ros.vfc.noise import Noise, fit_noise, inlier_odds, variance_floor
from vfc_gpis_ros.vfc.regression import (
    STIFF,
    Motion,
    bending_shown,
    leave_out,
    misfit_of,
    rigid_motion,
    smooth_motion,
)
from vfc_gpis_ros.vfc.seeds import Seed

MIN_SUPPORT = 5.5  # the expected number of keypoints that a layer holds
FIRST_SUPPORT, SUPPORT_RISE = 3 / 8, 1 / 8  # the share of that asked at first, and then each time
MAX_SHARE = 0.95  # of the matches, that the prior gives a layer
MAX_SIGMA = 0.07  # of the targets' RMS radius: a blurrier layer is only a drift in the outliers
MAX_ITERATIONS = 30
SETTLED_SUPPORT, SETTLED_VARIANCE = 0.02, 0.2  # EM stops at smaller relative changes
BENT_SHARE = 0.5  # of a rigid layer's noise variance, that a smooth field must explain
ROUNDING = 1e-6  # in RMS radii: a smaller residual is no sign of bending


class Layer(NamedTuple):
    motion: Motion
    noise: Noise
    prior_odds: float  # gamma / (1 - gamma)
    rigid: bool


class Membership(NamedTuple):
    """The E step's verdict on each match."""

    probability: Array
    share: Array  # the same, given that of the matches to one keypoint only one can be right
    weight: Array  # in the M step: the share, less for a residual in the tail
    claims: Array  # by keypoint: the sum of its matches' odds
    support: float  # the sum of the shares


@step
def grow(seed: Seed, matches: Matches, keypoint: Array, domain: Domain) -> tuple[Layer, Membership]:
    """Each match is judged by the field that the others give, so none supports itself."""
    weight, variance, rigid = seed.weight, seed.variance, seed.rigid
    members, bending = Membership(weight, weight, weight, weight, seed.support), STIFF
    for iteration in range(MAX_ITERATIONS):
        if rigid:
            motion = rigid_motion(matches, members.weight, domain)
        else:
            motion = smooth_motion(matches, members.weight, variance, bending, domain)
            bending = bending_shown(motion, variance, bending, domain)
        misfit = misfit_of(motion, matches)
        leave_out(misfit, members.weight)
        noise = fit_noise(misfit, members.weight, members.support, domain)
        gamma = min(members.support / len(keypoint), MAX_SHARE)
        prior_odds = gamma / (1 - gamma)
        odds, trust = inlier_odds(misfit, noise, prior_odds, matches.clutter, domain)
        before, members = members.support, _expect(odds, trust, keypoint)

        withered = not members.support >= MIN_SUPPORT * min(
            FIRST_SUPPORT + iteration * SUPPORT_RISE, 1.0
        )
        blurred = noise.variance > (MAX_SIGMA * domain.target_radius) ** 2
        if withered or (blurred and not rigid):
            break
        if blurred and domain.threshold == math.inf:  # only a threshold can vouch for such noise
            rigid = False
        earlier, variance = variance, noise.variance + variance_floor(domain)
        steady = _is_near(members.support, before, SETTLED_SUPPORT)
        if steady and _is_near(variance, earlier, SETTLED_VARIANCE):
            if not rigid or not _bends(members, noise, matches, domain):
                break
            rigid = False
    return Layer(motion, noise, prior_odds, rigid), members


@step
def _expect(odds: Array, trust: Array, keypoint: Array) -> Membership:
    count, support = len(odds), 0.0
    probability, share, weight = np.empty(count), np.empty(count), np.empty(count)
    claims = np.zeros(count)
    for n in range(count):
        claims[keypoint[n]] += odds[n]
    for n in range(count):  # looked up in a loop of its own, so that the next one vectorises
        share[n] = claims[keypoint[n]]
    for n in range(count):
        probability[n], share[n] = odds[n] / (1 + odds[n]), odds[n] / (1 + share[n])
        weight[n] = share[n] * trust[n]
        support += share[n]
    return Membership(probability, share, weight, claims, support)


@step
def _bends(members: Membership, noise: Noise, matches: Matches, domain: Domain) -> bool:
    """Whether a smooth field predicts a rigid layer's own matches far better.

    That it would reach more matches is no reason: it can bend to join two rigid objects.
    """
    misfit = misfit_of(smooth_motion(matches, members.weight, noise.variance, 1.0, domain), matches)
    leave_out(misfit, members.weight)
    squares = 0.0
    for n in range(len(members.weight)):
        squares += members.weight[n] * dot(column(misfit.residual, n), column(misfit.residual, n))
    return squares / (3 * members.support) < (1 - BENT_SHARE) * noise.variance - ROUNDING**2


@inline
def _is_near(value: float, earlier: float, tolerance: float) -> bool:
    return abs(value - earlier) < tolerance * value
