"""Dense flow from a field: each layer's smooth motion, plus the detail in its residuals."""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import subsample

NODES = 5000  # the flow is computed at about this many places, and interpolated between them
REACH = 0.05  # of the image's or the cloud's diagonal: how far an inlier supports the flow
BLENDED = 3  # the nearest inliers, whose detail a place shares
WINDOWS = (3, 5, 9, 15)  # inliers in a median
PROBES = 400  # inliers on which each window is tried


class FlowGrid:
    """Nodes over an image. One lies beyond each edge, so that the border is interpolated too."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        height, width = shape[:2]
        step = max(round(np.sqrt(height * width / NODES)), 1)
        xs, ys = ((np.arange(-1, size // step + 2) + 0.5) * step - 0.5 for size in (width, height))
        self.nodes = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
        self.reach = REACH * np.hypot(height, width)
        self._step, self._rows = step, len(ys)
        self._image = np.s_[step : step + height, step : step + width]

    def upsample(self, values: Array) -> Array:
        """Float32 at each pixel, from a number or a vector at each node."""
        coarse = values.reshape(self._rows, -1, *values.shape[1:]).astype(np.float32)
        fine = cv2.resize(coarse, None, fx=self._step, fy=self._step)
        return np.ascontiguousarray(fine[self._image])


def dense_flow(field: vfc.Field, shape: tuple[int, ...]) -> Array:
    """(H, W, 2) float32: each source pixel's displacement, NaN where no inlier supports it."""
    if not field.layer_count:
        return np.full((*shape[:2], 2), np.nan, np.float32)
    grid = FlowGrid(shape)
    return grid.upsample(_flow_at(grid.nodes, field, grid.reach))


def cloud_flow(field: vfc.Field, points: Array) -> Array:
    """(N, 3): each point's displacement, NaN where no inlier supports it."""
    usable, holder = np.isfinite(points).all(axis=1), np.full(len(points), -1)
    if field.layer_count:
        source, _, layer = (part[field.knots.layer >= 0] for part in field.knots)
        low, high = np.percentile(points[usable], [1, 99], axis=0)
        distance, near = cKDTree(source).query(points[usable])
        supported = distance <= REACH * np.linalg.norm(high - low)
        holder[usable] = np.where(supported, layer[near.clip(max=len(layer) - 1)], -1)
    return _by_layer(field, points, holder)


def _flow_at(places: Array, field: vfc.Field, reach: float) -> Array:
    # A keypoint that is listed twice would predict itself when the window is chosen.
    source, target, layer = (part[field.knots.layer >= 0] for part in field.knots)
    distinct = np.unique(source @ [1, 1j], return_index=True)[1]
    source, target, layer = source[distinct], target[distinct], layer[distinct]
    residual = target - source - _by_layer(field, source, layer)
    tree = cKDTree(source)
    detail = _detail(tree, layer, residual)
    distance, near = tree.query(places, np.arange(min(BLENDED, len(source))) + 1)
    holder = np.where(distance[:, 0] <= reach, layer[near[:, 0]], -1)
    weight = (layer[near] == layer[near[:, :1]]) / (distance + 1e-3 * reach) ** 2
    weight /= weight.sum(axis=1, keepdims=True)
    return _by_layer(field, places, holder) + np.einsum("nk,nkd->nd", weight, detail[near])


def _detail(tree: cKDTree, layer: Array, residual: Array) -> Array:
    """The part of each inlier's residual that is motion and not noise: a median, which keeps edges.

    Its window is the one in which an inlier's neighbours best predict it, if any does.
    """
    ranks = np.arange(min(max(WINDOWS) + 1, len(layer))) + 1

    def around(rows: Array | slice, count: int) -> Array:
        near = tree.query(tree.data[rows], ranks[:count])[1]
        return residual[near] * (layer[near] == layer[rows, None])[..., None]

    probes = subsample(len(layer), PROBES)
    others, window = around(probes, len(ranks))[:, 1:], 0
    least = np.abs(residual[probes]).sum()
    for size in (size for size in WINDOWS if size < len(ranks)):
        miss = np.abs(residual[probes] - np.median(others[:, :size], axis=1)).sum()
        if miss < least:
            least, window = miss, size
    if not window:
        return np.zeros_like(residual)
    return np.sort(around(slice(None), window), axis=1)[:, window // 2]


def _by_layer(field: vfc.Field, places: Array, layer: Array) -> Array:
    displacement = np.full(places.shape, np.nan)
    for index in range(field.layer_count):
        displacement[layer == index] = field.predict(places[layer == index], index)
    return displacement
