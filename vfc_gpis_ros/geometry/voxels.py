"""Grouping points by the voxel that they lie in."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points

_SCRAMBLE = np.array([0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9])
_LAST = 2.0**62  # a stray point may be at any distance


def voxel_groups(points: Points, size: Array | float, kind: Array | int = 0) -> tuple[Array, Array]:
    """The index of each voxel's first point, and each point's place among those.

    Points that differ in `kind`, a small whole number, are kept apart.
    """
    keys = np.floor(points / size).clip(-_LAST, _LAST).astype(np.int64) @ _SCRAMBLE + kind
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return first, group


def group_means(group: Array, values: Array, weights: Array | float = 1.0) -> Array:
    """(G, D): the weighted mean of each group's rows of (N, D) values."""
    weights = np.broadcast_to(weights, len(group))
    sums = [np.bincount(group, column * weights) for column in values.T]
    return np.column_stack(sums) / np.bincount(group, weights)[:, None]
