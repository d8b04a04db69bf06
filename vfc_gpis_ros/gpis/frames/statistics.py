"""Robust statistics of a frame, which fit its tiles to the sensor's range and noise."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.frames.tiles import BORDER, Tiles
from vfc_gpis_ros.jit.kernels import inline, step
from vfc_gpis_ros.jit.vectors import single

TAIL = 2.5  # times the mean; larger values come from edges and strays
SAMPLED_TILES = 2000
# Two tiles lie on different surfaces if their depths differ by this many tile sides, or by more
# in a noisy frame.
LEAST_JUMP, MOST_JUMP, JUMP_PER_JITTER = 4.8, 7.0, 1.6
JUMP_PER_NOISE = 5.0  # times a point's noise, which would else part a surface into biased layers
MOST_NOISE = 0.8  # of a tile's side; with more, its neighbours give no usable normal
LEAST_COARSENING, MOST_COARSENING = 1.25, 4.0  # less is not worth a second pass


@step
def typical(values: Array) -> float:
    """The mean of non-negative values, with the far tail cut off."""
    mean = single(np.inf)
    for _ in range(6):
        limit, total, count = single(TAIL) * mean, single(0), single(1e-9)
        for index in range(len(values)):
            total += values[index] if values[index] <= limit else single(0)
            count += single(values[index] <= limit)
        mean = total / count
    return float(mean)


@inline
def typical_depth(depths: Array, sigmas: float) -> float:
    """The depth whose logarithm is so many sigmas above the mean."""
    mean = square = 0.0
    for depth in depths:
        logarithm = np.log(single(depth))
        mean, square = mean + logarithm, square + logarithm * logarithm
    mean, square = mean / len(depths), square / len(depths)
    return float(np.exp(mean + sigmas * np.sqrt(max(square - mean**2, 0.0))))


@step
def jump_and_coarsening(tiles: Tiles, tile_angle: float) -> tuple[float, float]:
    """The relative change of depth that parts two surfaces, and how much longer the tiles
    should be for their noise. `tiles` holds sums."""
    rows, columns = tiles.q.shape
    stride = 1 + int(np.sqrt(rows * columns / SAMPLED_TILES))
    both, count = np.empty((2, (rows // stride + 1) * (columns // stride + 1)), single), 0
    jitters, bends, points = both[0], both[1], 0.0
    for row in range(BORDER, rows - BORDER, stride):
        for column in range(BORDER, columns - BORDER, stride):
            a, b, c = (row, column - 1), (row, column), (row, column + 1)
            if min(tiles.points[a], tiles.points[b], tiles.points[c]) > 0:
                q, right = tiles.q[b] / tiles.points[b], tiles.q[c] / tiles.points[c]
                jitters[count] = (abs(right - q) + tiles.front[b] - tiles.back[b]) / q
                # Flying pixels lie behind, and spare a tile's nearest point. Of n points, that
                # one has about n^(1/4) times the noise of their mean.
                bend = tiles.front[a] + tiles.front[c] - 2 * tiles.front[b]
                bends[count] = abs(bend) / (q * np.sqrt(np.sqrt(tiles.points[b])))
                count, points = count + 1, points + tiles.points[b]
    # A second difference is on average twice the standard deviation. A tile that is k times as
    # long has 1 / k of the noise.
    noise = typical(bends[:count]) / 2 / tile_angle
    jump = min(max(JUMP_PER_JITTER * typical(jitters[:count]) / tile_angle, LEAST_JUMP), MOST_JUMP)
    coarsening = min(np.sqrt(noise / MOST_NOISE), MOST_COARSENING)
    jump = max(jump, JUMP_PER_NOISE * noise * np.sqrt(points / max(count, 1)))
    return jump * tile_angle, coarsening if coarsening > LEAST_COARSENING else 1.0
