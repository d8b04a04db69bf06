"""Dense flow from a 2D field: each layer's smooth motion, plus the detail in its residuals."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array

NODES = 5000  # the flow is computed at about this many places, and interpolated between them
NEIGHBOURS = 6
REACH = 0.05  # of the image's diagonal: how far an inlier supports the flow
SOFTENING = 0.1  # of the reach: nearer than this, an inlier's weight stops growing
SHRINKAGES = np.array([1e-3, 1e-2, 0.1, 1.0, 1e3])  # from trusting the residuals to ignoring them


def dense_flow(field: vfc.Field, shape: tuple[int, ...]) -> Array:
    """(H, W, 2) float32: each source pixel's displacement, NaN where no inlier supports it."""
    height, width = shape[:2]
    if not field.layer_count:
        return np.full((height, width, 2), np.nan, np.float32)
    # One node lies beyond each edge, so that the border pixels are interpolated too.
    step = max(round(np.sqrt(height * width / NODES)), 1)
    xs, ys = ((np.arange(-1, size // step + 2) + 0.5) * step - 0.5 for size in (width, height))
    nodes = np.stack(np.meshgrid(xs, ys), axis=-1)
    coarse = _flow_at(nodes.reshape(-1, 2), field, REACH * np.hypot(height, width))
    fine = cv2.resize(coarse.reshape(nodes.shape).astype(np.float32), None, fx=step, fy=step)
    return np.ascontiguousarray(fine[step : step + height, step : step + width])


def _flow_at(places: Array, field: vfc.Field, reach: float) -> Array:
    # A keypoint that is listed twice would predict itself in the leave-one-out test below.
    chosen = np.flatnonzero(field.inliers)
    chosen = chosen[:: len(chosen) // (4 * NODES) + 1]
    chosen = chosen[np.unique(field.source[chosen] @ [1, 1j], return_index=True)[1]]
    source, layer = field.source[chosen], field.layer[chosen]
    residual = field.target[chosen] - source - _by_layer(field, source, layer)
    tree, ranks = cKDTree(source), np.arange(min(NEIGHBOURS + 1, len(source))) + 1

    def pooled(distance: Array, near: Array, own: Array) -> tuple[Array, Array]:
        weight = (layer[near] == own[:, None]) / (1 + (distance / (SOFTENING * reach)) ** 2) ** 2
        return np.einsum("nk,nkd->nd", weight, residual[near]), weight.sum(axis=1, keepdims=True)

    probes = slice(None, None, len(source) // 300 + 1)
    distance, near = tree.query(source[probes], ranks)
    total, weight = pooled(distance[:, 1:], near[:, 1:], layer[probes])
    misses = total / (weight + SHRINKAGES[:, None, None]) - residual[probes]
    shrinkage = SHRINKAGES[np.linalg.norm(misses, axis=2).sum(axis=1).argmin()]

    distance, near = tree.query(places, ranks[:NEIGHBOURS])
    holder = np.where(distance[:, 0] <= reach, layer[near[:, 0]], -1)
    total, weight = pooled(distance, near, holder)
    return _by_layer(field, places, holder) + total / (weight + shrinkage)


def _by_layer(field: vfc.Field, places: Array, layer: Array) -> Array:
    displacement = np.full(places.shape, np.nan)
    for index in range(field.layer_count):
        displacement[layer == index] = field.predict(places[layer == index], index)
    return displacement
