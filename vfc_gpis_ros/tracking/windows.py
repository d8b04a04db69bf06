"""Parts of an image: the window round some pixels, and the pixels that a mask marks."""

from typing import TypeAlias

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import some_of

Window: TypeAlias = tuple[slice, slice]  # rows and columns of an image
MIN_MARGIN = 16  # pixels
SQUARE = np.ones((3, 3), np.uint8)  # a pixel and its neighbours, for morphology


def window_round(pixels: Array, margin: float, shape: tuple[int, ...]) -> Window:
    """That of (N, 2) pixels, grown by a share of its size, and kept within the image."""
    v, u = (np.clip(pixels[:, 1 - axis], 0, shape[axis] - 1) for axis in (0, 1))
    spans = [
        (np.fmin.reduce(a, initial=size - 1), np.fmax.reduce(a, initial=0))
        for a, size in ((v, shape[0]), (u, shape[1]))
    ]
    room = MIN_MARGIN + margin * max(high - low for low, high in spans)
    rows, columns = (
        slice(int(max(min(span) - room, 0)), int(min(max(span) + room + 1, size)))
        for span, size in zip(spans, shape, strict=True)
    )
    return rows, columns


def sample_pixels(marked: Array, window: Window, limit: int) -> tuple[Array, Array]:
    """The rows and columns in the image of at most `limit` of the pixels marked in a window."""
    rows, columns = np.divmod(some_of(np.flatnonzero(marked), limit), marked.shape[1])
    return rows + window[0].start, columns + window[1].start


def values_at(image: Array, pixels: Array) -> Array:
    """(N,), at (N, 2) pixels. Zero outside the image."""
    u, v = np.round(pixels).T
    within = (u >= 0) & (u < image.shape[1]) & (v >= 0) & (v < image.shape[0])
    values = np.zeros(len(pixels), image.dtype)
    values[within] = image[v[within].astype(int), u[within].astype(int)]
    return values
