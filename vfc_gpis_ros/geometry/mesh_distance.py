"""The nearest point of a mesh, and the signed distance to it."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.bvh import DEPTH, Tree, tree_of, vector_at, vectors_at
from vfc_gpis_ros.geometry.meshes import Mesh
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.simd import (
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
from vfc_gpis_ros.jit.threads import in_parallel, shares_of
from vfc_gpis_ros.jit.vectors import (
    Vector,
    along,
    cross,
    dot,
    minus,
    row,
    set_row,
    single,
    singles,
    times,
    unit,
)

POINTS_PER_THREAD = 2000
OVER_FACE, WELL_BEHIND = 0.99, 0.7  # cosines


class Nearest(NamedTuple):
    distance: Array  # negative behind the surface
    gradient: Array
    variance: Array  # of the nearest point


class MeshDistance:
    """Signed distances from a mesh with at least one triangle."""

    def __init__(self, mesh: Mesh, watertight: bool = False) -> None:
        self._tree, self._behind = tree_of(mesh), 0.0 if watertight else WELL_BEHIND

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self._tree)

    def __call__(self, points: Points) -> Nearest:
        """`points` is finite, C-ordered float64."""
        found = nothing_near(len(points))
        shares = shares_of(np.arange(len(points)), POINTS_PER_THREAD)
        in_parallel(lambda some: self.improve(found, points, some), shares)
        return found

    def improve(self, found: Nearest, points: Points, chosen: Array) -> None:
        """Replace what was found for the chosen points, where this mesh is nearer."""
        _search_all(self._tree, self._behind, points, chosen, found)


def nothing_near(count: int) -> Nearest:
    return Nearest(np.full(count, np.inf), np.zeros((count, 3)), np.zeros(count))


@kernel
def _search_all(tree: Tree, behind: float, points: Points, chosen: Array, found: Nearest) -> None:
    waiting, path = np.empty((DEPTH, WIDTH), single), np.empty(DEPTH, np.int64)
    shares = np.empty((2, WIDTH), single)
    for index in chosen:
        point = singles(minus(row(points, index), (tree.centre[0], tree.centre[1], tree.centre[2])))
        leaf = _nearest_leaf(tree, point, single(found.distance[index] ** 2), waiting, path)
        if leaf < 0:
            continue
        square, s, t = _to_triangles(tree.leaves, leaf, point)
        lane = first(square <= least(square)) % WIDTH
        store(shares, (0, 0), s)
        store(shares, (1, 0), t)
        s, t, (a, b, c) = shares[0, lane], shares[1, lane], row(tree.triangles, WIDTH * leaf + lane)
        one, two = vector_at(tree.leaves, leaf, 3, lane), vector_at(tree.leaves, leaf, 6, lane)
        away = along(along(minus(point, vector_at(tree.leaves, leaf, 0, lane)), one, -s), two, -t)
        rest = single(1) - s - t
        normal = along(
            along(times(row(tree.normals, a), rest), row(tree.normals, b), s),
            row(tree.normals, c),
            t,
        )
        length = np.sqrt(dot(away, away))
        is_behind = _is_behind(unit(away), unit(cross(one, two)), unit(normal), behind)
        sign = single(-1 if is_behind else 1)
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
def _is_behind(direction: Vector, face: Vector, normal: Vector, cosine: float) -> bool:
    """Over a triangle, its own side decides. Past an edge, which may be an open mesh's rim, a
    point must lie well behind: one beside a thin or open thing is not inside it."""
    if abs(dot(direction, face)) > OVER_FACE:
        return bool(dot(direction, face) < 0)
    return bool(dot(direction, normal) < -cosine)


@inline
def _nearest_leaf(tree: Tree, point: Vector, best: float, waiting: Array, path: Array) -> int:
    """Depth first, nearest box first, skipping each box that is no nearer than the best so far."""
    top = len(tree.starts) - 1
    level, best_leaf = top, -1
    path[top] = 0
    store(waiting, (top, 0), to_boxes(tree.boxes, tree.starts[top], point))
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
            store(waiting, (level, 0), to_boxes(tree.boxes, tree.starts[level] + child, point))
        else:
            square = least(_to_triangles(tree.leaves, child, point)[0])
            if square < best:
                best, best_leaf = square, child
    return best_leaf


@inline
def to_boxes(boxes: Array, node: int, point: Vector) -> Lanes:
    below, above = (
        minus(vectors_at(boxes, node, 0), point),
        minus(point, vectors_at(boxes, node, 3)),
    )
    x, y = greater(greater(below[0], above[0]), 0), greater(greater(below[1], above[1]), 0)
    z = greater(greater(below[2], above[2]), 0)
    return x * x + y * y + z * z


@inline
def _to_triangles(leaves: Array, leaf: int, point: Vector) -> tuple[Lanes, Lanes, Lanes]:
    """Squared distances, and s and t of each nearest point, corner + s one + t two."""
    offset, one, two = (
        minus(point, vectors_at(leaves, leaf, 0)),
        vectors_at(leaves, leaf, 3),
        vectors_at(leaves, leaf, 6),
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
