"""Distances and averages over a picture that do not cross its edges."""

from collections.abc import Callable

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, kernel

GREY_LENGTH = 3.0  # a step of one grey level is as long as this many pixels


def steps_of(grid: Array) -> list[Array]:
    """The sizes of the steps between neighbours: (h, w - 1) across, and (h - 1, w) down."""
    return [np.abs(np.diff(grid, axis=axis)) for axis in (1, 0)]


class Geodesics:
    """A step is `spacing` long, and longer by its edge. `edges` are float32 `steps_of` grey."""

    def __init__(self, edges: list[Array], spacing: float) -> None:
        self.edges, self._shape = edges, (edges[0].shape[0], edges[1].shape[1])
        self._steps = [np.float32(spacing) + GREY_LENGTH * edge for edge in edges]

    def nearest(self, seeds: Array) -> tuple[Array, Array]:
        """Each place's distance to the nearest of the flat indices `seeds`, and which that is."""
        distance, label = np.full(self._shape, np.inf, np.float32), np.zeros(self._shape, np.int32)
        distance.flat[seeds], label.flat[seeds] = 0, np.arange(len(seeds))
        _sweep(self._steps[0], self._steps[1], distance, label)
        return distance, label

    def averager(self, reach: float) -> Callable[[Array], Array]:
        """Averages a float32 grid in place, with weights that fall by e over `reach`."""
        across, down = (np.exp(steps / -reach) for steps in self._steps)

        def average(values: Array) -> Array:
            _average(across, down, values)
            return values

        return average


@kernel
def _average(across: Array, down: Array, values: Array) -> None:
    """Gastal and Oliveira's recursive filter, in place: along the rows, and then the columns."""
    height, width = values.shape
    for y in range(height):
        for x in range(1, width):
            values[y, x] += across[y, x - 1] * (values[y, x - 1] - values[y, x])
        for x in range(width - 2, -1, -1):
            values[y, x] += across[y, x] * (values[y, x + 1] - values[y, x])
    for y in range(1, height):
        for x in range(width):
            values[y, x] += down[y - 1, x] * (values[y - 1, x] - values[y, x])
    for y in range(height - 2, -1, -1):
        for x in range(width):
            values[y, x] += down[y, x] * (values[y + 1, x] - values[y, x])


@kernel
def _sweep(across: Array, down: Array, distance: Array, label: Array) -> None:
    """Two rounds of raster scans, which find every path that doubles back at most that often."""
    height, width = distance.shape
    for _ in range(2):
        for y in range(height):
            for x in range(width):
                if x:
                    _relax(distance, label, y, x, y, x - 1, across[y, x - 1])
                if y:
                    _relax(distance, label, y, x, y - 1, x, down[y - 1, x])
        for y in range(height - 1, -1, -1):
            for x in range(width - 1, -1, -1):
                if x < width - 1:
                    _relax(distance, label, y, x, y, x + 1, across[y, x])
                if y < height - 1:
                    _relax(distance, label, y, x, y + 1, x, down[y, x])


@inline
def _relax(distance: Array, label: Array, y: int, x: int, v: int, u: int, step: float) -> None:
    if distance[v, u] + step < distance[y, x]:
        distance[y, x], label[y, x] = distance[v, u] + step, label[v, u]
