"""The pose that a 3D layer describes, how well it is known, and whether a pose is what it is."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.vfc.basis import exponents
from vfc_gpis_ros.vfc.growth import BENT_SHARE, ROUNDING
from vfc_gpis_ros.vfc.pairs import checked_pair, finite

Verdict = Literal["rigid", "not rigid", "degenerate"]

MIN_EXTENT = 3.0  # in noise sigmas: points thinner than this along an axis do not span it
THICK = 0.1  # of the longest axis: points thicker than this span an axis at any noise
FALSE_ALARM = 1e-4  # how often noise alone may seem to be bending
POOLED_MATCHES = 20  # how many matches' worth of trust goes to the mean noise, over each one's own


class Shape(NamedTuple):
    centre: Array
    places: Array  # the points along the axes that they span, in standard deviations
    extent: float  # their mean square distance from the centre
    variance: float  # of the noise, for a match of mean weight


class RigidFit:
    """The least-squares pose. What is said about it is worked out when first asked for."""

    def __init__(self, source: Points, target: Points, weight: Array) -> None:
        enough = len(source) >= 3
        self.target_from_source = _procrustes(source, target, weight) if enough else np.eye(4)
        self._moved = source @ self.target_from_source[:3, :3].T + self.target_from_source[:3, 3]
        self._residual, self._weight = target - self._moved, weight

    @property
    def rms(self) -> float:
        """Of the residuals' lengths; NaN for no matches."""
        return float(np.sqrt(3 * np.mean(self._residual**2))) if len(self._weight) else np.nan

    @cached_property
    def verdict(self) -> Verdict:
        """Degenerate: under three matches, or all on a line. Not rigid: they stretch or bend."""
        if self._shape is None:
            return "degenerate"
        _, places, extent, variance = self._shape
        scattered = MIN_EXTENT**2 * variance > extent
        exact = variance <= ROUNDING**2 * extent
        bent = not exact and _bends(places, self._residual, self._weight)
        return "not rigid" if scattered or bent else "rigid"

    @cached_property
    def covariance(self) -> Array:
        """(6, 6), of a small motion (x, y, z, rx, ry, rz) applied after the pose.

        It is infinite on the diagonal where the verdict is "degenerate".
        """
        if self._shape is None:
            return np.diag(np.full(6, np.inf))
        centre, _, _, variance = self._shape
        return _covariance(self._moved - centre, centre, self._residual, self._weight, variance)

    @cached_property
    def _shape(self) -> Shape | None:
        """None where the points do not span a plane."""
        count, weight = len(self._weight), self._weight
        if count < 3:
            return None
        centre = weight @ self._moved / count
        arms = self._moved - centre
        spreads, axes = np.linalg.eigh(arms.T * weight @ arms / count)
        variance = weight @ np.sum(self._residual**2, axis=1) / (3 * count - 6)
        variance = max(variance, ROUNDING**2 * spreads.sum())
        # A poor fit is not noise: points that are thick beside their length span that axis anyway.
        spanned = spreads > min(MIN_EXTENT**2 * variance, THICK**2 * spreads[-1])
        if spanned.sum() < 2 or spreads[-1] <= (1e-12 * np.abs(centre).max()) ** 2:
            return None
        places = arms @ axes[:, spanned] / np.sqrt(spreads[spanned])
        return Shape(centre, places, spreads.sum(), variance)


def fit_rigid(source: ArrayLike, target: ArrayLike, sigma: ArrayLike | None = None) -> RigidFit:
    """The least-squares pose through (N, 3) matches that are all inliers, such as one layer's.

    `sigma`, (N,), is each match's noise up to a common factor. Rows with a NaN are skipped.
    """
    start, end = checked_pair(source, target)
    if start.shape[1] != 3:
        raise InputError(f"A rigid fit needs (N, 3) matches, and these are {start.shape}.")
    noise = np.ones(len(start)) if sigma is None else np.asarray(sigma, float)
    usable = finite(start, end)
    if noise.shape != usable.shape or not np.all((noise[usable] > 0) & (noise[usable] < np.inf)):
        raise InputError(f"sigma must be {len(start)} positive numbers, one for each match.")
    weight = (noise[usable].min(initial=np.inf) / noise[usable]) ** 2
    return RigidFit(start[usable], end[usable], weight * len(weight) / max(weight.sum(), 1))


def _procrustes(source: Points, target: Points, weight: Array) -> Pose:
    start, end = weight @ source / len(weight), weight @ target / len(weight)
    left, _, right = np.linalg.svd((target - end).T * weight @ (source - start))
    pose = np.eye(4)
    pose[:3, :3] = left * [1, 1, np.sign(np.linalg.det(left @ right))] @ right
    pose[:3, 3] = end - pose[:3, :3] @ start
    return pose


def _covariance(
    arms: Points, centre: Array, residual: Points, weight: Array, variance: float
) -> Array:
    """The sandwich A^-1 B A^-1, which holds where noise differs between matches and axes."""
    jacobian = np.zeros((len(arms), 3, 6))
    jacobian[:, :, :3], jacobian[:, :, 3:] = np.eye(3), np.cross(arms[:, None], np.eye(3))
    rows = (jacobian * np.sqrt(weight)[:, None, None]).reshape(-1, 6)
    bread = np.linalg.inv(rows.T @ rows)
    scores = np.hstack([residual, np.cross(arms, residual)]) * weight[:, None]
    own = bread @ scores.T @ scores @ bread * residual.size / (residual.size - 6)
    pooled = POOLED_MATCHES / (POOLED_MATCHES + len(arms))
    to_origin = np.eye(6)
    to_origin[:3, 3:] = np.cross(np.eye(3), centre)
    return to_origin @ ((1 - pooled) * own + pooled * variance * bread) @ to_origin.T


def _bends(places: Array, residual: Points, weight: Array) -> bool:
    """Whether a low polynomial in `places` explains most of the residuals, and not by chance."""
    from scipy.special import fdtrc

    root = np.sqrt(weight)[:, None]
    total = np.sum((root * residual) ** 2)
    for degree in 1, 3:
        powers = places[:, :, None] ** np.arange(degree + 1)
        features = powers[:, np.arange(places.shape[1]), exponents(places.shape[1], degree)]
        features = root * features.prod(axis=2)
        terms, spare = features.shape[1], len(features) - features.shape[1]
        if spare < 1:
            break
        fitted = features @ np.linalg.lstsq(features, root * residual, rcond=None)[0]
        rest = np.sum((root * residual - fitted) ** 2) + 1e-12 * total
        if rest / (3 * spare) < (1 - BENT_SHARE) * total / (residual.size - 6):
            # Depth noise lies along one axis, so only one axis's degrees of freedom are counted.
            ratio = (total - rest) / terms / (rest / spare)
            if fdtrc(terms, spare, ratio) < FALSE_ALARM:
                return True
    return False
