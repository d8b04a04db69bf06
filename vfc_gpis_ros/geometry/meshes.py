"""Triangle meshes with a variance at each vertex."""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.geometry.voxels import voxel_groups
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.vectors import along, cross, minus, row, set_row


class Mesh(NamedTuple):
    vertices: Points
    triangles: Array  # (T, 3) int32, wound outward
    variance: Array  # (V,) along the normal


def no_mesh() -> Mesh:
    return Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32), np.empty(0))


@kernel
def vertex_areas(vertices: Points, triangles: Array) -> Array:
    """The sum of the area vectors of each vertex's triangles, which lies along its normal."""
    areas = np.zeros(vertices.shape)
    for index in range(len(triangles)):
        a, b, c = row(triangles, index)
        first = row(vertices, a)
        area = cross(minus(row(vertices, b), first), minus(row(vertices, c), first))
        for vertex in (a, b, c):
            set_row(areas, vertex, along(row(areas, vertex), area, 0.5))
    return areas


def coarsened(vertices: Points, triangles: Array, limit: int) -> tuple[Array, Array]:
    """At most `limit` triangles, by keeping one vertex in each cell of a grid.

    Returns the indices of the vertices kept, and triangles that index into those.
    """
    kept = np.arange(len(vertices))
    if len(triangles) <= limit:
        return kept, triangles
    sample = vertices[some_of(triangles, 1000)]
    areas = np.linalg.norm(
        np.cross(sample[:, 1] - sample[:, 0], sample[:, 2] - sample[:, 0]), axis=1
    )
    size = max(math.sqrt(areas.mean() * len(triangles) / limit), 1e-9)  # two triangles to a cell
    while len(triangles) > limit:
        size *= 1.25
        first, merged = voxel_groups(vertices[kept] - vertices[0], size)
        kept, triangles = kept[first], merged_triangles(triangles, merged)
    return kept, triangles


def merged_triangles(triangles: Array, numbers: Array) -> Array:
    """With each vertex given its new number, and without those that then have no area."""
    triangles = numbers.take(triangles)
    a, b, c = triangles.T
    return triangles.compress((a != b) & (b != c) & (c != a), axis=0)
