"""The grid on which the closed shape is drawn."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import kernel

THINNEST = 1.2  # in steps: a thinner wall could slip between the nodes
_CUBIC_THROUGH_FOUR = np.linalg.inv(np.vander(np.arange(4.0)))


class Lattice(NamedTuple):
    origin: Array  # (3,)
    step: float
    shape: tuple[int, ...]

    @classmethod
    def over(cls, box: Array, step: float, most_nodes: int, spare: int = 2) -> "Lattice":
        """Covers a (2, 3) box with steps to spare, at a longer step if need be."""
        while np.prod(np.ceil((box[1] - box[0]) / step) + 2 * spare + 2) > most_nodes:
            step *= 1.05
        low, high = np.floor(box[0] / step) - spare, np.ceil(box[1] / step) + spare
        return cls(low * step, step, tuple(int(count) for count in high - low + 1))

    def nodes(self, flat: Array | None = None) -> Points:
        """Where all the nodes lie, or those with these flat indices."""
        index = np.arange(np.prod(self.shape)) if flat is None else flat
        return self.origin + self.step * np.column_stack(np.unravel_index(index, self.shape))

    def axes(self) -> list[Array]:
        return [self.origin[a] + self.step * np.arange(self.shape[a]) for a in range(3)]

    def box(self) -> Array:
        return np.array([self.origin, self.origin + self.step * (np.array(self.shape) - 1)])

    def part(self, box: Array) -> tuple[slice, ...]:
        """The index of the nodes that cover a (2, 3) box."""
        low, high = np.clip((box - self.origin) / self.step + [[0], [2]], 0, self.shape).astype(int)
        return tuple(slice(*ends) for ends in zip(low, high, strict=True))

    def within(self, part: tuple[slice, ...]) -> "Lattice":
        origin = self.origin + self.step * np.array([each.start for each in part])
        return Lattice(origin, self.step, tuple(each.stop - each.start for each in part))

    def interpolated(self, field: Array, points: Points) -> Array:
        """A field between its nodes. It is positive beyond them."""
        return map_coordinates(field, ((points - self.origin) / self.step).T, order=1, cval=1.0)

    def resampled(self, field: Array, onto: "Lattice") -> Array:
        """A field on these nodes, carried to another lattice by cubic interpolation."""
        field = field.reshape(self.shape).astype(np.float32)
        for known, wanted in zip(self.axes(), onto.axes(), strict=True):
            place = (wanted - known[0]) / self.step
            four = np.clip(place.astype(int) - 1, 0, len(known) - 4)[:, None] + np.arange(4)
            powers = np.vander(place - four[:, 0], 4)
            weights = np.zeros((len(wanted), len(known)), np.float32)
            np.put_along_axis(weights, four, powers @ _CUBIC_THROUGH_FOUR, axis=1)
            field = np.tensordot(field, weights, (0, 1))
        return field

    def nearest_within(self, points: Points, reach: Array) -> Array:
        """For each node, the nearest point whose `reach` (N,) it lies within, or -1."""
        squared = np.full(self.shape, np.inf, np.float32)
        owners = np.full(self.shape, -1, np.int32)
        places = np.ascontiguousarray((points - self.origin) / self.step)
        _claim(places, reach / self.step, squared, owners)
        return owners


@kernel
def _claim(places: Points, reach: Array, squared: Array, owners: Array) -> None:
    for index in range(len(places)):
        px, py, pz, radius = places[index, 0], places[index, 1], places[index, 2], reach[index]
        for x in range(max(int(px - radius) + 1, 0), min(int(px + radius) + 1, squared.shape[0])):
            for y in range(
                max(int(py - radius) + 1, 0), min(int(py + radius) + 1, squared.shape[1])
            ):
                across = (x - px) ** 2 + (y - py) ** 2
                if across >= radius * radius:
                    continue
                half = np.sqrt(radius * radius - across)
                for z in range(
                    max(int(pz - half) + 1, 0), min(int(pz + half) + 1, squared.shape[2])
                ):
                    distance = across + (z - pz) ** 2
                    if distance < squared[x, y, z]:
                        squared[x, y, z], owners[x, y, z] = distance, index
