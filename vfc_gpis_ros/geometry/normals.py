"""Arrays of directions, and the axes of a neighbourhood."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points


class Surfels(NamedTuple):
    points: Points
    normals: Array  # (N, 3), outward
    variance: Array  # (N,) along the normal


def unit(vectors: Array) -> Array:
    """(N, 3) vectors at length one. Zero stays zero."""
    return vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-30)[:, None]


def dot(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)


def principal_axes(offsets: Array) -> tuple[Array, Array]:
    """Each neighbourhood's root sums of squares along its axes, least first, and those axes."""
    centred = offsets - offsets.mean(1, keepdims=True)
    squares, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
    return np.sqrt(np.maximum(squares, 1e-300)), axes
