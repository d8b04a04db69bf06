"""What is known of an object, centred and scaled so that it fills the unit ball."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import farthest_points, nearest
from vfc_gpis_ros.geometry.normals import Surfels, unit
from vfc_gpis_ros.geometry.planes import NO_PLANES, heights
from vfc_gpis_ros.geometry.sampling import some_of, subsample
from vfc_gpis_ros.geometry.support import find_support, rests_on
from vfc_gpis_ros.gpis.completion.gradient_gp import GradientGP, Readings
from vfc_gpis_ros.gpis.touch.crossings import seen_through

OUTER = 1.7  # nothing is inferred farther than this from the centre
_SEEN_NODES, _CONTACT_NODES = 110, 100
# Normals that differ by one count as this far apart, so that both sides of a wall get nodes.
_TURN = 0.15
# The coarse GP cannot follow fine relief, which to it is noise in a node's place and tilt.
_RELIEF, _SEEN_TILT, _CONTACT_TILT = 0.005, 0.15, 0.06
_TILT_PER_SIGMA = 4.0
_DOUBT, _DOUBT_LENGTH = 0.4, 0.2  # sigma per squared distance from the data, and its correlation
_GLASS_REACH = 1.0
_LEAST_RADIUS = 4  # cells
_OUTLINE_POINTS, _TABLE_POINTS = 600, 3000
_FEWEST_STANDING = 20
_WIDER = 1.25  # a table is wider than its object; the object's own face is not
ENOUGH = 4000  # of many samples or balls, this many stand for all


class Balls(NamedTuple):
    centres: Points
    radii: Array  # (N,)

    def some(self, most: int = ENOUGH) -> "Balls":
        chosen = subsample(len(self.radii), most)
        return Balls(self.centres[chosen], self.radii[chosen])


class Nodes(NamedTuple):
    """The few samples that the coarse GP is told about."""

    points: Points
    normals: Array  # (N, 3); zero where unknown
    sigma: Array  # (N,), of the place
    tilt: Array  # (N,), the normal's deviation in radians

    def fit(
        self, slope_sigma: float, labels: tuple[Points, Array, Array] | None = None
    ) -> GradientGP:
        """f = 0 at each node and grad f = its normal. `labels` adds points, values and sigmas."""
        across = unit(np.cross(self.normals, np.eye(3)[np.abs(self.normals).argmin(1)]))
        axes = np.stack([0 * across, self.normals, across, np.cross(self.normals, across)], axis=1)
        noise = np.column_stack([self.sigma, 0 * self.tilt + slope_sigma, self.tilt, self.tilt])
        node, row = np.nonzero(axes.any(2) | (np.arange(4) == 0))
        rows = [
            self.points[node],
            1.0 * (row == 0),
            axes[node, row],
            1.0 * (row == 1),
            noise[node, row],
        ]
        if labels:
            more = [*Readings.values(labels[0]), *labels[1:]]
            rows = [np.concatenate(pair) for pair in zip(rows, more, strict=True)]
        return GradientGP(Readings(*rows[:3]), rows[3], rows[4])


class Observations:
    """Takes metres in the world. Its own lengths are in units of `radius`, from `centre`.

    It is given `walls`, (K, 4) planes that the data was cropped to, and `supports` that bear it.
    cell: the resolution. surface: every sample, contacts first. outline: some hundreds of
    its points. limits: planes that the object lies above. barriers: those that stop a finger.
    """

    def __init__(
        self,
        resolution: float,
        seen: Surfels,
        contacts: Surfels,
        balls: Array,
        is_free: Callable[[Points], Array],
        walls: Array = NO_PLANES,
        supports: Array = NO_PLANES,
    ) -> None:
        surface = Surfels(*(np.concatenate(pair) for pair in zip(contacts, seen, strict=True)))
        table, standing = _table_and_object(surface, resolution)
        own = surface.points[standing]
        self.centre = (own.min(0) + own.max(0)) / 2
        reach = float(np.linalg.norm(own - self.centre, axis=1).max())
        self.radius = max(reach, _LEAST_RADIUS * resolution)
        self.cell = resolution / self.radius
        self.surface = Surfels(
            self.local(surface.points), surface.normals, surface.variance / self.radius**2
        )
        self.nodes, self.contact_nodes = self._nodes(
            standing[standing < len(contacts.points)], standing[standing >= len(contacts.points)]
        )
        outline = self.local(some_of(own, _OUTLINE_POINTS))
        self.outline = np.vstack([self.nodes.points, outline])

        centres, radii = self.local(balls["point"]), balls["radius"] / self.radius
        # A finger that was stopped on its way to the object counts too.
        close = np.flatnonzero(np.linalg.norm(centres, axis=1) < 2 * OUTER + radii)
        self.swept = Balls(centres[close], radii[close])

        supports = self._planes(supports if table is None else np.vstack([supports, table]))
        walls = self._planes(walls)
        above = heights(self.outline, walls)
        # Data beyond a wall shows that the wall has moved since.
        holding = above.min(0) > -2 * self.cell
        # The object may stand on the wall that it meets most, as when a crop box cuts off a table.
        meeting = (above < 3 * self.cell).sum(0) * holding
        self.limits = np.vstack([supports, walls[holding]])
        self.barriers = np.vstack([supports, walls[meeting >= meeting.max(initial=1)][:1]])

        self._is_free = is_free
        is_contact = np.arange(len(self.nodes.points)) < len(self.contact_nodes)
        self._glass = is_contact & seen_through(self.world(self.nodes.points), is_free, resolution)

    def local(self, points: Points) -> Points:
        return (points - self.centre) / self.radius

    def world(self, points: Points) -> Points:
        return points * self.radius + self.centre

    def is_free(self, points: Points) -> Array:
        """Whether a camera saw through. It does not count near contacts that it saw through too."""
        free = self._is_free(self.world(points))
        if self._glass.any():
            distance, node = nearest(points, self.nodes.points)
            return free & ~(self._glass[node] & (distance < _GLASS_REACH))
        return free

    def doubt(self, points: Points, more: Array | float = 0.0) -> Array:
        """A covariance for what a smooth GP cannot foresee: an edge past the data, or a gap."""
        sigma = np.hypot(_DOUBT * nearest(points, self.outline)[0] ** 2, more)
        alike = np.exp(-cdist(points, points, "sqeuclidean") / (2 * _DOUBT_LENGTH**2))
        return alike * np.outer(sigma, sigma)

    def _nodes(self, contacts: Array, seen: Array) -> tuple[Nodes, Array]:
        points, normals, variance = self.surface

        def farthest(among: Array, count: int, gap: float, first: int) -> Array:
            features = np.hstack([points[among], _TURN * normals[among]])
            return among[farthest_points(features, count, gap, first)]

        contacts = farthest(some_of(contacts, ENOUGH), _CONTACT_NODES, self.cell, 1)
        both = np.r_[contacts, some_of(seen, ENOUGH)]
        chosen = farthest(both, len(contacts) + _SEEN_NODES, 2 * self.cell, len(contacts))
        is_contact = np.arange(len(chosen)) < len(contacts)
        sigma = np.sqrt(variance[chosen] + _RELIEF**2)
        tilt = np.hypot(np.where(is_contact, _CONTACT_TILT, _SEEN_TILT), _TILT_PER_SIGMA * sigma)
        return Nodes(points[chosen], normals[chosen], sigma, tilt), contacts

    def _planes(self, world: Array) -> Array:
        return np.column_stack([world[:, :3], heights(self.centre, world) / self.radius])


def _table_and_object(surface: Surfels, resolution: float) -> tuple[Array | None, Array]:
    """The table, if one is among the samples, and the indices of the others."""
    points, normals, _ = (some_of(each, _TABLE_POINTS) for each in surface)
    if (table := find_support(points, resolution, np.zeros(3))) is not None:
        on = np.abs(heights(points, table)) < resolution
        table = table * np.sign(normals[on].sum(0) @ table[:3])
        standing = heights(points, table) > 2 * resolution
        if standing.sum() >= _FEWEST_STANDING and rests_on(table, points[~on], resolution):
            flat = points - heights(points, table)[:, None] * table[:3]
            reach = np.linalg.norm(flat - flat[standing].mean(0), axis=1)
            if np.percentile(reach[on], 95) > _WIDER * np.percentile(reach[standing], 95):
                return table, np.flatnonzero(heights(surface.points, table) > resolution)
    return None, np.arange(len(surface.points))
