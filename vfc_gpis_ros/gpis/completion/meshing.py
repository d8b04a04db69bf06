"""From the coarse field to a watertight mesh that keeps the observed detail."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.marching_cubes import contour
from vfc_gpis_ros.geometry.meshes import vertex_areas
from vfc_gpis_ros.geometry.normals import Surfels, dot, unit
from vfc_gpis_ros.gpis.completion.lattice import THINNEST, Lattice
from vfc_gpis_ros.gpis.completion.observations import Observations
from vfc_gpis_ros.jit.kernels import kernel

# In lattice steps: how far a sample sets the field, and the radius of the patch that it stands for.
_BAND, _PATCH = 2.5, 0.9
_MOST_BALLS = 20_000


class ShapeMesh(NamedTuple):
    vertices: Points
    triangles: Array
    normals: Array
    samples: Array  # (N,), the observed sample that each vertex lies on, or -1


def carve(field: Array, lattice: Lattice, data: Observations) -> None:
    """Make the field positive beyond the limits, and where a camera or a finger has been."""
    x, y, z = np.meshgrid(
        *(axis.astype(np.float32) for axis in lattice.axes()), indexing="ij", sparse=True
    )
    for plane in data.limits:
        if (lattice.box() * plane[:3]).min(0).sum() + plane[3] < lattice.step:
            a, b, c, d = (-plane).tolist()
            np.maximum(field, a * x + b * y + (c * z + d), out=field)
    values = field.ravel()
    inside = np.flatnonzero(values < 0)
    values[inside[data.is_free(lattice.nodes(inside))]] = lattice.step / 2
    centres, radii = data.swept.some(_MOST_BALLS)
    owners = lattice.nearest_within(centres, radii + lattice.step).ravel()
    near = np.flatnonzero(owners >= 0)
    depth = radii[owners[near]] - np.linalg.norm(
        lattice.nodes(near) - centres[owners[near]], axis=1
    )
    values[near] = np.maximum(values[near], depth)


def draw(field: Array, lattice: Lattice, surface: Surfels) -> ShapeMesh:
    """Lay the observed surface into the field, and mesh the parts that hold some of it."""
    owners = lattice.nearest_within(
        surface.points, np.full(len(surface.points), _BAND * lattice.step)
    )
    places = (surface.points - lattice.origin) / lattice.step
    normals = np.ascontiguousarray(surface.normals, float)
    _lay(field, owners, places, normals, lattice.step)
    for axis in range(3):
        np.moveaxis(field, axis, 0)[[0, -1]] = lattice.step
    vertices, triangles = contour(field)
    facing, samples = vertex_areas(vertices, triangles), np.full(len(vertices), -1)
    _settle(vertices, facing, field, owners, places, normals, samples)
    return _held_parts(
        ShapeMesh(lattice.origin + lattice.step * vertices, triangles, facing, samples)
    )


def _held_parts(drawn: ShapeMesh) -> ShapeMesh:
    """Without the blobs that no sample supports, and the bubbles that none was taken in."""
    vertices, triangles, normals, samples = drawn
    links = triangles[:, :2].ravel(), triangles[:, 1:].ravel()
    graph = coo_matrix((np.ones(len(links[0]), bool), links), (len(vertices),) * 2)
    part = connected_components(graph, directed=False)[1]
    observed = np.bincount(part, samples >= 0) / np.maximum(np.bincount(part), 1)
    is_bubble = np.bincount(part, dot(vertices, normals)) < 0
    held = observed > np.where(is_bubble, 0.5, 0)
    kept = (held if held.any() else ~is_bubble)[part]
    renumbered = (np.cumsum(kept, dtype=np.int32) - 1)[triangles[kept[triangles[:, 0]]]]
    return ShapeMesh(vertices[kept], renumbered, unit(normals[kept]), samples[kept])


@kernel
def _lay(field: Array, owners: Array, places: Points, normals: Array, step: float) -> None:
    """Each sample has a thin skin of matter behind it, and none just in front."""
    for x in range(field.shape[0]):
        for y in range(field.shape[1]):
            for z in range(field.shape[2]):
                owner = owners[x, y, z]
                if owner < 0:
                    continue
                dx, dy, dz = x - places[owner, 0], y - places[owner, 1], z - places[owner, 2]
                height = dx * normals[owner, 0] + dy * normals[owner, 1] + dz * normals[owner, 2]
                beside = np.sqrt(max(dx * dx + dy * dy + dz * dz - height * height, 0.0)) - _PATCH
                value = min(field[x, y, z] / step, max(height, -height - THINNEST, beside))
                if height > -1:
                    value = max(value, height if beside < 0 else min(height, -beside))
                field[x, y, z] = value * step


@kernel
def _settle(
    vertices: Points,
    facing: Array,
    field: Array,
    owners: Array,
    places: Points,
    normals: Array,
    samples: Array,
) -> None:
    """Move each vertex onto the sample that lies close by and faces its way, if there is one."""
    for index in range(len(vertices)):
        px, py, pz = vertices[index, 0], vertices[index, 1], vertices[index, 2]
        x, y, z = int(px), int(py), int(pz)
        if field[x, y, z] < 0:  # the edge's outer end is the one that knows this side of a wall
            x, y, z = x + (px > x), y + (py > y), z + (pz > z)
        owner = owners[x, y, z]
        if owner < 0:
            continue
        height = apart = agreement = length = 0.0
        for axis in range(3):
            offset = vertices[index, axis] - places[owner, axis]
            height += offset * normals[owner, axis]
            apart += offset * offset
            agreement += facing[index, axis] * normals[owner, axis]
            length += facing[index, axis] ** 2
        if abs(height) < 0.5 and apart < 2 and agreement > 0.5 * np.sqrt(length):
            samples[index] = owner
            for axis in range(3):
                vertices[index, axis] -= height * normals[owner, axis]
