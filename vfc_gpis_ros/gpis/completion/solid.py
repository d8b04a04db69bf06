"""The object as a solid: the smoothest f through the nodes that is positive where space is free."""

import numpy as np
from scipy.ndimage import binary_dilation

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import nearest
from vfc_gpis_ros.geometry.normals import dot
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.gpis.completion.lattice import Lattice
from vfc_gpis_ros.gpis.completion.observations import OUTER, Observations

_SLOPE_SIGMA = 0.3  # f cannot keep a slope of one across a thin part
# At a free point, f is at least this share of the distance to the data.
_CLEAR_OF_SEEN, _CLEAR_OF_SWEPT = 0.45, 0.3
_LEAST_SLOPE = 0.3
_PROBES = Lattice.over(np.array([[-OUTER] * 3, [OUTER] * 3]), 0.1, 30_000)
_MARGIN = 0.7 * _PROBES.step  # the shape may reach this far past the probes inside it
_MOST_BALLS = 2000


class Solid:
    def __init__(self, data: Observations) -> None:
        self._data = data
        self.gp = data.nodes.fit(_SLOPE_SIGMA)
        probes = _PROBES.nodes()
        free = dot(probes, probes) > OUTER**2
        free[~free] = data.is_free(probes[~free])
        edge = probes[binary_dilation(~free.reshape(_PROBES.shape)).ravel() & free]
        some = np.flatnonzero(np.linalg.norm(data.swept.centres, axis=1) < OUTER)
        some = some_of(some, _MOST_BALLS)
        points = np.vstack([edge, data.swept.centres[some]])
        radii = np.r_[np.zeros(len(edge)), data.swept.radii[some]]
        shares = np.r_[np.full(len(edge), _CLEAR_OF_SEEN), np.full(len(some), _CLEAR_OF_SWEPT)]
        distance = nearest(points, data.outline)[0]
        radii = np.minimum(radii, distance)
        self.gp.keep_above(points, radii + shares * (distance - radii), distance + 2 * data.cell)
        unknown = probes[~free]
        self._inside = unknown[self.gp.mean(unknown) < _PROBES.step / 3]

    def box(self) -> Array:
        """Corners of a box that holds the shape, (2, 3)."""
        points = np.vstack([self._inside, self._data.outline])
        return np.array([points.min(0) - _MARGIN, points.max(0) + _MARGIN])

    def field(self, coarse: Lattice, fine: Lattice) -> Array:
        """A field on `fine` that is negative inside, worked out on `coarse`."""
        return coarse.resampled(self.gp.mean(coarse.nodes()), fine)

    def covariance(self, points: Points) -> Array:
        """Of the surface's shift along its normal, df / |grad f|, at points on it."""
        slope = np.maximum(np.linalg.norm(self.gp.gradient(points), axis=1), _LEAST_SLOPE)
        own = self.gp.covariance(points) / np.outer(slope, slope)
        return own + self._data.doubt(points)
