"""The pose of one frame in another, by symmetric point-to-plane ICP on their patches."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import move, rotate
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, cross, dot, minus, plus, row, times
from vfc_gpis_ros.tracking.calibration.cube_map import bin_of
from vfc_gpis_ros.tracking.calibration.patches import Patches
from vfc_gpis_ros.tracking.twists import motion_of

# Residuals this share of the range still pull, step by step. Without that, the few patches that
# stop a table top from sliding would be outliers from the start.
_REACHES = (0.03, 0.015, 0.007, 0.003, 0.001, 0.0, 0.0)
_OUTLIER_SIGMAS = 1.5  # of a patch's roughness: where its weight has fallen to a quarter
_LEAST_AGREEMENT = 0.85  # the cosine between the normals of a pair
MIN_PAIRS = 30
_INDEPENDENT_PAIRS = 400  # neighbours share their errors
_NOISE_MARGIN = 3.0  # a motion is held by relief only if that is this many times the normals' noise
_DAMPING = 1e-7


class Link(NamedTuple):
    target_from_source: Pose
    information: Array  # (6, 6), of a twist in the target's frame; zero along what could slide


def register(source: Patches, target: Patches, guess: Pose) -> Link | None:
    """None if the two share too little."""
    pose, units = guess, np.repeat([1.0, 1 / target.range], 3)
    scaling = np.outer(units, units)
    for reach in _REACHES:
        sums, noise, pairs = _normal_equations(source, target, pose, reach * target.range)
        if pairs < MIN_PAIRS:
            return None
        relief = sums[:6, :6] * scaling
        relief += _DAMPING * relief.trace() * np.eye(6)
        pose = motion_of(units * np.linalg.solve(relief, units * sums[:6, 6])) @ pose
    noise = noise * scaling + _DAMPING * relief.trace() * np.eye(6)
    misfit = max(sums[6, 6] / pairs, 1 / _INDEPENDENT_PAIRS)
    share = min(_INDEPENDENT_PAIRS / pairs, 1.0)
    return Link(pose, _beyond_noise(relief, noise) / scaling * share / misfit)


def _beyond_noise(relief: Array, noise: Array) -> Array:
    """Noise in the normals passes for relief. Their differences show how much of it there is."""
    root = np.linalg.cholesky(relief)
    whitening = np.linalg.inv(root)
    shares, axes = np.linalg.eigh(whitening @ noise @ whitening.T)
    axes = root @ axes
    return axes * np.maximum(1 - _NOISE_MARGIN * shares, 0) @ axes.T


@kernel
def _normal_equations(
    source: Patches, target: Patches, pose: Pose, reach: float
) -> tuple[Array, Array, float]:
    """The weighted sums of [J r]'[J r], and of J'J for half the normals' difference; the inliers.

    The weights are Geman and McClure's. The mean of two normals cancels the curvature between them.
    """
    sums, noise, inliers = np.zeros((7, 7)), np.zeros((6, 6)), 0.0
    for n in range(len(source.centres)):
        point = move(pose, row(source.centres, n))
        m = target.lookup[bin_of(point, target.side)]
        if m < 0:
            continue
        ours, theirs = rotate(pose, row(source.normals, n)), row(target.normals, m)
        if dot(ours, theirs) < _LEAST_AGREEMENT:
            continue
        normal, variance = times(plus(ours, theirs), 0.5), source.variance[n] + target.variance[m]
        residual = dot(normal, minus(row(target.centres, m), point))
        inlier = 1 / (1 + residual**2 / (_OUTLIER_SIGMAS**2 * variance + reach**2)) ** 2
        inliers += inlier
        _add_outer(sums, _jacobian(point, normal) + (residual,), inlier / variance)  # noqa: RUF005
        if reach == 0:
            _add_outer(noise, _jacobian(point, minus(ours, normal)), inlier / variance)
    return sums, noise, inliers


@inline
def _jacobian(point: Vector, normal: Vector) -> tuple[float, ...]:
    return normal + cross(point, normal)


@inline
def _add_outer(sums: Array, terms: tuple[float, ...], weight: float) -> None:
    for i in range(len(terms)):
        for j in range(len(terms)):
            sums[i, j] += weight * terms[i] * terms[j]
