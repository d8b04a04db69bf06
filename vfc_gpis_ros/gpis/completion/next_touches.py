"""Where to touch next: the reachable place whose contact would remove the most doubt."""

from collections.abc import Callable

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import nearest
from vfc_gpis_ros.geometry.normals import unit
from vfc_gpis_ros.geometry.planes import heights
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.gpis.completion.observations import ENOUGH, Observations
from vfc_gpis_ros.gpis.results import Touches

_CONTACT_VARIANCE = 0.005**2
_SPACING = 0.35  # between touches that are planned together, while there is room for it
_CROWDED = 1e-6  # of its promise is left to a place that near
_TRIED = 0.06  # a finger that has passed this close has already said what it can
_OFF_TABLE = 3  # cells; a contact any lower would be taken for the table
_SHAFT, _SHAFT_STEPS = 3.0, 1000  # a finger's length, and the most places checked along it
_SAME_WAY = 0.3  # a path that followed a way for this long has tried it
_SAME_SLANT = 0.1  # radians; two ways this near in direction meet the same obstacle
_TILTS = np.radians([0] + [30] * 6 + [60] * 8)
_TURNS = 2 * np.pi * np.r_[0, np.arange(6) / 6, np.arange(8) / 8]


def choose(
    data: Observations,
    candidates: Touches,
    covariance: Array,
    is_inside: Callable[[Points], Array],
    count: int,
    finger_radius: float,
) -> Touches:
    """Touching j removes cov(i, j)^2 / (var(j) + noise) of the variance at each i.

    The best touch lowers the sum of the sigmas most. Later choices allow for earlier ones.
    """
    points, covariance = candidates.points, covariance.copy()
    passed = data.swept.some().centres
    promise = 1 - np.exp(-((nearest(points, passed)[0] / _TRIED) ** 2))
    unasked = heights(points, data.barriers).min(1, initial=np.inf) > _OFF_TABLE * data.cell
    chosen: list[Array] = []
    while len(chosen) < count and unasked.any():
        total = covariance.diagonal() + _CONTACT_VARIANCE
        left = np.sqrt(np.maximum(covariance.diagonal() - covariance**2 / total[:, None], 0))
        gain = np.sqrt(np.maximum(covariance.diagonal(), 0)).sum() - left.sum(1)
        best = np.where(unasked, promise * gain, -1).argmax()
        unasked[best] = False
        way = _way_in(data, points[best], candidates.normals[best], is_inside, finger_radius)
        if way is not None:
            chosen.append(np.r_[points[best], way])
            covariance -= np.outer(covariance[best], covariance[best]) / total[best]
            promise[np.linalg.norm(points - points[best], axis=1) < _SPACING] *= _CROWDED
    poses = np.reshape(chosen, (-1, 6))
    return Touches(data.world(poses[:, :3]), poses[:, 3:])


def _way_in(
    data: Observations,
    point: Array,
    normal: Array,
    is_inside: Callable[[Points], Array],
    radius: float,
) -> Array | None:
    """The direction nearest the normal in which a straight finger is clear, if there is one."""
    across = unit(np.cross(normal, np.eye(3)[np.abs(normal).argmin()])[None])[0]
    aside = np.outer(np.cos(_TURNS), across) + np.outer(np.sin(_TURNS), np.cross(normal, across))
    ways = np.outer(np.cos(_TILTS), normal) + np.sin(_TILTS)[:, None] * aside
    tips = point + (radius / np.cos(_TILTS))[:, None] * ways
    along = np.arange(1.5 * data.cell, _SHAFT, max(data.cell / 3, _SHAFT / _SHAFT_STEPS))
    shafts = tips[:, None] + along[:, None] * ways[:, None]
    clear = (ways @ data.barriers[:, :3].T >= 0).all(1)
    clear &= (heights(tips, data.barriers) >= radius).all(1)
    clear &= ~is_inside(shafts.reshape(-1, 3)).reshape(len(ways), -1).any(1)
    known = some_of(data.surface.points, ENOUGH)
    for tip, way in zip(tips[clear], ways[clear], strict=True):
        fits = _from_shaft(known, tip, way)[0].min() >= radius - data.cell / 2
        # A finger that came this way before was stopped by something that is not in the map.
        aside, ahead = _from_shaft(data.swept.centres, tip, way)
        followed = ahead[aside < data.cell + _SAME_SLANT * ahead]
        if fits and not (len(followed) and np.ptp(followed) > _SAME_WAY):
            return way
    return None


def _from_shaft(points: Points, tip: Array, way: Array) -> tuple[Array, Array]:
    """How far each point is from the half-line that leaves `tip` along `way`, and along it."""
    ahead = np.maximum((points - tip) @ way, 0)
    return np.linalg.norm(points - tip - ahead[:, None] * way, axis=1), ahead
