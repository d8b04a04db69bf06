"""Whether a frame shows anything that the frames before and after it do not."""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import move
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, dot, row
from vfc_gpis_ros.tracking.calibration.cube_map import bin_of, side_for
from vfc_gpis_ros.tracking.calibration.returns import Returns

_SAMPLES, _SAMPLES_PER_BIN, _PROBE_STRIDE = 6000, 6, 3
_SLACK = 0.01  # of the range, for noise and the poses' errors
_STRAYS = 0.002  # the share of a frame's returns that may be flying pixels


class Extent(NamedTuple):
    """Some of a frame's returns, and the least and greatest range in each bin of a cube map."""

    probes: Points
    ranges: Array  # (bins, 2) float32
    side: int
    range: float  # the root mean square


def extent_of(returns: Returns) -> Extent:
    points = returns.sample(_SAMPLES)
    probes = points[::_PROBE_STRIDE].copy()
    side = side_for(probes, len(points) / _SAMPLES_PER_BIN)
    distance = math.sqrt(np.vdot(probes, probes) / len(probes)) if len(probes) else 1.0
    return Extent(probes, _bound_ranges(points, side), side, distance)


def is_redundant(
    frame: Extent, before: Extent, before_from_frame: Pose, after: Extent, after_from_frame: Pose
) -> bool:
    """True if the frame before saw each return too, or the one after saw it or saw through it."""
    if not len(frame.probes):  # it may still have shown that something has gone
        return not len(after.probes)
    unique = _count_unique(frame.probes, before, before_from_frame, after, after_from_frame)
    return unique <= _STRAYS * len(frame.probes)


@kernel
def _bound_ranges(points: Points, side: int) -> Array:
    ranges = np.zeros((6 * side * side, 2), np.float32)
    for place in range(len(ranges)):
        ranges[place, 0] = math.inf
    for n in range(len(points)):
        point = row(points, n)
        place, distance = bin_of(point, side), math.sqrt(dot(point, point))
        ranges[place, 0] = min(ranges[place, 0], distance)
        ranges[place, 1] = max(ranges[place, 1], distance)
    return ranges


@kernel
def _count_unique(
    probes: Points, before: Extent, before_from_frame: Pose, after: Extent, after_from_frame: Pose
) -> int:
    count = 0
    for n in range(len(probes)):
        probe = row(probes, n)
        if _compare(after.ranges, after.side, move(after_from_frame, probe)) > 0:
            count += _compare(before.ranges, before.side, move(before_from_frame, probe)) != 0
    return count


@inline
def _compare(ranges: Array, side: int, point: Vector) -> int:
    """-1 in front of the returns in and round the point's bin, 0 among them, 1 behind or unseen."""
    middle, least, most = bin_of(point, side), math.inf, 0.0
    for down in range(-1, 2):
        for across in range(-1, 2):
            place = min(max(middle + down * side + across, 0), len(ranges) - 1)
            least, most = min(least, ranges[place, 0]), max(most, ranges[place, 1])
    distance = math.sqrt(dot(point, point))
    return 1 if distance > most * (1 + _SLACK) else -1 if distance < least * (1 - _SLACK) else 0
