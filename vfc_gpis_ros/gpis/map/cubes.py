"""Marching cubes on one block's nodes, with two faces in a cube, trimmed to what was observed."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.map.blending import NODES, OPPOSED, Nodes
from vfc_gpis_ros.gpis.map.grid import SIDE
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import (
    Vector,
    along,
    column,
    dot,
    row,
    set_row,
    single,
    times,
    unit,
    unsigned,
)

EDGES = 6 * NODES  # three axes from each node, and the two ways a surface can face along them
MOST_TRIANGLES = 2 * 8 * SIDE**3
# A vertex is drawn in to the first distance from the middle of its surfels, or dropped past the
# second. Only at the surface's rim is that distance large.
RIM, MOST_OVERHANG = 0.27, 1.3
# Two nodes that follow different surfels can differ in sign with no surface between them. Such a
# vertex lies off its surfels, or f changes by far more than a cell along its edge.
MOST_HEIGHT, MOST_RISE = 0.65, 1.35
CREASE_VARIANCE = 0.15  # of a vertex between two nodes whose normals are at right angles
_BACK_COSINE = 0.2
_CORNERS = 0, 25, 5, 30, 1, 26, 6, 31  # a cube's nodes, from its lowest
_UNKNOWN = 256  # as a corner's bit, it spoils any case
_UNSET, _CROSSED, _TRIMMED = 0, 1, 2


class Cubes(NamedTuple):
    counts: Array  # the case table
    edges: Array
    inside: Array  # for each node side: 1, 0 or _UNKNOWN
    sides: Array  # (8,) the node side that each corner of the cube in hand takes
    ends: Array  # (EDGES, 2) the node sides at the ends of each crossed edge
    crossed: Array  # those edges, each once
    states: Array  # (EDGES,)
    positions: Array  # (EDGES, 3) of the vertex on each edge
    variance: Array


@step
def empty_cubes(counts: Array, edges: Array) -> Cubes:
    inside, sides = np.empty(2 * NODES, np.int32), np.empty(8, np.uint32)
    ends, crossed = np.empty((EDGES, 2), np.uint8), np.empty(EDGES + 1, np.uint32)
    vertices = np.empty(EDGES, np.uint8), np.empty((EDGES, 3), single), np.empty(EDGES, single)
    return Cubes(counts, edges, inside, sides, ends, crossed, *vertices)


@inline
def triangulate(nodes: Nodes, two_sided: bool, cubes: Cubes, triangles: Array) -> int:
    """Write triangles as edge numbers, and count them."""
    made, crossed = _join_edges(nodes, two_sided, cubes, triangles)
    for index in range(crossed):
        _place_vertex(nodes, cubes, cubes.crossed[index])
    kept = 0
    for index in range(made):
        a, b, c = row(triangles, index)
        set_row(triangles, unsigned(kept), (a, b, c))
        states = cubes.states[unsigned(a)] | cubes.states[unsigned(b)] | cubes.states[unsigned(c)]
        kept += states < _TRIMMED
    return kept


@inline
def _join_edges(nodes: Nodes, two_sided: bool, cubes: Cubes, triangles: Array) -> tuple[int, int]:
    """How many triangles there are before trimming, and how many edges they cross."""
    for edge in range(EDGES):
        cubes.states[edge] = _UNSET
    for side in range(2 * NODES):
        cubes.inside[side] = np.int32(nodes.value[side] < 0) if nodes.weight[side] > 0 else _UNKNOWN
    made = crossed = 0
    for index in range(SIDE**3):
        low = 25 * (index >> 4) + 5 * (index >> 2 & 3) + (index & 3)
        case, has_back = 0, False
        for corner in range(8):
            case |= cubes.inside[unsigned(low + _CORNERS[corner])] << corner
        for corner in range(8 if two_sided else 0):
            has_back |= cubes.inside[unsigned(NODES + low + _CORNERS[corner])] != _UNKNOWN
        if not (case < _UNKNOWN) & (has_back | (case > 0) & (case < 255)):
            continue
        for corner in range(8):
            cubes.sides[corner] = low + _CORNERS[corner]
        for face in range(1 + has_back):
            chosen = unsigned(_choose_sides(nodes, cubes, low, face) if has_back else case)
            for triangle in range(cubes.counts[chosen]):
                for end in range(3):
                    edge = _edge_in_block(cubes, unsigned(cubes.edges[chosen, triangle, end]))
                    triangles[unsigned(made), end] = cubes.crossed[unsigned(crossed)] = edge
                    crossed += cubes.states[edge] == _UNSET
                    cubes.states[edge] = _CROSSED
                made += 1
    return made, crossed


@inline
def _choose_sides(nodes: Nodes, cubes: Cubes, low: int, face: int) -> int:
    """The case of one face of a thin wall: 0 is that nearest to the cube, and 1 the other."""
    nearest = low
    for corner in range(8):
        if nodes.weight[low + _CORNERS[corner]] > nodes.weight[nearest]:
            nearest = low + _CORNERS[corner]
    facing, case = times(unit(column(nodes.normals, nearest)), single(1 - 2 * face)), 0
    for corner in range(8):
        side = low + _CORNERS[corner]
        front = dot(column(nodes.normals, side), facing)
        has_back = cubes.inside[side + NODES] != _UNKNOWN
        if front < 0 and has_back and dot(column(nodes.normals, side + NODES), facing) > 0:
            side += NODES
        elif front < (_BACK_COSINE if face else OPPOSED):
            return 0
        cubes.sides[corner] = side
        case |= cubes.inside[side] << corner
    return case


@inline
def _edge_in_block(cubes: Cubes, cube_edge: int) -> int:
    corner, axis = cube_edge // unsigned(3), cube_edge % unsigned(3)
    a, b = cubes.sides[corner], cubes.sides[unsigned(corner | 1 << axis)]
    edge = unsigned(6 * (a & (NODES - 1)) + 2 * axis + cubes.inside[a])
    cubes.ends[edge, 0], cubes.ends[edge, 1] = a, b
    return edge


@inline
def _place_vertex(nodes: Nodes, cubes: Cubes, edge: int) -> None:
    a, b = cubes.ends[edge, 0], cubes.ends[edge, 1]
    node, axis = unsigned(a & (NODES - 1)), edge % unsigned(6) >> 1
    near, far = abs(nodes.value[a]) + single(1e-4), abs(nodes.value[b]) + single(1e-4)
    share, step = near / (near + far), (single(axis == 0), single(axis == 1), single(axis == 2))
    normal = unit(_between(nodes.normals, a, b, share))
    inward = _between(nodes.centres, a, b, share)
    height = dot(inward, normal)
    inward = along(inward, normal, -height)
    overhang = np.sqrt(dot(inward, inward))
    pull = single(1) - single(RIM) / max(overhang, single(RIM))
    crossing = along(column(nodes.places, node), step, share)
    set_row(cubes.positions, edge, along(crossing, inward, pull))
    variance = nodes.variance[a] + share * (nodes.variance[b] - nodes.variance[a])
    crease = single(1) - dot(column(nodes.normals, a), column(nodes.normals, b))
    cubes.variance[edge] = variance * (1 + overhang**2) + single(CREASE_VARIANCE) * crease**2
    is_true = (overhang < MOST_OVERHANG) & (abs(height) < MOST_HEIGHT) & (near + far < MOST_RISE)
    cubes.states[edge] = _CROSSED if is_true else _TRIMMED


@inline
def _between(vectors: Array, a: int, b: int, share: float) -> Vector:
    return along(times(column(vectors, a), single(1) - share), column(vectors, b), share)
