"""The space that sensors have seen through, kept as the frames that showed something new.

A frame is far smaller than a voxel grid of its free space, and sharp at silhouettes. Lengths are in
cells.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.frames.pinhole import Frame
from vfc_gpis_ros.gpis.free_space.visibility import KEYFRAME, Keyframes, are_free, write_last

NEW_SHARE = 0.04  # of a frame's free space must be new for it to be kept
_THINNED_SHARE = 0.75  # of the room, so that the next frames fit without thinning again


class FreeSpace:
    def __init__(self, keyframes: Keyframes | None = None) -> None:
        self._room = self.keyframes = keyframes or Keyframes(
            np.zeros(0, KEYFRAME), np.zeros(0, np.float32)
        )

    def add(self, frame: Frame, number: int, most_bytes: float) -> None:
        """The newest frame is always held. It stays after that only if it showed new space."""
        count, end = len(self.keyframes.headers), len(self.keyframes.fronts)
        if count and self.keyframes.headers["new_share"][-1] < NEW_SHARE:
            count, end = count - 1, int(self.keyframes.headers["start"][-1])
        room, size = self._room, frame.tiles.front.size
        room = Keyframes(_with_room(room.headers, count + 1), _with_room(room.fronts, end + size))
        self._room, self.keyframes = (
            room,
            Keyframes(room.headers[: count + 1], room.fronts[: end + size]),
        )
        write_last(self.keyframes, end, frame, number)
        if self.keyframes.fronts.nbytes > most_bytes:
            self._thin_to(_THINNED_SHARE * most_bytes)

    def contains(self, points: Points) -> Array:
        return are_free(self.keyframes, points)

    def _thin_to(self, most_bytes: float) -> None:
        """Drop the frames that showed least. Space that only they saw becomes unobserved."""
        headers, fronts = self.keyframes
        sizes = headers["rows"] * headers["columns"]
        best = np.argsort(headers["new_share"][:-1], kind="stable")[::-1]
        fitting = best[(np.cumsum(sizes[best]) + sizes[-1]) * fronts.itemsize <= most_bytes]
        count = end = 0
        for index in [*np.sort(fitting), len(headers) - 1]:
            start = headers["start"][index]
            fronts[end : end + sizes[index]] = fronts[start : start + sizes[index]]
            headers[count] = headers[index]
            headers["start"][count] = end
            count, end = count + 1, end + sizes[index]
        self.keyframes = Keyframes(headers[:count], fronts[:end])


def _with_room(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(3 * size, array.dtype)  # the system backs only the pages that get written
    larger[: len(array)] = array
    return larger
