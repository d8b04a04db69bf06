"""Frames kept for the space that they saw through, and whether a point is in it. In cells."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.sampling import GOLDEN, scattered
from vfc_gpis_ros.gpis.frames.pinhole import Frame, ends_beyond, farthest, tile_angle, tile_under
from vfc_gpis_ros.jit.kernels import inline, kernel, step
from vfc_gpis_ros.jit.simd import WIDTH, first, load
from vfc_gpis_ros.jit.vectors import (
    Vector,
    along,
    columns,
    dot,
    matrix_of,
    minus,
    product,
    row,
    set_column,
    set_row,
    set_vector,
    single,
    singles,
    vector,
)

MARGIN = 0.5  # space this near the end of a ray does not count as free
PROBES = 64  # points of a frame's free space, to tell how much of it is new

KEYFRAME = np.dtype(
    [
        ("origin", np.float64, (3,)),
        ("projection", np.float32, (3, 3)),
        ("tile_angle", np.float32),
        ("farthest", np.float32),
        ("range", np.float32),  # the longest ray
        ("new_share", np.float32),  # when it was taken
        ("rows", np.int64),
        ("columns", np.int64),
        ("start", np.int64),  # in the fronts
        ("frame", np.int64),
    ]
)


class Keyframes(NamedTuple):
    headers: Array
    fronts: Array  # every frame's `Tiles.front`, end to end


@kernel
def write_last(keyframes: Keyframes, start: int, frame: Frame, number: int) -> None:
    """Keep the frame as the last sight, and measure how much of its free space is new."""
    header, flat = keyframes.headers[-1], frame.tiles.front.reshape(-1)
    header.rows, header.columns = frame.tiles.front.shape
    header.start, header.frame = start, number
    header.tile_angle, header.farthest = tile_angle(frame.pinhole), farthest(frame.tiles)
    rays, header.range = matrix_of(frame.pinhole.rays), 0
    for corner in range(4):
        ray = product(rays, singles((corner % 2 * header.columns, corner // 2 * header.rows, 1)))
        header.range = max(header.range, header.farthest * np.sqrt(dot(ray, ray)))
    set_vector(header.origin, vector(frame.pinhole.origin))
    for axis in range(3):
        set_row(header.projection, axis, row(frame.pinhole.projection, axis))
    copy, returns = keyframes.fronts[start:], 0
    for index in range(len(flat)):
        copy[index] = flat[index]
        returns += flat[index] > 0

    probes = new = 0
    earlier = _balls(keyframes.headers[:-1])
    for probe in range(PROBES * len(flat) // returns if returns else 0):
        index = int(scattered(probe, GOLDEN) * len(flat))
        if flat[index] > 0:
            v, u = divmod(index, header.columns)
            ray = product(rays, singles((u + 0.5, v + 0.5, 1)))
            depth = (0.4 + 0.5 * scattered(probe, np.sqrt(2))) / flat[index]
            new += not _is_free(keyframes, earlier, along(vector(header.origin), ray, depth))
            probes += 1
            if new == PROBES // 8:  # enough to tell the share
                break
    header.new_share = new / max(probes, 1)


@kernel
def are_free(keyframes: Keyframes, points: Points) -> Array:
    free, balls = np.empty(len(points), np.bool_), _balls(keyframes.headers)
    for index in range(len(points)):
        free[index] = _is_free(keyframes, balls, row(points, index))
    return free


@step
def _balls(headers: Array) -> Array:
    """(4, N) The centre and squared radius of a ball round each frame, in whole lanes."""
    balls = np.zeros((4, -(-len(headers) // WIDTH) * WIDTH), single)
    for index in range(len(headers)):
        set_column(balls, index, singles(headers[index].origin))
        balls[3, index] = headers[index].range ** 2
    return balls


@inline
def _is_free(keyframes: Keyframes, balls: Array, point: Vector) -> bool:
    for start in range(balls.shape[1] - WIDTH, -1, -WIDTH):
        offset = minus(columns(balls, start), singles(point))
        if first(dot(offset, offset) < load(balls, (3, start))) == WIDTH:
            continue
        for index in range(start + WIDTH - 1, start - 1, -1):
            if balls[3, index] > 0:
                place, depth = look(keyframes, index, point)
                if ends_beyond(keyframes.fronts[place], depth + single(MARGIN)):
                    return True
    return False


@inline
def look(keyframes: Keyframes, index: int, point: Vector) -> tuple[int, float]:
    """Where among the fronts one frame sees a point, and at what depth."""
    header = keyframes.headers[index]
    projected = product(matrix_of(header.projection), singles(minus(point, vector(header.origin))))
    v, u = tile_under(projected, header.rows, header.columns)
    return header.start + int(v) * header.columns + int(u), projected[2]
