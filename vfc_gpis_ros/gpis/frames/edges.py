"""The tiles beside a jump in depth or a hole, where a matching window straddles two surfaces."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.noise import SensorNoise, band_of
from vfc_gpis_ros.gpis.frames.tiles import BORDER, Tiles
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.simd import (
    WIDTH,
    Lanes,
    broadcast,
    gather,
    greater,
    lesser,
    load,
    magnitude,
    store,
    total,
    where,
)
from vfc_gpis_ros.jit.vectors import single

EDGE_PIXELS = 3.0  # how far a matching window widens things
BEND_JUMPS, BEND_SIGMAS = 0.35, 2.0  # a second difference beyond their sum is an edge
MOST_EDGES = 0.35  # of the returns; a frame with more is too sparse or too fine to leave them out


@step
def near_edges(tiles: Tiles, jump: float, noise: SensorNoise) -> Array:
    """1 for each such tile. A sensor whose points share no error measures each ray by itself."""
    (rows, columns), q = tiles.q.shape, tiles.q
    edges, width = np.zeros(q.shape, single), _width(tiles) if noise.shared > 0 else 0
    if not width:
        return edges
    for v in range(BORDER, rows - BORDER):
        for u in range(BORDER, columns - BORDER, WIDTH):
            own = load(q, (v, u))
            sigma = noise.shared * gather(noise.relative, band_of(own))
            limit = own * (BEND_JUMPS * jump + BEND_SIGMAS * sigma)
            is_edge = _breaks(q, v, u, 0, 1, limit) | _breaks(q, v, u, 1, 0, limit)
            store(edges, (v, u), where(is_edge & (own > 0), 1, 0))
    if width > 1:
        wide = np.zeros(q.shape, single)
        _dilate(edges, wide, 0, 1, width - 1)
        _dilate(wide, edges, 1, 0, width - 1)
    at_edges = returns = broadcast(0)
    for v in range(BORDER, rows - BORDER, 4):
        for u in range(BORDER, columns - BORDER, WIDTH):
            returned = where(load(q, (v, u)) > 0, 1, 0)
            at_edges, returns = at_edges + returned * load(edges, (v, u)), returns + returned
    if total(at_edges) > MOST_EDGES * total(returns):
        edges.fill(0)
    return edges


@inline
def _width(tiles: Tiles) -> int:
    """EDGE_PIXELS in tiles."""
    points, filled = 0.0, 1e-9
    for v in range(0, tiles.points.shape[0], 8):
        for u in range(0, tiles.points.shape[1], 8):
            points, filled = points + tiles.points[v, u], filled + (tiles.points[v, u] > 0)
    return int(EDGE_PIXELS / np.sqrt(max(points / filled, 1.0)) + 0.5)


@inline
def _breaks(q: Array, v: int, u: int, down: int, right: int, limit: Lanes) -> Lanes:
    """Whether the surface bends sharply or ends, along one axis. A lone missing tile is no end."""
    a, b = load(q, (v - down, u - right)), load(q, (v + down, u + right))
    past_a, past_b = load(q, (v - 2 * down, u - 2 * right)), load(q, (v + 2 * down, u + 2 * right))
    ends = lesser(a + past_a, b + past_b) <= 0
    return ends | (lesser(a, b) > 0) & (magnitude(a + b - 2 * load(q, (v, u))) > limit)


@inline
def _dilate(source: Array, target: Array, down: int, right: int, reach: int) -> None:
    """`reach` is at most BORDER."""
    for v in range(BORDER, source.shape[0] - BORDER):
        for u in range(BORDER, source.shape[1] - BORDER, WIDTH):
            most = broadcast(0)
            for way in range(-reach, reach + 1):
                most = greater(most, load(source, (v + way * down, u + way * right)))
            store(target, (v, u), most)
