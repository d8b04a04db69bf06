"""The M step's field: a weighted fit of the displacements, smooth or rigid."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline, step
from vfc_gpis_ros.vfc.algebra import best_rotation, combine, dot, whitener
from vfc_gpis_ros.vfc.matches import Matches
from vfc_gpis_ros.vfc.scene import Scene


class Motion(NamedTuple):
    """f(x) = coefficients @ phi(x), whose variance is |spread @ phi(x)|^2 times the noise's."""

    coefficients: Array  # (D, M)
    spread: Array  # (M, M), lower triangular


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
            gram[i, j] = dot(weighted, 0, features, j)
    for axis in range(axes):
        for n in range(len(weight)):
            weighted[0, n] = weight[n] * (target[axis, n] - source[axis, n])
        for j in range(terms):
            moments[axis, j] = dot(weighted, 0, features, j)
    return gram, moments


@step
def smooth_motion(matches: Matches, weight: Array, variance: float, scene: Scene) -> Motion:
    """Solves (Phi W Phi^T + sigma^2 Lambda) C^T = Phi W Y^T."""
    terms = len(scene.basis.precision)
    gram, moments = normal_equations(matches, weight, terms, scene.dimensions)
    for m in range(terms):
        gram[m, m] += variance * scene.basis.precision[m]
    spread, coefficients = whitener(gram), np.zeros((len(moments), terms))
    for axis in range(scene.dimensions):
        for i in range(terms):
            whitened = dot(spread, i, moments, axis)
            for j in range(i + 1):
                coefficients[axis, j] += spread[i, j] * whitened
    return Motion(coefficients, spread)


@step
def rigid_motion(matches: Matches, weight: Array, scene: Scene) -> Motion:
    """f(x) = R x + t - x in 3D, by weighted least squares."""
    gram, moments = normal_equations(matches, weight, scene.dimensions + 1, scene.dimensions)
    total, cross, inertia = gram[0, 0], np.zeros((3, 3)), 0.0
    for i in range(3):
        for j in range(3):
            scatter = gram[max(i, j) + 1, min(i, j) + 1] - gram[i + 1, 0] * gram[j + 1, 0] / total
            cross[i, j] = scatter + moments[j, i + 1] - gram[i + 1, 0] * moments[j, 0] / total
            inertia += scatter if i == j else 0.0
    rotation, coefficients = best_rotation(cross), np.zeros((3, 4))
    for i in range(3):
        coefficients[i, 0] = moments[i, 0] / total
        for j in range(3):
            coefficients[i, j + 1] = rotation[i, j] - (i == j)
            coefficients[i, 0] -= coefficients[i, j + 1] * gram[j + 1, 0] / total
        gram[i + 1, i + 1] += inertia  # a rotation is known across a flat patch too
    return Motion(coefficients, whitener(gram))


@step
def misfit_of(motion: Motion, matches: Matches) -> Misfit:
    source, target, features = matches.source, matches.target, matches.features
    count, terms = source.shape[1], len(motion.spread)
    residual, leverage, row = np.zeros((3, count)), np.zeros(count), np.empty((1, count))
    for axis in range(len(motion.coefficients)):
        combine(motion.coefficients, axis, features, terms, row)
        for n in range(count):
            residual[axis, n] = target[axis, n] - source[axis, n] - row[0, n]
    for i in range(terms):
        combine(motion.spread, i, features, i + 1, row)
        for n in range(count):
            leverage[n] += row[0, n] * row[0, n]
    return Misfit(residual, leverage)


@inline
def leave_out(misfit: Misfit, weight: Array) -> None:
    """Change each match's misfit to what it would be had its `weight` been left out of the fit."""
    residual, leverage = misfit
    for n in range(len(weight)):
        factor = 1 / max(1 - weight[n] * leverage[n], 1e-6)
        leverage[n] *= factor
        for axis in range(3):
            residual[axis, n] *= factor
