"""The field as one polynomial: the Gaussian kernel's GP, which averages over all the matches."""

from dataclasses import dataclass, replace

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.vfc.basis import exponents, prior_variances, taylor_basis
from vfc_gpis_ros.vfc.validation import Errors, calibrated

DEGREE = {2: 8, 3: 5}  # by dimension: 45 and 56 terms
BETA = 0.5  # the kernel's width at first: one RMS radius
FIRST_RIDGE, UPDATES = 1e-3, 6
MARGIN = 1.1  # bending is continued this far beyond the furthest match
THIN = 1e-2  # of the widest spread: across a thinner axis the matches say nothing of the slope
ADJACENT = 6  # matches round each one, whose residuals are compared with its own
FURTHEST = 1e6  # RMS radii: the variance stops growing here, before it overflows


@dataclass(frozen=True)
class Polynomial:
    """An affine motion plus a bending, which stops growing outside the matches' ellipsoid."""

    ellipsoid: Array  # (D, D): takes the matches into the unit ball
    affine: Array  # (D + 1, D)
    bending: Array  # (M, D)
    root: Array  # (M, M): the coefficients' covariance is root @ root.T
    bias: float = 0.0  # the variance of the motion that is too fine for it

    def __call__(self, points: Array) -> tuple[Array, Array]:
        """The (N, D) mean and the (N,) variance."""
        beyond = np.linalg.norm(points @ self.ellipsoid, axis=1, keepdims=True).clip(1)
        bent = _monomials(points / beyond) @ self.bending
        features = _monomials(points.clip(-FURTHEST, FURTHEST))
        withheld = np.mean((features @ self.bending - bent) ** 2, axis=1)
        variance = _row_squares(features @ self.root) + withheld + self.bias
        return self.affine[0] + points @ self.affine[1:] + bent, variance

    def with_bias(self, places: Array, values: Array, weight: Array) -> "Polynomial":
        """Itself, knowing what it misses: the part of the residuals that neighbours share."""
        mean, variance = self(places)
        residual = (values - mean) * weight[:, None]
        near = kd_tree(places).query(places, np.arange(min(ADJACENT + 1, len(places))) + 1)[1]
        shared = np.mean(residual * (residual[near].sum(axis=1) - residual), axis=1) / ADJACENT
        # A fit takes up as much of the neighbours' noise as its own variance.
        bias = shared.mean() + variance.mean() - shared.std() / np.sqrt(len(shared))
        return replace(self, bias=max(float(bias), 0.0))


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

    The affine terms are free. The prior variance of each higher degree, and the noise, follow
    MacKay's updates toward the greatest marginal likelihood.
    """
    indices = exponents(values.shape[1], DEGREE[values.shape[1]])
    degree, sigmas = indices.sum(axis=1), np.sqrt(prior_variances(indices, BETA))
    weighted = (features * sigmas).T * weight
    gram, moments = weighted @ features * sigmas, weighted @ values
    floor = 1e-11 * (gram.diagonal() + gram[0, 0])  # for few matches, or all on a line
    ridge = np.where(degree > 1, FIRST_RIDGE, 0.0)
    for _ in range(UPDATES):
        factor = np.linalg.cholesky(gram + np.diag(ridge + floor))
        root = np.linalg.inv(factor).T
        coefficients = root @ (root.T @ moments)
        determined = (1 - (ridge + floor) * _row_squares(root)).clip(1e-9)
        misfit = weight @ _row_squares(values - features @ (sigmas[:, None] * coefficients))
        noise = misfit / max(len(values) - determined.sum(), 1)
        shown = np.bincount(degree, _row_squares(coefficients)) / np.bincount(degree, determined)
        ridge = np.where(degree > 1, noise / (shown[degree] + 1e-12 * noise + 1e-300), 0)
    return sigmas[:, None] * coefficients, sigmas[:, None] * root


def _monomials(points: Array) -> Array:
    """(N, M), in the order of `exponents`."""
    basis = taylor_basis(points.shape[1], DEGREE[points.shape[1]])
    features, coordinates = np.ones((len(basis.parent), len(points))), points.T.copy()
    for m in range(1, len(features)):
        np.multiply(features[basis.parent[m]], coordinates[basis.axis[m]], out=features[m])
    return features.T


def _row_squares(rows: Array) -> Array:
    return np.einsum("nm,nm->n", rows, rows)
