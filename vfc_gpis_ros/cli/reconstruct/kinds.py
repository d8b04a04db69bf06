"""Telling a scan from a merged cloud, and an object from a room."""

from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.cli.reconstruct.scale import tree_of, without_repeats
from vfc_gpis_ros.gpis.neighbours import thinned, unit

_MOST_SURVEYED, _SAMPLES = 150_000, 3000
_STEEP = 8.0  # depth over width, between two returns that no sensor saw as one surface
_MOST_HIDDEN = 0.1  # at edges, in a scan; a merged cloud hides a fifth of itself or more
_MOST_DISAGREEMENT = 0.01
_MOST_OF_SPHERE = 0.65  # a lidar leaves more than a third of all directions empty
_NARROW = 0.7  # the length of the mean ray: 0.85 for a camera, 0.5 for a half sphere
_OBJECT_LENGTH, _OBJECT_WIDTH, _ROOM_HEIGHT = 2.2, 1.5, (1.8, 20.0)  # metres
_ALIGNED = np.cos(np.radians(15))
_ROUND, _BOXY = 0.27, 0.33  # shares of the normals along three axes; a ball has 0.1
_OPEN, _SHUT = 0.6, 0.9


def is_scan(points: Points, origin: Array, resolution: float) -> bool:
    """Whether a sensor at `origin` could have seen all the points."""
    rays = without_repeats(points[thinned(len(points), _MOST_SURVEYED)]) - origin
    if hidden_share(rays, resolution) > _MOST_HIDDEN:
        return False
    directions = unit(rays)
    if np.linalg.norm(directions.mean(0)) > _NARROW:
        return True
    # An object round its origin is all in sight from there too, but from within.
    some = rays[thinned(len(rays), _SAMPLES)]
    sides = _sides(some, np.linalg.svd(some - some.mean(0), full_matrices=False)[2])
    probes = unit(np.random.default_rng(0).normal(size=(500, 3)))
    covered = (probes @ unit(some).T).max(1) > np.cos(np.radians(8))
    return not _is_small(sides) and bool(covered.mean() < _MOST_OF_SPHERE)


def hide_each_other(scans: Sequence[Points], resolution: float) -> bool:
    """Whether scans from the origin disagree, as those from different places do."""
    some = [scan[thinned(len(scan), _MOST_SURVEYED // len(scans))] for scan in scans]
    alone = np.mean([hidden_share(scan, resolution) for scan in some])
    return bool(hidden_share(np.concatenate(some), resolution) > alone + _MOST_DISAGREEMENT)


def hidden_share(rays: Array, resolution: float) -> float:
    """The share of the returns that lie well behind, or before, the next in direction."""
    if len(rays) < 2:
        return 0.0
    ranges, directions = np.linalg.norm(rays, axis=1), unit(rays)
    sample = thinned(len(rays), _SAMPLES)
    angles, nearest = tree_of(directions).query(directions[sample], 2)
    depths = np.abs(np.diff(ranges[nearest], axis=1))[:, 0]
    least = np.maximum(_STEEP * angles[:, 1] * ranges[sample], 2 * resolution)
    return float(np.mean(depths > least))


def enclosure(points: Points, normals: Array, closure: float) -> str | None:
    """One of "object", "room" and an open "scene", or None. `closure` is 1 for a closed shell."""
    sample = thinned(len(points), _SAMPLES)
    axes, boxiness = _main_axes(normals[sample])
    sides, is_boxy = _sides(points[sample], axes), boxiness > _BOXY
    if _is_small(sides):
        return "scene" if is_boxy and closure < _OPEN else "object"
    if closure > _SHUT and boxiness < _ROUND:
        return "object"
    low, high = _ROOM_HEIGHT
    if is_boxy and (low if closure > _SHUT else low / 2) < sides[0] < high:
        return "room"
    return "scene" if closure < _OPEN else None


def upward(points: Points) -> Array:
    """+z, or the way to the camera if the cloud lies ahead of one, along z."""
    is_ahead = unit(points[thinned(len(points), _SAMPLES)])[:, 2].mean() > _NARROW
    return np.array([0.0, 0.0, -1.0 if is_ahead else 1.0])


def _is_small(sides: Array) -> bool:
    return bool(sides[2] < _OBJECT_LENGTH or sides[1] < _OBJECT_WIDTH)


def _sides(points: Points, axes: Array) -> Array:
    """The extents along three `axes`, least first."""
    return np.sort(np.ptp(np.quantile(points @ axes.T, [0.005, 0.995], axis=0), axis=0))


def _main_axes(normals: Array) -> tuple[Array, float]:
    """Three axes at right angles that many normals lie along, and the share that do."""
    tried = normals[thinned(len(normals), 200)]
    first = _commonest(tried, normals)
    second = _commonest(unit(np.cross(first, np.vstack([tried, np.eye(3)]))), normals)
    axes = np.array([first, second, np.cross(first, second)])
    return axes, float(np.mean(np.abs(normals @ axes.T).max(1) > _ALIGNED))


def _commonest(tried: Array, normals: Array) -> Array:
    counts = (np.abs(tried @ normals.T) > _ALIGNED).sum(1) + np.linalg.norm(tried, axis=1)
    return tried[counts.argmax()]
