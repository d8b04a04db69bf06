"""The seen surface as named, plain arrays, and back. Kernels check no bounds, so loading does."""

from collections.abc import Mapping

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.gpis.free_space.visibility import KEYFRAME, Keyframes
from vfc_gpis_ros.gpis.map.anchor import Anchor
from vfc_gpis_ros.gpis.map.grid import (
    CELL,
    EXTENT,
    SIDE,
    SLOTS,
    SURFEL,
    Grid,
    add_blocks,
    empty_grid,
)
from vfc_gpis_ros.gpis.map.listing import cell_numbers

_BLOCK = np.dtype([("corner", np.int32, (3,)), ("size", np.int32), ("changes", np.uint8)])
_MAP = np.dtype([("anchor", np.float64, (3,)), ("frame", np.int64)])  # no row before any data
_LARGEST = 1e18


def state_of(anchor: Anchor, grid: Grid, keyframes: Keyframes) -> dict[str, Array]:
    (count, _, frame), numbers = grid.used[0], cell_numbers(grid)
    blocks = np.zeros(count, _BLOCK)
    blocks["corner"], blocks["size"] = grid.corners[:count], grid.sizes[:count]
    blocks["changes"] = grid.changes[:count]
    tables = {
        "map": np.array([(anchor.origin, frame)] if anchor.is_set else [], _MAP),
        "blocks": blocks,
        "cells": grid.cells[numbers],
        "surfels": grid.surfels[numbers],
        "sights": keyframes.headers,
    }
    return {"fronts": keyframes.fronts} | {
        _saved_name(name, field): np.array(table[field])
        for name, table in tables.items()
        for field in table.dtype.names or ()
    }


def from_state(state: Mapping[str, Array], resolution: float) -> tuple[Anchor, Grid, Keyframes]:
    """Raises InputError, naming the part, unless every index and number is sound."""
    header, blocks = _table(state, "map", _MAP), _table(state, "blocks", _BLOCK)
    keyframes = _keyframes(
        _table(state, "sights", KEYFRAME), _column(state, "fronts", np.dtype("f4"))
    )
    _require(len(header) == 1 or not len(header) + len(blocks) + len(keyframes.headers), "map")
    _require((header["frame"] >= 0) & (header["frame"] < 2**31), "map.frame")
    grid = _grid(blocks, _table(state, "cells", CELL), _table(state, "surfels", SURFEL))
    grid.used["frame"] = header["frame"].sum()
    return Anchor(resolution, header["anchor"].sum(axis=0), len(header) == 1), grid, keyframes


def _grid(blocks: Array, cells: Array, surfels: Array) -> Grid:
    corners, sizes = np.array(blocks["corner"]), blocks["size"]
    _require((corners % SIDE == 0) & (abs(corners / EXTENT) < 0.99), "blocks.corner")
    _require(len(np.unique(corners, axis=0)) == len(corners) if len(corners) else True, "blocks")
    _require((sizes >= 0) & (sizes <= SLOTS), "blocks.size")
    _require(sizes.sum() == len(cells) == len(surfels), "cells")
    owners = np.repeat(np.arange(len(blocks)), sizes)
    _require(cells["slot"] < SLOTS, "cells.slot")
    _require(len(np.unique(owners * SLOTS + cells["slot"])) == len(cells), "cells.slot")
    _require((cells["weight"] > 0) & (cells["frames"] >= 1), "cells.weight")
    _require((cells["pose_variance"] >= 0) & (surfels["variance"] >= 0), "variance")
    _require((surfels["trust"] >= 0) & (abs(surfels["normal"]) < 2).all(axis=1), "surfels")

    grid = empty_grid(2 << (len(blocks) + 64).bit_length(), 2 * len(cells) + 1024)
    add_blocks(grid, corners)
    members = np.arange(len(cells)) - (np.cumsum(sizes) - sizes)[owners]
    grid.sizes[: len(blocks)], grid.changes[: len(blocks)] = sizes, blocks["changes"]
    grid.members[owners, members] = np.arange(len(cells))
    grid.slots[owners, cells["slot"]] = members
    grid.cells[: len(cells)], grid.surfels[: len(cells)] = cells, surfels
    grid.used["cells"] = len(cells)
    return grid


def _keyframes(headers: Array, fronts: Array) -> Keyframes:
    shapes = np.array([headers["rows"], headers["columns"]])
    _require((shapes > 2) & (shapes < 2**24), "sights.rows")
    sizes = shapes.prod(axis=0)
    _require(sizes <= len(fronts), "fronts")
    _require(sizes.sum() == len(fronts), "fronts")
    _require(headers["start"] == np.cumsum(sizes) - sizes, "sights.start")
    _require((headers["tile_angle"] > 0) & (fronts[headers["start"]] == 0), "sights")
    return Keyframes(headers, fronts)


def _table(state: Mapping[str, Array], name: str, kind: np.dtype) -> Array:
    columns = {
        field: _column(state, _saved_name(name, field), kind[field]) for field in kind.names or ()
    }
    lengths = {len(column) for column in columns.values()}
    _require(len(lengths) == 1, name)
    table = np.zeros(lengths.pop(), kind)
    for field, column in columns.items():
        table[field] = column
    return table


def _column(state: Mapping[str, Array], name: str, kind: np.dtype) -> Array:
    _require(name in state, name)
    array = np.array(state[name], order="C")
    _require(array.dtype == kind.base and array.ndim > 0 and array.shape[1:] == kind.shape, name)
    _require(abs(array) < _LARGEST, name)
    return array


def _require(holds: Array | bool, part: str) -> None:
    if not np.all(holds):
        raise InputError(f'its "{part}" is missing or out of range')


def _saved_name(table: str, field: str) -> str:
    return f"{table}.{'felt' if field == 'touched' else field}"
