"""Points in a pinhole's view, averaged into tiles one layer at a time, from the front."""

from typing import NamedTuple, TypeAlias

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.gaps import fill_gaps
from vfc_gpis_ros.gpis.frames.pinhole import Frame, pinhole_along
from vfc_gpis_ros.gpis.frames.statistics import jump_and_coarsening
from vfc_gpis_ros.gpis.frames.tiles import (
    BORDER,
    Tiles,
    deposit,
    empty_if_mixed,
    empty_tiles,
    sums_to_means,
)
from vfc_gpis_ros.jit.kernels import inline, kernel, step
from vfc_gpis_ros.jit.simd import (
    WIDTH,
    Lanes,
    floor,
    greater,
    lane_numbers,
    load,
    store,
    where,
)
from vfc_gpis_ros.jit.vectors import (
    Vector,
    along,
    column,
    columns,
    set_column,
    single,
    times,
    unsigned,
)

MOST_TILES = 2_000_000
TILES_PER_POINT = 4  # at most, so that memory follows the cloud and not its extent
FLYING = 2.0  # a hidden layer that needs tiles this much longer than the front's is flying pixels
Corner: TypeAlias = tuple[float, float]  # x / z and y / z where the tiles begin


class Projected(NamedTuple):
    axes: Array  # (3, 3) columns: right, down, forward
    points: Array  # (3, N) float32: x / z, y / z, 1 / z; the last is 0 for a point left out
    extent: Array  # (2, 2): the least and greatest x / z and y / z
    inside: int
    outside: int


@kernel
def peel(face: Projected, origin: Array, angle: float, jump: float) -> tuple[Frame, Projected]:
    """The frame of the frontmost points, and those behind them.

    `jump` is 0 for the first layer, which measures it. The others take the first one's: fitted
    to flying pixels, it would join them into a surface.
    """
    is_front = jump == 0
    low = face.extent[0, 0], face.extent[0, 1]
    width, height = face.extent[1, 0] - low[0], face.extent[1, 1] - low[1]
    most = min(TILES_PER_POINT * face.inside + 4096, MOST_TILES)
    angle = max(angle, np.sqrt(width * height / most), max(width, height) / np.sqrt(8 * most), 1e-6)
    homes = np.empty(face.points.shape[1], single)
    for is_last in False, True:
        # The spare tile on each side takes what rounding puts past the extent.
        tiles = empty_tiles(int(height / angle) + 3, int(width / angle) + 3)
        corner = single(low[0] - (BORDER + 1) * angle), single(low[1] - (BORDER + 1) * angle)
        _sum_into(tiles, face.points, corner, single(1 / angle), homes)
        own_jump, coarsening = jump_and_coarsening(tiles, angle)
        if is_last or coarsening == 1 or not is_front:
            break
        angle *= coarsening
    jump = own_jump if is_front else jump
    hidden, behind = _keep_fronts(tiles, face.points, corner, single(1 / angle), homes, jump)
    if not is_front and coarsening > FLYING:
        tiles = empty_tiles(1, 1)
    sums_to_means(tiles)
    if is_front:
        fill_gaps(tiles, jump)

    rays = np.empty((3, 3))
    right, down, forward = column(face.axes, 0), column(face.axes, 1), column(face.axes, 2)
    set_column(rays, 0, times(right, angle))
    set_column(rays, 1, times(down, angle))
    set_column(rays, 2, along(along(forward, right, corner[0]), down, corner[1]))
    rest = Projected(face.axes, hidden, face.extent, behind, face.outside)
    return Frame(pinhole_along(origin, rays), tiles, jump), rest


@step
def _sum_into(tiles: Tiles, points: Array, corner: Corner, scale: float, homes: Array) -> None:
    """`homes` gets each point's tile, or 0 for a point that is left out."""
    rows, width = tiles.q.shape
    for start in range(0, len(homes), WIDTH):
        start = min(start, len(homes) - WIDTH)
        u, v, q = _in_tiles(columns(points, start), corner, scale)
        store(homes, start, where(q > 0, floor(v) * width + floor(u), 0))
    room = np.empty((rows * width + 1) * WIDTH, single)
    sums = room[-np.int64(room.ctypes.data) // 4 % WIDTH :]  # each tile on one cache line
    _accumulate(points, homes, sums, rows * width)
    _unpack(sums, corner, scale, tiles)


@inline
def _accumulate(points: Array, homes: Array, sums: Array, count: int) -> None:
    """A tile's lanes are the sums of x, y, 1 and q, and then the largest q and -q."""
    lane = lane_numbers()
    for home in range(count):
        store(sums, home * WIDTH, where(lane < 5, 0, -np.inf))
    for_x, for_y, ones = _only(lane, 0), _only(lane, 1), _only(lane, 2)
    for_q = _only(lane, 3) + _only(lane, 4) - _only(lane, 5)
    for index in range(len(homes)):
        at, (x, y, q) = unsigned(homes[index]) * WIDTH, column(points, index)
        old, point = load(sums, at), ones + for_x * x + for_y * y + for_q * q
        store(sums, at, where(lane < 4, old + point, greater(old, point)))


@inline
def _only(lanes: Lanes, lane: int) -> Lanes:
    return where((lanes >= lane) & (lanes <= lane), 1, 0)


@inline
def _unpack(sums: Array, corner: Corner, scale: float, tiles: Tiles) -> None:
    rows, width = tiles.q.shape
    for v in range(BORDER, rows - BORDER):
        for u in range(width):
            at, its = (unsigned(v), unsigned(u)), sums[(v * width + u) * WIDTH :]
            x, y, count, q = its[0], its[1], its[2], its[3]
            tiles.u[at] = (x - count * corner[0]) * scale
            tiles.v[at] = (y - count * corner[1]) * scale
            tiles.points[at], tiles.q[at] = count, q
            tiles.front[at], tiles.back[at] = its[4], -its[5]


@step
def _keep_fronts(
    tiles: Tiles, points: Array, corner: Corner, scale: float, homes: Array, jump: float
) -> tuple[Array, int]:
    """Fill each tile that holds two surfaces with the front one. Returns the points behind."""
    rows, width = tiles.q.shape
    mixed, count = np.empty(rows * width, np.bool_), 0
    for v in range(rows):
        for u in range(width):
            mixed[v * width + u] = empty_if_mixed(tiles, v, u, jump)
    chosen = np.empty(len(homes), np.uint32)
    for index in range(len(homes)):
        chosen[unsigned(count)] = index
        count += mixed[unsigned(homes[index])]
    hidden, behind = np.zeros((3, count + WIDTH), single), 0
    for index in chosen[:count]:
        home, point = unsigned(homes[index]), column(points, index)
        at = unsigned(home // unsigned(width)), unsigned(home % unsigned(width))
        if point[2] < tiles.back[at]:
            set_column(hidden, behind, point)
            behind += 1
        else:
            deposit(tiles, at, _in_tiles(point, corner, scale))
    return hidden, behind


@inline
def _in_tiles(point: Vector, corner: Corner, scale: float) -> Vector:
    return (point[0] - corner[0]) * scale, (point[1] - corner[1]) * scale, point[2]
