"""A cloud's size, noise and spacing, and the resolution that suits them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.neighbours import thinned

FEWEST_POINTS = 100
_SAMPLES, _MOST_SURVEYED = 300, 300_000
CELLS_ACROSS = 250  # along the diagonal; finer is rarely more than noise
_PATCHES_ACROSS = 40
_HASH = 1.0, np.e, np.pi
_NEAREST, _SIGMAS_TO_CELL = 10, 3.5
_FLAT, _ROUND = 0.25, 0.5  # a neighbourhood's thickness over its width
_FEW, _VERY_FLAT, _FEW_QUARTILE_SIGMAS = 7, 0.13, 1.39  # the last is chi's, with 4 degrees
_QUARTILE_SIGMAS = 0.45  # a quarter of the differences of two normal errors are smaller


class Scale(NamedTuple):
    resolution: float
    noise: float  # one point's standard deviation along the normal


def diagonal(points: Points) -> float:
    """The size of a cloud, whatever its stray points."""
    low, high = np.quantile(points[thinned(len(points), 5000)], [0.01, 0.99], axis=0)
    return float(np.linalg.norm(high - low))


def without_repeats(points: Points) -> Points:
    """A mesh that was exported face by face has each point several times."""
    return points[np.sort(np.unique(points @ _HASH, return_index=True)[1])]


def tree_of(points: Points) -> cKDTree:
    return cKDTree(points, balanced_tree=False, compact_nodes=False)


def scale_of(points: Points) -> Scale | None:
    """None if the points lie flat in no size of neighbourhood, and so on no surface."""
    some = without_repeats(points[thinned(len(points), _MOST_SURVEYED)])
    tree, sample = tree_of(some), spread_over(some)
    tried = []
    for count in (count for count in (20, 60, 180, 540) if 4 * count <= len(some)):
        distances, nearest = tree.query(sample, count)
        offsets = some[nearest] - sample[:, None]
        spreads, axes = principal(offsets)
        thickness = np.median(spreads[:, 0] / spreads[:, 2])
        tried.append((thickness, _noise(offsets @ axes)))
        if thickness < _FLAT:
            break
    if not tried or min(tried)[0] > _ROUND:
        return None
    noise = min(min(tried)[1], _noise_of_few(offsets[:, :_FEW]))
    sizes = np.median(distances[:, _NEAREST - 1]), _SIGMAS_TO_CELL * noise
    return Scale(float(f"{max(*sizes, diagonal(some) / CELLS_ACROSS):.2g}"), noise)


def spread_over(points: Points) -> Points:
    """A sample by area, so that the dense, clean part near a sensor does not speak for all."""
    size = diagonal(points) / _PATCHES_ACROSS or 1.0
    keys = np.floor(points / size) @ _HASH
    _, patch, counts = np.unique(keys, return_inverse=True, return_counts=True)
    weights = 1 / np.maximum(counts, 0.2 * len(points) / len(counts))[patch]  # strays stay light
    ends = np.cumsum(weights)
    return points[np.searchsorted(ends, ends[-1] * (np.arange(_SAMPLES) + 0.5) / _SAMPLES)]


def principal(offsets: Array) -> tuple[Array, Array]:
    """Each neighbourhood's root sums of squares along its axes, least first, and those axes."""
    centred = offsets - offsets.mean(1, keepdims=True)
    squares, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
    return np.sqrt(np.maximum(squares, 1e-300)), axes


def _noise_of_few(offsets: Array) -> float:
    """From planes through a few points, which miss a sparse cloud's detail. Infinite if dense."""
    spreads = principal(offsets)[0]
    if np.quantile(spreads[:, 0] / spreads[:, 2], 0.25) > _VERY_FLAT:
        return np.inf
    return float(np.quantile(spreads[:, 0], 0.25) / _FEW_QUARTILE_SIGMAS)


def _noise(offsets: Array) -> float:
    """From the heights of each point's nearest neighbours over its plane, which is x = 0.

    The lowest quarter are of its own side, even where a thin wall's other side is as near.
    """
    across = np.hypot(offsets[..., 1], offsets[..., 2])
    nearest = np.argsort(across, axis=1)[:, 1:_NEAREST]
    heights = np.abs(np.take_along_axis(offsets[..., 0], nearest, axis=1))
    return float(np.quantile(heights, 0.25) / _QUARTILE_SIGMAS)
