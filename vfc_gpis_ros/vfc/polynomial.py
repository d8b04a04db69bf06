"""The field through one layer's inliers, with as much detail as they bear out."""

from dataclasses import dataclass

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.vfc.basis import exponents, prior_variances

DEGREE = {2: 7, 3: 5}
MAX_FITTED = 4096
BETAS = np.logspace(-6, 0, 7)  # from all but affine to a length scale of one RMS radius
NOISES = np.logspace(-14, 0, 29)  # the noise's variance over the linear terms' prior variance
CHUNK = 8192


@dataclass(frozen=True)
class Polynomial:
    centre: Array  # (D,)
    unit: float
    coefficients: Array  # (M, D)

    def __call__(self, points: Array) -> Array:
        chunks = np.array_split((points - self.centre) / self.unit, len(points) // CHUNK + 1)
        return np.concatenate([_monomials(chunk) @ self.coefficients for chunk in chunks])


def fit_polynomial(source: Array, displacement: Array) -> Polynomial:
    """The posterior mean, under the kernel width and the noise of greatest marginal likelihood."""
    every = -(-len(source) // MAX_FITTED)
    source, displacement = source[::every], displacement[::every]
    centre, mean = source.mean(axis=0), displacement.mean(axis=0)
    unit = float(np.sqrt(source.var(axis=0).sum())) or 1.0
    features, values = _monomials((source - centre) / unit), displacement - mean
    gram, moments, total = features.T @ features, features.T @ values, np.sum(values**2)
    fits = []
    for beta in BETAS:
        prior = np.sqrt(prior_variances(exponents(len(centre), DEGREE[len(centre)]), beta))[:, None]
        strengths, directions = np.linalg.eigh(prior * gram * prior.T)
        projected = directions.T @ (prior * moments)
        ridges = NOISES + 1e-14 * strengths[-1]
        damped = strengths.clip(0) + ridges[:, None]
        misfit = total - (np.sum(projected**2, axis=1) / damped).sum(axis=1)
        cost = len(source) * np.log(np.maximum(misfit, 1e-12 * total + 1e-300))
        cost += np.log(damped / ridges[:, None]).sum(axis=1)
        fits.append((cost.min(), prior * directions @ (projected / damped[cost.argmin(), :, None])))
    coefficients = min(fits, key=lambda fit: fit[0])[1]
    coefficients[0] += mean
    return Polynomial(centre, unit, coefficients)


def _monomials(points: Array) -> Array:
    """(N, M), in the order of `exponents`."""
    degree = DEGREE[points.shape[1]]
    powers = np.ones((degree + 1, *points.T.shape))
    for power in range(degree):
        powers[power + 1] = powers[power] * points.T
    features = np.ones(1)
    for axis, exponent in enumerate(exponents(points.shape[1], degree).T):
        features = features * powers[exponent, axis]
    return features.T
