"""How well a place serves as the start of a cloud's rays."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.normals import unit
from vfc_gpis_ros.geometry.sampling import subsample

MIN_POINTS, SAMPLES = 200, 10_000
_QUERIES, _NEIGHBOURS = 1000, 12
_STEEPEST = 10.0  # range over lateral distance, along one surface
_ROUGHEST = 0.05  # of the range


class OriginFit(NamedTuple):
    """From its true origin no return hides another, and the rays are spread evenly."""

    hidden: float  # the share of points that lie behind the next ray's
    unevenness: float  # the deviation of the logarithm of the rays' spacing

    def hides_more_than(self, other: "OriginFit") -> bool:
        return self.hidden > 1.5 * other.hidden + 0.01

    def is_worse_than(self, other: "OriginFit") -> bool:
        """By more than chance, or a voxel filter, would make it."""
        uneven = self.unevenness > 1.5 * other.unevenness and other.unevenness < 0.15
        return self.hides_more_than(other) or (uneven and not other.hides_more_than(self))


def fit_origin(points: Points, origin: Array) -> OriginFit:
    """Of MIN_POINTS to SAMPLES points."""
    offsets, asked = points - origin, subsample(len(points), _QUERIES)
    rays, ranges = unit(offsets), np.linalg.norm(offsets, axis=1)
    angles, neighbours = kd_tree(rays).query(rays[asked], [2, _NEIGHBOURS])
    reach = ranges[neighbours[:, 0]] * (1 + _ROUGHEST + _STEEPEST * angles[:, 0])
    spacing = np.log(angles[:, 1] + 1e-9)
    return OriginFit(float(np.mean(ranges[asked] > reach)), float(spacing.std()))
