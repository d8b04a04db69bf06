"""EM for one layer, from a seed outward."""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import step
from vfc_gpis_ros.vfc.algebra import whitener
from vfc_gpis_ros.vfc.matches import Matches, Scene
from vfc_gpis_ros.vfc.regression import Motion, leverages, residuals, rigid_motion, smooth_motion

MAX_ITERATIONS = 30
MAX_SHARE = 0.95


class Layer(NamedTuple):
    motion: Motion
    noise: Array  # (3, 3): takes a residual to units of the noise
    variance: float  # of the noise, a mean over the axes
    prior_odds: float  # gamma / (1 - gamma)


class Growth(NamedTuple):
    layer: Layer
    odds: Array
    probability: Array
    share: Array
    support: float


@step
def grow(matches: Matches, seed: Array, variance: float, rigid: bool, scene: Scene) -> Growth:
    count = len(seed)
    weight, share, probability, left_out = seed.copy(), seed.copy(), seed.copy(), seed.copy()
    support = 0.0
    for n in range(count):
        support += seed[n]
    for iteration in range(MAX_ITERATIONS):
        if rigid:
            motion = rigid_motion(matches, weight, scene)
        else:
            motion = smooth_motion(matches, weight, variance, scene)
        residual, leverage = residuals(motion, matches), leverages(motion, matches.features)
        leave_out(residual, leverage, left_out)
        before = variance
        noise, variance = fit_noise(residual, leverage, weight, support, scene)
        gamma = min(support / count, MAX_SHARE)
        layer = Layer(motion, noise, variance, gamma / (1 - gamma))
        odds, trust = inlier_odds(layer, residual, leverage, matches.clutter, scene)
        previous = support
        support = weigh(odds, trust, matches.keypoint, probability, share, weight, left_out)
        scene.T[31] += 1
        scene.T[30] += count
        if support < scene.T[0] + min(iteration, 3) * scene.T[1]:
            break
        if variance > (scene.T[27] * scene.target_radius) ** 2 and not rigid:
            break
        if (
            abs(support - previous) < scene.T[2] * support
            and abs(variance - before) < scene.T[3] * variance
        ):
            break
    return Growth(layer, odds, probability, share, support)


@step
def leave_out(residual: Array, leverage: Array, weight: Array) -> None:
    """Turn each residual and leverage into what they would be had that match been left out."""
    for n in range(len(weight)):
        factor = 1 / max(1 - weight[n] * leverage[n], 1e-6)
        leverage[n] *= factor
        for axis in range(3):
            residual[axis, n] *= factor


@step
def fit_noise(
    residual: Array, leverage: Array, weight: Array, support: float, scene: Scene
) -> tuple[Array, float]:
    xx = yx = yy = zx = zy = zz = 0.0
    for n in range(len(weight)):
        w, x, y, z = weight[n] / (1 + leverage[n]), residual[0, n], residual[1, n], residual[2, n]
        xx, yx, yy = xx + w * x * x, yx + w * y * x, yy + w * y * y
        zx, zy, zz = zx + w * z * x, zy + w * z * y, zz + w * z * z
    mean = (xx + yy + zz) / (scene.dimensions * support)
    floor = scene.T[4] if scene.threshold == np.inf else scene.T[5] * scene.threshold
    blend = scene.T[6] + scene.T[7] / (support + scene.T[7]) * (1 - scene.T[6])
    keep = (1 - blend) / support
    rounded = blend * mean + floor**2
    c = np.zeros((3, 3))
    c[0, 0], c[1, 1], c[2, 2] = keep * xx + rounded, keep * yy + rounded, keep * zz + rounded
    c[1, 0], c[2, 0], c[2, 1] = keep * yx, keep * zx, keep * zy
    if scene.dimensions == 2:
        c[2, 2] = 1.0
    return whitener(c), mean + floor**2


@step
def inlier_odds(
    layer: Layer, residual: Array, leverage: Array, clutter: Array, scene: Scene
) -> tuple[Array, Array]:
    w, flat = layer.noise, scene.dimensions == 2
    xx, yx, yy, zx, zy, zz = w[0, 0], w[1, 0], w[1, 1], w[2, 0], w[2, 1], w[2, 2]
    freedom = 6.0 - scene.dimensions
    peak = layer.prior_odds * xx * yy * zz * (1 / (2 * math.pi) if flat else 0.0780)
    limit, slack = (scene.threshold * scene.T[8]) ** 2, scene.T[9]
    reach = scene.T[10]
    odds, trust = np.empty(len(clutter)), np.empty(len(clutter))
    for n in range(len(clutter)):
        x, y, z = residual[0, n], residual[1, n], residual[2, n]
        sharpness = 1 / (1 + leverage[n])
        square = (xx * x) ** 2 + (yx * x + yy * y) ** 2 + (zx * x + zy * y + zz * z) ** 2
        tail = 1 / (1 + square * sharpness / freedom)
        height = peak * sharpness * (1.0 if flat else math.sqrt(sharpness))
        within = x * x + y * y + z * z <= limit * (1 + slack * leverage[n])
        odds[n] = (
            height * tail * tail * tail / (clutter[n] * (1 + reach * leverage[n]))
            if within
            else 0.0
        )
        trust[n] = tail * 6 / freedom
    return odds, trust


@step
def weigh(
    odds: Array,
    trust: Array,
    keypoint: Array,
    probability: Array,
    share: Array,
    weight: Array,
    left_out: Array,
) -> float:
    total, trusted = np.zeros(len(odds)), np.zeros(len(odds))
    for n in range(len(odds)):
        total[keypoint[n]] += odds[n]
        trusted[keypoint[n]] += odds[n] * trust[n]
    for n in range(len(odds)):
        share[n], left_out[n] = total[keypoint[n]], trusted[keypoint[n]]
    support = 0.0
    for n in range(len(odds)):
        scale = 1 / (1 + share[n])
        probability[n] = odds[n] / (1 + odds[n])
        left_out[n] *= scale * probability[n] / (share[n] * scale + 1e-30)
        share[n] = odds[n] * scale
        weight[n] = share[n] * trust[n]
        support += share[n]
    return support
