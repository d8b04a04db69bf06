"""Each block's patch of the mesh: marching cubes on its nodes, trimmed to what was observed."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline, kernel
from vfc_gpis_ros.gpis.blocks.field import NODES, Nodes, blend, empty_field, gather_surfels
from vfc_gpis_ros.gpis.blocks.grid import NONE, SIDE, Grid, key_of
from vfc_gpis_ros.gpis.tune import P
from vfc_gpis_ros.gpis.vectors import (
    along,
    column,
    dot,
    plus,
    row,
    set_vector,
    single,
    times,
    unit,
)

VERTEX = np.dtype(
    [
        ("position", np.float32, (3,)),  # relative to the block's corner
        ("variance", np.float32),
        ("key", np.int64),  # of its edge and direction, where blocks share it; else NONE
    ]
)
_EDGES = 6 * NODES  # three axes from each node, and the two ways a surface can face along them
_MOST_TRIANGLES = 2 * 8 * SIDE**3
_UNSET, _TRIMMED = -1, -2
_CORNERS = 0, 25, 5, 30, 1, 26, 6, 31  # a cube's nodes, from its lowest
_STEPS = 25, 5, 1


class Patches(NamedTuple):
    sizes: Array  # (blocks, 2): each patch's number of vertices and of triangles
    vertices: Array
    triangles: Array  # (T, 3) int16, numbered within the patch


class _Cube(NamedTuple):
    sides: Array  # (8,) the node side that each corner takes
    on_edge: Array  # (_EDGES,) the patch's vertex on each edge
    drafts: Array  # those vertices, before any is known to be used
    final: Array  # the numbers of those that are


@kernel
def march(grid: Grid, blocks: Array, counts: Array, edges: Array) -> Patches:
    """The patches of the first of `blocks`: as many as the room guessed for them holds."""
    nearby, nodes = empty_field()
    on_edge = np.empty((2, _EDGES), np.int16)
    cube = _Cube(np.empty(8, np.uint32), on_edge[0], np.empty(_EDGES, VERTEX), on_edge[1])
    vertices = np.empty(24 * len(blocks) + _EDGES, VERTEX)
    triangles = np.empty((32 * len(blocks) + _MOST_TRIANGLES, 3), np.int16)
    sizes, codes = np.zeros((len(blocks), 2), np.int32), np.empty(2 * NODES, np.int32)
    done = v = t = 0
    while (
        done < len(blocks) and v + _EDGES <= len(vertices) and t + _MOST_TRIANGLES <= len(triangles)
    ):
        count = gather_surfels(grid, blocks[done], nearby)
        if count:
            two_sided = blend(nearby, count, nodes)
            made = _triangulate(nodes, two_sided, cube, codes, counts, edges, triangles[t:])
            used = _number(
                cube, row(grid.corners, blocks[done]), triangles[t : t + made], vertices[v:]
            )
            sizes[done, 0], sizes[done, 1] = used, made
            v, t = v + used, t + made
        done += 1
    return Patches(sizes[:done], vertices[:v], triangles[:t])


@inline
def _triangulate(
    nodes: Nodes,
    two_sided: bool,
    cube: _Cube,
    codes: Array,
    counts: Array,
    edges: Array,
    out: Array,
) -> int:
    """Write triangles as edge numbers, and count them."""
    for edge in range(_EDGES):
        cube.on_edge[edge] = cube.final[edge] = _UNSET
    for side in range(2 * NODES):  # 1 inside, 0 outside; 256 for no value, which spoils any case
        known = nodes.weight[side] > 0 and (two_sided or side < NODES)
        codes[side] = np.int32(nodes.value[side] < 0) if known else 256
    made = 0
    for index in range(SIDE**3):
        low = np.uint32(25 * (index >> 4) + 5 * (index >> 2 & 3) + (index & 3))
        case = back = 0
        for corner in range(8):
            case |= codes[np.uint32(low + _CORNERS[corner])] << corner
        if case > 255:
            continue
        if two_sided:
            for corner in range(8):
                back += codes[np.uint32(NODES + low + _CORNERS[corner])] < 256
        if back == 0 and not 0 < case < 255:
            continue
        for face in range(1 + (back > 0)):
            if back:
                case = _choose_sides(nodes, codes, low, 1 - 2 * face, cube.sides)
            else:
                for corner in range(8):
                    cube.sides[corner] = low + _CORNERS[corner]
            for triangle in range(counts[case]):
                kept = True
                for end in range(3):
                    edge = _vertex_on(nodes, cube, np.uint32(edges[case, triangle, end]))
                    out[made, end] = edge
                    kept &= cube.on_edge[edge] != _TRIMMED
                made += kept
    return made


@inline
def _choose_sides(nodes: Nodes, codes: Array, low: int, way: int, sides: Array) -> int:
    """The case of one face of a thin wall: that nearest to the cube, or with `way` -1 the other."""
    nearest = low
    for corner in range(8):
        if nodes.weight[low + _CORNERS[corner]] > nodes.weight[nearest]:
            nearest = np.uint32(low + _CORNERS[corner])
    facing, case = times(unit(column(nodes.normals, nearest)), single(way)), 0
    for corner in range(8):
        side = np.int64(low + _CORNERS[corner])
        front = dot(column(nodes.normals, side), facing)
        back = dot(column(nodes.normals, side + NODES), facing)
        if front < 0 and codes[side + NODES] < 256 and back > 0:
            side += NODES
        elif front < (P[31] if way > 0 else P[32]):
            return 0
        sides[corner] = side
        case |= codes[side] << corner
    return case


@inline
def _vertex_on(nodes: Nodes, cube: _Cube, cube_edge: int) -> int:
    """Draft the vertex on one of the cube's edges, and return the edge's number in the block."""
    corner, axis = cube_edge // np.uint32(3), cube_edge % np.uint32(3)
    a, b = cube.sides[corner], cube.sides[np.uint32(corner | 1 << axis)]
    node = np.uint32(a & (NODES - 1))
    edge = np.uint32(6 * node + 2 * axis + (nodes.value[a] < 0))
    if cube.on_edge[edge] != _UNSET:
        return edge
    near, far = abs(nodes.value[a]) + single(1e-4), abs(nodes.value[b]) + single(1e-4)
    share = near / (near + far)
    rest, step = single(1) - share, (single(axis == 0), single(axis == 1), single(axis == 2))
    normal = unit(along(times(column(nodes.normals, a), rest), column(nodes.normals, b), share))
    # From the vertex to the middle of the surfels round it: nearly zero, but for the surface's rim.
    inward = along(times(column(nodes.centres, a), rest), column(nodes.centres, b), share)
    inward = along(inward, normal, -dot(inward, normal))
    overhang = np.sqrt(dot(inward, inward))
    cube.on_edge[edge] = _TRIMMED if overhang > P[17] else 0
    pull = single(1) - P[16] / max(overhang, P[16])
    draft = cube.drafts[edge]
    set_vector(draft.position, along(along(column(nodes.places, node), step, share), inward, pull))
    draft.variance = (rest * nodes.variance[a] + share * nodes.variance[b]) * (
        single(1) + P[33] * overhang * overhang
    ) + P[34] * (
        single(1) - min(dot(column(nodes.normals, a), column(nodes.normals, b)), single(1))
    ) ** 2
    return edge


@inline
def _number(cube: _Cube, corner: tuple[int, int, int], triangles: Array, vertices: Array) -> int:
    """Turn the triangles' edge numbers into those of vertices, and count the vertices."""
    used = 0
    for triangle in range(len(triangles)):
        for end in range(3):
            edge = np.uint32(triangles[triangle, end])
            if cube.final[edge] == _UNSET:
                node, axis = edge // 6, edge % 6 >> 1
                x, y, z = node // 25, node // 5 % 5, node % 5
                shared = (
                    (axis != 0 and x & 3 == 0)
                    or (axis != 1 and y & 3 == 0)
                    or (axis != 2 and z & 3 == 0)
                )
                vertices[used] = cube.drafts[edge]
                key = key_of(plus(corner, (x, y, z))) << 3 | edge % 6
                vertices[used].key, cube.final[edge] = key if shared else NONE, used
                used += 1
            triangles[triangle, end] = cube.final[edge]
    return used
