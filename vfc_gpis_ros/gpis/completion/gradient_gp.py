"""A thin-plate GP that is told slopes as well as values.

A slope along a normal is the limit of an outside and an inside label as the two close in. It
says the same without having to choose their distance, which would be wrong for thin things.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.optimize import nnls

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import farthest_points
from vfc_gpis_ros.geometry.normals import dot
from vfc_gpis_ros.gpis.exact import SPAN_PER_DIAMETER
from vfc_gpis_ros.jit.kernels import kernel

# Lengths here are in radii of the data, and all points lie this close to its centre.
REGION = 4.0
SPAN = SPAN_PER_DIAMETER * 2 * REGION
_SCALE = 0.1
_BOWING = 10.0  # the variance of the quadratic terms, which carry a curve on past the data
_VARIANCE_SCALE = 0.4  # sets how often two sigma covers the truth
_PRIOR_READINGS = 20  # of the expected misfit, so that a few readings do not set the roughness
_ROUNDS, _FLOORS_A_ROUND, _FLOOR_SPACING = 4, 40, 0.12
_SLACK, _BROKEN = 0.2, 0.1  # of a floor's leeway: its sigma, and the shortfall that breaks it


class Readings(NamedTuple):
    """Each reading is level * f(point) + direction . grad f(point)."""

    points: Points
    levels: Array  # (N,)
    directions: Array  # (N, 3)

    @classmethod
    def values(cls, points: Points) -> "Readings":
        return cls(points, np.ones(len(points)), np.zeros_like(points))

    def of_quadratics(self) -> Array:
        """What each would read of the nine functions x_a x_b, (N, 9)."""
        half = (
            self.points[:, :, None]
            * (self.levels[:, None] * self.points / 2 + self.directions)[:, None]
        )
        return (half + half.transpose(0, 2, 1)).reshape(-1, 9)

    def columns(self) -> Array:
        return np.ascontiguousarray(np.vstack([self.points.T, self.levels, self.directions.T]))


class GradientGP:
    """The kernel is s (2 r^3 - 3 C r^2 + C^3) + q (x . x')^2. `noise` is each reading's deviation.

    Readings at one point should follow each other, which makes `mean` faster.
    """

    def __init__(self, readings: Readings, targets: Array, noise: Array) -> None:
        self._readings = readings
        covariance = self.prior(readings, readings)
        covariance[np.diag_indices(len(targets))] += noise**2
        self._factor = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        self._weights = cho_solve((self._factor, True), targets, check_finite=False)
        self.misfit = float(targets @ self._weights)
        # The posterior's variance, scaled by how rough the surface has proved.
        roughness = (self.misfit + _PRIOR_READINGS) / (len(targets) + _PRIOR_READINGS)
        self._variance_scale = _VARIANCE_SCALE * np.sqrt(roughness)
        self.held_up_at = np.empty((0, 3))
        self._weigh((readings, self._weights))

    def prior(self, first: Readings, second: Readings) -> Array:
        covariance = np.empty((len(first.points), len(second.points)))
        _fill_covariance(first.columns(), second.columns(), _SCALE, covariance)
        covariance += _BOWING * first.of_quadratics() @ second.of_quadratics().T
        return covariance

    def mean(self, points: Points) -> Array:
        mean = np.empty(len(points))
        _fill_mean(np.ascontiguousarray(points), self._sources, mean)
        return mean + dot(points @ self._quadratic, points)

    def gradient(self, points: Points, step: float = 1e-3) -> Array:
        shifts = step * np.eye(3)
        rise = [self.mean(points + shift) - self.mean(points - shift) for shift in shifts]
        return np.transpose(rise) / (2 * step)

    def covariance(self, points: Points) -> Array:
        """The posterior covariance of f, (M, M)."""
        return self._variance_scale * self._posterior(Readings.values(points))[0]

    def left_out_errors(self) -> tuple[Array, Array]:
        """For each reading of a value: its target less what the others predict, and that sigma."""
        values = self._readings.levels != 0
        columns = solve_triangular(self._factor, np.eye(len(values))[:, values], lower=True)
        precision = (columns**2).sum(0)
        return self._weights[values] / precision, precision**-0.5

    def offset(self, pattern: Array, prior_sigma: float) -> float:
        """The likeliest multiple of `pattern` that is missing from the values' targets."""
        padded = np.zeros(len(self._weights))
        padded[self._readings.levels != 0] = pattern
        whitened = solve_triangular(self._factor, padded, lower=True, check_finite=False)
        return float(-padded @ self._weights / (whitened @ whitened + prior_sigma**-2))

    def keep_above(self, points: Points, floors: Array, leeway: Array) -> None:
        """Move the mean to the likeliest f with f(points) >= floors, to a small share of `leeway`.

        Few floors end up holding the mean, so only some of the broken ones join in each round.
        """
        held = np.empty(0, np.int64)
        for _ in range(_ROUNDS):
            shortfall = (floors - self.mean(points)) / leeway
            broken = np.argsort(-shortfall)[: np.count_nonzero(shortfall > _BROKEN)]
            if not len(broken):
                break
            joining = broken[farthest_points(points[broken], _FLOORS_A_ROUND, _FLOOR_SPACING)]
            held = np.union1d(held, joining)
            held = held[self._lift(points[held], floors[held], _SLACK * leeway[held])]
        self.held_up_at = points[held]

    def _lift(self, points: Points, floors: Array, slack: Array) -> Array:
        """Solve for these floors alone, in the dual. Returns which of them hold the mean up."""
        bounds = Readings.values(points)
        covariance, explained = self._posterior(bounds)
        factor = cholesky(covariance + np.diag(slack**2), lower=True, check_finite=False)
        shortfall = floors - self.prior(bounds, self._readings) @ self._weights
        lift = nnls(factor.T, solve_triangular(factor, shortfall, lower=True), maxiter=10_000)[0]
        relief = solve_triangular(
            self._factor, explained @ lift, lower=True, trans="T", check_finite=False
        )
        holding = Readings.values(points[lift > 0]), lift[lift > 0]
        self._weigh((self._readings, self._weights - relief), holding)
        return lift > 0

    def _weigh(self, *parts: tuple[Readings, Array]) -> None:
        """Make the mean the sum of these readings' covariances, with these weights."""
        sources = [_gathered(each, _SCALE * weights) for each, weights in parts if len(weights)]
        self._sources = np.ascontiguousarray(np.hstack(sources))
        terms = [weights @ each.of_quadratics() for each, weights in parts]
        self._quadratic = _BOWING * np.sum(terms, axis=0).reshape(3, 3)

    def _posterior(self, readings: Readings) -> tuple[Array, Array]:
        cross = self.prior(readings, self._readings).T
        explained = solve_triangular(self._factor, cross, lower=True, check_finite=False)
        return self.prior(readings, readings) - explained.T @ explained, explained


def _gathered(readings: Readings, weights: Array) -> Array:
    """One weighted reading for each run of readings at the same point, as columns."""
    columns = readings.columns()
    starts = np.flatnonzero(np.r_[True, np.diff(readings.points, axis=0).any(1)])
    sums = np.add.reduceat(columns[3:] * weights, starts, axis=1)
    return np.ascontiguousarray(np.vstack([columns[:3, starts], sums]))


@kernel
def _fill_covariance(first: Array, second: Array, scale: float, covariance: Array) -> None:
    """With d = x - x', grad k = 6 (r - C) d, and grad grad' k = -6 (r - C) I - 6 d d^T / r."""
    xs, ys, zs, levels = second[0], second[1], second[2], second[3]
    us, vs, ws = second[4], second[5], second[6]
    for i in range(first.shape[1]):
        x, y, z, level = first[0, i], first[1, i], first[2, i], first[3, i]
        u, v, w, row = first[4, i], first[5, i], first[6, i], covariance[i]
        for j in range(len(row)):
            dx, dy, dz = x - xs[j], y - ys[j], z - zs[j]
            r = np.sqrt(dx * dx + dy * dy + dz * dz + 1e-24)
            here, there = u * dx + v * dy + w * dz, us[j] * dx + vs[j] * dy + ws[j] * dz
            slopes = levels[j] * here - level * there - (u * us[j] + v * vs[j] + w * ws[j])
            values = level * levels[j] * (r * r * (2 * r - 3 * SPAN) + SPAN**3)
            row[j] = scale * (values + 6 * (r - SPAN) * slopes - 6 * here * there / r)


@kernel
def _fill_mean(points: Points, sources: Array, mean: Array) -> None:
    xs, ys, zs, levels = sources[0], sources[1], sources[2], sources[3]
    us, vs, ws = sources[4], sources[5], sources[6]
    for i in range(len(points)):
        x, y, z, total = points[i, 0], points[i, 1], points[i, 2], 0.0
        for j in range(len(xs)):
            dx, dy, dz = x - xs[j], y - ys[j], z - zs[j]
            r = np.sqrt(dx * dx + dy * dy + dz * dz)
            total += levels[j] * (r * r * (2 * r - 3 * SPAN) + SPAN**3)
            total -= 6 * (r - SPAN) * (us[j] * dx + vs[j] * dy + ws[j] * dz)
        mean[i] = total
