"""When each chunk last changed and where the sensors looked, so that a view can follow the map."""

from collections import deque
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.frames.pinhole import Pinhole
from vfc_gpis_ros.gpis.free_space.rays import Rays

_FRUSTA = 2048  # that are remembered
_CORNERS = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 1], [1, 0, 1], [1, 1, 1]])


class _Frustum(NamedTuple):
    time: int
    pinhole: Pinhole
    shape: tuple[int, ...]
    depth: float

    def corners(self) -> Points:
        tiles = _CORNERS * (self.shape[1], self.shape[0], 1)
        return self.pinhole.origin + self.depth * tiles @ self.pinhole.rays.T


class ChangeLog:
    """Its time goes up with each entry. Lengths are in cells."""

    def __init__(self) -> None:
        self.time = 0
        self._times = np.zeros(0, np.int64)
        self._frusta = deque[_Frustum](maxlen=_FRUSTA)

    def note_chunks(self, chunks: Array) -> None:
        self.time += 1
        self.times(chunks.max(initial=0) + 1)[chunks] = self.time

    def note_rays(self, rays: Rays) -> None:
        self.time += 1
        self._frusta.append(_Frustum(self.time, rays.pinhole, rays.reach.shape, rays.reach.max()))

    def times(self, chunks: int) -> Array:
        """When each of the first so many last changed. 0 for one that is as it was loaded."""
        if chunks > len(self._times):
            self._times = np.pad(self._times, (0, chunks))
        return self._times[:chunks]

    def viewpoints(self, count: int) -> Points:
        """Up to `count` places along the sensors' recent path, the newest first."""
        back = range(1, len(self._frusta) + 1, len(self._frusta) // count + 1)
        return np.reshape([self._frusta[-each].pinhole.origin for each in back], (-1, 3))

    def frusta_since(self, time: int) -> Array | None:
        """(N, 5, 3) corners, or None if that is too long ago to tell."""
        corners = []
        for frustum in reversed(self._frusta):
            if frustum.time <= time:
                break
            corners.append(frustum.corners())
        return None if len(corners) == _FRUSTA else np.reshape(corners, (-1, 5, 3))
