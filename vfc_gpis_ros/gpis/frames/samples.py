"""Oriented, weighted samples of the surface from a frame's tiles. Lengths are in cells."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline, kernel, step
from vfc_gpis_ros.gpis.frames.pinhole import Frame, contains, tile_angle
from vfc_gpis_ros.gpis.frames.planes import BAND_SHIFT, Planes, fitted_planes, relative_noise
from vfc_gpis_ros.gpis.frames.tiles import BORDER
from vfc_gpis_ros.gpis.tune import P
from vfc_gpis_ros.gpis.vectors import (
    along,
    dot,
    matrix_of,
    product,
    set_row,
    single,
    singles,
    times,
    transposed_product,
    unit,
)

LEAST_NOISE = 0.01
GRAZING = 0.07  # a smaller cosine of incidence is a veil of mixed pixels between two surfaces
SPACING = 1.2  # a tile that is longer than this on the surface gives several samples
LONGEST_TILE = 16.0  # beyond this, the beams lie too far apart to tell what is between them
MOST_SAMPLES = 8_000_000


class Samples(NamedTuple):
    """float32, with positions relative to `origin`."""

    origin: Array  # (3,) float64
    points: Array  # (N, 3), as measured
    smoothed: Array  # (N, 3); choosing cells by the measured points would sort the noise
    normals: Array  # (N, 3)
    weights: Array  # (N,) inverse variance along the normal


@kernel
def samples_of(frame: Frame, noise: float, box: Array) -> tuple[Samples, Array]:
    """The samples inside `box`, and the frame's `relative_noise`. A `noise` of 0 is estimated."""
    planes = fitted_planes(frame.tiles, frame.jump)
    relative = relative_noise(frame.tiles, planes)
    room = 1024 + frame.tiles.q.size
    while True:
        samples = _room_for(frame.pinhole.origin, room)
        count = _fill(samples, frame, planes, relative, noise, box)
        if count <= room:
            origin, points, smoothed, normals, weights = samples
            kept = points[:count], smoothed[:count], normals[:count], weights[:count]
            return Samples(origin, *kept), relative
        if count > MOST_SAMPLES:
            raise ValueError(
                "One frame covers more than 8 million cells. Check the unit of its depth, "
                "or use a coarser resolution, a shorter range or a crop box."
            )
        room = count


@step
def _room_for(origin: Array, count: int) -> Samples:
    vectors = np.empty((3, count, 3), single)
    return Samples(origin, vectors[0], vectors[1], vectors[2], np.empty(count, single))


@step
def _fill(
    samples: Samples, frame: Frame, planes: Planes, relative: Array, noise: float, box: Array
) -> int:
    """Write as many samples as fit, and count them all."""
    tiles, bits, count = frame.tiles, frame.tiles.q.view(np.int32), 0
    rays, projection = matrix_of(frame.pinhole.rays), matrix_of(frame.pinhole.projection)
    origin, angle, one = singles(frame.pinhole.origin), single(tile_angle(frame.pinhole)), single(1)
    for row in range(BORDER, tiles.q.shape[0] - BORDER):
        for column in range(BORDER, tiles.q.shape[1] - BORDER):
            at = np.uint32(row), np.uint32(column)
            fitted = planes.q[at]
            if fitted <= 0:
                continue
            u, v, q = tiles.u[at], tiles.v[at], tiles.q[at]
            per_u, per_v = planes.per_u[at], planes.per_v[at]
            ray, depth = product(rays, (u, v, one)), one / q
            plane = -per_u, -per_v, per_u * u + per_v * v - fitted
            normal = unit(transposed_product(projection, plane))
            facing = dot(normal, ray) ** 2
            sigma = single(noise) if noise else relative[bits[at] >> BAND_SHIFT] * depth
            variance = sigma * sigma / tiles.points[at] + single(LEAST_NOISE**2)
            across, down = _length(per_u, depth, angle), _length(per_v, depth, angle)
            off = abs(one / fitted - depth) - single(P[0]) * max(across, down)
            if (
                facing < single(GRAZING**2) * dot(ray, ray)
                or (off > 0 and off * off > P[43] * variance)
                or max(across, down) > LONGEST_TILE
                or not contains(box, along(origin, ray, depth))
            ):
                continue
            parts_u, parts_v = _parts(across), _parts(down)
            weight = one / ((variance * (facing + P[1]) + P[48] ** 2 / facing ** P[49]) * single(parts_u * parts_v))
            if count + parts_u * parts_v > len(samples.weights):
                count += parts_u * parts_v
                continue
            for part_v in range(parts_v):
                for part_u in range(parts_u):
                    du, dv = _offset(part_u, parts_u), _offset(part_v, parts_v)
                    ray, rise = product(rays, (u + du, v + dv, one)), per_u * du + per_v * dv
                    set_row(samples.points, count, times(ray, one / (q + rise)))
                    set_row(samples.smoothed, count, times(ray, one / (fitted + rise)))
                    set_row(samples.normals, count, normal)
                    samples.weights[count] = weight
                    count += min(q, fitted) > 2 * abs(rise)
    return count


@inline
def _length(slope: float, depth: float, angle: float) -> float:
    """A tile's length on the surface, along an image axis on which q has this slope."""
    return depth * np.sqrt(angle * angle + (slope * depth) ** 2)


@inline
def _parts(length: float) -> int:
    return 1 + int(length * P[42])


@inline
def _offset(part: int, parts: int) -> np.float32:
    return (single(part) + single(0.5)) / single(parts) - single(0.5)
