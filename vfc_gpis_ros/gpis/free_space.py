"""The space that sensors have seen through, kept as the frames that showed something new.

A frame is far smaller than a voxel grid of its free space, and sharp at silhouettes. Lengths are in
cells.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.compiled import inline, kernel
from vfc_gpis_ros.gpis.blocks.grid import Grid, vector
from vfc_gpis_ros.gpis.frames.pinhole import Frame, ends_beyond, tile_angle, tile_under
from vfc_gpis_ros.gpis.vectors import (
    Vector,
    along,
    dot,
    matrix_of,
    minus,
    plus,
    product,
    row,
    single,
    singles,
)

MARGIN = 0.5  # space this near the end of a ray does not count as free
PROBES = 96
NEW_SHARE = 0.04  # of a frame's free space must be new for it to be kept

SIGHT = np.dtype(
    [
        ("origin", np.float64, (3,)),
        ("projection", np.float32, (3, 3)),
        ("tile_angle", np.float32),
        ("rows", np.int64),
        ("columns", np.int64),
        ("start", np.int64),  # in the fronts
        ("frame", np.int64),
    ]
)


class Sights(NamedTuple):
    headers: Array
    fronts: Array  # every frame's `Tiles.front`, end to end


class FreeSpace:
    def __init__(self, sights: Sights | None = None, last_is_new: bool = True) -> None:
        self._room = sights or Sights(np.zeros(0, SIGHT), np.zeros(0, np.float32))
        self._count = len(self._room.headers)
        self._end = len(self._room.fronts)
        self._last_size = 0
        self.last_is_new = last_is_new
        self._shadowed_to = -1

    @property
    def sights(self) -> Sights:
        return Sights(self._room.headers[: self._count], self._room.fronts[: self._end])

    def add(self, frame: Frame, number: int, may_grow: bool) -> None:
        """The newest frame is always held. It stays only if it shows new space."""
        if not self.last_is_new:
            self._count -= 1
            self._end = int(self._room.headers["start"][self._count])
        headers, fronts = self._room
        end = self._end + frame.tiles.front.size
        if self._count == len(headers) or end > len(fronts):
            self._room = Sights(_with_room(headers, self._count + 1), _with_room(fronts, end))
        is_new = _append(self._room, self._count, self._end, frame, number)
        self.last_is_new = is_new and may_grow
        self._count, self._end = self._count + 1, end

    def shadow(self, grid: Grid) -> None:
        """Take back what lies behind surfaces that appeared after a frame saw through there."""
        if self._shadowed_to < (frame := int(grid.used["frame"][0])):
            _shadow(self.sights, grid, self._shadowed_to)
            self._shadowed_to = frame

    def contains(self, points: Points) -> Array:
        return _are_free(self.sights, points)


def _with_room(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(4 * size, array.dtype)  # the system backs only the pages that get written
    larger[: len(array)] = array
    return larger


@kernel
def _append(sights: Sights, count: int, start: int, frame: Frame, number: int) -> bool:
    """Write the frame after the first `count`, and say whether it shows space that they do not."""
    front, header = frame.tiles.front, sights.headers[count]
    header.rows, header.columns = front.shape
    header.start, header.frame, header.tile_angle = start, number, tile_angle(frame.pinhole)
    for axis in range(3):
        header.origin[axis] = frame.pinhole.origin[axis]
        for other in range(3):
            header.projection[axis, other] = frame.pinhole.projection[axis, other]
    flat, copy, returns = front.reshape(-1), sights.fronts[start:], 0
    for index in range(len(flat)):
        copy[index] = flat[index]
        returns += flat[index] > 0
    probes = new = 0
    known, rays = Sights(sights.headers[:count], sights.fronts), matrix_of(frame.pinhole.rays)
    for probe in range(PROBES * len(flat) // returns if returns else 0):
        index = int(probe * 0.6180339887 % 1 * len(flat))
        if flat[index] > 0:
            ray = product(
                rays, singles((index % header.columns + 0.5, index // header.columns + 0.5, 1))
            )
            depth = (0.4 + 0.5 * (probe * 0.7548776662 % 1)) / flat[index]
            new += not _is_free(known, along(vector(header.origin), ray, depth))
            probes += 1
            if new > NEW_SHARE * PROBES:
                break
    return new > NEW_SHARE * probes


@kernel
def _are_free(sights: Sights, points: Points) -> Array:
    free = np.empty(len(points), np.bool_)
    for index in range(len(points)):
        free[index] = _is_free(sights, row(points, index))
    return free


@inline
def _is_free(sights: Sights, point: Vector) -> bool:
    for index in range(len(sights.headers) - 1, -1, -1):
        place, depth = _look(sights, index, point)
        if ends_beyond(sights.fronts[place], depth + single(MARGIN)):
            return True
    return False


@inline
def _look(sights: Sights, index: int, point: Vector) -> tuple[int, float]:
    """Where among the fronts one frame sees a point, and at what depth."""
    header = sights.headers[index]
    offset = singles(minus(point, vector(header.origin)))
    projected = product(matrix_of(header.projection), offset)
    v, u = tile_under(projected, header.rows, header.columns)
    return header.start + v * header.columns + u, projected[2]


@kernel
def _shadow(sights: Sights, grid: Grid, since: int) -> None:
    for block in range(grid.used[0].blocks):
        for member in range(grid.sizes[block]):
            cell = grid.cells[grid.members[block, member]]
            if cell.first_frame > since and not cell.felt:
                point = plus(row(grid.corners, block), vector(cell.position))
                for index in range(len(sights.headers)):
                    if sights.headers[index].frame < cell.first_frame:
                        _cover(sights, index, point)


@inline
def _cover(sights: Sights, index: int, point: Vector) -> None:
    place, depth = _look(sights, index, point)
    header = sights.headers[index]
    if not ends_beyond(sights.fronts[place], depth - single(MARGIN)) or place == header.start:
        return
    reach = min(int(0.8 / (depth * header.tile_angle) + 0.5), 16)
    v, u = divmod(place - header.start, header.columns)
    for y in range(max(v - reach, 0), min(v + reach + 1, header.rows)):
        for x in range(max(u - reach, 0), min(u + reach + 1, header.columns)):
            at = header.start + y * header.columns + x
            if ends_beyond(sights.fronts[at], depth + single(2)):
                sights.fronts[at] = 1 / depth
