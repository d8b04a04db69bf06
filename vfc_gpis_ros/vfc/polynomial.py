"""The field as one polynomial: the Gaussian kernel's GP, which averages over all the matches."""

from dataclasses import dataclass

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.vfc.basis import exponents, prior_variances, taylor_basis
from vfc_gpis_ros.vfc.validation import Errors, calibrated

DEGREE = {2: 6, 3: 4}  # by dimension: 28 and 35 terms
BETAS = np.logspace(-6, 0, 5)  # from all but affine to a length scale of one RMS radius
NOISES = np.logspace(-14, 0, 29)  # the noise's variance over the linear terms' prior variance
MARGIN = 1.1  # bending is continued this far beyond the furthest match
THIN = 1e-2  # of the widest spread: across a thinner axis the matches say nothing of the slope
FURTHEST = 1e6  # RMS radii: the variance stops growing here, before it overflows


@dataclass(frozen=True)
class Polynomial:
    """An affine motion plus a bending, which stops growing outside the matches' ellipsoid."""

    ellipsoid: Array  # (D, D): takes the matches into the unit ball
    affine: Array  # (D + 1, D)
    bending: Array  # (M, D)
    root: Array  # (M, M): the coefficients' covariance is root @ root.T

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The (N, D) mean and the (N,) variance."""
        beyond = np.linalg.norm(points @ self.ellipsoid, axis=1, keepdims=True).clip(1)
        bent = _monomials(points / beyond) @ self.bending
        features = _monomials(points.clip(-FURTHEST, FURTHEST))
        withheld = np.mean((features @ self.bending - bent) ** 2, axis=1)
        variance = _row_squares(features @ self.root) + withheld
        return self.affine[0] + points @ self.affine[1:] + bent, variance


def fit_polynomial(places: Array, values: Array, weight: Array) -> tuple[Polynomial, Errors]:
    """Also gives its leave-one-out errors. `places` are centred, and in RMS radii."""
    features, terms = _monomials(places), places.shape[1] + 1
    coefficients, root = _posterior(features, values, weight)
    fitted, leverage = features @ coefficients, _row_squares(features @ root)
    kept = np.maximum(1 - weight * leverage, 1e-6)
    errors, noise = calibrated(
        np.mean((values - fitted) ** 2, axis=1) / kept**2, 1 + leverage / kept
    )

    affine = fit_affine(places, fitted)
    coefficients[:terms] -= affine
    spreads, axes = np.linalg.eigh(places.T @ places / len(places))
    ellipsoid = axes / np.sqrt(spreads.clip(THIN))
    ellipsoid /= MARGIN * np.linalg.norm(places @ ellipsoid, axis=1).max() or 1.0
    return Polynomial(ellipsoid, affine, coefficients, root * np.sqrt(noise)), errors


def fit_affine(places: Array, values: Array) -> Array:
    """(D + 1, D): the offset, and then the slopes."""
    return np.linalg.lstsq(np.c_[np.ones(len(places)), places], values, rcond=THIN)[0]


def _posterior(features: Array, values: Array, weight: Array) -> tuple[Array, Array]:
    """The coefficients, and the root of their covariance over the noise's variance.

    The kernel's width and the noise are those of greatest marginal likelihood.
    """
    mean, dimensions = weight @ values / weight.sum(), values.shape[1]
    weighted, values = features.T * weight, values - mean
    gram, moments, total = weighted @ features, weighted @ values, np.sum(weight @ values**2)
    fits = []
    for beta in BETAS:
        prior = np.sqrt(prior_variances(exponents(dimensions, DEGREE[dimensions]), beta))[:, None]
        strengths, directions = np.linalg.eigh(prior * gram * prior.T)
        projected = directions.T @ (prior * moments)
        ridges = NOISES + 1e-14 * strengths[-1]
        damped = strengths.clip(0) + ridges[:, None]
        misfit = total - (np.sum(projected**2, axis=1) / damped).sum(axis=1)
        cost = len(values) * np.log(np.maximum(misfit, 1e-12 * total + 1e-300))
        cost += np.log(damped / ridges[:, None]).sum(axis=1)
        fits.append((cost.min(), prior * directions / np.sqrt(damped[cost.argmin()])))
    root = min(fits, key=lambda fit: fit[0])[1]
    coefficients = root @ (root.T @ moments)
    coefficients[0] += mean
    return coefficients, root


def _monomials(points: Array) -> Array:
    """(N, M), in the order of `exponents`."""
    basis = taylor_basis(points.shape[1], DEGREE[points.shape[1]])
    features, coordinates = np.ones((len(basis.parent), len(points))), points.T.copy()
    for m in range(1, len(features)):
        np.multiply(features[basis.parent[m]], coordinates[basis.axis[m]], out=features[m])
    return features.T


def _row_squares(rows: Array) -> Array:
    return np.einsum("nm,nm->n", rows, rows)
