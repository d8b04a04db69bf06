"""What a planner is told of a point: the distance to the mesh, read with what was seen there."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.mesh_distance import MeshDistance
from vfc_gpis_ros.gpis.results import Query

PRIOR_SIGMA_CELLS = 50  # the standard deviation of a distance far into unobserved space


def answer(
    distance_to: MeshDistance | None, points: Points, free: Array, resolution: float
) -> Query:
    """`distance_to` is None with no surface. `free` points are outside, even behind the mesh."""
    prior = PRIOR_SIGMA_CELLS * resolution
    if distance_to is None:
        unknown = np.where(free, resolution**2, prior**2)
        return Query(np.full(len(points), np.inf), np.zeros(points.shape), unknown, free)
    distance, gradient, variance = distance_to(points)
    # Just behind the surface it is noise that lets a ray through.
    passed = free & (distance < -resolution)
    distance[passed], gradient[passed] = -distance[passed], -gradient[passed]
    beyond = np.abs(distance) - resolution
    observed = free | (beyond < 0)
    growth = np.where(observed, 0, beyond * beyond)
    return Query(distance, gradient, variance + growth / (1 + growth / prior**2), observed)
