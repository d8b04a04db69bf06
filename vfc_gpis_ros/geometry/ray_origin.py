"""How well a place serves as the start of a cloud's rays."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.icp import Target
from vfc_gpis_ros.geometry.neighbours import farthest_points, kd_tree
from vfc_gpis_ros.geometry.normals import unit
from vfc_gpis_ros.geometry.sampling import some_of, subsample

MIN_POINTS, SAMPLES = 200, 10_000
_QUERIES, _NEIGHBOURS = 1000, 12
_STEEPEST = 10.0  # range over lateral distance, along one surface
_ROUGHEST = 0.05  # of the range
_MOST_HIDDEN = 0.25  # of the points. A real lidar's edges and foliage hide 0.07 once thinned
_EVEN = 0.25  # real sensors' rays are below 0.18, and above this after a voxel filter
_CLEARLY = 1.5  # times
_NEAR, _FAR = 0.03, 0.25  # of the cloud's radius: a step that is as good as none, and a telling one
_MOST_TRIED = 16


class OriginFit(NamedTuple):
    """From its true origin no return hides another, and the rays are spread evenly."""

    hidden: float  # the share of points that lie behind the next ray's
    unevenness: float  # the deviation of the logarithm of the rays' spacing

    @property
    def is_possible(self) -> bool:
        return self.hidden < _MOST_HIDDEN

    def hides_more_than(self, other: "OriginFit") -> bool:
        return self.hidden > _CLEARLY * other.hidden + 10 / _QUERIES

    def is_less_even_than(self, other: "OriginFit") -> bool:
        return other.unevenness < min(self.unevenness / _CLEARLY, _EVEN)

    def is_worse_than(self, other: "OriginFit") -> bool:
        """Clearly so in one way, and not clearly better in the other."""
        if self.hides_more_than(other):
            return not other.is_less_even_than(self)
        return self.is_less_even_than(other) and not other.hides_more_than(self)


class Survey:
    """MIN_POINTS to SAMPLES points of one cloud, as seen from zero and from some named places."""

    def __init__(self, points: Points, places: dict[str, Array]) -> None:
        self.points, self.places, self.centre = points, places, np.median(points, axis=0)
        self.radius = float(np.median(np.linalg.norm(points - self.centre, axis=1)))
        self.near = _NEAR * self.radius
        names, origins = list(places), np.reshape(list(places.values()), (-1, 3))
        apart = farthest_points(origins, _MOST_TRIED, self.near / 2)
        self.own = fit_origin(points, np.zeros(3))
        self.fits = {names[index]: fit_origin(points, origins[index]) for index in apart}

    def best(self) -> str:
        """The most even of the places that no other beats, or "" if there are none."""
        fits = self.fits
        unbeaten = [n for n, fit in fits.items() if not any(map(fit.is_worse_than, fits.values()))]
        return min(unbeaten, key=lambda name: fits[name].unevenness, default="")

    def follows(self, name: str, earlier: "Survey") -> bool:
        """Whether the cloud has gone along with a place, through a scene that has stood still."""
        step = self.places[name] - earlier.places.get(name, self.places[name])
        if np.linalg.norm(step) <= _FAR * self.radius:
            return False
        if (self.centre - earlier.centre) @ step < step @ step / 2:
            return False
        scene, points = Target(earlier.points, self.near), some_of(self.points, _QUERIES)
        return bool(scene.match(points).agrees.mean() > scene.match(points - step).agrees.mean())


def fit_origin(points: Points, origin: Array) -> OriginFit:
    offsets, asked = points - origin, subsample(len(points), _QUERIES)
    rays, ranges = unit(offsets), np.linalg.norm(offsets, axis=1)
    angles, neighbours = kd_tree(rays).query(rays[asked], [2, _NEIGHBOURS])
    reach = ranges[neighbours[:, 0]] * (1 + _ROUGHEST + _STEEPEST * angles[:, 0])
    spacing = np.log(angles[:, 1] + 1e-9)
    return OriginFit(float(np.mean(ranges[asked] > reach)), float(spacing.std()))
