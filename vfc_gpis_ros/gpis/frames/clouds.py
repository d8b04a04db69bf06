"""An unordered cloud, averaged into tiles as a camera at its origin would have seen it.

A cloud that one pinhole cannot hold goes onto the faces of a cube. Points that lie behind others,
as in a cloud merged from several places, make further frames.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.compiled import inline, kernel, step
from vfc_gpis_ros.gpis.frames.gaps import fill_gaps
from vfc_gpis_ros.gpis.frames.pinhole import Frame, contains, pinhole_along
from vfc_gpis_ros.gpis.frames.tiles import (
    BORDER,
    FARTHEST,
    GOLDEN,
    NEAREST,
    Tiles,
    coarsening,
    deposit,
    empty_if_mixed,
    empty_tiles,
    smallest_jump,
    sums_to_means,
    typical_depth,
)
from vfc_gpis_ros.gpis.tune import P
from vfc_gpis_ros.gpis.vectors import (
    Matrix,
    Vector,
    along,
    column,
    columns,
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
from vfc_gpis_ros.lanes import (
    WIDTH,
    columns_of_rows,
    floor,
    greater,
    lane_numbers,
    least,
    lesser,
    load,
    root,
    spread,
    store,
    total,
    where,
)

WIDEST = 1.6  # the tangent of the largest half angle that one pinhole takes
COARSEST_TILE = 0.04  # radians
MOST_TILES = 2_000_000
TILES_PER_POINT = 4  # at most, so that memory follows the cloud and not its extent
HIDDEN_SHARE = 0.1  # edges alone hide fewer points than this behind others in their tiles
MOST_LAYERS = 8
CUBE = np.concatenate([np.eye(3), -np.eye(3)])


class Cloud(NamedTuple):
    points: Points  # float64 metres, at least 16 of them
    sensor: Array  # (3,) metres
    resolution: float
    origin: Array  # the sensor, in cells
    box: Array  # the crop box, in cells


class Projected(NamedTuple):
    axes: Array  # (3, 3) columns: right, down, forward
    points: Array  # (3, N) float32: x / z, y / z, 1 / z; the last is 0 for a point left out
    extent: Array  # (2, 2): the least and greatest x / z and y / z
    inside: int
    outside: int


def cloud_frames(cloud: Cloud) -> Iterator[tuple[Frame, bool]]:
    """Each frame, and whether it is a front layer, whose rays show free space."""
    forward, angle = _survey(cloud)
    whole = _projected(cloud, forward, WIDEST)
    for face in (_projected(cloud, axis, 1.0) for axis in CUBE) if whole.outside else [whole]:
        left = face.inside
        for layer in range(MOST_LAYERS):
            if left <= HIDDEN_SHARE * face.inside:
                break
            frame, left = _peel(face, left, cloud.origin, angle, layer == 0)
            yield frame, layer == 0


@kernel
def _survey(cloud: Cloud) -> tuple[Array, float]:
    """The cloud's mean direction and the angle of a tile, from a sample of it."""
    sample = min(len(cloud.points), 256)
    ranges, count, forward = np.empty(sample), 0, (0.0, 0.0, 1e-6)
    for index in range(sample):
        point = row(cloud.points, int(index * GOLDEN % 1 * len(cloud.points)))
        sensor = cloud.sensor[0], cloud.sensor[1], cloud.sensor[2]
        ray = times(minus(point, sensor), 1 / cloud.resolution)
        length = np.sqrt(dot(ray, ray))
        if NEAREST < length < FARTHEST:
            forward = along(forward, ray, 1 / length)
            if contains(cloud.box, plus(singles(cloud.origin), ray)):
                ranges[count] = length
                count += 1
    angle = P[44] / typical_depth(ranges[:count]) if count else 0.0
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
    low_x = low_y = spread(widest)
    high_x = high_y = spread(-widest)
    inside = returns = spread(0)
    sensor = cloud.sensor[0], cloud.sensor[1], cloud.sensor[2]
    for start in range(0, count, WIDTH):
        start = min(start, count - WIDTH)
        x, y, z = product(camera, columns_of_rows(cloud.points, start, sensor))
        length = root(x * x + y * y + z * z)
        valid = (length > NEAREST) & (length < FARTHEST)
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


@kernel
def _peel(face: Projected, count: int, origin: Array, angle: float, bridged: bool) -> tuple[Frame, int]:
    """The frame of the frontmost of `count` points. Those behind stay in `face`, counted."""
    low = face.extent[0, 0], face.extent[0, 1]
    width, height = face.extent[1, 0] - low[0], face.extent[1, 1] - low[1]
    most = min(TILES_PER_POINT * count + 4096, MOST_TILES)
    angle = max(angle, np.sqrt(width * height / most), max(width, height) / np.sqrt(8 * most), 1e-6)
    homes = np.empty(face.points.shape[1], single)
    for is_last in False, True:
        # The spare tile on each side takes what rounding puts past the extent.
        tiles = empty_tiles(int(height / angle) + 3, int(width / angle) + 3)
        corner = single(low[0] - (BORDER + 1) * angle), single(low[1] - (BORDER + 1) * angle)
        _sum_into(tiles, face.points, corner, single(1 / angle), homes)
        factor = min(coarsening(tiles, angle), 4)
        if is_last or factor < 1.25:
            break
        angle *= factor
    jump = smallest_jump(tiles, angle)
    behind = _keep_fronts(tiles, face.points, corner, single(1 / angle), homes, jump)
    sums_to_means(tiles)
    if bridged:
        fill_gaps(tiles, jump)

    rays = np.empty((3, 3))
    right, down, forward = column(face.axes, 0), column(face.axes, 1), column(face.axes, 2)
    set_column(rays, 0, times(right, angle))
    set_column(rays, 1, times(down, angle))
    set_column(rays, 2, along(along(forward, right, corner[0]), down, corner[1]))
    return Frame(pinhole_along(origin, rays), tiles, jump), behind


@step
def _sum_into(tiles: Tiles, points: Array, corner: tuple[float, float], scale: float, homes: Array) -> None:
    """As `deposit` does, with a tile's six numbers in one set of lanes. `homes` gets each point's
    tile, or 0 for a point that is left out."""
    rows, width = tiles.q.shape
    for start in range(0, len(homes), WIDTH):
        start = min(start, len(homes) - WIDTH)
        u, v, q = _in_tiles(columns(points, start), corner, scale)
        store(homes, start, where(q > 0, floor(v) * width + floor(u), 0))
    sums, is_used = np.empty((rows * width + 1) * WIDTH, single), np.zeros(rows * width, np.bool_)
    sums = sums[-np.int64(sums.ctypes.data) // 4 % WIDTH :]  # each tile on one cache line
    lane = lane_numbers()
    for index in range(len(homes)):
        home, (x, y, q) = np.uint32(homes[index]), column(points, index)
        point = where(lane < 1, x, where(lane < 2, y, where(lane < 3, 1, q)))
        old = load(sums, home * WIDTH)
        extreme = where(lane < 5, greater(old, point), lesser(old, point))
        new = where(lane < 4, old + point, extreme)
        store(sums, home * WIDTH, where(spread(np.int32(is_used[home])) > 0, new, point))
        is_used[home] = True
    for v in range(BORDER, rows - BORDER):
        for u in range(width):
            if is_used[v * width + u]:
                at, its = (v, u), sums[(v * width + u) * WIDTH :]
                tiles.u[at] = (its[0] - its[2] * corner[0]) * scale
                tiles.v[at] = (its[1] - its[2] * corner[1]) * scale
                tiles.points[at], tiles.q[at], tiles.front[at], tiles.back[at] = its[2], its[3], its[4], its[5]


@step
def _keep_fronts(
    tiles: Tiles, points: Array, corner: tuple[float, float], scale: float, homes: Array, jump: float
) -> int:
    rows, width = tiles.q.shape
    mixed, behind = np.empty(rows * width, np.bool_), 0
    for v in range(rows):
        for u in range(width):
            mixed[v * width + u] = empty_if_mixed(tiles, v, u, jump)
    for index in range(len(homes)):
        home = np.uint32(homes[index])
        if mixed[home]:
            at = home // np.uint32(width), home % np.uint32(width)
            if points[2, index] < tiles.back[at]:
                behind += 1
                continue
            deposit(tiles, at, _in_tiles(column(points, index), corner, scale))
        points[2, index] = 0
    return behind


@inline
def _in_tiles(point: Vector, corner: tuple[float, float], scale: float) -> Vector:
    return (point[0] - corner[0]) * scale, (point[1] - corner[1]) * scale, point[2]
