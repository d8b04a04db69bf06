"""An unordered cloud, averaged into tiles as a camera at its origin would have seen it.

A cloud that one pinhole cannot hold goes onto the faces of a cube. Points that lie behind others,
as in a cloud merged from several places, make further frames.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.sampling import GOLDEN, scattered
from vfc_gpis_ros.gpis.frames.layers import Projected, peel
from vfc_gpis_ros.gpis.frames.pinhole import Frame, contains
from vfc_gpis_ros.gpis.frames.statistics import typical_depth
from vfc_gpis_ros.gpis.frames.tiles import FARTHEST, NEAREST
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.simd import (
    WIDTH,
    broadcast,
    columns_of_rows,
    greater,
    least,
    lesser,
    store,
    total,
    where,
)
from vfc_gpis_ros.jit.vectors import (
    Matrix,
    along,
    dot,
    minus,
    plus,
    product,
    row,
    set_column,
    single,
    singles,
    tangents,
    times,
    unit,
)

TILE = 0.8  # a tile's side at the typical range; points fill small tiles less evenly than pixels
FAR = 1.2  # sigmas: a lidar's few far points cover most of its surface, so that range is a far one
WIDEST = 1.6  # the tangent of the largest half angle that one pinhole takes
COARSEST_TILE = 0.04  # radians
SURVEYED = 160  # points
HIDDEN_SHARE = 0.1  # edges alone hide fewer points than this behind others in their tiles
MOST_LAYERS = 8
CUBE = np.concatenate([np.eye(3), -np.eye(3)])


class Cloud(NamedTuple):
    points: Points  # float64 metres, at least 16 of them
    sensor: Array  # (3,) metres
    resolution: float
    origin: Array  # the sensor, in cells
    box: Array  # the crop box, in cells


def cloud_frames(cloud: Cloud) -> Iterator[tuple[Frame, bool]]:
    """Each frame, and whether it is a front layer, whose rays show free space."""
    forward, finest = _survey(cloud)
    whole = _projected(cloud, forward, WIDEST)
    for face in (_projected(cloud, axis, 1.0) for axis in CUBE) if whole.outside else [whole]:
        left, angle, jump = face, finest, 0.0
        for layer in range(MOST_LAYERS):
            if left.inside <= HIDDEN_SHARE * face.inside:
                break
            frame, left = peel(left, cloud.origin, angle, jump)
            angle, jump = float(np.linalg.norm(frame.pinhole.rays[:, 0])), frame.jump
            yield frame, layer == 0


@kernel
def _survey(cloud: Cloud) -> tuple[Array, float]:
    """The cloud's mean direction and the angle of a tile, from a sample of it."""
    sample = min(len(cloud.points), SURVEYED)
    ranges, count, forward = np.empty(sample), 0, (0.0, 0.0, 1e-6)
    for index in range(sample):
        point = row(cloud.points, int(scattered(index, GOLDEN) * len(cloud.points)))
        sensor = cloud.sensor[0], cloud.sensor[1], cloud.sensor[2]
        ray = times(minus(point, sensor), 1 / cloud.resolution)
        length = np.sqrt(dot(ray, ray))
        if NEAREST < length < FARTHEST:
            forward = along(forward, ray, 1 / length)
            if contains(cloud.box, plus(singles(cloud.origin), ray)):
                ranges[count] = length
                count += 1
    angle = TILE / typical_depth(ranges[:count], FAR) if count else 0.0
    return np.array(unit(forward)), min(angle, COARSEST_TILE)


@kernel
def _projected(cloud: Cloud, direction: Array, widest: float) -> Projected:
    forward = singles(direction)
    right, down = tangents(forward)
    axes, count = np.empty((3, 3)), len(cloud.points)
    for index, axis in enumerate((right, down, forward)):
        set_column(axes, index, axis)
    scale = single(1 / cloud.resolution)
    camera: Matrix = times(right, scale), times(down, scale), times(forward, scale)
    points = np.empty((3, count), single)
    low_x = low_y = broadcast(widest)
    high_x = high_y = broadcast(-widest)
    inside = returns = broadcast(0)
    sensor = cloud.sensor[0], cloud.sensor[1], cloud.sensor[2]
    for start in range(0, count, WIDTH):
        start = min(start, count - WIDTH)
        x, y, z = product(camera, columns_of_rows(cloud.points, start, sensor))
        square = x * x + y * y + z * z
        valid = (square > NEAREST**2) & (square < FARTHEST**2)
        q = 1 / z
        x, y = x * q, y * q
        seen = valid & (q > 0) & (greater(x * x, y * y) <= widest * widest)
        low_x, high_x = (
            where(seen, lesser(low_x, x), low_x),
            where(seen, greater(high_x, x), high_x),
        )
        low_y, high_y = (
            where(seen, lesser(low_y, y), low_y),
            where(seen, greater(high_y, y), high_y),
        )
        inside += where(seen, 1, 0)
        returns += where(valid, 1, 0)
        store(points, (0, start), x)
        store(points, (1, start), y)
        store(points, (2, start), where(seen, q, 0))
    extent = np.empty((2, 2), single)
    extent[0, 0], extent[0, 1] = least(low_x), least(low_y)
    extent[1, 0], extent[1, 1] = -least(0 - high_x), -least(0 - high_y)
    return Projected(axes, points, extent, int(total(inside)), int(total(returns - inside)))
