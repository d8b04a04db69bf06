"""Each block's patch of the mesh. It depends only on the surfels round the block."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.map.blending import blend, empty_nodes, place_of
from vfc_gpis_ros.gpis.map.cubes import EDGES, MOST_TRIANGLES, Cubes, empty_cubes, triangulate
from vfc_gpis_ros.gpis.map.grid import NONE, Grid, key_of
from vfc_gpis_ros.gpis.map.nearby import empty_nearby, gather_surfels
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, plus, row, set_vector, unsigned

VERTEX = np.dtype(
    [
        ("position", np.float32, (3,)),  # relative to the block's corner
        ("variance", np.float32),
        ("key", np.int64),  # of its edge and direction, where blocks share it; else NONE
    ]
)
_USUAL_VERTICES, _USUAL_TRIANGLES = 24, 32


class Patches(NamedTuple):
    blocks: Array
    sizes: Array  # (blocks, 2): each patch's number of vertices and of triangles
    vertices: Array
    triangles: Array  # (T, 3) int16, numbered within the patch


@kernel
def march(grid: Grid, blocks: Array, counts: Array, edges: Array) -> Patches:
    """The patches of the first of `blocks`: as many as the room guessed for them holds."""
    nearby, nodes, cubes = empty_nearby(), empty_nodes(), empty_cubes(counts, edges)
    vertices = np.empty(_USUAL_VERTICES * len(blocks) + EDGES, VERTEX)
    triangles = np.empty((_USUAL_TRIANGLES * len(blocks) + MOST_TRIANGLES, 3), np.int16)
    sizes, numbers = np.zeros((len(blocks), 2), np.int32), np.empty(EDGES, np.int16)
    done = v = t = 0
    for block in blocks:
        if v + EDGES > len(vertices) or t + MOST_TRIANGLES > len(triangles):
            break
        count = gather_surfels(grid, block, nearby)
        if count:
            made = triangulate(nodes, blend(nearby, count, nodes), cubes, triangles[t:])
            corner = row(grid.corners, block)
            used = _number(cubes, corner, numbers, triangles[t : t + made], vertices[v:])
            sizes[done, 0], sizes[done, 1] = used, made
            v, t = v + used, t + made
        done += 1
    return Patches(blocks[:done], sizes[:done], vertices[:v], triangles[:t])


@inline
def _number(cubes: Cubes, corner: Vector, numbers: Array, triangles: Array, vertices: Array) -> int:
    """Turn the triangles' edge numbers into those of vertices, and count the vertices."""
    used = 0
    for edge in range(EDGES):
        numbers[edge] = NONE
    for triangle in range(len(triangles)):
        for end in range(3):
            edge = unsigned(triangles[triangle, end])
            if numbers[edge] == NONE:
                vertex, numbers[edge] = vertices[used], used
                set_vector(vertex.position, row(cubes.positions, edge))
                vertex.variance, vertex.key = cubes.variance[edge], _shared_key(corner, edge)
                used += 1
            triangles[triangle, end] = numbers[edge]
    return used


@inline
def _shared_key(corner: Vector, edge: int) -> int:
    (x, y, z), axis = place_of(edge // 6), edge % 6 >> 1
    on_face = (axis != 0) & (x & 3 == 0) | (axis != 1) & (y & 3 == 0) | (axis != 2) & (z & 3 == 0)
    return key_of(plus(corner, (x, y, z))) << 3 | edge % 6 if on_face else NONE
