"""The part of the world's ground plane that a grid covers, in square patches."""

from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array

_SNAP = 4  # patches. A costmap starts afresh whenever its map moves or grows


class Window(NamedTuple):
    """Places and boxes are (..., 2): x and y in metres. Arrays have a row for each y."""

    side: float  # of a patch
    left: int = 0  # in patches from the world's origin
    bottom: int = 0
    rows: int = 0
    columns: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def origin(self) -> Array:
        return self.side * np.array([self.left, self.bottom])

    def covering(self, low: Array, high: Array, focus: Array, size: float) -> "Window":
        """The one over this box or, where that is wider than `size`, over the part at `focus`."""
        unit = _SNAP * self.side
        low, high = np.floor(low / unit - 0.5), np.ceil(high / unit + 0.5)
        widths = np.minimum(high - low, max(np.floor(size / unit), 2))
        low = np.clip(np.round(focus / unit - widths / 2), low, high - widths)
        return Window(self.side, *(_SNAP * int(each) for each in (*low, *widths[::-1])))

    def moved(self, array: Array, old: "Window", fill: float, scale: int = 1) -> Array:
        """An array over the `old` window, with `scale` entries to a patch's side, over this one."""
        new = np.full((scale * self.rows, scale * self.columns), fill, array.dtype)
        y, x = scale * (old.bottom - self.bottom), scale * (old.left - self.left)
        to, source = new[max(y, 0) :, max(x, 0) :], array[max(-y, 0) :, max(-x, 0) :]
        rows, columns = np.minimum(to.shape, source.shape)
        to[:rows, :columns] = source[:rows, :columns]
        return new

    def under(self, low: Array, high: Array) -> Array:
        """Which patches meet any of the boxes."""
        (x0, y0), (x1, y1) = self._spans(low, high)
        steps = np.zeros((self.rows + 1, self.columns + 1), np.int32)
        for y, x, step in (y0, x0, 1), (y0, x1, -1), (y1, x0, -1), (y1, x1, 1):
            np.add.at(steps, (y, x), step)
        return steps.cumsum(0).cumsum(1)[:-1, :-1] > 0

    def meeting(self, marked: Array, low: Array, high: Array) -> Array:
        """The numbers of the boxes that meet a marked patch."""
        (x0, y0), (x1, y1) = self._spans(low, high)
        sums = cv2.integral(marked.astype(np.uint8))
        return np.flatnonzero(sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0])

    def _spans(self, low: Array, high: Array) -> tuple[Array, Array]:
        ends = np.floor((np.array([low, high]) - self.origin) / self.side)
        ends[1] += 1
        first, end = np.clip(ends, 0, [self.columns, self.rows]).astype(np.int64)
        return first.T, end.T
