"""What a planner is told of a point: the nearest obstacle, read with what was seen round it."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.mesh_distance import Nearest
from vfc_gpis_ros.gpis.free_space.space import FreeSpace
from vfc_gpis_ros.gpis.results import Query

PRIOR_SIGMA_CELLS = 50  # the standard deviation of a distance far into unobserved space
# Space is probed at this share of the distance, less a cell: nearer the surface it is never free.
PROBED_SHARE = 0.85


def answer(
    found: Nearest, space: FreeSpace, points: Points, swept: Array, resolution: float
) -> Query:
    """Takes cells and gives metres. Free and `swept` points are outside, even behind the mesh."""
    (distance, gradient, variance), free = found, space.contains(points) | swept
    # Just behind the surface it is noise that lets a ray through.
    passed = free & (distance < -1)
    distance[passed], gradient[passed] = -distance[passed], -gradient[passed]
    beyond = np.minimum(np.abs(distance) - 1, 1e9)
    observed = free | (beyond < 0)
    variance += np.where(observed, 0, beyond**2 / (1 + (beyond / PRIOR_SIGMA_CELLS) ** 2))
    # Something unseen may lie wherever the free space ends. Two sigma reach that far.
    radii = np.where(free, np.maximum(PROBED_SHARE * beyond, 0), 0)
    clearance = space.clearance(points, radii)
    variance += np.where(clearance < radii, (beyond + 1 - clearance) / 2, 0) ** 2
    return Query(distance * resolution, gradient, variance * resolution**2, observed)
