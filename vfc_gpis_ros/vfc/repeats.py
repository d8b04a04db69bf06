"""Matches that repeat another, or share its keypoint."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import step
from vfc_gpis_ros.vfc.domain import Domain, scaled

SAME_KEYPOINT = 1e-3  # in RMS radii: points that round to the same multiple are one keypoint
BACKWARD = 0.85  # distinct sources over distinct targets, below which the matcher ran the other way
_MIXER = 0x5851F42D4C957F2D
_HASH_SHIFT = 40  # a product's high bits are the well mixed ones


@step
def without_copies(
    source: Array, target: Array, rows: Array, domain: Domain
) -> tuple[Array, Array, Array]:
    """A match that is listed twice, as SIFT does for two orientations, is no more evidence.

    Also gives the keys of all the rows' sources and targets.
    """
    starts = _keys(scaled(source, rows, domain.source_centre, domain.unit), 1.0)
    ends = _keys(scaled(target, rows, domain.target_centre, domain.unit), domain.target_radius)
    keys = np.zeros(len(rows), np.int64)
    for n in range(len(rows)):
        keys[n] = (starts[n] ^ (ends[n] >> 1)) * _MIXER
    first, distinct, count = _first_alike(keys), np.zeros(len(rows), np.uint32), 0
    for n in range(len(rows)):
        distinct[count] = rows[n]
        count += first[n] == n
    return distinct[:count], starts, ends


@step
def runs_backward(source_keys: Array, target_keys: Array) -> bool:
    """Whether each target chose a source, so that it is the sources that wrong matches pile on."""
    return _variety(source_keys) < BACKWARD * _variety(target_keys)


@step
def keypoint_numbers(target: Array, radius: float) -> Array:
    """For each of (3, N) targets, the first one at the same place."""
    return _first_alike(_keys(target, radius))


@step
def _keys(points: Array, radius: float) -> Array:
    """A hash of each of (3, N) points' rounded coordinates."""
    keys = np.zeros(points.shape[1], np.int64)
    for axis in range(3):
        for n in range(len(keys)):
            place = np.int64(np.floor(points[axis, n] / (SAME_KEYPOINT * radius) + 0.5))
            keys[n] = (keys[n] + place) * _MIXER
    return keys


@step
def _variety(keys: Array) -> int:
    first, count = _first_alike(keys), 0
    for n in range(len(keys)):
        count += first[n] == n
    return count


@step
def _first_alike(keys: Array) -> Array:
    """For each key, the first that equals it, by a hash table."""
    size = 64
    while size < 4 * len(keys):
        size *= 2
    first, table = np.zeros(len(keys), np.uint32), np.zeros(size, np.uint32)
    for n in range(len(keys)):
        slot = (keys[n] >> _HASH_SHIFT) & (size - 1)
        while table[slot] and keys[table[slot] - 1] != keys[n]:
            slot = (slot + 1) & (size - 1)
        if not table[slot]:
            table[slot] = n + 1  # 0 is an empty slot
        first[n] = table[slot] - 1
    return first
