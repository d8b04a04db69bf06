"""The nearest obstacle in the whole map, from a BVH for each chunk that a query comes near.

Each round takes every point to the next chunk that may hold something nearer. Lengths are in cells.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.mesh_distance import (
    POINTS_PER_THREAD,
    MeshDistance,
    Nearest,
    nothing_near,
    to_boxes,
)
from vfc_gpis_ros.gpis.map.cache import ChunkCache
from vfc_gpis_ros.gpis.map.chunks import boxes_of
from vfc_gpis_ros.gpis.map.grid import CHUNK, NONE, Grid
from vfc_gpis_ros.gpis.map.mesher import Mesher
from vfc_gpis_ros.gpis.map.obstacles import obstacles_of
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.simd import WIDTH, broadcast, lane_numbers, least, where
from vfc_gpis_ros.jit.threads import in_parallel, shares_of
from vfc_gpis_ros.jit.vectors import (
    row,
    singles,
)

_CHUNKS_AT_ONCE = 256  # so that a query over a large map need not hold it all in memory


class Search:
    def __init__(self, mesher: Mesher, most_bytes: float) -> None:
        self._mesher, self._trees = mesher, ChunkCache[list[MeshDistance]](most_bytes)

    def forget(self, chunks: Array) -> None:
        for chunk in chunks.tolist():
            self._trees.drop(chunk)

    def nearest(self, grid: Grid, points: Points) -> Nearest:
        """The chunks beside the points go first, and what they hold rules out most others."""
        found, (low, high) = nothing_near(len(points)), boxes_of(grid)
        if len(points) and len(low):
            first, last = (np.array([f(each) for each in points.T]) for f in (np.min, np.max))
            gaps = np.maximum(low - last, first - high).max(axis=1)
            near, boxes = gaps < max(gaps.min(), 0) + CHUNK, np.hstack([low, high])
            self._improve(grid, np.flatnonzero(near), boxes, points, found)
            if len(others := np.flatnonzero(~near & (gaps < abs(found.distance).max()))):
                self._improve(grid, others, boxes, points, found)
        return found

    def _improve(
        self, grid: Grid, numbers: Array, corners: Array, points: Points, found: Nearest
    ) -> None:
        padded = np.full((-(-len(numbers) // WIDTH) * WIDTH, 6), np.inf, np.float32)
        padded[: len(numbers)] = corners[numbers]
        boxes = padded.reshape(-1, WIDTH, 6).transpose(0, 2, 1).copy()
        last = np.full((len(points), 2), NONE, np.float32)
        waiting = np.arange(len(points))
        while len(waiting):
            waiting, starts = _next_chunks(boxes, points, waiting, found.distance, last)
            due = np.flatnonzero(np.diff(starts))
            for first in range(0, len(due), _CHUNKS_AT_ONCE):
                some = due[first : first + _CHUNKS_AT_ONCE]
                spans = np.column_stack([starts[some], starts[some + 1]])
                self._visit(grid, numbers[some], waiting, spans, points, found)

    def _visit(
        self,
        grid: Grid,
        chunks: Array,
        waiting: Array,
        spans: Array,
        points: Points,
        found: Nearest,
    ) -> None:
        trees = self._trees_of(grid, chunks)

        def search(places: Array) -> None:
            for chunk, (start, end) in zip(chunks.tolist(), spans.tolist(), strict=True):
                chosen = waiting[max(start, places[0]) : min(end, places[-1] + 1)]
                for tree in trees[chunk] if len(chosen) else ():
                    tree.improve(found, points, chosen)

        in_parallel(search, shares_of(np.arange(spans[0, 0], spans[-1, 1]), POINTS_PER_THREAD))

    def _trees_of(self, grid: Grid, chunks: Array) -> dict[int, list[MeshDistance]]:
        """One for each chunk, or none if it holds nothing."""
        trees = {
            chunk: held for chunk in chunks.tolist() if (held := self._trees.get(chunk)) is not None
        }
        missing = np.array([chunk for chunk in chunks.tolist() if chunk not in trees], np.int64)
        patches = self._mesher.patches(grid, missing)

        def build(some: Array) -> None:
            for index in some:
                mesh = obstacles_of(grid, patches[index])
                trees[int(missing[index])] = [MeshDistance(mesh)] if len(mesh.triangles) else []

        in_parallel(build, shares_of(np.arange(len(missing)), 2))
        for chunk in missing.tolist():
            self._trees.put(chunk, trees[chunk], sum(tree.nbytes for tree in trees[chunk]))
        return trees


@kernel
def _next_chunks(
    boxes: Array, points: Points, waiting: Array, best: Array, last: Array
) -> tuple[Array, Array]:
    """The points that have a chunk left to try, sorted by it, and where each chunk's begin.

    `last` holds each point's latest chunk: its squared distance and its number.
    """
    starts, count = np.zeros(WIDTH * len(boxes) + 2, np.int64), 0
    for index in waiting:
        point, passed, latest = singles(row(points, index)), last[index, 0], last[index, 1]
        nearest, number = broadcast(np.inf), broadcast(0)
        for group in range(len(boxes)):
            squares, own = to_boxes(boxes, group, point), lane_numbers() + WIDTH * group
            wins = (squares < nearest) & ((squares > passed) | (squares >= passed) & (own > latest))
            nearest, number = where(wins, squares, nearest), where(wins, own, number)
        square = least(nearest)
        if square < best[index] ** 2:
            last[index, 0], last[index, 1] = square, least(where(nearest <= square, number, np.inf))
            starts[int(last[index, 1]) + 2] += 1
            waiting[count], count = index, count + 1
    for chunk in range(2, len(starts)):
        starts[chunk] += starts[chunk - 1]
    ordered = np.empty(count, np.int64)
    for index in waiting[:count]:
        ordered[starts[int(last[index, 1]) + 1]] = index
        starts[int(last[index, 1]) + 1] += 1
    return ordered, starts[:-1]
