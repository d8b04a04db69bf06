"""What a surface gives back. Metres and square metres, in the world."""

from typing import NamedTuple

from vfc_gpis_ros.arrays import Array, Points


class Labels(NamedTuple):
    points: Points
    labels: Array  # (N,) 0 on the surface, +1 outside, -1 inside


class Query(NamedTuple):
    distance: Array  # (N,) Euclidean, and negative inside; infinite if there is no surface
    gradient: Array  # (N, 3) of unit length
    variance: Array  # (N,)
    observed: Array  # (N,) bool


class Touches(NamedTuple):
    """Most useful first. A finger reaches `points[i]` by moving along `-normals[i]`."""

    points: Points
    normals: Array  # (N, 3); the surface's, or up to 60 degrees from it to pass an obstacle
