"""A layer's noise, and the E step's odds that a match belongs to the layer.

Residuals are Student-t with nu = 6 - D degrees of freedom, so that the density falls as a cube:

    t(r; S) = c |S|^(-1/2) (1 + r^T S^-1 r / nu)^-3,    S = (1 + leverage) Sigma
"""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import Matrix, column, dot, product
from vfc_gpis_ros.vfc.algebra import whitener
from vfc_gpis_ros.vfc.domain import Domain
from vfc_gpis_ros.vfc.regression import Misfit

PEAK_2D, PEAK_3D = 1 / (2 * math.pi), 2 / (math.gamma(1.5) * (3 * math.pi) ** 1.5)  # c, above
MIN_SIGMA = 1e-3  # in RMS radii. Keypoints on whole pixels would else shrink the noise to nothing
THRESHOLD_SIGMAS = 5.0  # a stated threshold is at most this many sigmas
FIELD_SIGMAS = 3.0  # it is measured from the true field, which may be this far from the fitted one
ROUND_MATCHES = 4.0  # Sigma is drawn toward a circle by this many imagined matches
MIN_ROUNDNESS = 0.01  # and by this much at least
REMOTE = 50.0  # a layer's prior odds are this many times lower far from its matches


class Noise(NamedTuple):
    """Sigma is a full matrix, since depth moves matches along one direction only."""

    whiten: Matrix  # lower triangular; takes a residual to units of the noise
    variance: float  # as measured, a mean over the axes


@inline
def variance_floor(domain: Domain) -> float:
    return (MIN_SIGMA if domain.threshold == math.inf else domain.threshold / THRESHOLD_SIGMAS) ** 2


@step
def fit_noise(misfit: Misfit, weight: Array, support: float, domain: Domain) -> Noise:
    """Sigma = sum w r r^T / (1 + leverage) / sum p"""
    residual, leverage = misfit
    xx = yx = yy = zx = zy = zz = 0.0
    for n in range(len(weight)):
        w, (x, y, z) = weight[n] / ((1 + leverage[n]) * support), column(residual, n)
        xx, yx, yy = xx + w * x * x, yx + w * y * x, yy + w * y * y
        zx, zy, zz = zx + w * z * x, zy + w * z * y, zz + w * z * z
    variance = (xx + yy + zz) / domain.dimensions
    roundness = max(ROUND_MATCHES / (support + ROUND_MATCHES), MIN_ROUNDNESS)
    own, circle = 1 - roundness, roundness * variance + variance_floor(domain)
    sigma = np.zeros((3, 3))
    sigma[0, 0], sigma[1, 1] = own * xx + circle, own * yy + circle
    sigma[1, 0], sigma[2, 0], sigma[2, 1] = own * yx, own * zx, own * zy
    sigma[2, 2] = own * zz + circle if domain.dimensions == 3 else 1.0
    root = whitener(sigma)
    whiten = (
        (root[0, 0], 0.0, 0.0),
        (root[1, 0], root[1, 1], 0.0),
        (root[2, 0], root[2, 1], root[2, 2]),
    )
    return Noise(whiten, variance)


@step
def inlier_odds(
    misfit: Misfit, noise: Noise, prior_odds: float, clutter: Array, domain: Domain
) -> tuple[Array, Array]:
    """Each match's odds against being an outlier, and the Student-t weight of its residual.

    The prior odds fall with the leverage h, as (1 + h / REMOTE) / (1 + h).
    """
    (residual, leverage), whiten, flat = misfit, noise.whiten, domain.dimensions == 2
    freedom = 6.0 - domain.dimensions
    peak = prior_odds * whiten[0][0] * whiten[1][1] * whiten[2][2] * (PEAK_2D if flat else PEAK_3D)
    odds, trust = np.empty(len(clutter)), np.empty(len(clutter))
    for n in range(len(clutter)):
        white, widening = product(whiten, column(residual, n)), 1 + leverage[n]
        inverse = 1 / (widening + dot(white, white) / freedom)
        odds[n] = peak * widening * (1 + leverage[n] / REMOTE) * inverse**3 / clutter[n]
        trust[n] = widening * inverse * 6 / freedom
    if not flat:
        for n in range(len(clutter)):
            odds[n] /= math.sqrt(1 + leverage[n])
    if domain.threshold < math.inf:
        for n in range(len(clutter)):
            limit = domain.threshold + FIELD_SIGMAS * math.sqrt(noise.variance * leverage[n])
            odds[n] *= dot(column(residual, n), column(residual, n)) <= limit * limit
    return odds, trust
