"""Whether a cloud is one scan, and from where."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.normals import dot, unit
from vfc_gpis_ros.geometry.orientation.density import Density
from vfc_gpis_ros.geometry.orientation.enclosure import NARROW, fits_no_room, is_ahead
from vfc_gpis_ros.geometry.sampling import some_of, subsample
from vfc_gpis_ros.geometry.scale import FEWEST_POINTS, without_repeats

_MOST_SURVEYED, _SAMPLES = 150_000, 3000
_STEEP = 8.0  # depth over width, between two returns that no sensor saw as one surface
_MOST_HIDDEN = 0.1  # at edges, in a scan; a merged cloud hides a fifth of itself or more
_MOST_DISAGREEMENT = 0.01
_EXPLAINED, _CLEARLY_BETTER = 0.6, 0.7  # misfits, over the unevenness and over the other side's
_VOXEL_UNEVENNESS = 0.3  # a voxel filter leaves less, which may by chance fit a viewpoint
_REGULAR = 0.2  # the spread of the gaps between rays: 0.1 for a sensor's, 0.8 for random ones
_SAME_WAY = np.cos(np.radians(12))
_NEARLY_ALL = 0.92
_PART_OF_VIEW = 0.96  # the length of the mean ray; a whole frame of 60 degrees has 0.93
_HOLLOW = 0.15  # depth over radius
_LEVEL = 0.25  # a spinning lidar's mean ray rises less
_MOST_OF_SPHERE = 0.65  # and it leaves more than a third of all directions empty


class PlacedCloud(NamedTuple):
    name: str
    points: Points
    normals: Array | None  # a zero row is not known
    pose: Pose  # world_from_file
    viewpoint: Array | None  # as stated


def find_viewpoint(cloud: PlacedCloud, resolution: float, is_placed: bool) -> Array | None:
    """The first of these that could have seen all the points: the viewpoint that the file states,
    the one that its density points to, and its origin if the cloud lies as in a sensor's frame.

    `is_placed` says that the user gave its pose, and so takes its origin for a sensor.
    """
    points = without_repeats(some_of(cloud.points, _MOST_SURVEYED))
    origin = cloud.pose[:3, 3]
    if cloud.viewpoint is not None and _sees_all(points - cloud.viewpoint, resolution):
        return cloud.viewpoint
    origin_sees_all = _sees_all(points - origin, resolution)
    if fitted := _fitted(points, resolution):
        if origin_sees_all and any(_same_way(points, origin, each) for each in fitted):
            return origin
        if len(fitted) == 1:
            return fitted[0]
    rays, facing = (points - origin) @ cloud.pose[:3, :3], _facing(cloud, origin)
    if not origin_sees_all or facing < 0 or not _is_usual(rays):
        return None
    if not (is_placed or facing) and _is_lone_hollow(rays):
        raise InputError(
            f"{cloud.name} is a hollow seen from its origin, or a dome seen from the other side. "
            "Give --viewpoint 0 0 0 for the first, or --kind object for the second."
        )
    return origin


def hide_each_other(scans: Sequence[Points], resolution: float) -> bool:
    """Whether scans from the origin disagree, as those from different places do."""
    some = [some_of(scan, _MOST_SURVEYED // len(scans)) for scan in scans]
    alone = np.mean([_hidden_share(scan, resolution) for scan in some])
    return bool(_hidden_share(np.concatenate(some), resolution) > alone + _MOST_DISAGREEMENT)


def _fitted(points: Points, resolution: float) -> list[Array]:
    """No viewpoint, one, or one on each side where the density cannot tell them apart."""
    if len(points) < 10 * FEWEST_POINTS:
        return []
    density = Density(points)
    fits = density.fits()
    best = fits[0]
    rays = points - best.viewpoint
    if best.misfit > _EXPLAINED * density.unevenness or not _sees_all(rays, resolution):
        return []
    if density.unevenness < _VOXEL_UNEVENNESS and not _is_regular(rays):
        return []
    return [fit.viewpoint for fit in fits if _CLEARLY_BETTER * fit.misfit <= best.misfit]


def _is_usual(rays: Array) -> bool:
    """Whether the points lie ahead of a camera, or ahead of a lidar or round it."""
    some = some_of(rays, _SAMPLES)
    if is_ahead(some) or is_ahead(-some):
        return True
    if fits_no_room(some):
        return False
    forward, _, rise = unit(some).mean(0)
    probes = unit(np.random.default_rng(0).normal(size=(500, 3)))
    covered = (probes @ unit(some).T).max(1) > np.cos(np.radians(8))
    return bool(forward > NARROW or (rise < _LEVEL and covered.mean() < _MOST_OF_SPHERE))


def _facing(cloud: PlacedCloud, origin: Array) -> int:
    """1 if the cloud's normals face the origin, -1 if they face away, and 0 if they do not say."""
    if cloud.normals is None:
        return 0
    some = subsample(len(cloud.points), _SAMPLES)
    normals = unit(cloud.normals[some])
    if np.linalg.norm(normals.mean(0)) > _NEARLY_ALL:  # one face's may agree by chance
        return 0
    toward = np.sign(dot(normals, origin - cloud.points[some])).mean()
    return int(np.sign(toward)) if abs(toward) > _NEARLY_ALL else 0


def _is_lone_hollow(rays: Array) -> bool:
    """Whether the points fill little of a view, and their middle lies well behind their rim."""
    some = some_of(rays, _SAMPLES)
    ahead = unit(some).mean(0)
    if np.linalg.norm(ahead) < _PART_OF_VIEW:
        return False
    across = np.cross(some - some.mean(0), ahead)
    squares = dot(across, across)
    terms = np.column_stack([squares, across, np.ones(len(some))])
    bulge = np.linalg.lstsq(terms, some @ ahead, rcond=1e-9)[0][0]
    return bool(-bulge * np.sqrt(squares.mean()) > _HOLLOW)


def _same_way(points: Points, one: Array, other: Array) -> bool:
    some = some_of(points, _SAMPLES)
    return bool(np.median(dot(unit(some - one), unit(some - other))) > _SAME_WAY)


def _sees_all(rays: Array, resolution: float) -> bool:
    return _hidden_share(rays, resolution) < _MOST_HIDDEN


def _is_regular(rays: Array) -> bool:
    low, middle, high = np.quantile(_next_in_direction(rays)[0], [0.25, 0.5, 0.75])
    return bool(high - low < _REGULAR * middle)


def _hidden_share(rays: Array, resolution: float) -> float:
    """The share of the returns that lie well behind, or before, the next in direction."""
    if len(rays) < 2:
        return 0.0
    angles, (own, other) = _next_in_direction(rays)
    return float(np.mean(np.abs(own - other) > np.maximum(_STEEP * angles * own, 2 * resolution)))


def _next_in_direction(rays: Array) -> tuple[Array, Array]:
    """For some rays, the angle to the nearest other, and (2, N) the lengths of both."""
    directions = unit(rays)
    angles, nearest = kd_tree(directions).query(directions[subsample(len(rays), _SAMPLES)], 2)
    return angles[:, 1], np.linalg.norm(rays[nearest.T], axis=2)
