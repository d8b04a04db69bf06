"""A mesh as a tree of boxes with sixteen children each, so that lanes test a node at once."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.meshes import Mesh
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.simd import WIDTH, load
from vfc_gpis_ros.jit.vectors import (
    Vector,
    cross,
    minus,
    plus,
    row,
    set_row,
    single,
    singles,
    times,
    unit,
)

DEPTH = 9


class Tree(NamedTuple):
    """Float32, relative to `centre`. Node i of a level holds entries 16 i to 16 i + 15 below."""

    centre: Array
    starts: Array  # where each level begins among the nodes, from the one above the leaves up
    boxes: Array  # (nodes, 6, 16): the children's low and high corners
    leaves: Array  # (leaves, 9, 16): each triangle's first corner and the edges from it
    triangles: Array  # in the leaves' order
    normals: Array  # at the vertices
    variance: Array


def tree_of(mesh: Mesh) -> Tree:
    vertices = np.ascontiguousarray(mesh.vertices, np.float64)
    triangles = np.ascontiguousarray(mesh.triangles, np.int32)
    centre, codes = _z_order(vertices, triangles)
    codes.sort()
    return _built(vertices, triangles, np.array(mesh.variance, np.float64), centre, codes)


@kernel
def _z_order(vertices: Points, triangles: Array) -> tuple[Array, Array]:
    """The mesh's centre, and codes that sort the triangles along a space-filling curve."""
    low = high = row(vertices, 0)
    for index in range(len(vertices)):
        low, high = _stretched(low, high, row(vertices, index))
    spare_bits = int(np.log2(len(triangles))) + 1
    scale = ((1 << min((63 - spare_bits) // 3, 16)) - 1) / (max(minus(high, low)) + 1e-30)
    codes = np.empty(len(triangles), np.int64)
    for index in range(len(triangles)):
        a, b, c = row(triangles, index)
        middle = times(plus(plus(row(vertices, a), row(vertices, b)), row(vertices, c)), 1 / 3)
        x, y, z = times(minus(middle, low), scale)
        codes[index] = (
            _spaced(int(x)) << 2 | _spaced(int(y)) << 1 | _spaced(int(z))
        ) << spare_bits | index
    return np.array(times(plus(low, high), 0.5)), codes


@inline
def _spaced(number: int) -> int:
    """Sixteen bits, each moved to three times its place."""
    number = (number | number << 16) & 0xFF0000FF
    number = (number | number << 8) & 0xF00F00F00F
    number = (number | number << 4) & 0xC30C30C30C3
    return (number | number << 2) & 0x249249249249


@inline
def _stretched(low: Vector, high: Vector, point: Vector) -> tuple[Vector, Vector]:
    x, y, z = point
    low = min(low[0], x), min(low[1], y), min(low[2], z)
    return low, (max(high[0], x), max(high[1], y), max(high[2], z))


@kernel
def _built(
    vertices: Points, triangles: Array, variance: Array, centre: Array, codes: Array
) -> Tree:
    leaves = np.empty((-(-len(triangles) // WIDTH), 9, WIDTH), single)
    starts, levels, count = np.zeros(DEPTH + 1, np.int64), 0, len(leaves)
    while levels == 0 or count > 1:
        count = -(-count // WIDTH)
        starts[levels + 1], levels = starts[levels] + count, levels + 1
    boxes = np.full((starts[levels], 6, WIDTH), single(np.inf))  # no point is near such a box
    ordered, normals = (
        np.empty((WIDTH * len(leaves), 3), np.int32),
        np.zeros(vertices.shape, single),
    )
    middle, mask = (centre[0], centre[1], centre[2]), (2 << int(np.log2(len(triangles)))) - 1
    for index in range(len(ordered)):
        ends = row(triangles, codes[min(index, len(codes) - 1)] & mask)
        set_row(ordered, index, ends)
        a, b = (
            singles(minus(row(vertices, ends[0]), middle)),
            singles(minus(row(vertices, ends[1]), middle)),
        )
        c, leaf = singles(minus(row(vertices, ends[2]), middle)), index // WIDTH
        _set(leaves, leaf, 0, index % WIDTH, a)
        _set(leaves, leaf, 3, index % WIDTH, minus(b, a))
        _set(leaves, leaf, 6, index % WIDTH, minus(c, a))
        for end in ends:
            area = times(cross(minus(b, a), minus(c, a)), single(index < len(codes)))
            set_row(normals, end, plus(row(normals, end), area))
        if index % WIDTH == 0:
            low = high = a
        for corner in a, b, c:
            low, high = _stretched(low, high, corner)
        if index % WIDTH == WIDTH - 1:
            _enclose(boxes, starts[:levels], leaf, low, high)
    for index in range(len(normals)):
        set_row(normals, index, unit(times(row(normals, index), single(1e8))))
    return Tree(centre, starts[:levels], boxes, leaves, ordered, normals, variance)


@inline
def _enclose(boxes: Array, starts: Array, child: int, low: Vector, high: Vector) -> None:
    for start in starts:
        node, lane = start + child // WIDTH, child % WIDTH
        if boxes[node, 0, lane] < np.inf:
            low, high = _stretched(low, high, vector_at(boxes, node, 0, lane))
            low, high = _stretched(low, high, vector_at(boxes, node, 3, lane))
        _set(boxes, node, 0, lane, low)
        _set(boxes, node, 3, lane, high)
        child //= WIDTH


@inline
def vector_at(array: Array, node: int, at: int, lane: int) -> Vector:
    return array[node, at, lane], array[node, at + 1, lane], array[node, at + 2, lane]


@inline
def _set(array: Array, node: int, at: int, lane: int, value: Vector) -> None:
    array[node, at, lane], array[node, at + 1, lane], array[node, at + 2, lane] = value


@inline
def vectors_at(array: Array, node: int, at: int) -> Vector:
    return (
        load(array, (node, at, 0)),
        load(array, (node, at + 1, 0)),
        load(array, (node, at + 2, 0)),
    )
