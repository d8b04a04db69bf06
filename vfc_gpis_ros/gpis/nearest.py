"""The nearest point of a mesh, from a tree of boxes with sixteen children each."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.compiled import in_parallel, inline, kernel, shares_of
from vfc_gpis_ros.gpis.mesh import Mesh
from vfc_gpis_ros.gpis.vectors import (
    Vector,
    along,
    cross,
    dot,
    minus,
    plus,
    row,
    set_row,
    single,
    singles,
    times,
    unit,
)
from vfc_gpis_ros.lanes import (
    WIDTH,
    Lanes,
    first,
    greater,
    lane_numbers,
    least,
    lesser,
    load,
    store,
    where,
)

POINTS_PER_THREAD = 2000
_DEPTH = 9


class _Tree(NamedTuple):
    """Float32, relative to `centre`. Node i of a level holds entries 16 i to 16 i + 15 below."""

    centre: Array
    starts: Array  # where each level begins among the nodes, from the one above the leaves up
    boxes: Array  # (nodes, 6, 16): the children's low and high corners
    leaves: Array  # (leaves, 9, 16): each triangle's first corner and the edges from it
    triangles: Array  # in the leaves' order
    normals: Array  # at the vertices
    variance: Array


class Nearest(NamedTuple):
    distance: Array  # negative behind the surface
    gradient: Array
    variance: Array  # of the nearest point


class MeshDistance:
    """Signed distances from a mesh with at least one triangle."""

    def __init__(self, mesh: Mesh) -> None:
        vertices = np.ascontiguousarray(mesh.vertices, np.float64)
        triangles = np.ascontiguousarray(mesh.triangles, np.int32)
        centre, codes = _z_order(vertices, triangles)
        codes.sort()
        self._tree = _built(vertices, triangles, np.array(mesh.variance, np.float64), centre, codes)

    def __call__(self, points: Points) -> Nearest:
        """`points` is finite, C-ordered float64."""
        found = Nearest(np.empty(len(points)), np.empty(points.shape), np.empty(len(points)))
        arrays = (shares_of(array, POINTS_PER_THREAD) for array in (points, *found))
        jobs = list(zip(*arrays, strict=True))
        in_parallel(lambda job: _search_all(self._tree, job[0], Nearest(*job[1:])), jobs)
        return found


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
) -> _Tree:
    leaves = np.empty((-(-len(triangles) // WIDTH), 9, WIDTH), single)
    starts, levels, count = np.zeros(_DEPTH + 1, np.int64), 0, len(leaves)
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
    return _Tree(centre, starts[:levels], boxes, leaves, ordered, normals, variance)


@inline
def _enclose(boxes: Array, starts: Array, child: int, low: Vector, high: Vector) -> None:
    for start in starts:
        node, lane = start + child // WIDTH, child % WIDTH
        if boxes[node, 0, lane] < np.inf:
            low, high = _stretched(low, high, _get(boxes, node, 0, lane))
            low, high = _stretched(low, high, _get(boxes, node, 3, lane))
        _set(boxes, node, 0, lane, low)
        _set(boxes, node, 3, lane, high)
        child //= WIDTH


@inline
def _get(array: Array, node: int, at: int, lane: int) -> Vector:
    return array[node, at, lane], array[node, at + 1, lane], array[node, at + 2, lane]


@inline
def _set(array: Array, node: int, at: int, lane: int, value: Vector) -> None:
    array[node, at, lane], array[node, at + 1, lane], array[node, at + 2, lane] = value


@inline
def _lanes(array: Array, node: int, at: int) -> Vector:
    return (
        load(array, (node, at, 0)),
        load(array, (node, at + 1, 0)),
        load(array, (node, at + 2, 0)),
    )


@kernel
def _search_all(tree: _Tree, points: Points, found: Nearest) -> None:
    waiting, path = np.empty((_DEPTH, WIDTH), single), np.empty(_DEPTH, np.int64)
    shares = np.empty((2, WIDTH), single)
    for index in range(len(points)):
        point = singles(minus(row(points, index), (tree.centre[0], tree.centre[1], tree.centre[2])))
        leaf = _nearest_leaf(tree, point, waiting, path)
        square, s, t = _to_triangles(tree.leaves, leaf, point)
        lane = first(square <= least(square)) % WIDTH
        store(shares, (0, 0), s)
        store(shares, (1, 0), t)
        s, t, (a, b, c) = shares[0, lane], shares[1, lane], row(tree.triangles, WIDTH * leaf + lane)
        one, two = _get(tree.leaves, leaf, 3, lane), _get(tree.leaves, leaf, 6, lane)
        away = along(along(minus(point, _get(tree.leaves, leaf, 0, lane)), one, -s), two, -t)
        rest = single(1) - s - t
        normal = along(
            along(times(row(tree.normals, a), rest), row(tree.normals, b), s),
            row(tree.normals, c),
            t,
        )
        length, sign = np.sqrt(dot(away, away)), single(-1 if dot(away, normal) < 0 else 1)
        # On the surface itself the offset is only rounding, and the normal takes over.
        gradient = along(
            times(away, sign), normal, single(0.01) * np.sqrt(dot(one, one) + dot(two, two))
        )
        found.distance[index] = sign * length
        set_row(found.gradient, index, unit(gradient))
        found.variance[index] = (
            rest * tree.variance[a] + s * tree.variance[b] + t * tree.variance[c]
        )


@inline
def _nearest_leaf(tree: _Tree, point: Vector, waiting: Array, path: Array) -> int:
    """Depth first, nearest box first, skipping each box that is no nearer than the best so far."""
    top = len(tree.starts) - 1
    level, best, best_leaf = top, single(np.inf), 0
    path[top] = 0
    store(waiting, (top, 0), _to_boxes(tree.boxes, tree.starts[top], point))
    while level <= top:
        squares = load(waiting, (level, 0))
        nearest = least(squares)
        if not nearest < best:
            level += 1
            continue
        taken = squares <= nearest
        lane = first(taken)
        store(waiting, (level, 0), where(taken & (lane_numbers() <= lane), np.inf, squares))
        child = WIDTH * path[level] + lane
        if level:
            level -= 1
            path[level] = child
            store(waiting, (level, 0), _to_boxes(tree.boxes, tree.starts[level] + child, point))
        else:
            square = least(_to_triangles(tree.leaves, child, point)[0])
            if square < best:
                best, best_leaf = square, child
    return best_leaf


@inline
def _to_boxes(boxes: Array, node: int, point: Vector) -> Lanes:
    below, above = minus(_lanes(boxes, node, 0), point), minus(point, _lanes(boxes, node, 3))
    x, y = greater(greater(below[0], above[0]), 0), greater(greater(below[1], above[1]), 0)
    z = greater(greater(below[2], above[2]), 0)
    return x * x + y * y + z * z


@inline
def _to_triangles(leaves: Array, leaf: int, point: Vector) -> tuple[Lanes, Lanes, Lanes]:
    """Squared distances, and s and t of each nearest point, corner + s one + t two."""
    offset, one, two = (
        minus(point, _lanes(leaves, leaf, 0)),
        _lanes(leaves, leaf, 3),
        _lanes(leaves, leaf, 6),
    )
    a, b, c, d, e = dot(one, one), dot(one, two), dot(two, two), dot(one, offset), dot(two, offset)
    scale = 1 / (a * c - b * b)
    s, t = (c * d - b * e) * scale, (a * e - b * d) * scale
    # Outside the triangle, the nearest point is on the edge that lowers the distance most.
    on_one, on_two = _clamped(d / a), _clamped(e / c)
    on_far = _clamped((e - d + a - b) / (a + c - 2 * b))
    gain_one, gain_two = on_one * (2 * d - on_one * a), on_two * (2 * e - on_two * c)
    rest = 1 - on_far
    gain_far = rest * (2 * d - rest * a - 2 * on_far * b) + on_far * (2 * e - on_far * c)
    is_one, is_far = gain_one > gain_two, gain_far > greater(gain_one, gain_two)
    inside = (s >= 0) & (t >= 0) & (s + t <= 1)
    s = where(inside, s, where(is_far, rest, where(is_one, on_one, 0)))
    t = where(inside, t, where(is_far, on_far, where(is_one, 0, on_two)))
    away = minus(offset, along(times(one, s), two, t))
    return dot(away, away), s, t


@inline
def _clamped(share: Lanes) -> Lanes:
    return lesser(greater(share, 0), 1)
