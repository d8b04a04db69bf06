"""The extremes of a frame's rays over any rectangle of tiles, in constant time."""

from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.free_space.rays import PATCH
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import (
    single,
    unsigned,
)


class Extremes(NamedTuple):
    near: float  # the least and greatest reach among the rays with a return
    far: float
    shadow: float  # the deepest shadow's end
    holes: float  # 1 if some ray has no return


class Pyramid(NamedTuple):
    """A texel of level k holds the Extremes of 2^k x 2^k tiles. Level 0 is not stored."""

    texels: Array  # (N, 4), with `near` negated so that all four are maxima
    starts: Array  # of each level
    rows: int
    columns: int


@step
def pyramid_of(reach: Array, shadows: Array) -> Pyramid:
    rows, width = reach.shape
    starts, levels = np.zeros(34, np.int64), 1
    while levels == 1 or max(rows - 1, width - 1) >> levels - 1:
        starts[levels + 1] = starts[levels] + _size(rows, levels) * _size(width, levels)
        levels += 1
    texels, across = np.empty((starts[levels], 4), single), _size(width, 1)
    for v in range(_size(rows, 1)):
        upper, lower = reach[2 * v], reach[min(2 * v + 1, rows - 1)]
        for u in range(across):
            left, right, at = unsigned(2 * u), unsigned(min(2 * u + 1, width - 1)), v * across + u
            a, b, c, d = upper[left], upper[right], lower[left], lower[right]
            texels[at, 0] = max(_nearness(a), _nearness(b), _nearness(c), _nearness(d))
            texels[at, 1], texels[at, 3] = max(a, b, c, d), min(a, b, c, d) <= 0
            texels[at, 2] = shadows[2 * v // PATCH, left // PATCH]
    pyramid = Pyramid(texels, starts, rows, width)
    for level in range(2, levels):
        for v in range(_size(rows, level)):
            bottom = min(2 * v + 1, _size(rows, level - 1) - 1)
            for u in range(_size(width, level)):
                right = min(2 * u + 1, _size(width, level - 1) - 1)
                at = starts[level] + v * _size(width, level) + u
                found = _of_four(pyramid, level - 1, 2 * v, bottom, 2 * u, right)
                texels[at, 0], texels[at, 1], texels[at, 2], texels[at, 3] = found
    return pyramid


@inline
def extremes(pyramid: Pyramid, top: int, bottom: int, left: int, right: int) -> Extremes:
    """Over at least these tiles, which lie within the image. Both ends count."""
    level = 1
    while max((bottom >> level) - (top >> level), (right >> level) - (left >> level)) > 1:
        level += 1
    found = _of_four(pyramid, level, top >> level, bottom >> level, left >> level, right >> level)
    return Extremes(-found[0], found[1], found[2], found[3])


@inline
def _of_four(pyramid: Pyramid, level: int, top: int, bottom: int, left: int, right: int) -> Any:
    width, start, texels = _size(pyramid.columns, level), pyramid.starts[level], pyramid.texels
    upper, lower = start + top * width, start + bottom * width
    four = (
        unsigned(upper + left),
        unsigned(upper + right),
        unsigned(lower + left),
        unsigned(lower + right),
    )
    return (
        _most(texels, four, 0),
        _most(texels, four, 1),
        _most(texels, four, 2),
        _most(texels, four, 3),
    )


@inline
def _most(texels: Array, four: tuple[int, ...], part: int) -> Any:
    a, b, c, d = four
    return max(texels[a, part], texels[b, part], texels[c, part], texels[d, part])


@inline
def _size(tiles: int, level: int) -> int:
    return (tiles - 1 >> level) + 1


@inline
def _nearness(reach: float) -> float:
    return -reach if reach > 0 else single(-np.inf)
