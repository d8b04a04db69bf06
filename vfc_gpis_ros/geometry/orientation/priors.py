"""Where a cloud's size and its file's frame say that sensors are likely to have been."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.normals import principal_axes, unit
from vfc_gpis_ros.geometry.orientation.viewpoints import sees_all
from vfc_gpis_ros.geometry.planes import heights, largest_plane
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.geometry.support import rests_on

UNLIKELY, POSSIBLE, PLAUSIBLE, LIKELY, NEARLY_SURE = 0.02, 1.0, 8.0, 50.0, 1000.0  # prior weights
UP = np.array([0.0, 0.0, 1.0])
_SAMPLES = 3000
_SMALLEST_ROOM, _WIDEST_ROOM = (1.3, 1.9), 50.0  # metres
_FEW, _NARROWER = 0.02, 0.7  # shares of the points, and of a width
_LEVEL, _FLOOR = np.cos(np.radians([5, 20]))  # a fitted plane, and a single normal
_WIDEST_VIEW, _OBJECT_VIEW = np.radians(70), np.radians(20)  # from a camera's axis or lidar's plane
_RECTANGULAR = 0.9  # an outline's share of its bounding box; a disc has 0.79


class Priors(NamedTuple):
    outside: float
    above: float
    within: float


def sides_of(points: Points) -> Array:
    """The extents along the cloud's principal axes, least first."""
    some = some_of(points, _SAMPLES)
    turned = some @ principal_axes(some[None])[1][0]
    return np.sort(np.ptp(np.quantile(turned, [0.005, 0.995], axis=0), axis=0))


def fits_a_person(points: Points) -> bool:
    return bool((sides_of(points)[1:] > _SMALLEST_ROOM).all())


def ground_normal(points: Points, resolution: float) -> Array | None:
    """Up, if the cloud is terrain, or has a plane on which narrower things stand."""
    some = some_of(points, _SAMPLES)
    if sides_of(some)[1] > _WIDEST_ROOM:
        return UP
    plane = largest_plane(some, some.mean(0), resolution)
    if plane is None or plane[2] < -_LEVEL or not _bears_things(plane, some, resolution):
        return None
    return plane[:3]


def from_shape(
    points: Points, outward: Array, resolution: float, has_ground: bool, is_sealed: bool
) -> Priors:
    """A level base is a floor that was seen, or the rim where an object was cut from its table.

    `outward` has the normals as an object's. Of clouds that a person fits in, more are rooms than
    objects, but for sealed and rounded ones.
    """
    is_large = fits_a_person(points)
    is_low = points[:, 2] < np.quantile(points[:, 2], _FEW) + 2 * resolution
    has_base = not is_sealed and _spread(points[is_low], points, UP).min() > _NARROWER
    has_floor = has_base and np.median(np.abs(outward[is_low, 2])) > _FLOOR
    has_rim = has_base and not has_floor and unit(outward.mean(0)[None])[0, 2] > _FLOOR
    is_round = is_sealed and largest_plane(points, UP, resolution / 4) is None
    return Priors(
        outside=LIKELY if has_rim and not is_large else POSSIBLE,
        above=NEARLY_SURE if has_ground else LIKELY if has_floor else POSSIBLE,
        within=is_large * (LIKELY / 2 if has_floor else UNLIKELY if is_round else 2 * POSSIBLE),
    )


def _bears_things(plane: Array, points: Points, resolution: float) -> bool:
    is_on = np.abs(heights(points, plane)) < resolution
    things = points[~is_on]
    if len(things) < _FEW * len(points) or not rests_on(plane, things, resolution):
        return False
    return bool(_spread(things, points[is_on], plane[:3]).max() < _NARROWER)


def _spread(points: Points, others: Points, up: Array) -> Array:
    """The least and the most that the points spread across `up`, over what the others do."""
    across = np.linalg.svd(up[None])[2][1:].T
    own, other = (np.cov((each @ across).T) for each in (points, others))
    return np.sqrt(np.abs(np.linalg.eigvals(own @ np.linalg.pinv(other))))


def from_origin(rays: Points, resolution: float) -> float:
    """Nearly sure if the origin sees all the points, and they lie as in a sensor's own frame:
    they fill a rectangle of its view, or are a small thing on its axis that bulges toward it.
    """
    from scipy.spatial import ConvexHull

    if not sees_all(rays, resolution):
        return 0.0
    some = some_of(rays, _SAMPLES)
    x, y, z = unit(some).T
    off_axis = np.arccos(np.quantile(z * np.sign(z.mean()), 0.01))
    if off_axis < _OBJECT_VIEW and not fits_a_person(some):
        across = some[:, :2] - some[:, :2].mean(0)
        terms = np.column_stack([(across**2).sum(1), across, np.ones(len(some))])
        if np.linalg.lstsq(terms, np.abs(some[:, 2]), rcond=1e-9)[0][0] > 0:
            return NEARLY_SURE
    if off_axis < _WIDEST_VIEW:
        view = np.column_stack([x / z, y / z])
    elif np.abs(z).max() < np.sin(_WIDEST_VIEW) and fits_a_person(some):
        view = np.column_stack([np.arctan2(y, x), z])
    else:
        return 0.0
    is_framed = (
        ConvexHull(view, qhull_options="QJ").volume > _RECTANGULAR * np.ptp(view, axis=0).prod()
    )
    is_round_axis = view[:, 0].min() < 0 < view[:, 0].max()
    return NEARLY_SURE if is_framed and is_round_axis else PLAUSIBLE * is_round_axis
