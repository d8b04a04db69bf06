"""The space that sensors have seen through, kept as the frames that showed something new.

A frame is far smaller than a voxel grid of its free space, and sharp at silhouettes. Lengths are in
cells.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.compiled import inline, kernel, step
from vfc_gpis_ros.gpis.blocks.carving import may_see_block
from vfc_gpis_ros.gpis.blocks.grid import Grid
from vfc_gpis_ros.gpis.frames.pinhole import Frame, ends_beyond, farthest, tile_angle, tile_under
from vfc_gpis_ros.gpis.frames.statistics import GOLDEN, scattered
from vfc_gpis_ros.lanes import WIDTH, first, load
from vfc_gpis_ros.vectors import (
    Vector,
    along,
    columns,
    dot,
    matrix_of,
    minus,
    plus,
    product,
    row,
    set_column,
    set_row,
    set_vector,
    single,
    singles,
    vector,
)

MARGIN = 0.5  # space this near the end of a ray does not count as free
PROBES = 64
NEW_SHARE = 0.04  # of a frame's free space must be new for it to be kept
SHADOW_RADIUS = 0.8  # of a cell

SIGHT = np.dtype(
    [
        ("origin", np.float64, (3,)),
        ("projection", np.float32, (3, 3)),
        ("tile_angle", np.float32),
        ("farthest", np.float32),
        ("range", np.float32),  # the longest ray
        ("new_share", np.float32),  # when it was taken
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
    def __init__(self, sights: Sights | None = None) -> None:
        self._room = self.sights = sights or Sights(np.zeros(0, SIGHT), np.zeros(0, np.float32))
        self._shadowed_to = -1

    def add(self, frame: Frame, number: int, most_bytes: float) -> None:
        """The newest frame is always held. It stays after that only if it showed new space."""
        count, end = len(self.sights.headers), len(self.sights.fronts)
        if count and self.sights.headers["new_share"][-1] < NEW_SHARE:
            count, end = count - 1, int(self.sights.headers["start"][-1])
        room, size = self._room, frame.tiles.front.size
        room = Sights(_with_room(room.headers, count + 1), _with_room(room.fronts, end + size))
        self._room, self.sights = room, Sights(room.headers[: count + 1], room.fronts[: end + size])
        _write_last(self.sights, end, frame, number)
        if self.sights.fronts.nbytes > most_bytes:
            self._thin_to(0.75 * most_bytes)

    def shadow(self, grid: Grid) -> None:
        """Take back what lies behind surfaces that appeared after a frame saw through there."""
        if self._shadowed_to < (frame := int(grid.used["frame"][0])):
            _shadow(self.sights, grid, self._shadowed_to)
            self._shadowed_to = frame

    def contains(self, points: Points) -> Array:
        return _are_free(self.sights, points)

    def _thin_to(self, most_bytes: float) -> None:
        """Drop the frames that showed least. Space that only they saw becomes unobserved."""
        headers, fronts = self.sights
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
        self.sights = Sights(headers[:count], fronts[:end])


def _with_room(array: Array, size: int) -> Array:
    if size <= len(array):
        return array
    larger = np.empty(3 * size, array.dtype)  # the system backs only the pages that get written
    larger[: len(array)] = array
    return larger


@kernel
def _write_last(sights: Sights, start: int, frame: Frame, number: int) -> None:
    header, flat = sights.headers[-1], frame.tiles.front.reshape(-1)
    header.rows, header.columns = frame.tiles.front.shape
    header.start, header.frame = start, number
    header.tile_angle, header.farthest = tile_angle(frame.pinhole), farthest(frame.tiles)
    rays, header.range = matrix_of(frame.pinhole.rays), 0
    for corner in range(4):
        ray = product(rays, singles((corner % 2 * header.columns, corner // 2 * header.rows, 1)))
        header.range = max(header.range, header.farthest * np.sqrt(dot(ray, ray)))
    set_vector(header.origin, vector(frame.pinhole.origin))
    for axis in range(3):
        set_row(header.projection, axis, row(frame.pinhole.projection, axis))
    copy, returns = sights.fronts[start:], 0
    for index in range(len(flat)):
        copy[index] = flat[index]
        returns += flat[index] > 0

    probes = new = 0
    earlier = _balls(sights.headers[:-1])
    for probe in range(PROBES * len(flat) // returns if returns else 0):
        index = int(scattered(probe, GOLDEN) * len(flat))
        if flat[index] > 0:
            v, u = divmod(index, header.columns)
            ray = product(rays, singles((u + 0.5, v + 0.5, 1)))
            depth = (0.4 + 0.5 * scattered(probe, np.sqrt(2))) / flat[index]
            new += not _is_free(sights, earlier, along(vector(header.origin), ray, depth))
            probes += 1
            if new == PROBES // 8:  # enough to tell the share
                break
    header.new_share = new / max(probes, 1)


@kernel
def _are_free(sights: Sights, points: Points) -> Array:
    free, balls = np.empty(len(points), np.bool_), _balls(sights.headers)
    for index in range(len(points)):
        free[index] = _is_free(sights, balls, row(points, index))
    return free


@step
def _balls(headers: Array) -> Array:
    """(4, N) The centre and squared radius of a ball round each frame, in whole lanes."""
    balls = np.zeros((4, -(-len(headers) // WIDTH) * WIDTH), single)
    for index in range(len(headers)):
        set_column(balls, index, singles(headers[index].origin))
        balls[3, index] = headers[index].range ** 2
    return balls


@inline
def _is_free(sights: Sights, balls: Array, point: Vector) -> bool:
    for start in range(balls.shape[1] - WIDTH, -1, -WIDTH):
        offset = minus(columns(balls, start), singles(point))
        if first(dot(offset, offset) < load(balls, (3, start))) == WIDTH:
            continue
        for index in range(start + WIDTH - 1, start - 1, -1):
            if balls[3, index] > 0:
                place, depth = _look(sights, index, point)
                if ends_beyond(sights.fronts[place], depth + single(MARGIN)):
                    return True
    return False


@inline
def _look(sights: Sights, index: int, point: Vector) -> tuple[int, float]:
    """Where among the fronts one frame sees a point, and at what depth."""
    header = sights.headers[index]
    projected = product(matrix_of(header.projection), singles(minus(point, vector(header.origin))))
    v, u = tile_under(projected, header.rows, header.columns)
    return header.start + int(v) * header.columns + int(u), projected[2]


@kernel
def _shadow(sights: Sights, grid: Grid, since: int) -> None:
    for block in range(grid.used[0].blocks):
        corner, newest = row(grid.corners, block), -1
        for member in range(grid.sizes[block]):
            newest = max(newest, grid.cells[grid.members[block, member]].first_frame)
        for index in range(len(sights.headers) if newest > since else 0):
            header = sights.headers[index]
            offset, shape = minus(corner, vector(header.origin)), (header.rows, header.columns)
            if may_see_block(matrix_of(header.projection), singles(offset), shape, header.farthest):
                for member in range(grid.sizes[block]):
                    cell = grid.cells[grid.members[block, member]]
                    if cell.first_frame > max(since, header.frame) and not cell.felt:
                        _cover(sights, index, plus(corner, vector(cell.position)))


@inline
def _cover(sights: Sights, index: int, point: Vector) -> None:
    """End one frame's rays at a cell that they passed."""
    place, depth = _look(sights, index, point)
    header = sights.headers[index]
    if not ends_beyond(sights.fronts[place], depth):
        return
    reach = int(min(SHADOW_RADIUS / (depth * header.tile_angle) + 0.5, 16))
    v, u = divmod(place - header.start, header.columns)
    for y in range(max(v - reach, 0), min(v + reach + 1, header.rows)):
        for x in range(max(u - reach, 0), min(u + reach + 1, header.columns)):
            at = header.start + y * header.columns + x
            if ends_beyond(sights.fronts[at], depth + single(2)):  # not by noise or slope alone
                sights.fronts[at] = 1 / depth
