"""The map as a ground robot's grid: free, occupied or unknown in a band of heights over the floor.

A column is occupied if any return lies in the band, or the floor drops away. It is free if sensors
have seen through the band's foot. The world's z axis points up.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse, move, transform
from vfc_gpis_ros.gpis.map.reader import Reader, Returns
from vfc_gpis_ros.gpis.views.floor import (
    Levels,
    find_seed,
    ledges,
    levels_of,
    roughness,
    spread_floor,
)
from vfc_gpis_ros.gpis.views.window import Window
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.vectors import dot, row

UNKNOWN, FREE, OCCUPIED = -1, 0, 100
FINEST = 0.05  # metres; Nav2's usual cell
PATCH = 8  # columns along the side of a patch, which has one floor height
_UP = np.cos(np.radians(25))  # a surfel that leans no more than this may be floor
_PROBES = 1.0, 1.5, 2.0  # heights at which free space is sought, in units of the band's foot
_SIGMAS = 3  # a return that may be the floor's within so many leaves its column unknown
_CELLS_AT_ONCE, _PATH_POINTS = 300_000, 64  # of floor, in one round
_NO_LEVELS = Levels(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))
# Of a patch, as `ledges` lists them.
_SIDES: Any = np.s_[0, :], np.s_[-1, :], np.s_[:, 0], np.s_[:, -1]


class Occupancy(NamedTuple):
    values: Array  # (rows, columns) int8, with x along a row and y rising from row to row
    resolution: float
    origin: Array  # (3,) the first value's low corner, at the height of the floor
    has_floor: bool  # if not, the band starts at the lowest return


class _Columns(NamedTuple):
    """The returns in some patches."""

    indices: Array  # into the flattened grid
    patches: Array
    heights: Array
    sigma: Array
    face_up: Array


class OccupancyView:
    """Follows one map. The grid is at most `size` wide, round where the sensors last were."""

    def __init__(
        self, resolution: float, band: tuple[float, float], size: float, world_from_map: Pose
    ) -> None:
        self._resolution, self._size, self._world_from_map = resolution, size, world_from_map
        self._foot, self._top = max(band[0], resolution), band[1]
        self._window, self._time, self._levels = Window(PATCH * resolution), -1, _NO_LEVELS
        self._values = np.zeros((0, 0), np.int8)
        # For each patch: for how many updates it has been stale, and what its values rest on.
        self._waits, self._floor, self._doubt = np.zeros((3, 0, 0))
        self._ledges = np.zeros((0, 0), np.uint8)
        self._has_floor, self._lowest = False, np.inf

    @property
    def is_complete(self) -> bool:
        return not self._waits.any()

    def update(self, reader: Reader, rounds: float = np.inf) -> Occupancy:
        """Each round does a bounded share of the stale patches, the nearest first."""
        low, high = reader.boxes()
        middle = transform(self._world_from_map, (low + high) / 2)[:, :2]
        half = (high - low) / 2 @ abs(self._world_from_map[:2, :3].T)
        low, high = middle - half, middle + half
        path = reader.in_metres(reader.log.viewpoints(_PATH_POINTS))
        sensor_height = transform(self._world_from_map, path)[0, 2] if len(path) else np.inf
        path = transform(self._world_from_map, np.vstack([reader.focus(), path]))[:, :2]
        extent = np.vstack([low, high, path]).T.copy()
        self._move(self._window.covering(extent.min(1), extent.max(1), path[0], self._size))
        self._mark_changes(reader, low, high)
        on_path = self._window.under(path, path)
        cells = (self._window.side / reader.anchor.resolution) ** 2 * self._window.under(low, high)
        while rounds > 0 and not self.is_complete:
            batch, rounds = self._take_stale(path[0], np.maximum(cells, PATCH**2)), rounds - 1
            columns = self._columns(reader, batch, self._window.meeting(batch, low, high))
            self._follow_floor(columns, batch, on_path, sensor_height)
            self._fill(reader, batch, columns)
        origin = np.r_[self._window.origin, self._floor[self._window.under(path[:1], path[:1])]]
        return Occupancy(self._values, self._resolution, origin, self._has_floor)

    def _move(self, new: Window) -> None:
        old, self._window = self._window, new
        if new != old:
            self._values = new.moved(self._values, old, UNKNOWN, PATCH)
            self._waits = new.moved(self._waits, old, 1)
            self._floor, self._doubt = (new.moved(a, old, 0) for a in (self._floor, self._doubt))
            self._ledges = new.moved(self._ledges, old, 0)
            numbers = np.arange(new.rows * new.columns).reshape(new.shape)
            patches = old.moved(numbers, new, -1).ravel()[self._levels.patches]
            self._levels = Levels(*(each[patches >= 0] for each in (patches, *self._levels[1:])))

    def _mark_changes(self, reader: Reader, low: Array, high: Array) -> None:
        changed, frusta = reader.times > self._time, reader.log.frusta_since(self._time)
        self._time, stale = reader.log.time, self._waits > 0
        if frusta is None:
            stale[:] = True
        else:
            corners = transform(self._world_from_map, reader.in_metres(frusta.reshape(-1, 3)))
            corners = corners[:, :2].reshape(-1, 5, 2)
            low, high = np.r_[low[changed], corners.min(1)], np.r_[high[changed], corners.max(1)]
            stale |= self._window.under(low, high)
        self._waits += stale

    def _take_stale(self, focus: Array, costs: Array) -> Array:
        """Each round goes over all patches for the floor, so a larger window takes more in one."""
        window, stale = self._window, np.flatnonzero(self._waits)
        x, y = (focus - window.origin) / window.side
        distances = np.hypot(stale % window.columns - x, stale // window.columns - y)
        stale = stale[np.argsort(distances / self._waits.flat[stale])]
        count = np.searchsorted(np.cumsum(costs.take(stale)), max(_CELLS_AT_ONCE, 2 * costs.size))
        batch = np.zeros(window.shape, bool)
        batch.flat[stale[: count + 1]] = True
        self._waits[batch] = 0
        return batch

    def _columns(self, reader: Reader, batch: Array, chunks: Array) -> _Columns:
        grid_from_map = self._world_from_map.copy()
        grid_from_map[:2, 3] -= self._window.origin
        grid_from_map[:2] /= self._resolution
        return _in_columns(reader.returns(chunks), grid_from_map, batch)

    def _follow_floor(self, columns: _Columns, batch: Array, path: Array, sensor: float) -> None:
        """Bring the batch's floor up to date, and mark the other patches whose floor has moved."""
        window, up, kept = self._window, columns.face_up, ~batch.flat[self._levels.patches]
        new = levels_of(columns.patches[up], columns.heights[up], self._foot)
        self._levels = Levels(*(np.r_[a[kept], b] for a, b in zip(self._levels, new, strict=True)))
        self._lowest = columns.heights.min(initial=self._lowest)
        seed = find_seed(self._levels, path, sensor, self._foot)
        self._has_floor = seed is not None
        if seed is None:
            floor = np.full(
                window.shape, self._lowest - 2 * self._foot if self._lowest < np.inf else 0.0
            )
            doubt = np.zeros(window.shape)
        else:
            spread = spread_floor(self._levels, seed, *window.shape, self._foot, window.side)
            floor, doubt = (each.reshape(window.shape) for each in spread)
        moved = abs(floor - self._floor) + abs(doubt - self._doubt) > (self._foot + doubt) / 4
        self._floor[batch], self._doubt[batch] = floor[batch], doubt[batch]
        old, self._ledges = self._ledges, ledges(floor, doubt, self._foot)
        self._mark((moved | (old != self._ledges)) & ~batch)

    def _fill(self, reader: Reader, batch: Array, columns: _Columns) -> None:
        patches = self._values.reshape(len(batch), PATCH, -1, PATCH).swapaxes(1, 2)
        was_free, free = patches[batch] == FREE, self._free_columns(reader, batch)
        patches[batch] = np.where(free, FREE, UNKNOWN)
        # The shadow of a new obstacle may reach beyond the frame that saw it.
        shaded = np.zeros(batch.shape, np.uint8)
        shaded[batch] = (was_free & ~free).any(axis=(1, 2))
        self._mark((cv2.dilate(shaded, np.ones((3, 3), np.uint8)) > 0) & ~batch)

        heights = columns.heights - self._floor.take(columns.patches)
        # A return of unknown error, from a file of the first version, is trusted to a cell.
        sigma = np.where(columns.sigma < np.inf, columns.sigma, self._resolution / 2)
        rough = roughness(columns.patches, heights, batch.shape, self._foot)
        sigma = np.maximum(sigma, rough.take(columns.patches))
        is_sure = abs(heights) > self._foot + self._doubt.take(columns.patches) + _SIGMAS * sigma
        in_band = (heights > self._foot) & (heights < self._top)
        is_drop = columns.face_up & (heights < 0) & (heights > -self._top)
        self._values.put(columns.indices[in_band], UNKNOWN)
        self._values.put(columns.indices[is_sure & (in_band | is_drop)], OCCUPIED)
        for bit, side in enumerate(_SIDES):
            is_ledge = batch & (self._ledges >> bit & 1 > 0)
            patches[(is_ledge, *side)] = OCCUPIED

    def _free_columns(self, reader: Reader, batch: Array) -> Array:
        """(patches, PATCH, PATCH)."""
        window, (y, x) = self._window, np.nonzero(batch)
        corners = np.column_stack([x, y]) * window.side + window.origin
        corners = np.column_stack([corners, self._floor[batch]])
        map_from_world = inverse(self._world_from_map)
        y, x = (np.indices((PATCH, PATCH)).reshape(2, -1, 1) + 0.5) * self._resolution
        along, across, up = map_from_world[:3, :3].T
        feet = (transform(map_from_world, corners)[:, None] + x * along + y * across).reshape(-1, 3)
        free = np.zeros(len(feet), bool)
        for probe in _PROBES:
            free |= reader.is_free(feet + probe * self._foot * up)
        return free.reshape(-1, PATCH, PATCH)

    def _mark(self, stale: Array) -> None:
        np.maximum(self._waits, stale, out=self._waits)


@kernel
def _in_columns(returns: Returns, grid_from_map: Pose, batch: Array) -> _Columns:
    """In the grid, x and y count columns, and z is the world's."""
    room, count, (rows, columns) = len(returns.sigma), 0, batch.shape
    indices, patches = np.empty(room, np.int64), np.empty(room, np.int64)
    heights, sigma, face_up = np.empty(room), np.empty(room), np.empty(room, np.bool_)
    for index in range(room):
        x, y, heights[count] = move(grid_from_map, row(returns.points, index))
        is_inside = 0 <= x < PATCH * columns and 0 <= y < PATCH * rows
        if is_inside and batch[int(y) // PATCH, int(x) // PATCH]:
            indices[count] = int(y) * PATCH * columns + int(x)
            patches[count] = int(y) // PATCH * columns + int(x) // PATCH
            face_up[count] = dot(row(grid_from_map, 2), row(returns.normals, index)) > _UP
            sigma[count], count = returns.sigma[index], count + 1
    return _Columns(
        indices[:count], patches[:count], heights[:count], sigma[:count], face_up[:count]
    )
