"""The check on matches where they enter the package."""

import numpy as np
from numpy.typing import ArrayLike

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError

MAX_MATCHES = 10_000_000
LARGEST = 1e100  # a coordinate beyond this counts as infinite, since its square nearly is


def checked_pair(source: ArrayLike, target: ArrayLike) -> tuple[Array, Array]:
    """Both as contiguous (N, D) float64 arrays, copied only if they are not that yet."""
    start, end = np.asarray(source), np.asarray(target)
    if start.shape != end.shape or start.ndim != 2 or start.shape[1] not in (2, 3):
        raise InputError(
            f"source and target have shapes {start.shape} and {end.shape}; "
            "expected (N, 2) for both or (N, 3) for both, one row for each match."
        )
    if len(start) > MAX_MATCHES:
        raise InputError(
            f"{len(start):,} matches is above the limit of {MAX_MATCHES:,}. Fit a subset, "
            "and check the others against its predict()."
        )
    if start.dtype.kind not in "iuf" or end.dtype.kind not in "iuf":
        raise InputError(
            f"source and target hold {start.dtype} and {end.dtype}; expected real numbers."
        )
    return _plain(start), _plain(end)


def _plain(points: Array) -> Array:
    """A read-only or strided array is another type to numba, and would be compiled for anew."""
    return np.asarray(points, float) if points.flags.carray else np.array(points, float, order="C")


def finite(*point_sets: Array) -> Array:
    """(N,) bool: the rows that are finite in every set."""
    return (np.abs(np.hstack(point_sets)) < LARGEST).all(axis=1)
