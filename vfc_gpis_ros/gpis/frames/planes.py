"""The plane round each tile, and the sensor's noise from what the planes leave unexplained."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.statistics import typical
from vfc_gpis_ros.gpis.frames.tiles import BORDER, Tiles
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.simd import (
    WIDTH,
    Lanes,
    broadcast,
    first,
    floor,
    load,
    magnitude,
    pattern,
    store,
    where,
)
from vfc_gpis_ros.jit.vectors import Vector, along, minus, plus, single, times

FEWEST_TILES = 4  # of 25; a wire has more on its surface, and a flying pixel or a stray point fewer
OUTER_WEIGHT = 0.18  # the outer ring steadies the plane; at full weight it would round thin things
IN_LINE = 0.2  # of a jump
BANDS = 512  # half an octave of inverse depth each: the top bits of a float32
BAND_SHIFT = 22
BAND_PRIOR = 10  # the whole frame's noise counts as this many residuals in each band
# A residual counts as no more than these times the frame's or its band's mean, whichever is larger.
OVER_FRAME, OVER_BAND, CLIPPING_ROUNDS = 5.0, 2.5, 3


class Planes(NamedTuple):
    """Near tile t, the inverse depth is q[t] + per_u[t] (u - u[t]) + per_v[t] (v - v[t])."""

    q: Array  # 0 where there is no plane
    per_u: Array
    per_v: Array


@step
def fitted_planes(tiles: Tiles, jump: float) -> Planes:
    rows, columns = tiles.q.shape
    arrays = np.zeros((3, rows, columns), single)
    planes = Planes(arrays[0], arrays[1], arrays[2])
    for row in range(BORDER, rows - BORDER):
        for column in range(BORDER, columns - BORDER, WIDTH):
            if first(load(tiles.q, (row, column)) > 0) < WIDTH:
                _fit(tiles, row, column, jump, planes)
    return planes


@inline
def _fit(tiles: Tiles, row: int, column: int, jump: float, planes: Planes) -> None:
    """Least squares over those of the 5 x 5 tiles that lie on the middle one's surface."""
    middle = _tiles_at(tiles, row, column)
    limit, zero = jump * middle[2], broadcast(0)
    support = count = broadcast(1)
    sums = by_u = by_v = zero, zero, zero
    for index in range(12):
        down, right = index // 5 - 2, index % 5 - 2
        one = minus(_tiles_at(tiles, row + down, column + right), middle)
        other = minus(_tiles_at(tiles, row - down, column - right), middle)
        # However steep the surface, two opposite neighbours in line with the middle are on it.
        in_line = magnitude(one[2] + other[2]) < IN_LINE * limit
        ring = max(abs(down), abs(right))
        for offset in one, other:
            joined = (in_line | (magnitude(offset[2]) < ring * limit)) & (offset[2] + middle[2] > 0)
            weight = where(joined, 1.0 if ring == 1 else OUTER_WEIGHT, 0)
            support += where(joined, 1, 0)
            weighted = times(offset, weight)
            count, sums = count + weight, plus(sums, weighted)
            by_u, by_v = along(by_u, weighted, offset[0]), along(by_v, weighted, offset[1])
    mean = times(sums, 1 / count)
    uu, uv, uq = along(by_u, sums, 0 - mean[0])
    _, vv, vq = along(by_v, sums, 0 - mean[1])
    uu, vv = uu + 0.05, vv + 0.05  # a line of tiles faces the sensor
    scale = 1 / (uu * vv - uv * uv)
    per_u, per_v = (vv * uq - uv * vq) * scale, (uu * vq - uv * uq) * scale
    q: Lanes = middle[2] + mean[2] - per_u * mean[0] - per_v * mean[1]
    store(planes.q, (row, column), where((middle[2] > 0) & (support >= FEWEST_TILES), q, 0))
    store(planes.per_u, (row, column), per_u)
    store(planes.per_v, (row, column), per_v)


@inline
def _tiles_at(tiles: Tiles, row: int, column: int) -> Vector:
    at = row, column
    return load(tiles.u, at), load(tiles.v, at), load(tiles.q, at)


@step
def relative_noise(tiles: Tiles, planes: Planes) -> Array:
    """(BANDS,) One point's standard deviation along its ray over its depth, by inverse depth.

    It comes from the difference of two adjacent tiles' residuals, in which curvature cancels.
    """
    rows, columns = tiles.q.shape
    bits, stride = tiles.q.view(np.int32), 1 + rows // 32
    room = (rows // stride + 1) * (columns // 2 + 1)
    residuals, bands, count = np.empty(room, single), np.empty(room, np.int32), 0
    for row in range(BORDER, rows - BORDER, stride):
        for column in range(BORDER, columns - BORDER, 2):
            a, b = (row, column), (row, column + 1)
            if min(planes.q[a], planes.q[b]) > 0 and min(tiles.points[a], tiles.points[b]) >= 1:
                difference = tiles.q[a] - planes.q[a] - tiles.q[b] + planes.q[b]
                expected = np.sqrt(single(1) / tiles.points[a] + single(1) / tiles.points[b])
                residuals[count] = abs(difference) / (expected * tiles.q[a])
                bands[count] = bits[a] >> BAND_SHIFT
                count += 1
    return _sigma_by_band(residuals[:count], bands)


@step
def _sigma_by_band(residuals: Array, bands: Array) -> Array:
    """A band may be far noisier than the frame, as an object is before a clamped background."""
    overall, weights = single(typical(residuals)), np.full(BANDS, single(BAND_PRIOR))
    for index in range(len(residuals)):
        weights[bands[index]] += 1
    means, limits = np.empty(BANDS, single), np.full(BANDS, single(np.inf))
    for _ in range(CLIPPING_ROUNDS):
        means.fill(BAND_PRIOR * overall)
        for index in range(len(residuals)):
            means[bands[index]] += min(residuals[index], limits[bands[index]])
        for band in range(BANDS):
            means[band] /= weights[band]
            limits[band] = max(single(OVER_FRAME) * overall, single(OVER_BAND) * means[band])
    for band in range(BANDS):
        means[band] *= single(np.sqrt(np.pi / 2))
    return means


@inline
def band_of(q: Lanes) -> Lanes:
    return floor(pattern(q) * (1 / 2**BAND_SHIFT))
