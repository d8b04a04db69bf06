"""Dense flow from a field alone, for matches that come without pictures."""

import cv2
import numpy as np

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.neighbours import kd_tree

NODES = 20_000  # the flow is computed at about this many places, and interpolated between them
REACH = 0.05  # of the image's or the cloud's diagonal: how far an inlier supports the flow


def dense_flow(field: vfc.Field, shape: tuple[int, ...]) -> Array:
    """(H, W, 2) float32: each source pixel's displacement, NaN where no inlier supports it."""
    height, width = shape[:2]
    step = max(round(np.sqrt(height * width / NODES)), 1)
    # A node lies beyond each edge, so that the border is interpolated too.
    xs, ys = ((np.arange(-1, size // step + 2) + 0.5) * step - 0.5 for size in (width, height))
    nodes = np.dstack(np.meshgrid(xs, ys))
    coarse = _supported(field, nodes.reshape(-1, 2), REACH * np.hypot(height, width))
    fine = cv2.resize(coarse.reshape(nodes.shape).astype(np.float32), None, fx=step, fy=step)
    return np.ascontiguousarray(fine[step : step + height, step : step + width])


def cloud_flow(field: vfc.Field, points: Array) -> Array:
    """(N, 3): each point's displacement, NaN where no inlier supports it."""
    usable, flow = np.isfinite(points).all(axis=1), np.full(points.shape, np.nan)
    if usable.any():
        low, high = np.percentile(points[usable], [1, 99], axis=0)
        flow[usable] = _supported(field, points[usable], REACH * float(np.linalg.norm(high - low)))
    return flow


def _supported(field: vfc.Field, places: Array, reach: float) -> Array:
    flow = np.full(places.shape, np.nan)
    if field.layer_count:
        near = kd_tree(field.knots.source[field.knots.layer >= 0]).query(places)[0] <= reach
        flow[near] = field.predict(places[near])
    return flow
