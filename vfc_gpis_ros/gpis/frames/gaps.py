"""Bridging the gaps between a sparse sensor's beams, such as a lidar's rings.

Only a gap of the size that the whole frame has is bridged. A dense sensor's holes are real, but for
the single tiles that beams skip where they lie a little over a tile apart.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.statistics import typical
from vfc_gpis_ros.gpis.frames.tiles import Tiles
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import single

SPARSE_SHARE, FEWEST_GAPS = 0.35, 20  # of the tiles have a gap after them, in a sparse frame
WIDEST_PER_TYPICAL = 2.2
SLOPE_TOLERANCE = 0.3
BRIDGE_POINTS = 0.2  # a bridged tile weighs as this part of one measured point


@step
def fill_gaps(tiles: Tiles, jump: float) -> None:
    rows, columns = tiles.q.shape
    flat = Tiles(
        tiles.u.reshape(-1),
        tiles.v.reshape(-1),
        tiles.q.reshape(-1),
        tiles.points.reshape(-1),
        tiles.front.reshape(-1),
        tiles.back.reshape(-1),
    )
    filled = np.empty(max(rows, columns), np.int64)
    gaps = np.empty(rows * columns // 8 + len(filled), single)
    # Down the columns, then along the rows: how many lines, their length, and the two strides.
    for lines, length, across, along in (columns, rows, 1, columns), (rows, columns, columns, 1):
        pairs = count = 0
        for line in range(0, lines, max(8, lines // 12)):
            for index in range(_find(flat.q, line * across, length, along, filled) - 1):
                pairs += 1
                if filled[index + 1] - filled[index] > along:
                    gaps[count] = (filled[index + 1] - filled[index]) // along
                    count += 1
        if count >= FEWEST_GAPS:
            is_sparse = count > SPARSE_SHARE * pairs
            widest = WIDEST_PER_TYPICAL * typical(gaps[:count]) if is_sparse else 2.0
            for line in range(lines):
                found = _find(flat.q, line * across, length, along, filled)
                _fill_line(flat, filled[:found], along, widest, jump)


@inline
def _find(q: Array, start: int, length: int, stride: int, filled: Array) -> int:
    count = 0
    for index in range(length):
        filled[count] = start + index * stride
        count += q[start + index * stride] > 0
    return count


@inline
def _fill_line(flat: Tiles, filled: Array, stride: int, widest: float, jump: float) -> None:
    for index in range(len(filled) - 1):
        a, b = filled[index], filled[index + 1]
        steps = (b - a) // stride
        if not 1 < steps <= widest:
            continue
        gentle = abs(flat.q[b] - flat.q[a]) < 0.5 * steps * jump * flat.q[a]
        before = _continues(flat, a, b, filled[max(index - 2, 0)], a)
        after = _continues(flat, a, b, b, filled[min(index + 3, len(filled) - 1)])
        if gentle or before or after:
            for count in range(1, steps):
                at, share = a + count * stride, count / steps
                flat.u[at] = flat.u[a] + share * (flat.u[b] - flat.u[a])
                flat.v[at] = flat.v[a] + share * (flat.v[b] - flat.v[a])
                flat.q[at] = flat.q[a] + share * (flat.q[b] - flat.q[a])
                flat.points[at], flat.front[at] = BRIDGE_POINTS, flat.q[at]


@inline
def _continues(flat: Tiles, a: int, b: int, c: int, d: int) -> bool:
    """Whether the slope from tile a to b is that from c to d, as it is on one plane."""
    slope = _slope(flat, a, b)
    return c != d and abs(_slope(flat, c, d) - slope) < SLOPE_TOLERANCE * abs(slope)


@inline
def _slope(flat: Tiles, a: int, b: int) -> float:
    length = np.sqrt((flat.u[b] - flat.u[a]) ** 2 + (flat.v[b] - flat.v[a]) ** 2)
    return float((flat.q[b] - flat.q[a]) / length)
