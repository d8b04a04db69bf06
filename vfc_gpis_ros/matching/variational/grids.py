"""Changing the size of a grid that covers a picture. Its values lie at the middles of its cells."""

from typing import Any

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.jit.kernels import inline, kernel

Size = tuple[int, int]  # width, height

JUMP = 4.0  # neighbouring cells whose flows differ by more lie on two sides of a motion boundary
_NO_PLANE = np.zeros((3, 2))


def reduced(image: Array, size: Size) -> Array:
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def resampled(flow: Array, size: Size, gain: Array | float = 1, plane: Array = _NO_PLANE) -> Array:
    """An (h, w, 2) float32 flow times `gain`, plus (1, column, row) @ `plane`, at another size.

    It is interpolated, except across a jump or a NaN, where a blend would be neither side's motion.
    """
    width, height = size
    result = np.empty((height, width, 2), np.float32)
    terms = np.empty((3, width, 2), np.float32)
    terms[0], terms[1], terms[2] = gain, plane[0] + np.arange(width)[:, None] * plane[1], plane[2]
    rows = np.ascontiguousarray(flow)
    _resample(rows, terms.reshape(3, -1), result.reshape(height, -1))
    return result


@kernel
def _resample(flow: Array, terms: Array, result: Array) -> None:
    """Along the rows, and then down the columns."""
    height, width = len(result), result.shape[1] // 2
    rows = np.empty((len(flow), 2 * width), np.float32)
    for x in range(width):
        near, far, share = _between(x, width, flow.shape[1])
        for y in range(len(flow)):
            for axis in range(2):
                rows[y, 2 * x + axis] = _blend(flow[y, near, axis], flow[y, far, axis], share)
    for y in range(height):
        near, far, share = _between(y, height, len(flow))
        for k in range(2 * width):
            blend = _blend(rows[near, k], rows[far, k], share)
            result[y, k] = blend * terms[0, k] + terms[1, k] + np.float32(y) * terms[2, k]


@inline
def _between(index: int, count: int, cells: int) -> tuple[int, int, np.float32]:
    """The nearest cell, the next nearest, and the latter's share."""
    place = (index + 0.5) * cells / count
    near = int(place)
    far = min(near + 1, cells - 1) if place - near > 0.5 else max(near - 1, 0)
    return near, far, np.float32(abs(place - near - 0.5))


@inline
def _blend(near: float, far: float, share: Any) -> float:
    return near + share * (far - near) if abs(far - near) < np.float32(JUMP) else near
