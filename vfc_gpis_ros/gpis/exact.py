"""The Gaussian Process Implicit Surface of Williams and Fitzgibbon, solved exactly."""

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.gpis import checks

# In 3D the kernel is not positive definite when C is just the region's diameter.
SPAN_PER_DIAMETER = 1.25
DEFAULT_REGION_PER_DATA = 3.0
MAX_POINTS = 10_000  # the covariance of this many takes 800 MB
_QUERIES_AT_ONCE = 2048


def thin_plate(ratio: Array) -> Array:
    """k(r) / C^3 = 2 (r/C)^3 - 3 (r/C)^2 + 1, given r / C."""
    return 1 + ratio * ratio * (2 * ratio - 3)


class ThinPlateGP:
    """A GP whose zero set is a surface. Fitting costs n^3, so it suits a few thousand points.

    points: (N, 3). labels: (N,); 0 on the surface, +1 outside and -1 inside, or any real values.
    noise: the labels' standard deviation, one or (N,). prior_sigma: that of f, before any data.
    centre, radius: the ball that holds the points and every query. By default its radius is
    three times that of the points. It fixes the kernel's C, kept as `span`, at 2.5 radii.
    """

    def __init__(
        self,
        points: ArrayLike,
        labels: ArrayLike,
        noise: ArrayLike = 0.01,
        *,
        prior_sigma: float = 1.0,
        centre: ArrayLike | None = None,
        radius: float | None = None,
    ) -> None:
        from scipy.linalg import LinAlgError, cho_solve, cholesky  # slow to import

        self.points = checks.points(points, "points").copy()
        count = len(self.points)
        if not 0 < count <= MAX_POINTS:
            raise InputError(
                f"Got {count} points; the exact model takes 1 to {MAX_POINTS}. "
                "Use gpis.Surface for more."
            )
        values, sigma = np.asarray(labels, float), np.asarray(noise, float)
        if values.shape != (count,) or not np.isfinite(values).all():
            raise InputError(f"labels has shape {values.shape}; expected ({count},), all finite.")
        if sigma.shape not in ((), (count,)) or not (np.isfinite(sigma) & (sigma >= 0)).all():
            raise InputError(f"noise must be 1 or {count} finite numbers, none negative.")
        if not 0 < prior_sigma < np.inf:
            raise InputError(f"prior_sigma is {prior_sigma}; it must be positive and finite.")

        middle = (self.points.min(0) + self.points.max(0)) / 2
        self.centre = middle if centre is None else checks.position(centre, "centre")
        reach = np.linalg.norm(self.points - self.centre, axis=1).max()
        self.radius = float(DEFAULT_REGION_PER_DATA * reach if radius is None else radius)
        if not 0 < self.radius < np.inf:
            raise InputError("The region has no size. Give distinct points or a positive radius.")
        self.span = SPAN_PER_DIAMETER * 2 * self.radius
        self.prior_variance = prior_sigma**2

        covariance = self._covariance(self._in_region(self.points, "points"))
        covariance[np.diag_indices(count)] += sigma**2
        try:
            self._factor = cholesky(covariance, lower=True, overwrite_a=True)
        except LinAlgError:
            raise InputError("Some points all but coincide. Merge them or raise noise.") from None
        self._weights = cho_solve((self._factor, True), values)

    def predict(self, queries: ArrayLike) -> tuple[Array, Array]:
        """Mean k^T (K + noise^2 I)^-1 y and variance k(0) - k^T (K + noise^2 I)^-1 k, each (M,)."""
        from scipy.linalg import solve_triangular

        means, variances = [], []
        for batch in self._batches(queries):
            cross = self._covariance(batch)
            explained = solve_triangular(self._factor, cross.T, lower=True)
            means.append(cross @ self._weights)
            variances.append(self.prior_variance - (explained**2).sum(0))
        return np.concatenate(means), np.concatenate(variances)

    def gradient(self, queries: ArrayLike) -> Array:
        """The mean's gradient, (M, 3), from dk/dx = 6 (r - C) (x - x') / C^3."""
        gradients = []
        for batch in self._batches(queries):
            pull = (_distances(batch, self.points) - self.span) * self._weights
            here, there = batch - self.centre, self.points - self.centre
            gradients.append(pull.sum(1, keepdims=True) * here - pull @ there)
        return np.concatenate(gradients) * 6 * self.prior_variance / self.span**3

    def _covariance(self, queries: Points) -> Array:
        return self.prior_variance * thin_plate(_distances(queries, self.points) / self.span)

    def _batches(self, queries: ArrayLike) -> list[Points]:
        points = self._in_region(checks.points(queries, "queries"), "queries")
        return np.array_split(points, len(points) // _QUERIES_AT_ONCE + 1)

    def _in_region(self, points: Points, name: str) -> Points:
        farthest = np.linalg.norm(points - self.centre, axis=1).max(initial=0)
        if farthest > self.radius * (1 + 1e-9):
            raise InputError(
                f"The {name} reach {farthest:.4g} from the centre, outside the model's region of "
                f"radius {self.radius:.4g}. Make the model with a larger radius."
            )
        return points


def _distances(first: Points, second: Points) -> Array:
    from scipy.spatial.distance import cdist

    return cdist(first, second)
