"""A light, watertight mesh round the whole shape, for a motion planner to keep out of."""

from itertools import product

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.marching_cubes import contour
from vfc_gpis_ros.geometry.mesh_distance import MeshDistance
from vfc_gpis_ros.geometry.meshes import Mesh
from vfc_gpis_ros.geometry.planes import heights
from vfc_gpis_ros.gpis.completion.lattice import Lattice

_MOST_NODES = 200_000
_OVERSHOOT = 1.03  # of the step that should just do, so that few rounds are needed
_CLEARANCE = 0.1  # in steps, round a point that is taken in


def grown(
    mesh: Mesh,
    normals: Array,
    distance_to: MeshDistance,
    sigmas: float,
    barriers: Array,
    step: float,
    most_triangles: int,
) -> tuple[Points, Array]:
    """Vertices and triangles that lie `sigmas` outside the mesh, but not past a barrier.

    `step` is that of the lattice which drew the mesh.
    """
    margins = sigmas * np.sqrt(mesh.variance)
    pushed = np.vstack([mesh.vertices, mesh.vertices + margins[:, None] * normals])
    box = np.array([pushed.min(0), pushed.max(0)])
    step *= max(np.sqrt(len(mesh.triangles) / most_triangles), 1)
    while True:
        lattice = Lattice.over(box, step, _MOST_NODES)
        distance, _, variance = distance_to(lattice.nodes())
        field = (distance - sigmas * np.sqrt(variance)).reshape(lattice.shape)
        _take_in(field, lattice, pushed)
        vertices, triangles = contour(np.pad(field, 1, constant_values=lattice.step))
        if len(triangles) <= most_triangles:
            break
        step = lattice.step * _OVERSHOOT * np.sqrt(len(triangles) / most_triangles)
    vertices = lattice.origin + lattice.step * (vertices - 1)
    for plane in barriers:
        floor = min(heights(mesh.vertices, plane).min(), 0)
        vertices -= np.minimum(heights(vertices, plane) - floor, 0)[:, None] * plane[:3]
    return vertices, triangles


def _take_in(field: Array, lattice: Lattice, points: Points) -> None:
    """Lower the field round each point that it leaves out, as it does corners and thin walls."""
    excess = lattice.interpolated(field, points)
    cubes = ((points[excess > 0] - lattice.origin) / lattice.step).astype(int)
    drop = np.zeros_like(field)
    needed = excess[excess > 0] + _CLEARANCE * lattice.step
    for corner in product((0, 1), repeat=3):
        np.maximum.at(drop, tuple((cubes + corner).T), needed)
    field -= drop
