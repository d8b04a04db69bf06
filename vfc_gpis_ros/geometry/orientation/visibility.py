"""How much of the space before each side of a cloud's planes a sensor could have been in."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.normals import principal_axes, unit
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, along, dot, minus, row, tangents, times

_MOST_VOXELS_A_SIDE = 160
_VOXEL_CELLS = 1.5  # smaller voxels would leave holes between the points
_RAYS, _MOST_RAYS = 150_000, 48  # on each side: over all the planes, and from one
_STEEP = 0.4  # the sine of the least rise toward a sensor above
_WIDEST = 0.97  # the sine of a ray's angle to the normal; sensors see little at a flatter one
_ESCAPED = 0.25  # the weight of a ray that meets nothing, and so may not be in a room at all
_STEP = 0.7  # voxels
_GOLDEN_ANGLE, _PLASTIC = 2.399963229728653, 0.7548776662466927


class Visibility(NamedTuple):
    """Means over each plane's rays, (N, 2): along its normal, and against it."""

    outside: Array  # the share that leave the cloud
    above: Array  # the share that leave it upward
    within: Array  # their length to what they hit, or to its convex hull, in its widths


class Obstacles(NamedTuple):
    """A cloud's planes in a grid along its principal axes. Lengths are in voxels."""

    grid: Array  # the index of a plane in each voxel, or -1
    places: Points
    normals: Array
    hull: Array
    up: Array
    clearance: float  # a point that is less far above a plane is on it, and hides nothing

    @classmethod
    def of(cls, points: Points, normals: Array, resolution: float, up: Array) -> "Obstacles":
        axes = principal_axes(some_of(points, 20_000)[None])[1][0]
        turned = points @ axes
        low, high = np.quantile(some_of(turned, 20_000), [0.001, 0.999], axis=0)
        voxel = max(_VOXEL_CELLS * resolution, (high - low).max() / _MOST_VOXELS_A_SIDE)
        shape, places = ((high - low) / voxel).astype(int) + 3, (turned - low) / voxel + 1
        inside = np.flatnonzero(((places >= 0) & (places < shape)).all(1))
        grid = np.full(shape, -1, np.int32)
        grid[tuple(places[inside].astype(int).T)] = inside
        hull, ups = _hull_of(places), up[None] @ axes
        return cls(grid, places, normals @ axes, hull, ups, resolution / voxel)

    def visibility(self, which: Array) -> Visibility:
        """Of the planes at these indices. The fewer they are, the more rays each sends."""
        found = Visibility(*np.zeros((3, len(which), 2)))
        _cast(self, which, int(np.clip(_RAYS // len(which), 1, _MOST_RAYS)), found)
        return found._replace(within=found.within / np.median(self.grid.shape))


def _hull_of(points: Points) -> Array:
    """Rows a b c d of planes that hold nearly all the points, where a x + b y + c z < d."""
    ways = unit(np.delete(np.indices((5, 5, 5)).reshape(3, -1).T - 2.0, 62, axis=0))
    ways = np.unique(ways.round(9), axis=0)
    return np.column_stack([ways, np.quantile(ways @ some_of(points, 4000).T, 0.997, 1)])


@kernel
def _cast(cloud: Obstacles, which: Array, count: int, found: Visibility) -> None:
    for index in range(len(which)):
        start, normal = row(cloud.places, which[index]), row(cloud.normals, which[index])
        one, other = tangents(normal)
        for ray in range(index * count, (index + 1) * count):
            sine, turn = _WIDEST * np.sqrt(ray * _PLASTIC % 1), ray * _GOLDEN_ANGLE
            direction = along(times(normal, np.sqrt(1 - sine * sine)), one, sine * np.cos(turn))
            direction = along(direction, other, sine * np.sin(turn))
            for side in range(2):
                sign = 1.0 - 2 * side
                ahead, facing = times(direction, sign), times(normal, sign)
                length, is_hit = _march(cloud, start, ahead, facing)
                if not is_hit:
                    length = _ESCAPED * _to_hull(cloud.hull, start, ahead, length)
                    found.outside[index, side] += 1 / count
                    found.above[index, side] += (dot(ahead, row(cloud.up, 0)) > _STEEP) / count
                found.within[index, side] += length / count


@inline
def _to_hull(hull: Array, start: Vector, ahead: Vector, length: float) -> float:
    for face in range(len(hull)):
        closing = dot(row(hull, face), ahead)
        if closing > 0:
            length = min(length, (hull[face, 3] - dot(row(hull, face), start)) / closing)
    return max(length, 0.0)


@inline
def _march(cloud: Obstacles, start: Vector, ahead: Vector, facing: Vector) -> tuple[float, bool]:
    """A plane that the ray moves away from, as it may in a corner, does not stop it."""
    length, grid = 0.0, cloud.grid
    while length < 2 * _MOST_VOXELS_A_SIDE:
        x, y, z = along(start, ahead, length)
        if not (0 <= x < grid.shape[0] and 0 <= y < grid.shape[1] and 0 <= z < grid.shape[2]):
            break
        met = grid[int(x), int(y), int(z)]
        if met >= 0:
            way, normal = minus(row(cloud.places, met), start), row(cloud.normals, met)
            if dot(way, facing) > cloud.clearance and dot(way, normal) * dot(ahead, normal) > 0:
                return length, True
        length += _STEP
    return length, False
