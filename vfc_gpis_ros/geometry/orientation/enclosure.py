"""Telling an object from a room, and from an open scene."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.normals import principal_axes, unit
from vfc_gpis_ros.geometry.sampling import some_of, subsample

NARROW = 0.7  # the length of the mean ray: 0.85 for a camera, 0.5 for a half sphere
_SAMPLES = 3000
_LEAST_ROOM, _TALLEST_ROOM = (0.9, 1.3, 1.9), 20.0  # metres
_ALIGNED = np.cos(np.radians(15))
_ROUND, _BOXY = 0.27, 0.33  # shares of the normals along three axes; a ball has 0.1
OPEN, _SHUT = 0.6, 0.9
_FURNISHED = 0.01


def enclosure(points: Points, normals: Array, closure: float, furniture: float) -> str | None:
    """One of "object", "room" and an open "scene", or None.

    closure: 1 for a closed shell. furniture: the share of the surface that stands within the rest.
    """
    sample = subsample(len(points), _SAMPLES)
    axes, boxiness = _main_axes(normals[sample])
    sides, is_boxy = _sides(points[sample], axes), boxiness > _BOXY
    if _is_small(sides):
        return "scene" if is_boxy and closure < OPEN else "object"
    if closure > _SHUT and boxiness < _ROUND:
        return "object"
    if is_boxy and furniture > _FURNISHED and _LEAST_ROOM[0] < sides[0] < _TALLEST_ROOM:
        return "room"
    return "scene" if closure < _SHUT else None


def upward(points: Points) -> Array:
    """+z, or the way to the camera if the cloud lies ahead of one."""
    return np.array([0.0, 0.0, -1.0 if is_ahead(some_of(points, _SAMPLES)) else 1.0])


def is_ahead(points: Points) -> bool:
    """Whether they lie along +z as before a camera, and not as things on a level table do."""
    if unit(points)[:, 2].mean() < NARROW:
        return False
    lowest, low, top = np.quantile(points[:, 2], [0.02, 0.4, 0.99])
    if low - lowest >= 0.1 * (top - lowest):
        return True
    is_raised = points[:, 2] > lowest + 0.2 * (top - lowest)
    return bool((points[is_raised, :2].std(0) > points[~is_raised, :2].std(0)).any())


def fits_no_room(points: Points) -> bool:
    return _is_small(sides_of(points))


def sides_of(points: Points) -> Array:
    """The extents along the cloud's principal axes, least first."""
    some = some_of(points, _SAMPLES)
    return _sides(some, principal_axes(some[None])[1][0].T)


def _is_small(sides: Array) -> bool:
    """Whether nobody could stand within it."""
    return bool((sides[1:] < _LEAST_ROOM[1:]).any())


def _sides(points: Points, axes: Array) -> Array:
    """The extents along three `axes`, least first."""
    return np.sort(np.ptp(np.quantile(points @ axes.T, [0.005, 0.995], axis=0), axis=0))


def _main_axes(normals: Array) -> tuple[Array, float]:
    """Three axes at right angles that many normals lie along, and the share that do."""
    tried = some_of(normals, 200)
    first = _commonest(tried, normals)
    second = _commonest(unit(np.cross(first, np.vstack([tried, np.eye(3)]))), normals)
    axes = np.array([first, second, np.cross(first, second)])
    return axes, float(np.mean(np.abs(normals @ axes.T).max(1) > _ALIGNED))


def _commonest(tried: Array, normals: Array) -> Array:
    counts = (np.abs(tried @ normals.T) > _ALIGNED).sum(1) + np.linalg.norm(tried, axis=1)
    return tried[counts.argmax()]
