"""Oriented, weighted samples of the surface from a frame's tiles. Lengths are in cells."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.gpis.frames.edges import near_edges
from vfc_gpis_ros.gpis.frames.noise import SensorNoise, band_of, learn_noise
from vfc_gpis_ros.gpis.frames.pinhole import Frame, contains, tile_angle
from vfc_gpis_ros.gpis.frames.planes import Planes, fitted_planes
from vfc_gpis_ros.gpis.frames.tiles import BORDER
from vfc_gpis_ros.jit.kernels import inline, kernel, step
from vfc_gpis_ros.jit.simd import (
    WIDTH,
    Lanes,
    broadcast,
    first,
    floor,
    gather,
    greater,
    least,
    lesser,
    load,
    magnitude,
    root,
    store,
    where,
)
from vfc_gpis_ros.jit.vectors import (
    along,
    dot,
    matrix_of,
    product,
    single,
    singles,
    store_columns,
    times,
    transposed_product,
)

LEAST_SIGMA = 0.03  # a cell cannot hold a surface more finely than this
ROUGHNESS = 0.04  # of a tile's length: how far the surface under it departs from its mean
LATERAL_SHARE = 0.35  # the variance across a ray over that along it
# A smaller cosine of incidence is a veil of mixed pixels between two surfaces. The second is for
# a tile at an edge, which also has this share of the usual weight.
GRAZING, EDGE_GRAZING, EDGE_WEIGHT = 0.015, 0.2, 0.2
OUTLIER_SIGMAS, OUTLIER_LENGTHS = 3.5, 0.75  # how far a tile may lie off its neighbours' plane
SPACING = 2.5  # a tile that is longer than this on the surface gives several samples
LONGEST_TILE = 64.0  # beyond this, the beams lie too far apart to tell what is between them
OBSTACLE = -1.0
MOST_SAMPLES = 16_000_000


class Samples(NamedTuple):
    """float32, with positions relative to `origin`. A sample with no weight is padding.

    One whose weight is OBSTACLE is a return that shows no usable surface.
    """

    origin: Array  # (3,) float64
    points: Array  # (3, N or more), as measured
    smoothed: Array  # the same; choosing cells by the measured points would sort the noise
    normals: Array  # the same
    weights: Array  # (N,) inverse variance along the normal
    shared: Array  # (N or more,) the sigma along the normal that its neighbours share
    at_edge: Array  # the same; 1 where the sensor may have widened a thing, else 0
    angle: float  # between the rays


@kernel
def samples_of(frame: Frame, noise: float, box: Array) -> tuple[Samples, SensorNoise]:
    """The samples inside `box`, and the frame's noise. A `noise` other than 0 is a point's own."""
    planes = fitted_planes(frame.tiles, frame.jump)
    learnt = learn_noise(frame.tiles, planes)
    edges = near_edges(frame.tiles, frame.jump, learnt)
    room = 3 * frame.tiles.q.size // 2
    while True:
        rows = np.empty((12, room + WIDTH), single)
        count = _fill(
            _samples_in(rows, room + WIDTH, frame), frame, planes, learnt, noise, edges, box
        )
        if count <= room:
            return _samples_in(rows, count, frame), learnt
        if count > MOST_SAMPLES:
            raise InputError(
                "One frame covers more than 16 million cells. Check the unit of its depth, "
                "or use a coarser resolution, a shorter range or a crop box."
            )
        room = count


@step
def _samples_in(rows: Array, count: int, frame: Frame) -> Samples:
    origin, angle = frame.pinhole.origin, tile_angle(frame.pinhole)
    return Samples(
        origin, rows[0:3], rows[3:6], rows[6:9], rows[9][:count], rows[10], rows[11], angle
    )


@step
def _fill(
    samples: Samples,
    frame: Frame,
    planes: Planes,
    learnt: SensorNoise,
    noise: float,
    edges: Array,
    box: Array,
) -> int:
    """Write as many samples as fit, and count them all."""
    (rows, columns), count = planes.q.shape, 0
    for v in range(BORDER, rows - BORDER):
        for u in range(BORDER, columns - BORDER, WIDTH):
            q = load(frame.tiles.q, (v, u))
            if first(q > 0) < WIDTH:
                own = gather(learnt.relative, band_of(q)) / q
                errors = (
                    broadcast(noise) if noise else own,
                    own * learnt.shared,
                    own * learnt.ripple,
                    load(edges, (v, u)),
                )
                count = _sample_tiles(samples, count, frame, planes, (v, u), errors, box)
    return count


@inline
def _sample_tiles(
    samples: Samples,
    count: int,
    frame: Frame,
    planes: Planes,
    at: tuple[int, int],
    errors: tuple[Lanes, Lanes, Lanes, Lanes],
    box: Array,
) -> int:
    """Append the samples of sixteen tiles.

    `errors` are the sigmas of a point's depth, as in SensorNoise, and whether it is at an edge.
    """
    sigma, shared, ripple, at_edge = errors
    u, v, q = load(frame.tiles.u, at), load(frame.tiles.v, at), load(frame.tiles.q, at)
    fitted, per_u, per_v = load(planes.q, at), load(planes.per_u, at), load(planes.per_v, at)
    rays, angle, one = matrix_of(frame.pinhole.rays), tile_angle(frame.pinhole), broadcast(1)
    ray, depth = product(rays, (u, v, one)), 1 / q
    plane = 0 - per_u, 0 - per_v, per_u * u + per_v * v - fitted
    normal = transposed_product(matrix_of(frame.pinhole.projection), plane)
    normal = times(normal, 1 / root(dot(normal, normal)))
    facing = dot(normal, ray) * dot(normal, ray)
    variance = sigma * sigma / load(frame.tiles.points, at)
    across, down = _length(per_u, depth, angle), _length(per_v, depth, angle)
    length = greater(across, down)
    tolerance = OUTLIER_LENGTHS * length + OUTLIER_SIGMAS * root(variance + shared * shared)
    kept = (fitted > 0) & (magnitude(1 / fitted - depth) < tolerance) & (length < LONGEST_TILE)
    kept = kept & (facing > where(at_edge > 0, EDGE_GRAZING**2, GRAZING**2) * dot(ray, ray))
    inside = (q > 0) & contains(box, along(singles(frame.pinhole.origin), ray, depth))
    kept = kept & inside
    fitted, per_u, per_v = where(kept, fitted, q), where(kept, per_u, 0), where(kept, per_v, 0)
    mere = where(inside & (load(frame.tiles.points, at) >= 1), 1, 0)

    parts_u = where(kept, 1 + floor(across * (1 / SPACING)), mere)
    parts_v = where(kept, 1 + floor(down * (1 / SPACING)), mere)
    unresolved = LEAST_SIGMA**2 + ROUGHNESS**2 * length * length
    variance += ripple * ripple
    weight = 1 / ((variance * (facing + LATERAL_SHARE) + unresolved) * parts_u * parts_v)
    weight *= where(at_edge > 0, EDGE_WEIGHT, 1)
    shared *= root((facing + LATERAL_SHARE) * (1 / (1 + LATERAL_SHARE)))
    for part_v in range(int(-least(0 - parts_v))):
        for part_u in range(int(-least(0 - where(part_v < parts_v, parts_u, 0)))):
            if count + WIDTH <= len(samples.weights):
                du, dv = (part_u + 0.5) / parts_u - 0.5, (part_v + 0.5) / parts_v - 0.5
                ray, rise = product(rays, (u + du, v + dv, one)), per_u * du + per_v * dv
                exists = (part_u < parts_u) & (part_v < parts_v)
                exists = exists & (lesser(q, fitted) > 8 * magnitude(rise))
                store_columns(samples.points, count, times(ray, 1 / (q + rise)))
                store_columns(samples.smoothed, count, times(ray, 1 / (fitted + rise)))
                store_columns(samples.normals, count, normal)
                store(samples.shared, count, shared)
                store(samples.at_edge, count, at_edge)
                store(samples.weights, count, where(exists, where(kept, weight, OBSTACLE), 0))
            count += WIDTH
    return count


@inline
def _length(slope: Lanes, depth: Lanes, angle: float) -> Lanes:
    """A tile's length on the surface, along an image axis on which q has this slope."""
    tilt = slope * depth
    return depth * root(angle * angle + tilt * tilt)
