"""Whether a cloud is one scan, and from where."""

from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.normals import dot, unit
from vfc_gpis_ros.geometry.orientation.density import Density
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


def find_viewpoint(
    points: Points, stated: Array | None, origin: Array, resolution: float
) -> Array | None:
    """The stated viewpoint if it sees all the points, or the one that their density points to.

    Where that is near the `origin` of their file's frame, it is the origin.
    """
    if stated is not None and sees_all(points - stated, resolution):
        return stated
    fitted = _fitted(_surveyed(points), resolution)
    is_near = any(_same_way(points, origin, each) for each in fitted)
    if is_near and sees_all(points - origin, resolution):
        return origin
    return fitted[0] if len(fitted) == 1 else None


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
    if best.misfit > _EXPLAINED * density.unevenness or not sees_all(rays, resolution):
        return []
    if density.unevenness < _VOXEL_UNEVENNESS and not _is_regular(rays):
        return []
    return [fit.viewpoint for fit in fits if _CLEARLY_BETTER * fit.misfit <= best.misfit]


def _surveyed(points: Points) -> Points:
    return without_repeats(some_of(points, _MOST_SURVEYED))


def _same_way(points: Points, one: Array, other: Array) -> bool:
    some = some_of(points, _SAMPLES)
    return bool(np.median(dot(unit(some - one), unit(some - other))) > _SAME_WAY)


def sees_all(rays: Array, resolution: float) -> bool:
    return _hidden_share(_surveyed(rays), resolution) < _MOST_HIDDEN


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
