"""Matches that repeat another, or share its keypoint."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline, step
from vfc_gpis_ros.vfc.scene import Scene, scaled

SAME_KEYPOINT = 1e-3  # in RMS radii: points that round to the same multiple are one keypoint
_MIXER = 0x5851F42D4C957F2D


@step
def without_copies(source: Array, target: Array, rows: Array, scene: Scene) -> Array:
    """A match that is listed twice, as SIFT does for two orientations, is no more evidence."""
    start = scaled(source, rows, scene.source_centre, scene.unit)
    end = scaled(target, rows, scene.target_centre, scene.unit)
    keys = np.zeros(len(rows), np.int64)
    _mix_in(keys, start, 1.0)
    _mix_in(keys, end, scene.target_radius)
    first, distinct, count = _first_alike(keys), np.zeros(len(rows), np.uint32), 0
    for n in range(len(rows)):
        distinct[count] = rows[n]
        count += first[n] == n
    return distinct[:count]


@step
def keypoint_numbers(target: Array, radius: float) -> Array:
    """For each of (3, N) targets, the first one at the same place."""
    keys = np.zeros(target.shape[1], np.int64)
    _mix_in(keys, target, radius)
    return _first_alike(keys)


@inline
def _mix_in(keys: Array, points: Array, radius: float) -> None:
    """Add the (3, N) points' rounded coordinates to a hash."""
    for axis in range(3):
        for n in range(len(keys)):
            place = np.int64(np.floor(points[axis, n] / (SAME_KEYPOINT * radius) + 0.5))
            keys[n] = (keys[n] + place) * _MIXER


@step
def _first_alike(keys: Array) -> Array:
    """For each key, the first that equals it, by a hash table."""
    size = 64
    while size < 4 * len(keys):
        size *= 2
    first, table = np.zeros(len(keys), np.uint32), np.zeros(size, np.uint32)
    for n in range(len(keys)):
        slot = (keys[n] >> 40) & (size - 1)
        while table[slot] and keys[table[slot] - 1] != keys[n]:
            slot = (slot + 1) & (size - 1)
        if not table[slot]:
            table[slot] = n + 1  # 0 is an empty slot
        first[n] = table[slot] - 1
    return first
