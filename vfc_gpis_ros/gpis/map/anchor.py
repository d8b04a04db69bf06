"""Where the map's grid lies in the world.

Its origin is near the first data, so that float32 is as exact far from the world's origin as at it.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.gpis.frames.tiles import FARTHEST
from vfc_gpis_ros.gpis.map.grid import EXTENT, SIDE

MOST_TRAVEL = EXTENT - 3 * FARTHEST  # in cells; no sample from there leaves the grid


class Anchor(NamedTuple):
    resolution: float
    origin: Array = np.zeros(3)  # the grid's, in cells from the world's
    is_set: bool = False

    def in_cells(self, points: Array) -> Array:
        return points / self.resolution - self.origin

    def reaching(self, point: Array, name: str) -> tuple["Anchor", Array]:
        """This anchor or, if it is not set, one beside `point`; and the point in its cells."""
        if not self.is_set:
            origin = np.floor(point / self.resolution / SIDE) * SIDE
            return Anchor(self.resolution, origin, True).reaching(point, name)
        place = self.in_cells(point)
        if max(map(abs, place.tolist())) > MOST_TRAVEL:
            raise InputError(
                f"{name} is at {point.tolist()}, over {MOST_TRAVEL * self.resolution:.4g} m from "
                "where the map began. Check its pose and its unit, or use a coarser resolution."
            )
        return self, place

    def reaching_all(self, points: Points, name: str) -> "Anchor":
        if not len(points):
            return self
        anchor, _ = self.reaching(points[0], name)
        farthest = np.abs(anchor.in_cells(points)).max(axis=1).argmax()
        return anchor.reaching(points[farthest], name)[0]
