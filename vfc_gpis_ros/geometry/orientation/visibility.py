"""How much of the space before each side of a cloud's planes a sensor could have been in."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.normals import principal_axes
from vfc_gpis_ros.geometry.sampling import GOLDEN, some_of
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, along, dot, minus, row, tangents, times

CONE = 0.25  # the share of all directions that counts as above
_MOST_VOXELS_A_SIDE = 160
_VOXEL_CELLS = 1.5  # smaller voxels would leave holes between the points
_WIDEST = 0.97  # the sine of a ray's angle to the normal; sensors see little at a flatter one
_RAYS, _MOST_RAYS = 150_000, 48  # on each side: over all the planes, and from one


class Obstacles(NamedTuple):
    """A cloud's planes in a grid along its principal axes. Lengths are in voxels."""

    grid: Array  # the index of a plane in each voxel, or -1
    places: Points
    normals: Array
    up: Array  # (1, 3)
    clearance: float  # a point that is less far above a plane is on it, and hides nothing

    @classmethod
    def of(cls, points: Points, normals: Array, resolution: float, up: Array) -> "Obstacles":
        axes = principal_axes(some_of(points, _RAYS)[None])[1][0]
        turned = points @ axes
        low, high = np.quantile(some_of(turned, _RAYS), [0.001, 0.999], axis=0)
        voxel = max(_VOXEL_CELLS * resolution, (high - low).max() / _MOST_VOXELS_A_SIDE)
        shape, places = ((high - low) / voxel).astype(int) + 3, (turned - low) / voxel + 1
        inside = np.flatnonzero(((places >= 0) & (places < shape)).all(1))
        grid = np.full(shape, -1, np.int32)
        grid[tuple(places[inside].astype(int).T)] = inside
        return cls(grid, places, normals @ axes, up[None] @ axes, resolution / voxel)

    def visibility(self, which: Array) -> Array:
        """(3, N, 2) means over the rays of the planes `which`, along each normal and against it.

        From outside: the share that leave. From above: the share that leave upward. From within:
        the length of the others, in the cloud's widths. Fewer planes each send more rays.
        """
        found = _cast(self, which, int(np.clip(_RAYS // len(which), 1, _MOST_RAYS)))
        return found / np.reshape([1, CONE, CONE * np.median(self.grid.shape)], (3, 1, 1))


@kernel
def _cast(cloud: Obstacles, which: Array, count: int) -> Array:
    found = np.zeros((3, len(which), 2))
    for index in range(len(which)):
        start, normal = row(cloud.places, which[index]), row(cloud.normals, which[index])
        one, other = tangents(normal)
        for ray in range(index * count, (index + 1) * count):
            sine, turn = _WIDEST * np.sqrt(ray * np.sqrt(2) % 1), 2 * np.pi * GOLDEN * ray
            direction = along(times(normal, np.sqrt(1 - sine * sine)), one, sine * np.cos(turn))
            direction = along(direction, other, sine * np.sin(turn))
            for side in range(2):
                ahead, facing = times(direction, 1.0 - 2 * side), times(normal, 1.0 - 2 * side)
                length = _to_hit(cloud, start, ahead, facing)
                if length < 0:
                    found[0, index, side] += 1
                    found[1, index, side] += dot(ahead, row(cloud.up, 0)) > 1 - 2 * CONE
                else:
                    found[2, index, side] += length
    return found / count


@inline
def _to_hit(cloud: Obstacles, start: Vector, ahead: Vector, facing: Vector) -> float:
    """-1 if the ray leaves. A plane that it moves away from, as in a corner, does not stop it."""
    length, grid = 0.0, cloud.grid
    while length < 2 * _MOST_VOXELS_A_SIDE:
        x, y, z = along(start, ahead, length)
        if not (0 <= x < grid.shape[0] and 0 <= y < grid.shape[1] and 0 <= z < grid.shape[2]):
            break
        met = grid[int(x), int(y), int(z)]
        if met >= 0:
            way, normal = minus(row(cloud.places, met), start), row(cloud.normals, met)
            if dot(way, facing) > cloud.clearance and dot(way, normal) * dot(ahead, normal) > 0:
                return length
        length += 1 / _VOXEL_CELLS
    return -1.0
