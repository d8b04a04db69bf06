"""The object as a solid: the smoothest f through the nodes that is positive where space is free."""

import numpy as np
from scipy.ndimage import binary_dilation

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.neighbours import dot, nearest, thinned
from vfc_gpis_ros.gpis.whole.evidence import OUTER, Evidence
from vfc_gpis_ros.gpis.whole.lattice import Lattice

_SLOPE_SIGMA = 0.3  # f cannot keep a slope of one across a thin part
# At a free point, f is at least this share of the distance to the data.
_CLEAR_OF_SEEN, _CLEAR_OF_SWEPT = 0.45, 0.3
_LEAST_SLOPE = 0.3
_PROBES = Lattice.over(np.array([[-OUTER] * 3, [OUTER] * 3]), 0.1, 30_000)
_MARGIN = 0.7 * _PROBES.step  # the shape may reach this far past the probes inside it
_MOST_BALLS = 2000


class Solid:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self.gp = evidence.nodes.fit(_SLOPE_SIGMA)
        probes = _PROBES.nodes()
        free = dot(probes, probes) > OUTER**2
        free[~free] = evidence.is_free(probes[~free])
        edge = probes[binary_dilation(~free.reshape(_PROBES.shape)).ravel() & free]
        some = np.flatnonzero(np.linalg.norm(evidence.swept.centres, axis=1) < OUTER)
        some = some[thinned(len(some), _MOST_BALLS)]
        points = np.vstack([edge, evidence.swept.centres[some]])
        radii = np.r_[np.zeros(len(edge)), evidence.swept.radii[some]]
        shares = np.r_[np.full(len(edge), _CLEAR_OF_SEEN), np.full(len(some), _CLEAR_OF_SWEPT)]
        distance = nearest(points, evidence.outline)[0]
        radii = np.minimum(radii, distance)
        self.gp.keep_above(
            points, radii + shares * (distance - radii), distance + 2 * evidence.cell
        )
        unknown = probes[~free]
        self._inside = unknown[self.gp.mean(unknown) < _PROBES.step / 3]

    def box(self) -> Array:
        """Corners of a box that holds the shape, (2, 3)."""
        points = np.vstack([self._inside, self._evidence.outline])
        return np.array([points.min(0) - _MARGIN, points.max(0) + _MARGIN])

    def field(self, coarse: Lattice, fine: Lattice) -> Array:
        """A field on `fine` that is negative inside, worked out on `coarse`."""
        return coarse.resampled(self.gp.mean(coarse.nodes()), fine)

    def covariance(self, points: Points) -> Array:
        """Of the surface's shift along its normal, df / |grad f|, at points on it."""
        slope = np.maximum(np.linalg.norm(self.gp.gradient(points), axis=1), _LEAST_SLOPE)
        own = self.gp.covariance(points) / np.outer(slope, slope)
        return own + self._evidence.doubt(points)
