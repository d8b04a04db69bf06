"""A light, watertight mesh round the whole shape, for a motion planner to keep out of."""

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy.spatial import cKDTree

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.contour import contour
from vfc_gpis_ros.gpis.table import heights
from vfc_gpis_ros.gpis.whole.drawing import Drawing
from vfc_gpis_ros.gpis.whole.lattice import Lattice

_MOST_NODES = 200_000


def grown(
    shape: Drawing,
    margins: Array,
    is_inside: Callable[[Points], Array],
    barriers: Array,
    step: float,
    most_triangles: int,
) -> tuple[Points, Array]:
    """Vertices and triangles round the shape, with each vertex's margin, but not past a barrier.

    `step` is that of the lattice which drew the shape.
    """
    tree = cKDTree(shape.vertices, balanced_tree=False)
    pushed = np.vstack([shape.vertices, shape.vertices + margins[:, None] * shape.normals])
    box = np.array([pushed.min(0), pushed.max(0)])
    step *= max(np.sqrt(len(shape.triangles) / most_triangles), 1)
    while True:
        lattice = Lattice.over(box, step, _MOST_NODES)
        nodes, reach = lattice.nodes(), margins.max() + 2 * lattice.step
        distance, vertex = tree.query(nodes, eps=0.02, distance_upper_bound=reach)
        distance = np.where(is_inside(nodes), -1, 1) * np.minimum(distance, reach)
        field = (distance - np.r_[margins, 0][vertex]).reshape(lattice.shape)
        _take_in(field, lattice, pushed)
        vertices, triangles = contour(np.pad(field, 1, constant_values=lattice.step))
        if len(triangles) <= most_triangles:
            break
        step = lattice.step * 1.03 * np.sqrt(len(triangles) / most_triangles)
    vertices = lattice.origin + lattice.step * (vertices - 1)
    for plane in barriers:
        floor = min(heights(shape.vertices, plane).min(), 0)
        vertices -= np.minimum(heights(vertices, plane) - floor, 0)[:, None] * plane[:3]
    return vertices, triangles


def _take_in(field: Array, lattice: Lattice, points: Points) -> None:
    """Lower the field round each point that it leaves out, as it does corners and thin walls."""
    excess = lattice.interpolated(field, points)
    cubes = ((points[excess > 0] - lattice.origin) / lattice.step).astype(int)
    drop = np.zeros_like(field)
    for corner in product((0, 1), repeat=3):
        np.maximum.at(drop, tuple((cubes + corner).T), excess[excess > 0] + 0.1 * lattice.step)
    field -= drop
