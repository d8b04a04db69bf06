"""Searches for near and far points. Among a few hundred, looking at all beats building a tree."""

from typing import Any

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import kernel


def kd_tree(points: Points) -> Any:
    """scipy's, set up to be quick to build. It is slow to import."""
    from scipy.spatial import cKDTree

    return cKDTree(points, balanced_tree=False, compact_nodes=False)


def nearest(points: Points, others: Points) -> tuple[Array, Array]:
    """Each point's distance to the nearest of `others`, and its index. Infinite with no others."""
    squared, index = np.full(len(points), np.inf, np.float32), np.zeros(len(points), np.int32)
    origin = others[0] if len(others) else 0
    _lower(_columns(points - origin), _columns(others - origin), squared, index)
    return np.sqrt(squared).astype(float), index


def farthest_points(features: Array, count: int, gap: float = 0.0, first: int = 1) -> Array:
    """Indices of up to `count` rows of (N, D): the `first` ones, then each farthest from the rest.

    It stops early when every row is within `gap` of a chosen one.
    """
    if not len(features):
        return np.empty(0, np.int64)
    chosen = np.empty(count, np.int64)
    squared, scratch = np.full((2, len(features)), np.inf, np.float32)
    columns = _columns(features - features[0])
    return chosen[: _farthest(columns, float(gap) ** 2, first, squared, scratch, chosen)]


def _columns(rows: Array) -> Array:
    return np.ascontiguousarray(rows.T, np.float32)


@kernel
def _lower(points: Array, others: Array, squared: Array, index: Array) -> None:
    xs, ys, zs = points[0], points[1], points[2]
    for j in range(others.shape[1]):
        x, y, z = others[0, j], others[1, j], others[2, j]
        for i in range(len(xs)):
            dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
            distance = dx * dx + dy * dy + dz * dz
            index[i] = j if distance < squared[i] else index[i]
            squared[i] = min(distance, squared[i])


@kernel
def _farthest(
    columns: Array, gap: float, first: int, squared: Array, scratch: Array, chosen: Array
) -> int:
    best = 0
    for count in range(len(chosen)):
        if count < first:
            best = count
        elif squared[best] <= gap:
            return count
        chosen[count] = best
        for i in range(len(scratch)):
            scratch[i] = 0
        for axis in range(len(columns)):
            column, centre = columns[axis], columns[axis, best]
            for i in range(len(column)):
                scratch[i] += (column[i] - centre) * (column[i] - centre)
        largest = np.float32(-1)
        for i in range(len(scratch)):
            squared[i] = min(squared[i], scratch[i])
            if squared[i] > largest:
                best, largest = i, squared[i]
    return len(chosen)
