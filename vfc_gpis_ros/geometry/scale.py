"""A cloud's size, noise and spacing, and the resolution that suits them."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.normals import principal_axes
from vfc_gpis_ros.geometry.resolution import choose_resolution
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.geometry.voxels import voxel_groups

FEWEST_POINTS = 100
_SAMPLES, _MOST_SURVEYED = 300, 300_000
CELLS_ACROSS = 250  # along the diagonal; finer is rarely more than noise
_PATCHES_ACROSS = 40
_HASH = 1.0, np.e, np.pi
_NEAREST = 10
_FLAT, _ROUND = 0.25, 0.5  # a neighbourhood's thickness over its width
_FEW, _VERY_FLAT, _FEW_QUARTILE_SIGMAS = 7, 0.13, 1.39  # the last is chi's, with 4 degrees
_QUARTILE_SIGMAS = 0.45  # a quarter of the differences of two normal errors are smaller


class Scale(NamedTuple):
    resolution: float
    noise: float  # one point's standard deviation along the normal


def diagonal(points: Points) -> float:
    """The size of a cloud, whatever its stray points."""
    low, high = np.quantile(some_of(points, 5000), [0.01, 0.99], axis=0)
    return float(np.linalg.norm(high - low))


def without_repeats(points: Points) -> Points:
    """A mesh that was exported face by face has each point several times."""
    return points[np.sort(np.unique(points @ _HASH, return_index=True)[1])]


def scale_of(points: Points) -> Scale | None:
    """None if the points lie flat in no size of neighbourhood, and so on no surface."""
    some = without_repeats(some_of(points, _MOST_SURVEYED))
    tree, sample = kd_tree(some), sample_by_area(some)
    tried = []
    for count in (count for count in (20, 60, 180, 540) if 4 * count <= len(some)):
        nearest = tree.query(sample, count)[1]
        offsets = some[nearest] - sample[:, None]
        extents, axes = principal_axes(offsets)
        thickness = np.median(extents[:, 0] / extents[:, 2])
        tried.append((thickness, _noise(offsets @ axes)))
        if thickness < _FLAT:
            break
    if not tried or min(tried)[0] > _ROUND:
        return None
    noise = min(min(tried)[1], _noise_of_few(offsets[:, :_FEW]))
    return Scale(choose_resolution(some - np.median(some, axis=0), noise=noise), noise)


def sample_by_area(points: Points) -> Points:
    """A sample by area, so that the dense, clean part near a sensor does not speak for all."""
    size = diagonal(points) / _PATCHES_ACROSS or 1.0
    counts = np.bincount(patch := voxel_groups(points, size)[1])
    weights = 1 / np.maximum(counts, 0.2 * len(points) / len(counts))[patch]  # strays stay light
    ends = np.cumsum(weights)
    return points[np.searchsorted(ends, ends[-1] * (np.arange(_SAMPLES) + 0.5) / _SAMPLES)]


def _noise_of_few(offsets: Array) -> float:
    """From planes through a few points, which miss a sparse cloud's detail. Infinite if dense."""
    extents = principal_axes(offsets)[0]
    if np.quantile(extents[:, 0] / extents[:, 2], 0.25) > _VERY_FLAT:
        return np.inf
    return float(np.quantile(extents[:, 0], 0.25) / _FEW_QUARTILE_SIGMAS)


def _noise(offsets: Array) -> float:
    """From the heights of each point's nearest neighbours over its plane, which is x = 0.

    The lowest quarter are of its own side, even where a thin wall's other side is as near.
    """
    across = np.hypot(offsets[..., 1], offsets[..., 2])
    nearest = np.argsort(across, axis=1)[:, 1:_NEAREST]
    heights = np.abs(np.take_along_axis(offsets[..., 0], nearest, axis=1))
    return float(np.quantile(heights, 0.25) / _QUARTILE_SIGMAS)
