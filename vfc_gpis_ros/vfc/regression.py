"""The M step's field: a weighted fit of the displacements, smooth or rigid."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.vfc.algebra import best_rotation, row_dot, whitener
from vfc_gpis_ros.vfc.basis import TERMS
from vfc_gpis_ros.vfc.domain import Domain
from vfc_gpis_ros.vfc.matches import Matches

STIFF = 0.05  # the bending that a layer starts with
PRIOR_TERMS = 0.1  # how many coefficients' worth of weight that keeps


class Motion(NamedTuple):
    """f(x) = coefficients @ phi(x), whose variance is |whitening @ phi(x)|^2 times the noise's."""

    coefficients: Array  # (D, M)
    whitening: Array  # (M, M), lower triangular


class Misfit(NamedTuple):
    residual: Array  # (3, N): y - f(x)
    leverage: Array  # (N,): the field's variance at x, as a multiple of the noise's


@step
def normal_equations(matches: Matches, weight: Array, terms: int, axes: int) -> tuple[Array, Array]:
    """Phi W Phi^T (its lower triangle) and Y W Phi^T, over the first `terms` of the basis."""
    source, target, features = matches.source, matches.target, matches.features
    gram, moments = np.zeros((terms, terms)), np.zeros((axes, terms))
    weighted = np.empty((1, len(weight)))
    for i in range(terms):
        for n in range(len(weight)):
            weighted[0, n] = weight[n] * features[i, n]
        for j in range(i + 1):
            gram[i, j] = row_dot(weighted, 0, features, j)
    for axis in range(axes):
        for n in range(len(weight)):
            weighted[0, n] = weight[n] * (target[axis, n] - source[axis, n])
        for j in range(terms):
            moments[axis, j] = row_dot(weighted, 0, features, j)
    return gram, moments


@step
def smooth_motion(
    matches: Matches, weight: Array, variance: float, bending: float, domain: Domain
) -> Motion:
    """Solves (Phi W Phi^T + sigma^2 Lambda) C^T = Phi W Y^T.

    `bending` scales the prior variance of the terms beyond the affine ones.
    """
    terms = len(domain.basis.precision)
    gram, moments = normal_equations(matches, weight, terms, domain.dimensions)
    for m in range(terms):
        gram[m, m] += (
            variance * domain.basis.precision[m] / (bending if m > domain.dimensions else 1.0)
        )
    whitening, coefficients = whitener(gram), np.zeros((len(moments), terms))
    for axis in range(domain.dimensions):
        for i in range(terms):
            whitened = row_dot(whitening, i, moments, axis)
            for j in range(i + 1):
                coefficients[axis, j] += whitening[i, j] * whitened
    return Motion(coefficients, whitening)


@inline
def bending_shown(motion: Motion, variance: float, bending: float, domain: Domain) -> float:
    """The `bending` that the fitted coefficients suggest, by MacKay's update of the evidence.

    A layer that has shown itself stiff so cannot bend across a gap to another object.
    """
    squares = determined = 0.0
    for m in range(domain.dimensions + 1, TERMS):
        precision, posterior = domain.basis.precision[m], 0.0
        for i in range(m, TERMS):
            posterior += variance * motion.whitening[i, m] ** 2
        for axis in range(domain.dimensions):
            squares += precision * motion.coefficients[axis, m] ** 2
            determined += max(1 - posterior * precision / bending, 0.0)
    return (squares + PRIOR_TERMS * STIFF) / (determined + PRIOR_TERMS)


@step
def rigid_motion(matches: Matches, weight: Array, domain: Domain) -> Motion:
    """f(x) = R x + t - x in 3D, by weighted least squares."""
    gram, moments = normal_equations(matches, weight, domain.dimensions + 1, domain.dimensions)
    total, cross, inertia = gram[0, 0], np.zeros((3, 3)), 0.0
    for i in range(3):
        for j in range(3):
            scatter = gram[max(i, j) + 1, min(i, j) + 1] - gram[i + 1, 0] * gram[j + 1, 0] / total
            cross[i, j] = scatter + moments[j, i + 1] - gram[i + 1, 0] * moments[j, 0] / total
            inertia += scatter if i == j else 0.0
    rotation, coefficients = best_rotation(cross), np.zeros((3, TERMS))
    for i in range(3):
        coefficients[i, 0] = moments[i, 0] / total
        for j in range(3):
            coefficients[i, j + 1] = rotation[i, j] - (i == j)
            coefficients[i, 0] -= coefficients[i, j + 1] * gram[j + 1, 0] / total
        gram[i + 1, i + 1] += inertia  # a rotation is known across a flat patch too
    affine, whitening = whitener(gram), np.zeros((TERMS, TERMS))
    for i in range(4):
        for j in range(4):
            whitening[i, j] = affine[i, j]
    return Motion(coefficients, whitening)


@step
def misfit_of(motion: Motion, matches: Matches) -> Misfit:
    (coefficients, whitening), (source, target, features, clutter) = motion, matches
    residual, leverage = np.zeros((3, len(clutter))), np.empty(len(clutter))
    for axis in range(len(coefficients)):
        for n in range(len(clutter)):
            moved = source[axis, n] + _times_features(coefficients, axis, TERMS, features, n)
            residual[axis, n] = target[axis, n] - moved
    for n in range(len(clutter)):
        total = 0.0
        for i in range(TERMS):
            total += _times_features(whitening, i, i + 1, features, n) ** 2
        leverage[n] = total
    return Misfit(residual, leverage)


@inline
def _times_features(matrix: Array, i: int, terms: int, features: Array, n: int) -> float:
    """matrix[i, :terms] @ features[:terms, n]. Of fixed length, so that callers vectorise."""
    total = 0.0
    for m in range(TERMS):
        if m < terms:
            total += matrix[i, m] * features[m, n]
    return total


@inline
def leave_out(misfit: Misfit, weight: Array) -> None:
    """Change each match's misfit to what it would be had its `weight` been left out of the fit."""
    residual, leverage = misfit
    for n in range(len(weight)):
        factor = 1 / max(1 - weight[n] * leverage[n], 1e-6)
        leverage[n] *= factor
        for axis in range(3):
            residual[axis, n] *= factor
