"""Writing a frame into the tree, from the top down. Lengths are in cells.

A cube that lies before all its rays' ends becomes free, and one in the shadow of a new surface
unknown. One that is in doubt is divided: into voxels near a surface, and less finely in the open.
"""

from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.pinhole import tile_angle
from vfc_gpis_ros.gpis.free_space.pyramid import Pyramid, extremes, pyramid_of
from vfc_gpis_ros.gpis.free_space.rays import PATCH, Rays
from vfc_gpis_ros.gpis.free_space.tree import FREE, LOW, TOP, UNKNOWN, Tree, offset_of, prune, split
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.simd import WIDTH, bits, floor, gather, lane_numbers, where
from vfc_gpis_ros.jit.vectors import (
    Matrix,
    Vector,
    along,
    matrix_of,
    minus,
    product,
    row,
    set_row,
    single,
    singles,
    vector,
)

# A cube in doubt is divided while it is wider than this share of its range or of its distance from
# a surface, but not into parts narrower than half the gap between two rays.
OF_RANGE, OF_GAP, RAY_GAPS = 1 / 24, 1 / 12, 2.0
_KEEP, _FILL, _CLEAR, _DIVIDE = range(4)


class _Camera(NamedTuple):
    projection: Matrix
    extent: Vector  # how far a unit cube's projection reaches from its centre's
    angle: float
    rows: int
    columns: int
    frees: bool


@kernel
def integrate(tree: Tree, rays: Rays, shadows: Array, frees: bool) -> bool:
    """Cast the shadows and, if it `frees`, free the rays. False if the tree had too little room.

    What it could not divide is then left unknown.
    """
    pyramid, camera, fitted = pyramid_of(rays.reach, shadows), _camera_of(rays, frees), True
    has_shadows = shadows.max() > 0
    # The path from the root: each node, the child in hand, and the node's corner from the sensor.
    nodes, children, corners = (
        np.zeros(TOP + 1, np.int64),
        np.zeros(TOP + 1, np.int64),
        np.empty((TOP + 1, 3)),
    )
    set_row(corners, TOP, minus((LOW, LOW, LOW), vector(rays.pinhole.origin)))
    shift = TOP
    while shift < TOP or children[TOP] < 64:
        node, child, size = nodes[shift], children[shift], float(1 << shift)
        if child == 64:
            shift += 2
            prune(tree, nodes[shift], children[shift] - 1)
            continue
        children[shift] += 1
        entry = tree.nodes[node, child]
        if entry == FREE and not has_shadows:
            continue
        corner = along(row(corners, shift), offset_of(child), size)
        action = _action(
            camera,
            pyramid,
            rays.reach,
            singles(along(corner, (0.5, 0.5, 0.5), size)),
            single(size),
            entry,
        )
        if action == _KEEP:
            continue
        if action != _DIVIDE and (shift == 2 or entry <= 0):
            tree.nodes[node, child] = FREE if action == _FILL else UNKNOWN
        elif shift == 2:
            tree.nodes[node, child] = _brick(
                camera, rays.reach, shadows, has_shadows, singles(corner), entry
            )
        elif split(tree, node, child):
            shift -= 2
            nodes[shift], children[shift] = tree.nodes[node, child], 0
            set_row(corners, shift, corner)
        else:
            tree.nodes[node, child], fitted = UNKNOWN if has_shadows else entry, False
    return fitted


@inline
def _camera_of(rays: Rays, frees: bool) -> _Camera:
    a, b, c = projection = matrix_of(rays.pinhole.projection)
    extent = _half_sum(a), _half_sum(b), _half_sum(c)
    rows, columns = rays.reach.shape
    return _Camera(projection, extent, single(tile_angle(rays.pinhole)), rows, columns, frees)


@inline
def _half_sum(a: Vector) -> Any:
    return (abs(a[0]) + abs(a[1]) + abs(a[2])) * single(0.5)


@inline
def _action(
    camera: _Camera, pyramid: Pyramid, reach: Array, centre: Vector, size: float, entry: int
) -> int:
    x, y, depth = product(camera.projection, centre)
    nearest, farthest = depth - size * camera.extent[2], depth + size * camera.extent[2]
    left, right = _span(camera, 0, x, depth, size, camera.columns)
    top, bottom = _span(camera, 1, y, depth, size, camera.rows)
    if farthest <= 0 or left > right or top > bottom:
        return _KEEP
    near, far, shadow, holes = extremes(pyramid, top, bottom, left, right)
    gap = min(abs(depth - near), abs(depth - far))
    is_coarse = size > min(single(OF_RANGE) * depth, single(OF_GAP) * gap)
    is_coarse &= size > single(RAY_GAPS) * camera.angle * depth
    if entry != UNKNOWN and nearest < shadow and farthest > near:
        return _DIVIDE if is_coarse else _CLEAR
    if entry == FREE or nearest >= far or not camera.frees:
        return _KEEP
    if farthest < near and nearest > 0 and not holes:
        return _FILL
    if is_coarse:
        return _DIVIDE
    u, v = int(x / depth), int(y / depth)
    is_seen = 0 <= u < camera.columns and 0 <= v < camera.rows and reach[v, u] > 0
    return _FILL if farthest < near and is_seen else _KEEP


@inline
def _span(
    camera: _Camera, axis: int, x: float, depth: float, size: float, tiles: int
) -> tuple[int, int]:
    """The first and last tile along an image axis that a cube may cover. None, if they cross."""
    own, forward, last = camera.projection[axis], camera.projection[2], single(tiles - 1)
    nearest = depth - size * camera.extent[2]
    if nearest <= 0:  # it reaches behind the sensor, so only the view's two sides can rule it out
        beyond = x - last * depth - size * _half_sum(along(own, forward, -last))
        return (0, tiles - 1) if x + size * camera.extent[axis] > 0 and beyond < 0 else (1, 0)
    middle = x / depth
    half = size * _half_sum(along(own, forward, -middle)) / nearest
    return int(min(max(middle - half, single(0)), last + 1)), int(
        max(min(middle + half, last), single(-1))
    )


@inline
def _brick(
    camera: _Camera, reach: Array, shadows: Array, has_shadows: bool, corner: Vector, entry: int
) -> int:
    """Each voxel goes by the ray nearest its centre."""
    down = floor(lane_numbers() * 0.25)
    across = lane_numbers() - 4 * down
    for slab in range(4):
        centres = (
            0 * down + (corner[0] + single(slab + 0.5)),
            down + (corner[1] + single(0.5)),
            across + (corner[2] + single(0.5)),
        )
        x, y, depth = product(camera.projection, centres)
        scale = 1 / depth
        u, v = floor(x * scale), floor(y * scale)
        seen = (depth > 0) & (u >= 0) & (v >= 0) & (u < camera.columns) & (v < camera.rows)
        end = gather(reach, where(seen, v * camera.columns + u, 0))
        if has_shadows:
            patch = floor(v * (1 / PATCH)) * shadows.shape[1] + floor(u * (1 / PATCH))
            hidden = (
                seen & (end > 0) & (depth >= end) & (depth < gather(shadows, where(seen, patch, 0)))
            )
            entry &= ~(bits(hidden) << WIDTH * slab)
        if camera.frees:
            entry |= bits(seen & (depth < end)) << WIDTH * slab
    return entry
