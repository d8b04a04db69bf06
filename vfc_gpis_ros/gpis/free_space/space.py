"""The space that sensors have seen through, and that no new surface has hidden since."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.free_space.integration import integrate
from vfc_gpis_ros.gpis.free_space.rays import PATCH, Rays, beyond_view, new_share, shadows
from vfc_gpis_ros.gpis.free_space.tree import Tree, are_free, empty_tree, is_free
from vfc_gpis_ros.gpis.paging import MapFull, Pages
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.threads import meanwhile
from vfc_gpis_ros.jit.vectors import along, row

NEW_SHARE = 0.04  # of a frame's free space must be new for it to be written at once
_LEAST_DEPTH = 1e-3


def _round_a_ball(count: int) -> Array:
    """Directions spread evenly, in the order in which each lies far from those before."""
    rise, turn = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - 5**0.5) * np.arange(count)
    ring = np.sqrt(1 - rise**2)
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), rise])[
        np.arange(count) * 7 % count
    ]


_DIRECTIONS = _round_a_ball(16)


class _Write(NamedTuple):
    rays: Rays
    hidden: Array
    frees: bool


class FreeSpace:
    """In cells. The newest frame always counts, and others if they showed something new.

    A frame is written on a spare core while the caller goes on. What finds no room stays unknown.
    """

    def __init__(self, pages: Pages) -> None:
        self._tree, self._pages = empty_tree(), pages
        self._waiting: list[Rays] = []
        self._unwritten: Callable[[], list[_Write]] = list

    @property
    def written(self) -> Tree:
        """Without the newest frame, if that showed little."""
        left, self._unwritten = self._unwritten(), list
        with suppress(MapFull):
            while left:
                self._lengthen(self._pages.next_length(self._tree.nodes))
                left = _write(self._tree, left)
        return self._tree

    @property
    def tree(self) -> Tree:
        self.keep_newest()
        return self.written

    def keep_newest(self) -> None:
        if self._waiting:
            writes = [_Write(rays, _patches(rays, 0), True) for rays in self._waiting]
            self._waiting, self._unwritten = [], partial(_write, self.written, writes)

    def add(self, views: list[Rays], number: int) -> None:
        """One frame, which may look several ways. Its `number` varies the probes."""
        tree, writes, self._waiting = self.written, list[_Write](), []
        for rays in views:
            hidden = shadows(tree, rays, number)
            is_hiding = hidden.any()
            if is_hiding and (around := beyond_view(rays, hidden))[1].any():
                writes.insert(0, _Write(*around, False))
            if is_hiding or new_share(tree, rays, number) >= NEW_SHARE:
                writes.append(_Write(rays, hidden, True))
            else:
                self._waiting.append(rays)
        if writes:
            self._unwritten = meanwhile(partial(_write, tree, writes))

    def forget(self, rays: Rays) -> None:
        """Make all that a frame looked at unknown. It needs no room."""
        self._waiting = []
        blind = rays._replace(reach=np.full_like(rays.reach, _LEAST_DEPTH))
        integrate(self.written, blind, _patches(rays, 2 * rays.reach.max()), False)

    def contains(self, points: Points) -> Array:
        return are_free(self.tree, points)

    def clearance(self, points: Points, radii: Array) -> Array:
        """Of each radius, its half, quarter and so on, the first whose sphere is found free."""
        return _clearance(self.tree, points, radii, _DIRECTIONS)

    def restore(self, nodes: Array) -> None:
        self._lengthen(len(nodes) + len(self.written.nodes))
        self._tree.nodes[: len(nodes)], self._tree.used[0] = nodes, len(nodes)

    def _lengthen(self, length: int) -> None:
        self._tree = self._tree._replace(**self._pages.longer({"nodes": self._tree.nodes}, length))


def _write(tree: Tree, writes: list[_Write]) -> list[_Write]:
    """Returns those from the first that the tree had too little room for."""
    fitted = [integrate(tree, *each) for each in writes]
    return [] if all(fitted) else writes[fitted.index(False) :]


def _patches(rays: Rays, depth: float) -> Array:
    return np.full([-(-size // PATCH) for size in rays.reach.shape], depth, np.float32)


@kernel
def _clearance(tree: Tree, points: Points, radii: Array, directions: Array) -> Array:
    found = radii.copy()
    for index in range(len(points)):
        way = passed = 0
        while passed < len(directions) and found[index] > 0:
            if is_free(tree, along(row(points, index), row(directions, way), found[index])):
                way, passed = (way + 1) % len(directions), passed + 1
            else:
                found[index], passed = found[index] / 2 if found[index] > 1 else 0, 0
    return found
