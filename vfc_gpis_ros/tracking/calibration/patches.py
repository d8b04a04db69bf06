"""A frame as a thousand or so small planes, each found by the direction in which it lies."""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import minus, plus, row, set_row, times
from vfc_gpis_ros.tracking.calibration.cube_map import bin_on_face, from_face, on_face, side_for
from vfc_gpis_ros.tracking.calibration.returns import Returns

_SAMPLES, _BINS = 36_000, 1500
_SAMPLES_PER_BIN, _MIN_SAMPLES = 24, 8
_MIN_SPREAD = 0.1  # of a full bin's determinant of (u, v): a line or a corner fixes no plane
_LEAST_FACING = 0.25  # a plane seen more obliquely is most often a jump in depth
_LEAST_ROUGHNESS = 1e-4  # of the range
_RIDGE = 0.1  # beside the 1.6 that a full bin gives: two scan lines show no bend
_MOMENTS = 15


class Patches(NamedTuple):
    """In the sensor's frame."""

    centres: Points
    normals: Points
    variance: Array  # of the returns about each plane: noise, curvature and edges alike
    lookup: Array  # for each bin of the cube map, its patch or -1
    side: int
    range: float  # the median


def patches_of(returns: Returns) -> Patches:
    points = returns.sample(_SAMPLES)
    side = side_for(points[::5].copy(), min(_BINS, len(points) / _SAMPLES_PER_BIN))
    lookup = np.full(6 * side * side, -1, np.int32)
    centres, normals, variance = _fit_planes(*_sum_moments(points, side, lookup), side, lookup)
    if not len(centres):
        return Patches(centres, normals, variance, lookup, side, 1.0)
    squares, middle = (centres**2).sum(axis=1), len(centres) // 2
    # A few returns may lie flat by luck, so none is trusted much beyond the typical patch.
    typical = np.partition(variance / squares, middle)[middle] + _LEAST_ROUGHNESS**2
    distance = math.sqrt(np.partition(squares, middle)[middle])
    return Patches(centres, normals, variance + typical * squares, lookup, side, distance)


@kernel
def _sum_moments(points: Points, side: int, lookup: Array) -> tuple[Array, Array, Array]:
    """For each filled bin: the sums of t t', the (u, v, w) that t is taken from, and the bin.

    t = (1, u, v, q, w), with q = u^2 + v^2. Taken about the bin's first return, they stay precise.
    """
    most = min(len(points), len(lookup))
    moments, firsts = np.empty((most, _MOMENTS)), np.empty((most, 3))
    bins, count = np.empty(most, np.int64), 0
    for n in range(len(points)):
        face, u, v, w = on_face(row(points, n))
        place = bin_on_face(face, u, v, side)
        if lookup[place] < 0:
            lookup[place], bins[count] = count, place
            set_row(firsts, count, (u, v, w))
            for k in range(_MOMENTS):
                moments[count, k] = 0
            count += 1
        slot = lookup[place]
        u, v, w = minus((u, v, w), row(firsts, slot))
        q = u * u + v * v
        products = u * u, u * v, u * q, u * w, v * v, v * q, v * w, q * q, q * w, w * w
        terms = (1.0, u, v, q, w) + products  # noqa: RUF005
        for k in range(_MOMENTS):
            moments[slot, k] += terms[k]
    return moments[:count], firsts[:count], bins[:count]


@kernel
def _fit_planes(
    moments: Array, firsts: Array, bins: Array, side: int, lookup: Array
) -> tuple[Array, Array, Array]:
    """On a plane, inverse depth is w = a u + b v + c. Noise along the rays biases no such fit.

    The mean of a curved patch lies beneath it, by more in an oblique view. A term in u^2 + v^2 puts
    the centre back on the surface.
    """
    centres, normals = np.empty((len(bins), 3)), np.empty((len(bins), 3))
    variance, count, full = np.empty(len(bins)), 0, ((2 / side) ** 2 / 12) ** 2
    for n in range(len(bins)):
        lookup[bins[n]] = -1
        uu, uv, uq, uw = _covariances(moments, n, 1)
        _, vv, vq, vw = _covariances(moments, n, 2)
        _, _, qq, qw = _covariances(moments, n, 3)
        spread, ww = uu * vv - uv * uv, _covariance(moments, n, 4, 4)
        if moments[n, 0] < _MIN_SAMPLES or spread < _MIN_SPREAD * full:
            continue
        a, b = (uw * vv - vw * uv) / spread, (vw * uu - uw * uv) / spread
        tilt_of_q = (uq * uq * vv - 2 * uq * vq * uv + vq * vq * uu) / spread
        bend = (qw - a * uq - b * vq) / (qq - tilt_of_q + _RIDGE * full)
        means = times((moments[n, 1], moments[n, 2], moments[n, 4]), 1 / moments[n, 0])
        u, v, w = plus(row(firsts, n), means)
        w -= bend * (uu + vv)
        c, face = w - a * u - b * v, bins[n] // (side * side)
        length = math.sqrt(a * a + b * b + c * c)
        if w < _LEAST_FACING * length * math.sqrt(u * u + v * v + 1):
            continue
        set_row(centres, count, times(from_face(face, u, v, 1.0), 1 / w))
        set_row(normals, count, times(from_face(face, a, b, c), -1 / length))
        variance[count] = max(ww - a * uw - b * vw, 0.0) / (w * length) ** 2
        lookup[bins[n]] = count
        count += 1
    return centres[:count], normals[:count], variance[:count]


@inline
def _covariances(moments: Array, n: int, i: int) -> tuple[float, ...]:
    """Of t[i] with u, v, q and w."""
    with_u, with_v = _covariance(moments, n, 1, i), _covariance(moments, n, 2, i)
    return with_u, with_v, _covariance(moments, n, 3, i), _covariance(moments, n, 4, i)


@inline
def _covariance(moments: Array, n: int, i: int, j: int) -> float:
    """Of t[i] and t[j]. The moments are the upper triangle, row by row."""
    low, high = min(i, j), max(i, j)
    product = moments[n, low * (9 - low) // 2 + high]
    return (product - moments[n, i] * moments[n, j] / moments[n, 0]) / moments[n, 0]
