"""The floor's height under each patch of a grid. It follows ramps, and a drift in the poses.

Surfels that face up form levels. One level is taken for the floor that the robot drives on, and the
floor spreads from there to each level that is less than a step from its neighbour's.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import kernel

UNSEEN_SLOPE = 0.03  # how fast the floor may rise or fall where it is not seen
HIGHEST_MOUNT = 2.5  # metres. A level farther below the sensor is most likely another storey's
# The floor is the lowest height with this share of the best one's votes, since tables may hide it.
_LEAST_VOTES = 0.1
_FEWEST_SURFELS = 3
_LEDGE = 1.5  # steps. Noise and slope part two patches of one floor by up to a step


class Levels(NamedTuple):
    patches: Array  # indices into the flattened grid
    heights: Array
    counts: Array  # of their surfels


def levels_of(patches: Array, heights: Array, step: float) -> Levels:
    """Of surfels that face up, in layers half a `step` thick. A level takes in three of a patch."""
    keys = (patches << 32) + np.floor(2 * heights / step).astype(np.int64)
    keys, first, layer = np.unique(keys, return_index=True, return_inverse=True)
    own = np.array([np.bincount(layer), np.bincount(layer, heights)])
    sums, adjoins = own.copy(), np.diff(keys) == 1
    sums[:, 1:] += adjoins * own[:, :-1]
    sums[:, :-1] += adjoins * own[:, 1:]
    kept = sums[0] >= _FEWEST_SURFELS
    return Levels(patches[first[kept]], sums[1, kept] / sums[0, kept], sums[0, kept])


def roughness(patches: Array, heights: Array, shape: tuple[int, ...], step: float) -> Array:
    """The floor's deviation in and beside each patch, from the returns' heights over it.

    Only returns just beneath the floor tell it, since those above may be obstacles.
    """
    beneath = (heights < 0) & (heights > -1.5 * step)
    squares, counts = (
        cv2.blur(np.bincount(patches, each, math.prod(shape)).astype(float).reshape(shape), (3, 3))
        for each in (beneath * heights**2, beneath)
    )
    return np.sqrt(abs(squares) / np.maximum(counts, 1))


def ledges(heights: Array, doubts: Array, step: float) -> Array:
    """For each patch, bits for where the seen floor falls by more than a step: -y, +y, -x, +x."""
    seen = np.pad(np.where(doubts == 0, heights, np.nan), 1, constant_values=np.nan)
    sides = seen[:-2, 1:-1], seen[2:, 1:-1], seen[1:-1, :-2], seen[1:-1, 2:]
    falls = [seen[1:-1, 1:-1] - side > _LEDGE * step for side in sides]
    return np.packbits(falls, axis=0, bitorder="little")[0]


def find_seed(levels: Levels, path: Array, sensor_height: float, step: float) -> int | None:
    """A level that is part of the floor. `path` marks the patches that the sensors passed over."""
    depths = sensor_height - levels.heights
    voters = np.flatnonzero(depths > 0)
    if not len(voters):
        return None
    voters = voters[depths[voters] <= max(HIGHEST_MOUNT, depths[voters].min() + HIGHEST_MOUNT / 2)]
    distances = cv2.distanceTransform((~path).astype(np.uint8), cv2.DIST_L2, 3).ravel()
    votes = levels.counts[voters] / (1 + distances[levels.patches[voters]].astype(float) ** 2)
    layers = ((levels.heights[voters] - levels.heights[voters].min()) / step).astype(np.int64)
    totals = np.bincount(layers, votes)
    lowest = np.argmax(totals >= _LEAST_VOTES * totals.max())
    return int(voters[np.argmax(votes * (layers == lowest))])


@kernel
def spread_floor(
    levels: Levels, seed: int, rows: int, columns: int, step: float, side: float
) -> tuple[Array, Array]:
    """Each patch's floor height, and how far off that may be. A patch is `side` wide.

    One with no such level takes its neighbour's height. Those that have one pass theirs on first.
    """
    size = rows * columns
    last, previous = np.full(size, -1), np.full(len(levels.patches), -1)
    for level, patch in enumerate(levels.patches):
        previous[level], last[patch] = last[patch], level
    heights, doubts = np.zeros(size), np.zeros(size)
    reached, queues, ends = np.zeros(size), np.full(2 * size, -1), np.full(2, 0)
    start = queues[0] = levels.patches[seed]
    heights[start], reached[start], ends[0] = levels.heights[seed], 1, 1
    seen = unseen = 0  # how many of each queue are done
    while seen < ends[0] or unseen < ends[1]:
        if seen < ends[0]:
            patch, seen = queues[seen], seen + 1
        else:
            patch, unseen = queues[size + unseen], unseen + 1
        for way in range(4):
            y = patch // columns + (way == 0) - (way == 1)
            x = patch % columns + (way == 2) - (way == 3)
            other = y * columns + x
            if not (0 <= y < rows and 0 <= x < columns) or reached[other]:
                continue
            heights[other], doubts[other] = heights[patch], doubts[patch] + UNSEEN_SLOPE * side
            level, most = last[other], 0
            while level >= 0:
                is_near = abs(levels.heights[level] - heights[patch]) < step + doubts[patch]
                if is_near and levels.counts[level] > most:
                    heights[other], doubts[other] = levels.heights[level], 0
                    most = levels.counts[level]
                level = previous[level]
            queue = int(most == 0)
            queues[queue * size + ends[queue]], reached[other] = other, 1
            ends[queue] += 1
    return heights, doubts
