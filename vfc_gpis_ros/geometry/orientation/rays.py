"""How open the space is on each side of a cloud's planes."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.normals import unit
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, along, dot, minus, row, tangents, times

_MOST_VOXELS_A_SIDE = 160
_VOXEL_CELLS = 1.5  # smaller voxels would leave holes between the points
_RAYS = 150_000  # on each side, over the whole cloud
_STEP = 0.7  # voxels
_GOLDEN_ANGLE, _PLASTIC = 2.399963229728653, 0.7548776662466927


class Openness(NamedTuple):
    """Means over each point's rays, (N, 2): along its normal, and against it."""

    escaped: Array  # the share that leave the cloud's box
    to_hit: Array  # the length of those that hit, counting the others as 0, in box diagonals
    to_exit: Array  # likewise for those that leave, as far as the cloud's convex hull
    sky: Array  # the share that leave upward


def cast_rays(points: Points, normals: Array, resolution: float, up: float) -> Openness:
    """Each point sends rays within 50 degrees of its normal, and as many the opposite way.

    `up` is 1 or -1, along z.
    """
    low, high = np.quantile(some_of(points, 20_000), [0.001, 0.999], axis=0)
    voxel = max(_VOXEL_CELLS * resolution, (high - low).max() / _MOST_VOXELS_A_SIDE)
    shape = ((high - low) / voxel).astype(int) + 3
    places = np.ascontiguousarray((points - low) / voxel + 1)
    inside = np.flatnonzero(((places >= 0) & (places < shape)).all(1))
    grid = np.full(shape, -1, np.int32)
    grid[tuple(places[inside].astype(int).T)] = inside
    found = Openness(*np.zeros((4, len(points), 2)))
    count = int(np.clip(_RAYS // len(points), 1, 16))
    _cast(grid, places, normals, _hull_of(places), resolution / voxel, count, up, found)
    return found


def _hull_of(points: Points) -> Array:
    """Rows a b c d of planes that hold nearly all the points, where a x + b y + c z < d."""
    ways = unit(np.delete(np.indices((5, 5, 5)).reshape(3, -1).T - 2.0, 62, axis=0))
    ways = np.unique(ways.round(9), axis=0)
    return np.column_stack([ways, np.quantile(ways @ some_of(points, 4000).T, 0.997, 1)])


@kernel
def _cast(
    grid: Array,
    places: Points,
    normals: Array,
    hull: Array,
    clearance: float,
    count: int,
    up: float,
    found: Openness,
) -> None:
    share = 1 / count / np.sqrt(grid.shape[0] ** 2 + grid.shape[1] ** 2 + grid.shape[2] ** 2)
    for index in range(len(places)):
        start, normal = row(places, index), row(normals, index)
        one, other = tangents(normal)
        for ray in range(index * count, (index + 1) * count):
            sine, turn = 0.77 * np.sqrt(ray * _PLASTIC % 1), ray * _GOLDEN_ANGLE
            direction = along(times(normal, np.sqrt(1 - sine * sine)), one, sine * np.cos(turn))
            direction = along(direction, other, sine * np.sin(turn))
            for side in range(2):
                sign = 1.0 - 2 * side
                ahead, facing = times(direction, sign), times(normal, sign)
                length, is_hit = _march(grid, places, start, ahead, facing, clearance)
                if is_hit:
                    found.to_hit[index, side] += length * share
                else:
                    found.to_exit[index, side] += _to_hull(hull, start, ahead, length) * share
                    found.escaped[index, side] += 1 / count
                    found.sky[index, side] += (up * ahead[2] > 0) / count


@inline
def _to_hull(hull: Array, start: Vector, ahead: Vector, length: float) -> float:
    for face in range(len(hull)):
        closing = dot(row(hull, face), ahead)
        if closing > 0:
            length = min(length, (hull[face, 3] - dot(row(hull, face), start)) / closing)
    return max(length, 0.0)


@inline
def _march(
    grid: Array, places: Points, start: Vector, ahead: Vector, facing: Vector, clearance: float
) -> tuple[float, bool]:
    """A point less than `clearance` above the start's plane is on that plane, and stops nothing."""
    length = 0.0
    while length < 2 * _MOST_VOXELS_A_SIDE:
        x, y, z = along(start, ahead, length)
        if not (0 <= x < grid.shape[0] and 0 <= y < grid.shape[1] and 0 <= z < grid.shape[2]):
            break
        met = grid[int(x), int(y), int(z)]
        if met >= 0 and dot(minus(row(places, met), start), facing) > clearance:
            return length, True
        length += _STEP
    return length, False
