"""Joining a cloud's planes into components that face one way."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry import normals as rows
from vfc_gpis_ros.geometry.orientation.local_planes import LocalPlanes
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import dot, minus, row, unit

_LINKS = 8  # to each plane's nearest
_SURE, _SURE_SIGMAS = 6.0, 2.5  # votes, past which a component is not turned over to suit another
_SURVEYED, _MOST_SEAMS = 100_000, 0.001  # links, and a share of them
PARALLEL = 0.9  # a cosine


class NormalGraph:
    def __init__(self, planes: LocalPlanes) -> None:
        self._planes = planes
        others = planes.neighbours[:, 1 : _LINKS + 1]
        self._pairs = np.column_stack([np.arange(others.size) // _LINKS, others.ravel()])
        self._agreement = _agreements(planes.points, planes.normals, self._pairs)

    def mean_votes(self, votes: Array) -> Array:
        """For each plane, its component's mean of the `votes` for the normals as they are."""
        doubt = (255 - 255 * np.abs(self._agreement)).astype(np.uint8)
        return _join(self._pairs, self._agreement, np.argsort(doubt, kind="stable"), votes.copy())

    def is_consistent(self, normals: Array) -> bool:
        """A thin wall has its normals back to back. Unoriented ones meet face to face as often."""
        points, normals, some = (
            self._planes.points,
            rows.unit(normals),
            some_of(self._pairs, _SURVEYED),
        )
        first, second = some[rows.dot(*normals[some.T]) < -PARALLEL].T
        way = rows.unit(points[second] - points[first])
        backs = np.sum(rows.dot(way, normals[first] - normals[second]) < -0.05)
        return bool(len(first) - backs < max(_MOST_SEAMS * len(some), backs / 2))


@kernel
def _agreements(points: Points, normals: Array, pairs: Array) -> Array:
    """How surely each pair's normals face the same way, from -1 to 1.

    One is mirrored in the plane between the points, which carries it round an edge.
    The more a link runs along the normals, the less it says: it may cross a wall, or only noise.
    """
    agreement = np.empty(len(pairs))
    for link in range(len(pairs)):
        a, b = pairs[link, 0], pairs[link, 1]
        way = unit(minus(row(points, b), row(points, a)))
        rise_a, rise_b = dot(way, row(normals, a)), dot(way, row(normals, b))
        mirrored = dot(row(normals, a), row(normals, b)) - 2 * rise_a * rise_b
        agreement[link] = mirrored * (1 - max(abs(rise_a), abs(rise_b)))
    return agreement


@kernel
def _join(pairs: Array, agreement: Array, order: Array, votes: Array) -> Array:
    """Kruskal's algorithm, surest link first. Each root holds its component's votes and size."""
    parent, turn, size = np.arange(len(votes)), np.ones(len(votes)), np.ones(len(votes))
    for link in order:
        a, turn_a = _root(parent, turn, pairs[link, 0])
        b, turn_b = _root(parent, turn, pairs[link, 1])
        relative = turn_a * turn_b * (1.0 if agreement[link] > 0 else -1.0)
        is_contested = relative * votes[a] * votes[b] < 0
        if a == b or (is_contested and _is_sure(votes, size, a) and _is_sure(votes, size, b)):
            continue
        if size[a] < size[b]:
            a, b = b, a
        parent[b], turn[b] = a, relative
        votes[a] += relative * votes[b]
        size[a] += size[b]
    means = np.empty(len(votes))
    for index in range(len(votes)):
        root, relative = _root(parent, turn, index)
        means[index] = relative * votes[root] / size[root]
    return means


@inline
def _is_sure(votes: Array, size: Array, root: int) -> bool:
    return bool(abs(votes[root]) > max(_SURE, _SURE_SIGMAS * np.sqrt(size[root])))


@inline
def _root(parent: Array, turn: Array, index: int) -> tuple[int, float]:
    """The component's root, and -1 if the point's normal is against the root's."""
    relative = 1.0
    while parent[index] != index:
        index, relative = parent[index], relative * turn[index]
    return index, relative
