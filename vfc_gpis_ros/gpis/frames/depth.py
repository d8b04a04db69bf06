"""A depth image, averaged into tiles."""

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage
from vfc_gpis_ros.gpis.frames.pinhole import Frame, contains, pinhole_along, tile_angle
from vfc_gpis_ros.gpis.frames.statistics import jump_and_coarsening, typical_depth
from vfc_gpis_ros.gpis.frames.tiles import (
    BORDER,
    FARTHEST,
    NEAREST,
    Tiles,
    deposit,
    empty_if_mixed,
    empty_tiles,
    sums_to_means,
)
from vfc_gpis_ros.jit.kernels import inline, kernel, step
from vfc_gpis_ros.jit.simd import WIDTH, broadcast, first, greater, lesser, load, store, where
from vfc_gpis_ros.jit.vectors import (
    along,
    column,
    matrix_of,
    product,
    set_row,
    single,
    singles,
    unsigned,
)

TILE = 0.55  # a tile's side at the frame's typical depth
MANY_TILES = 100_000  # more than this are made a pixel longer, if they still fit in a cell
FEWEST_TILES = 24  # across the image, so that planes can be fitted however coarse the cells are


@kernel
def depth_frame(
    depth: DepthImage,
    camera: CameraMatrix,
    rotation: Array,
    origin: Array,
    resolution: float,
    box: Array,
) -> Frame:
    """`depth` is float32 metres and at least 16 wide. `origin` and the crop `box` are in cells."""
    largest = max(depth.shape[1] // FEWEST_TILES, 1)
    depth, left, top = _round_returns(depth)
    side = _tile_side(depth, _rays(camera, rotation, 1.0, left, top), origin, resolution, box)
    side = min(side, largest)
    for is_last in False, True:
        shift = BORDER * side + 0.5
        rays = _rays(camera, rotation, float(side), left - shift, top - shift)
        pinhole = pinhole_along(origin, rays)
        tiles = _summed(depth, resolution, side)
        jump, coarsening = jump_and_coarsening(tiles, tile_angle(pinhole))
        if is_last or coarsening == 1:
            break
        side = int(side * coarsening + 0.75)
    for row in range(BORDER, tiles.q.shape[0] - BORDER):
        for place in range(BORDER, tiles.q.shape[1] - BORDER):
            if empty_if_mixed(tiles, row, place, jump):
                _refill_front(tiles, row, place, depth, resolution, side)
    sums_to_means(tiles)
    return Frame(pinhole, tiles, jump)


@step
def _round_returns(depth: DepthImage) -> tuple[DepthImage, float, float]:
    """The part of the image that has returns, and the pixel at which it begins."""
    height, width = depth.shape
    left, right, top, bottom = width - WIDTH, WIDTH, height - 1, 1
    for y in range(height):
        for x in range(0, width, WIDTH):
            if _has_return(depth, y, min(x, width - WIDTH)):
                left, top, bottom = min(left, x), min(top, y), y + 1
                break
        for x in range(width, right if bottom == y + 1 else width, -WIDTH):
            if _has_return(depth, y, x - WIDTH):
                right = x
                break
    rows, columns = max(bottom - top, 1), max(right - left, WIDTH)
    if 2 * rows * columns > depth.size:
        return depth, 0.0, 0.0
    part = np.empty((rows, columns), single)
    for y in range(rows):
        for x in range(0, columns, WIDTH):
            x = min(x, columns - WIDTH)
            store(part, (y, x), load(depth, (top + y, left + x)))
    return part, float(left), float(top)


@inline
def _has_return(depth: DepthImage, y: int, x: int) -> bool:
    return bool(first(load(depth, (y, x)) > 0) < WIDTH)


@step
def _rays(camera: CameraMatrix, rotation: Array, side: float, left: float, top: float) -> Array:
    """The matrix from (u, v, 1) to the world's ray through pixel side * (u, v) + (left, top)."""
    fx, skew, fy = camera[0, 0], camera[0, 1], camera[1, 1]
    rays = np.empty((3, 3))
    for axis in range(3):
        per_column = rotation[axis, 0] / fx
        per_row = (rotation[axis, 1] - skew * per_column) / fy
        corner = per_column * (camera[0, 2] - left) + per_row * (camera[1, 2] - top)
        set_row(rays, axis, (side * per_column, side * per_row, rotation[axis, 2] - corner))
    return rays


@step
def _tile_side(depth: DepthImage, rays: Array, origin: Array, resolution: float, box: Array) -> int:
    """In pixels, from a lattice of those that end inside the box."""
    height, width = depth.shape
    stride = 1 + int(np.sqrt(depth.size / 600))
    depths, count = np.empty((height // stride + 1) * (width // stride + 1)), 0
    for y in range(stride // 2, height, stride):
        for x in range(stride // 2, width, stride):
            z = depth[y, x] / resolution
            ray = product(matrix_of(rays), singles((x, y, 1)))
            if NEAREST < z < FARTHEST and contains(box, along(singles(origin), ray, z)):
                depths[count] = z
                count += 1
    if count == 0:
        return 1
    x, y, z = column(rays, 0)
    footprint = np.sqrt(x * x + y * y + z * z) * typical_depth(depths[:count], 0.5)
    side = max(1, int(TILE / footprint + 0.3))
    is_dense = count * stride**2 > MANY_TILES * side**2
    return side + int(is_dense and (side + 1) * footprint < 1)


@step
def _summed(depth: DepthImage, resolution: float, side: int) -> Tiles:
    """Each band of rows is summed down its pixel columns, in lanes, and then across."""
    height, width = depth.shape
    tiles = empty_tiles(-(-height // side), -(-width // side))
    band = empty_tiles(0, width)
    for top in range(0, height, side):
        start, end = width, 0
        for left in range(0, width, WIDTH):
            if _sum_down(depth, resolution, top, side, min(left, width - WIDTH), band):
                start, end = min(start, left), min(left + WIDTH, width)
        for left in range(max(start - WIDTH, 0) // side * side, end, side):
            _sum_across(band, left, min(left + side, width), side, tiles, BORDER + top // side)
    return tiles


@inline
def _sum_down(
    depth: DepthImage, resolution: float, top: int, side: int, left: int, band: Tiles
) -> bool:
    """Returns whether any of these columns has a return."""
    points = v = q = front = broadcast(0)
    back = broadcast(np.inf)
    for y in range(top, min(top + side, len(depth))):
        z = load(depth, (y, left))
        valid = (z > NEAREST * resolution) & (z < FARTHEST * resolution)
        inverse = where(valid, resolution / z, 0)
        points += where(valid, 1, 0)
        v += where(valid, _place(y, side), 0)
        q += inverse
        front = greater(front, inverse)
        back = lesser(back, where(valid, inverse, np.inf))
    store(band.points, (0, left), points)
    store(band.v, (0, left), v)
    store(band.q, (0, left), q)
    store(band.front, (0, left), front)
    store(band.back, (0, left), back)
    return bool(first(points > 0) < WIDTH)


@inline
def _sum_across(band: Tiles, left: int, right: int, side: int, tiles: Tiles, row: int) -> None:
    points = u = v = q = front = single(0)
    back = single(np.inf)
    x = left
    while x < right:
        at = 0, unsigned(x)
        if band.points[at] > 0:
            points += band.points[at]
            u += band.points[at] * _place(x, side)
            v += band.v[at]
            q += band.q[at]
            front = max(front, band.front[at])
            back = min(back, band.back[at])
        x += 1
    if points > 0:
        tile = row, int(_place(left, side))
        tiles.u[tile], tiles.v[tile], tiles.q[tile] = u, v, q
        tiles.points[tile], tiles.front[tile], tiles.back[tile] = points, front, back


@inline
def _refill_front(
    tiles: Tiles, row: int, place: int, depth: DepthImage, resolution: float, side: int
) -> None:
    top, left = (row - BORDER) * side, (place - BORDER) * side
    for y in range(top, min(top + side, depth.shape[0])):
        for x in range(left, min(left + side, depth.shape[1])):
            q = single(resolution) / depth[y, x]
            if tiles.back[row, place] <= q < 1 / NEAREST:
                deposit(tiles, (row, place), (_place(x, side), _place(y, side), q))


@inline
def _place(pixel: int, side: int) -> float:
    return (single(pixel) + single(0.5)) / single(side) + single(BORDER)
