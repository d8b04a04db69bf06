"""Vector Field Consensus as published (Ma, Zhao, Tian, Yuille and Tu, 2014).

With y_n the displacement at x_n, and f in the space of the kernel exp(-beta |x - x'|^2), EM lowers

    E = lambda/2 |f|^2 - sum_n ln [gamma N(y_n; f(x_n), sigma^2 I) + (1 - gamma) / a]
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.vfc.field import Field
from vfc_gpis_ros.vfc.labels import INLIER_PROBABILITY
from vfc_gpis_ros.vfc.pairs import finite
from vfc_gpis_ros.vfc.refit import Motion

# The authors' values.
BETA, LAMBDA, VOLUME = 0.1, 3.0, 10.0
FIRST_GAMMA, GAMMA_RANGE = 0.9, (0.05, 0.95)
MIN_PROBABILITY = 1e-5
TOLERANCE, MAX_ITERATIONS = 1e-5, 500

MIN_VARIANCE = 1e-8  # keeps matches without noise from dividing by zero
MAX_DENSE, CONTROL_POINTS = 1000, 16  # more matches than the first rest on the second
MIN_MATCHES = 5  # the field can pass through fewer, whatever they are
CHUNK = 4096  # points predicted at once


class Iterate(NamedTuple):
    """EM's state after an E step. f(x) = gaussian_kernel(x, centres) @ coefficients."""

    coefficients: Array
    variance: float
    gamma: float
    probability: Array
    energy: float


@dataclass(frozen=True, eq=False)
class ClassicField(Field):
    """One layer at most, whose motion is EM's own f."""

    motion: Motion

    @cached_property
    def _motions(self) -> list[Motion]:
        return [self.motion] * self.layer_count


def fit_classic(source: Array, target: Array) -> Field:
    usable, probability = finite(source, target), np.zeros(len(source))
    start, end = source[usable], target[usable]
    if len(start) < MIN_MATCHES or not (np.ptp(start, axis=0).any() and np.ptp(end, axis=0).any()):
        return Field(source, target, probability, np.full(len(source), -1), 0)
    (start_mean, start_rms), (end_mean, end_rms) = _mean_and_rms(start), _mean_and_rms(end)
    x = (start - start_mean) / start_rms
    centres = x if len(x) <= MAX_DENSE else control_points(x)
    for last in iterate(x, (end - end_mean) / end_rms - x, centres):
        probability[usable] = last.probability

    def motion(points: Array) -> tuple[Array, Array]:
        places = (points - start_mean) / start_rms
        chunks = np.array_split(places, len(places) // CHUNK + 1)
        moved, variance = map(np.concatenate, zip(*map(posterior, chunks), strict=True))
        return (places + moved) * end_rms + end_mean - points, variance * end_rms**2

    def posterior(places: Array) -> tuple[Array, Array]:
        kernel = gaussian_kernel(places, centres)
        features = kernel @ whitening()
        unexplained = (1 - np.sum(features**2, axis=1)).clip(0) / LAMBDA
        return kernel @ last.coefficients, unexplained + np.sum((features @ root()) ** 2, axis=1)

    @cache
    def whitening() -> Array:
        return _whitening(centres)

    @cache
    def root() -> Array:
        """Of the weights' covariance, (Phi^T P Phi / sigma^2 + lambda I)^-1."""
        features = gaussian_kernel(x, centres) @ whitening()
        strengths, directions = np.linalg.eigh(features.T * last.probability @ features)
        return directions / np.sqrt(strengths.clip(0) / last.variance + LAMBDA)

    layer = np.where(probability > INLIER_PROBABILITY, 0, -1)
    return ClassicField(source, target, probability, layer, int(layer.max()) + 1, motion)


def iterate(x: Array, y: Array, centres: Array) -> Iterator[Iterate]:
    """EM from f = 0, until the energy settles.

    Write f = Phi w with |f|^2 = |w|^2. The M step's (K + lambda sigma^2 P^-1) C = Y is then the
    ridge regression (Phi^T P Phi + lambda sigma^2 I) w = Phi^T P Y, as small as K's rank.
    """
    count, dimensions = y.shape
    to_coefficients = _whitening(centres)
    features = gaussian_kernel(x, centres) @ to_coefficients
    weights, squares = np.zeros((features.shape[1], dimensions)), np.sum(y**2, axis=1)
    variance = max(squares.mean() / dimensions, MIN_VARIANCE)
    gamma, previous = FIRST_GAMMA, np.inf
    for _ in range(MAX_ITERATIONS):
        normal = np.exp(-squares / (2 * variance)) / (2 * np.pi * variance) ** (dimensions / 2)
        mixture = gamma * normal + (1 - gamma) / VOLUME
        probability = np.maximum(gamma * normal / mixture, MIN_PROBABILITY)
        energy = LAMBDA / 2 * np.sum(weights**2) - np.log(mixture).sum()
        yield Iterate(to_coefficients @ weights, variance, gamma, probability, energy)
        if abs(energy - previous) <= TOLERANCE * abs(energy):
            return
        previous, weighted = energy, features.T * probability
        ridge = LAMBDA * variance * np.eye(len(weights))
        weights = np.linalg.solve(weighted @ features + ridge, weighted @ y)
        squares = np.sum((y - features @ weights) ** 2, axis=1)
        variance = max(probability @ squares / (dimensions * probability.sum()), MIN_VARIANCE)
        gamma = float(np.clip(probability.sum() / count, *GAMMA_RANGE))


def gaussian_kernel(first: Array, second: Array) -> Array:
    squares = sum(np.subtract.outer(a, b) ** 2 for a, b in zip(first.T, second.T, strict=True))
    return np.exp(-BETA * squares)


def control_points(x: Array) -> Array:
    """Each is the point furthest from the earlier ones, so that no random choice is needed."""
    chosen, gaps = [], np.sum(x**2, axis=1)
    for _ in range(CONTROL_POINTS):
        chosen.append(x[gaps.argmax()])
        gaps = np.minimum(gaps, np.sum((x - chosen[-1]) ** 2, axis=1))
    return np.array(chosen)


def _whitening(centres: Array) -> Array:
    """Takes the kernel at the centres to the features Phi, whose weights are independent."""
    strengths, directions = np.linalg.eigh(gaussian_kernel(centres, centres))
    kept = strengths > 1e-15 * strengths[-1]
    return directions[:, kept] / np.sqrt(strengths[kept])


def _mean_and_rms(points: Array) -> tuple[Array, float]:
    return points.mean(axis=0), float(np.sqrt(points.var(axis=0).sum()))
