"""The plane that things stand on."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.planes import heights, largest_plane

_MOST_BENEATH, _MOST_ON = 0.02, 0.5  # of a thing's points


def find_support(
    points: Points, tolerance: float, viewpoint: Array, up: Array | None = None
) -> Array | None:
    """The largest plane, and a level one if `up` is known and there is one. It faces the viewer."""
    level = None if up is None else largest_plane(points, viewpoint, tolerance, up)
    return largest_plane(points, viewpoint, tolerance) if level is None else level


def rests_on(plane: Array, thing: Points, tolerance: float) -> bool:
    """Whether the thing neither pierces the plane nor is part of it."""
    height = heights(thing, plane) / tolerance
    return bool(np.mean(height < -2) < _MOST_BENEATH and np.mean(height < 1) < _MOST_ON)
