"""The space that sensors have seen through, and that no new surface has hidden since."""

from contextlib import suppress

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.free_space.integration import integrate
from vfc_gpis_ros.gpis.free_space.rays import PATCH, Rays, beyond_view, new_share, shadows
from vfc_gpis_ros.gpis.free_space.tree import Tree, are_free, empty_tree, is_free
from vfc_gpis_ros.gpis.paging import MapFull, Pages
from vfc_gpis_ros.jit.kernels import kernel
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


class FreeSpace:
    """In cells. The newest frame always counts, and others if they showed something new."""

    def __init__(self, pages: Pages) -> None:
        self.written = empty_tree()  # without the newest frame, if that still waits
        self._pages = pages
        self._waiting: list[Rays] = []

    @property
    def tree(self) -> Tree:
        self.settle()
        return self.written

    def settle(self) -> None:
        with suppress(MapFull):  # the space stays unknown
            while self._waiting:
                self._write(rays := self._waiting.pop(), _patches(rays, 0))

    def add(self, views: list[Rays], number: int) -> None:
        """One frame, which may look several ways. Its `number` varies the probes."""
        self._waiting = []
        hidden = [shadows(self.written, rays, number) for rays in views]
        for rays, ends in zip(views, hidden, strict=True):
            if ends.any() and (around := beyond_view(rays, ends))[1].any():
                self._write(*around, frees=False)
        for rays, ends in zip(views, hidden, strict=True):
            if ends.any() or new_share(self.written, rays, number) >= NEW_SHARE:
                self._write(rays, ends)
            else:
                self._waiting.append(rays)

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
        self.written.nodes[: len(nodes)], self.written.used[0] = nodes, len(nodes)

    def _write(self, rays: Rays, hidden: Array, frees: bool = True) -> None:
        while not integrate(self.written, rays, hidden, frees):
            self._lengthen(self._pages.next_length(self.written.nodes))

    def _lengthen(self, length: int) -> None:
        self.written = self.written._replace(
            **self._pages.longer({"nodes": self.written.nodes}, length)
        )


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
