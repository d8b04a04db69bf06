"""The primitive shapes: their signed distance, where a ray meets them, and their texture."""

from enum import IntEnum
from math import floor, inf, sqrt
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import Vector, along

_HIT = 1e-6  # a marching ray stops this near the surface, in metres
_MAX_STEPS = 2000


class Shape(IntEnum):
    """Each is centred on its frame's origin and, where it is round, turns about z."""

    BOX = 0  # size: the half extents
    ROOM = 1  # everything outside such a box
    CAPSULE = 2  # size: radius, half length
    CYLINDER = 3  # size: radius, half height
    CUP = 4  # size: radius and half height to the middle of the wall, half the wall
    BOWL = 5  # size: radius to the middle of the wall, unused, half the wall
    RING = 6  # size: radius, radius of the tube


class Parts(NamedTuple):
    """N primitives."""

    shape: Array  # (N,) Shape
    size: Array  # (N, 3)
    part_from_world: Array  # (N, 4, 4)
    grain: Array  # (N,) size of the texture's finest spots; 0 is a plain surface
    tone: Array  # (N,) the brightest grey, up to 1


@inline
def to_part(parts: Parts, part: int, v: Vector, w: float) -> Vector:
    """A point (w = 1) or a direction (w = 0) in the part's own frame."""
    m = parts.part_from_world
    return (
        m[part, 0, 0] * v[0] + m[part, 0, 1] * v[1] + m[part, 0, 2] * v[2] + m[part, 0, 3] * w,
        m[part, 1, 0] * v[0] + m[part, 1, 1] * v[1] + m[part, 1, 2] * v[2] + m[part, 1, 3] * w,
        m[part, 2, 0] * v[0] + m[part, 2, 1] * v[1] + m[part, 2, 2] * v[2] + m[part, 2, 3] * w,
    )


@inline
def _length(x: float, y: float, z: float) -> float:
    return sqrt(x * x + y * y + z * z)


@inline
def _corner_distance(x: float, y: float, z: float) -> float:
    """Signed distance to the octant x, y, z <= 0."""
    return _length(max(x, 0.0), max(y, 0.0), max(z, 0.0)) + min(max(x, y, z), 0.0)


@inline
def _distance(shape: int, size: Vector, point: Vector) -> float:
    a, b, c = size
    x, y, z = point
    if shape <= Shape.ROOM:
        outside = _corner_distance(abs(x) - a, abs(y) - b, abs(z) - c)
        return outside if shape == Shape.BOX else -outside
    r = _length(x, y, 0.0)
    if shape == Shape.CAPSULE:
        return _length(r, max(abs(z) - b, 0.0), 0.0) - a
    if shape == Shape.CYLINDER:
        return _corner_distance(r - a, abs(z) - b, -1e9)
    if shape == Shape.CUP:
        wall, base = _length(r - a, max(abs(z) - b, 0.0), 0.0), _length(max(r - a, 0.0), z + b, 0.0)
        return min(wall, base) - c
    if shape == Shape.BOWL:
        return (abs(_length(r, z, 0.0) - a) if z < 0 else _length(r - a, z, 0.0)) - c
    return _length(r - a, z, 0.0) - b


@inline
def _size(parts: Parts, part: int) -> Vector:
    return parts.size[part, 0], parts.size[part, 1], parts.size[part, 2]


@inline
def _slab(start: float, direction: float, half: float) -> tuple[float, float]:
    """Where a ray enters and leaves |x| <= half."""
    if direction == 0.0:
        return (-inf, inf) if abs(start) <= half else (inf, -inf)
    first, second = (-half - start) / direction, (half - start) / direction
    return min(first, second), max(first, second)


@inline
def ray_length(parts: Parts, part: int, origin: Vector, unit: Vector, limit: float) -> float:
    """How far a ray travels to one part; `limit` or more where it does not get there."""
    shape, size = parts.shape[part], _size(parts, part)
    start, direction = to_part(parts, part, origin, 1.0), to_part(parts, part, unit, 0.0)
    reach = size[0] + size[1] + size[2]
    half = size if shape <= Shape.ROOM else (reach, reach, reach)
    x = _slab(start[0], direction[0], half[0])
    y = _slab(start[1], direction[1], half[1])
    z = _slab(start[2], direction[2], half[2])
    enter, leave = max(x[0], y[0], z[0], 0.0), min(x[1], y[1], z[1])
    if enter > leave:
        return inf
    if shape <= Shape.ROOM:
        return enter if shape == Shape.BOX else leave
    for _ in range(_MAX_STEPS):
        if enter > min(leave, limit):
            break
        clear = _distance(shape, size, along(start, direction, enter))
        enter += clear
        if clear < _HIT:
            return enter
    return inf


@inline
def _random(i: int, j: int, k: int) -> float:
    """A number in [0, 1) that depends on the lattice point alone."""
    h = (i * 73856093 + j * 19349663 + k * 83492791) & 0x7FFFFFFF
    h = ((h ^ (h >> 15)) * 0x2C1B3C6D) & 0x7FFFFFFF
    h = ((h ^ (h >> 12)) * 0x297A2D39) & 0x7FFFFFFF
    return ((h ^ (h >> 15)) & 0xFFFF) / 65536.0


@inline
def _spots(x: float, y: float, z: float) -> float:
    """Value noise in [0, 1) on the unit lattice, with steep sides so that it has corners."""
    i, j, k = floor(x), floor(y), floor(z)
    u = min(max(2.5 * (x - i) - 0.75, 0.0), 1.0)
    v = min(max(2.5 * (y - j) - 0.75, 0.0), 1.0)
    w = min(max(2.5 * (z - k) - 0.75, 0.0), 1.0)
    total = 0.0
    for corner in range(8):
        a, b, c = corner & 1, (corner >> 1) & 1, corner >> 2
        weight = (u if a else 1 - u) * (v if b else 1 - v) * (w if c else 1 - w)
        total += weight * _random(i + a, j + b, k + c)
    return total


@inline
def brightness(parts: Parts, part: int, point: Vector) -> float:
    """The part's grey level in [0, 1] at a point on it."""
    grain = parts.grain[part]
    if grain == 0.0:
        return 0.6 * parts.tone[part]
    x, y, z = to_part(parts, part, point, 1.0)
    x, y, z = x / grain, y / grain, z / grain
    # The coarse layer is turned, so that the two lattices do not line up.
    coarse = _spots(0.24 * x + 0.18 * y, 0.24 * y - 0.18 * x, 0.3 * z + 0.1 * x)
    return (0.6 * _spots(x, y, z) + 0.4 * coarse) * parts.tone[part]


@kernel
def signed_distances(parts: Parts, points: Points) -> Array:
    """(N,) the least of the parts' signed distances."""
    result = np.empty(len(points))
    for n in range(len(points)):
        point, least = (points[n, 0], points[n, 1], points[n, 2]), inf
        for part in range(len(parts.shape)):
            local = to_part(parts, part, point, 1.0)
            least = min(least, _distance(parts.shape[part], _size(parts, part), local))
        result[n] = least
    return result
