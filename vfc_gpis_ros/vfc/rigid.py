"""The pose that a 3D layer describes, how well it is known, and whether a pose is what it is."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.vfc.basis import exponents
from vfc_gpis_ros.vfc.pairs import checked_pair, finite

Verdict = Literal["rigid", "not rigid", "degenerate"]

MIN_EXTENT = 3.0  # in noise sigmas: points thinner than this along an axis do not span it
BENT_SHARE = 0.5  # of the residuals' variance, that a smooth field must explain
FALSE_ALARM = 1e-4  # how often noise alone may seem to be such a field
ROUNDING = 1e-6  # residuals below this share of the points' extent are taken for rounding
POOLED_MATCHES = 20  # how many matches' worth of trust goes to the mean noise, over each one's own


@dataclass(frozen=True, eq=False)
class RigidFit:
    """`covariance` is of (x, y, z, rx, ry, rz), a small motion applied after the pose.

    It is infinite on the diagonal where the verdict is "degenerate".
    """

    target_from_source: Pose
    covariance: Array  # (6, 6)
    rms: float  # of the residuals' lengths
    verdict: Verdict


def fit_rigid(source: ArrayLike, target: ArrayLike, sigma: ArrayLike | None = None) -> RigidFit:
    """The least-squares pose through (N, 3) matches that are all inliers, such as one layer's.

    `sigma`, (N,), is each match's noise up to a common factor. Rows with a NaN are skipped.
    """
    start, end = checked_pair(source, target)
    if start.shape[1] != 3:
        raise ValueError(f"A rigid fit needs (N, 3) matches, and these are {start.shape}.")
    noise = np.ones(len(start)) if sigma is None else np.asarray(sigma, float)
    usable = finite(start, end)
    if noise.shape != usable.shape or not np.all((noise[usable] > 0) & (noise[usable] < np.inf)):
        raise ValueError(f"sigma must be {len(start)} positive numbers, one for each match.")
    start, end, unknown = start[usable], end[usable], np.diag(np.full(6, np.inf))
    if len(start) < 3:
        return RigidFit(np.eye(4), unknown, np.nan, "degenerate")
    weight = (noise[usable].min() / noise[usable]) ** 2
    weight /= weight.mean()

    pose = _procrustes(start, end, weight)
    moved = start @ pose[:3, :3].T + pose[:3, 3]
    centre, residual = weight @ moved / len(moved), end - moved
    arms, rms = moved - centre, float(np.sqrt(np.mean(residual**2) * 3))
    spreads, axes = np.linalg.eigh(arms.T * weight @ arms / len(arms))
    variance = weight @ np.sum(residual**2, axis=1) / (residual.size - 6)
    exact = variance < ROUNDING**2 * spreads[-1]
    variance = max(variance, ROUNDING**2 * spreads[-1])
    # A poor fit is not noise: points that are thick beside their length span that axis anyway.
    spanned = spreads > min(MIN_EXTENT**2 * variance, spreads[-1] / MIN_EXTENT**4)
    if spanned.sum() < 2 or spreads[-1] <= (1e-12 * np.abs(centre).max()) ** 2:
        return RigidFit(pose, unknown, rms, "degenerate")
    places = arms @ axes[:, spanned] / np.sqrt(spreads[spanned])
    scattered = MIN_EXTENT**2 * variance > spreads.sum()
    bent = not exact and _bends(places, residual, weight)
    verdict: Verdict = "not rigid" if scattered or bent else "rigid"
    return RigidFit(pose, _covariance(arms, centre, residual, weight, variance), rms, verdict)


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
