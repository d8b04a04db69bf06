"""Marching cubes: the zero set of a sampled field, as a manifold mesh that winds outward."""

from functools import cache

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import inline, kernel

# A cube's corner has bit a set where it lies one step along axis a. An edge is named
# 3 * (its lower corner) + (its axis).
_MOST_TRIANGLES = 8
# Vertices keep this share of an edge from its ends, so that no two coincide.
_END_GAP = 0.01


def contour(field: Array) -> tuple[Points, Array]:
    """Vertices in grid steps and triangles round the negative part of an (X, Y, Z) field.

    The mesh is watertight if the field is positive on the grid's faces.
    """
    field = np.ascontiguousarray(field, np.float32)
    inside = (field < 0).view(np.uint8)
    for axis in range(3):
        along = np.moveaxis(inside, axis, 0)
        inside = np.moveaxis(along[:-1] + along[1:] * np.uint8(1 << (1 << axis)), 0, axis)
    cubes = np.flatnonzero(inside + np.uint8(1) > 1)  # neither all outside nor all inside
    cases, (counts, edges) = inside.ravel()[cubes], case_table()
    triangles = np.empty((counts[cases].sum(), 3), np.int32)
    vertices = np.empty((3 * len(triangles), 3))
    slots = np.empty((*field.shape, 3), np.int32)
    owners = np.empty(len(vertices), np.int64)
    count = _march(field, cubes, cases, counts, edges, slots.ravel(), owners, vertices, triangles)
    return vertices[:count].copy(), triangles


@cache
def case_table() -> tuple[Array, Array]:
    """For each set of inside corners, its number of triangles and the edges that they join."""
    counts, edges = np.zeros(256, np.int64), np.zeros((256, _MOST_TRIANGLES, 3), np.int64)
    for case in range(1, 255):
        following, triangles = _segments(case), []
        while following:
            loop = [min(following)]
            while (edge := following.pop(loop[-1])) != loop[0]:
                loop.append(edge)
            triangles += _fan(loop)
        counts[case] = len(triangles)
        edges[case, : len(triangles)] = triangles
    return counts, edges


@cache
def _faces() -> list[list[tuple[int, int]]]:
    """Each face's corners, anticlockwise from outside, with the edge that leaves each."""
    faces = []
    for axis in range(3):
        u, v = 1 << (axis + 1) % 3, 1 << (axis + 2) % 3
        for ring in ([0, v, u | v, u], [corner | 1 << axis for corner in (0, u, u | v, v)]):
            steps = zip(ring, ring[1:] + ring[:1], strict=True)
            faces.append([(a, 3 * min(a, b) + (a ^ b).bit_length() - 1) for a, b in steps])
    return faces


def _segments(case: int) -> dict[int, int]:
    """The surface's path over the cube's faces, from edge to edge.

    Each segment cuts off outside corners. Neighbouring cubes thus agree, and thin walls stay whole.
    """
    following = {}
    for face in _faces():
        inside = [case >> corner & 1 for corner, _ in face]
        cuts = [(face[k][1], inside[k]) for k in range(4) if inside[k] != inside[(k + 1) % 4]]
        for k, (edge, leaves) in enumerate(cuts):
            if not leaves:
                following[edge] = cuts[k - 1][0]
    return following


def _fan(loop: list[int]) -> list[tuple[int, int, int]]:
    """Triangles over a loop, with no diagonal in a face, where the next cube might lay its own."""
    faces = [{edge for _, edge in face} for face in _faces()]
    while any({loop[0], edge} <= face for edge in loop[2:-1] for face in faces):
        loop = loop[1:] + loop[:1]
    return [(loop[0], loop[k], loop[k + 1]) for k in range(1, len(loop) - 1)]


@inline
def _place(field: Array, x: int, y: int, z: int, axis: int, vertices: Array, index: int) -> None:
    near, far = field[x, y, z], field[x + (axis == 0), y + (axis == 1), z + (axis == 2)]
    vertices[index, 0], vertices[index, 1], vertices[index, 2] = x, y, z
    vertices[index, axis] += min(max(near / (near - far), _END_GAP), 1 - _END_GAP)


@kernel
def _march(
    field: Array,
    cubes: Array,
    cases: Array,
    counts: Array,
    edges: Array,
    slots: Array,
    owners: Array,
    vertices: Array,
    triangles: Array,
) -> int:
    """`slots` is never cleared: a grid edge's entry counts only if that vertex's owner agrees."""
    _, rows, columns = field.shape
    vertex_count = triangle_count = 0
    for index in range(len(cubes)):
        rest, cube_z = divmod(cubes[index], columns - 1)
        cube_x, cube_y = divmod(rest, rows - 1)
        for triangle in range(counts[cases[index]]):
            for side in range(3):
                corner, axis = divmod(edges[cases[index], triangle, side], 3)
                x, y, z = cube_x + (corner & 1), cube_y + (corner >> 1 & 1), cube_z + (corner >> 2)
                key = 3 * ((x * rows + y) * columns + z) + axis
                if not (0 <= slots[key] < vertex_count and owners[slots[key]] == key):
                    slots[key], owners[vertex_count] = vertex_count, key
                    _place(field, x, y, z, axis, vertices, vertex_count)
                    vertex_count += 1
                triangles[triangle_count, side] = slots[key]
            triangle_count += 1
    return vertex_count
