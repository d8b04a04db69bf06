"""Jumps that descent cannot make: each cell takes the proposed flow that fits the pictures best."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.matching.variational.grids import resampled
from vfc_gpis_ros.matching.variational.level import Level

REACH = 24.0  # over which a mismatch is averaged, at full resolution
MARGIN = 0.03  # of mismatch, that a proposal must save


class Proposal(NamedTuple):
    rest: Array
    penalty: Array | None = None  # added to the mismatch; a grid of any size


def best_of(level: Level, rest: Array, proposals: Iterable[Proposal]) -> Array:
    average = level.geodesics.averager(REACH * level.scale**0.5)
    present, chosen = level.mismatch(rest), rest.copy()
    least = np.full(present.shape, -MARGIN, np.float32)
    for proposed, penalty in proposals:
        offer = resampled(proposed, level.cells)
        change = average(cv2.patchNaNs(level.mismatch(offer) - present, 0))
        if penalty is not None:
            change += cv2.resize(penalty, level.cells)
        cv2.copyTo(offer, (change < least).view(np.uint8), chosen)
        np.minimum(least, change, out=least)
    return chosen


def from_neighbours(rest: Array, steps: Iterable[int]) -> Iterator[Proposal]:
    """The flow of the cells so many steps away on each side, which moves a boundary."""
    height, width = rest.shape[:2]
    for step in steps:
        padded = cv2.copyMakeBorder(rest, step, step, step, step, cv2.BORDER_REPLICATE)
        for x, y in (0, step), (2 * step, step), (step, 0), (step, 2 * step):
            yield Proposal(padded[y : y + height, x : x + width])
