"""The field through one layer's inliers, with as much detail as they bear out."""

from dataclasses import dataclass

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.vfc.basis import exponents, prior_variances, taylor_basis

DEGREE = {2: 6, 3: 5}  # by dimension: 28 and 56 terms
BETAS = np.logspace(-6, 0, 5)  # from all but affine to a length scale of one RMS radius
NOISES = np.logspace(-14, 0, 29)  # the noise's variance over the linear terms' prior variance
MARGIN = 1.1  # bending is continued this far beyond the furthest inlier
TAIL = 3.0  # a residual of this many medians has half the weight
THIN = 1e-2  # of the widest spread: across a thinner axis the inliers say nothing of the slope
CHUNK = 8192  # points predicted at once


@dataclass(frozen=True)
class Polynomial:
    """An affine motion plus a bending, which stops growing outside the inliers' ellipsoid."""

    centre: Array  # (D,)
    unit: float
    ellipsoid: Array  # (D, D): takes the inliers, centred and scaled, into the unit ball
    affine: Array  # (D + 1, D)
    bending: Array  # (M, D)

    def __call__(self, points: Array) -> Array:
        places = (points - self.centre) / self.unit
        beyond = np.linalg.norm(places @ self.ellipsoid, axis=1, keepdims=True).clip(1)
        chunks = np.array_split(places / beyond, len(points) // CHUNK + 1)
        bent = np.concatenate([_monomials(chunk) @ self.bending for chunk in chunks])
        return self.affine[0] + places @ self.affine[1:] + bent


def fit_polynomial(source: Array, displacement: Array) -> Polynomial:
    dimensions = source.shape[1]
    centre, unit = source.mean(axis=0), float(np.sqrt(source.var(axis=0).sum())) or 1.0
    places = (source - centre) / unit
    features = _monomials(places)

    weight = np.ones(len(source))
    for _ in range(2):  # the second round distrusts the first one's large residuals
        coefficients = _posterior_mean(features, displacement, weight)
        squares = np.sum((displacement - features @ coefficients) ** 2, axis=1)
        weight = 1 / (1 + squares / (TAIL**2 * np.median(squares) + 1e-300))

    linear = features[:, : dimensions + 1]
    affine = np.linalg.lstsq(linear, features @ coefficients, rcond=THIN)[0]
    coefficients[: dimensions + 1] -= affine
    spreads, axes = np.linalg.eigh(places.T @ places / len(places))
    ellipsoid = axes / np.sqrt(spreads.clip(THIN))
    ellipsoid /= MARGIN * np.linalg.norm(places @ ellipsoid, axis=1).max() or 1.0
    return Polynomial(centre, unit, ellipsoid, affine, coefficients)


def _posterior_mean(features: Array, values: Array, weight: Array) -> Array:
    """The coefficients, under the kernel width and the noise of greatest marginal likelihood."""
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
        fits.append((cost.min(), prior * directions @ (projected / damped[cost.argmin(), :, None])))
    coefficients = min(fits, key=lambda fit: fit[0])[1]
    coefficients[0] += mean
    return coefficients


def _monomials(points: Array) -> Array:
    """(N, M), in the order of `exponents`."""
    basis = taylor_basis(points.shape[1], DEGREE[points.shape[1]])
    features, coordinates = np.ones((len(basis.parent), len(points))), points.T.copy()
    for m in range(1, len(features)):
        np.multiply(features[basis.parent[m]], coordinates[basis.axis[m]], out=features[m])
    return features.T
