"""A sensor's noise, learnt from one frame: how it grows with range, and how far pixels share it."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import GOLDEN, scattered
from vfc_gpis_ros.gpis.frames.planes import Planes
from vfc_gpis_ros.gpis.frames.statistics import typical
from vfc_gpis_ros.gpis.frames.tiles import BORDER, Tiles
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.simd import (
    WIDTH,
    Lanes,
    broadcast,
    first,
    floor,
    gather,
    greater,
    lane_numbers,
    load,
    magnitude,
    pattern,
    store,
    where,
)
from vfc_gpis_ros.jit.vectors import Vector, single

BANDS = 512  # half an octave of inverse depth each: the top bits of a float32
BAND_SHIFT = 22
BAND_PRIOR = 10  # the whole frame's noise counts as this many residuals in each band
# A residual counts as no more than these times the frame's or its band's mean, whichever is larger.
OVER_FRAME, OVER_BAND, CLIPPING_ROUNDS = 5.0, 2.5, 3
# Errors are compared between tiles this far apart. White noise is the same at each lag.
LAGS = 1, 4, 8
# From the first lag to the second, a shape adds up to the first factor. By the other it is noise.
SHAPE_GROWTH, NOISE_GROWTH = 1.35, 1.65
LEVELLING = 1.3  # noise grows by up to this to the third lag; the more it does, the more is shape
SURVEYED, FEWEST_SURVEYED = 2500, 50  # tiles


class SensorNoise(NamedTuple):
    relative: Array  # (BANDS,) one point's own sigma along its ray over its depth, by inverse depth
    shared: float  # the sigma that neighbouring points may share, as a multiple of that
    ripple: float  # the part of it that cannot be the scene's own relief, and so may be smoothed


@step
def learn_noise(tiles: Tiles, planes: Planes) -> SensorNoise:
    relative = _relative_noise(tiles, planes)
    near, middle, far = _sigma_at_lags(tiles, planes, relative)
    share = min(max((middle / near - SHAPE_GROWTH) / (NOISE_GROWTH - SHAPE_GROWTH), 0.0), 1.0)
    ripple = min(far, (LEVELLING * middle) ** 2 / (far + 1e-9))
    return SensorNoise(relative, share * min(far, 2 * middle), share * ripple)


@step
def _sigma_at_lags(tiles: Tiles, planes: Planes, relative: Array) -> Vector:
    """A tile's sigma over a point's own, from third differences, in which slope and bend cancel."""
    (rows, width), found = tiles.q.shape, np.empty((3, SURVEYED + WIDTH), single)
    counts, across = np.zeros(3, np.int64), (width - 2 * BORDER) // WIDTH
    runs, differences = (rows - 2 * BORDER) * across, np.empty(WIDTH, single)
    for turn in range(min(2 * runs, 2 * SURVEYED)):
        v, run = divmod(int(scattered(turn // 2, GOLDEN) * runs), across)
        v, u, down, right = v + BORDER, run * WIDTH + BORDER, turn & 1, 1 - (turn & 1)
        q = load(planes.q, (v, u))
        if first(q > 0) < WIDTH:
            unit_error = gather(relative, band_of(greater(q, 0))) * q + 1e-30
            for which, lag in enumerate(LAGS):
                if v + 3 * lag * down < rows and u + 3 * lag * right + WIDTH <= width:
                    third = _third_difference(tiles, planes, v, u, lag * down, lag * right)
                    store(differences, 0, where(third < 0, -1, third / unit_error))
                    count = counts[which]
                    for difference in differences:
                        found[which, count] = difference
                        count += difference >= 0
                    counts[which] = count
            if counts.max() >= SURVEYED:
                break
    scale = np.sqrt(np.pi / 2 / 20) * (counts.min() >= FEWEST_SURVEYED)
    near = max(scale * typical(found[0, : counts[0]]), 1e-6)
    return near, scale * typical(found[1, : counts[1]]), scale * typical(found[2, : counts[2]])


@inline
def _third_difference(tiles: Tiles, planes: Planes, v: int, u: int, down: int, right: int) -> Lanes:
    """Its size, for the inverse depth at four tiles' centres. -1 unless all were measured."""
    difference, measured = broadcast(0), broadcast(1)
    for factor in 1, -3, 3, -1:
        at = v, u
        measured = where((load(planes.q, at) > 0) & (load(tiles.points, at) >= 1), measured, 0)
        across, along_rows = (
            lane_numbers() + (u + 0.5) - load(tiles.u, at),
            v + 0.5 - load(tiles.v, at),
        )
        rise = load(planes.per_u, at) * across + load(planes.per_v, at) * along_rows
        difference += factor * (load(tiles.q, at) + rise)
        v, u = v + down, u + right
    return where(measured > 0, magnitude(difference), -1)


@step
def _relative_noise(tiles: Tiles, planes: Planes) -> Array:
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
