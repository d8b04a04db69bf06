"""The map as named, plain arrays, and back. Kernels check no bounds, so loading does."""

from collections.abc import Iterator, Mapping

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.gpis.free_space.space import FreeSpace
from vfc_gpis_ros.gpis.free_space.state import packed, unpacked
from vfc_gpis_ros.gpis.free_space.tree import Tree
from vfc_gpis_ros.gpis.map.anchor import Anchor
from vfc_gpis_ros.gpis.map.columns import read_column, require
from vfc_gpis_ros.gpis.map.consensus import VIEWPOINTS, History, no_history
from vfc_gpis_ros.gpis.map.grid import (
    CELL,
    CHUNK,
    EXTENT,
    SIDE,
    SLOTS,
    SURFEL,
    Grid,
    add_blocks,
    empty_grid,
    grown,
)
from vfc_gpis_ros.gpis.map.listing import cell_numbers
from vfc_gpis_ros.gpis.map.migration import NEW_IN_VERSION_2, restore_free_space
from vfc_gpis_ros.gpis.paging import Pages


def state_of(
    anchor: Anchor, grid: Grid, tree: Tree, history: History
) -> Iterator[tuple[str, Array]]:
    """One column at a time, since the whole map may not fit in memory."""
    count, numbers = grid.used["blocks"][0], cell_numbers(grid)
    yield "map.anchor", anchor.origin[None][: anchor.is_set]
    yield "map.frame", grid.used["frame"][: anchor.is_set]
    yield "map.disagreement", history.disagreement
    yield "map.viewpoints", history.viewpoints
    yield "blocks.corner", grid.corners[:count]
    yield "blocks.size", grid.sizes[:count]
    yield "blocks.changes", grid.changes[:count]
    for name, table in ("cells", grid.cells), ("surfels", grid.surfels):
        for field in table.dtype.names or ():
            yield f"{name}.{field}", table[field][numbers]
    yield "free_space", packed(tree)


def from_state(
    state: Mapping[str, Array], resolution: float, pages: Pages, space: FreeSpace
) -> tuple[Anchor, Grid]:
    """Raises InputError, naming the part, unless every index and number is sound."""
    origin, frame = read_column(state, "map.anchor", "3f8"), read_column(state, "map.frame", "i8")
    require((frame >= 0) & (frame < 2**31), "map.frame")
    grid = _grid(state, pages, NEW_IN_VERSION_2 if _is_first_version(state) else {})
    require(len(origin) == len(frame) == 1 or not len(origin) + grid.used["blocks"][0], "map")
    grid.used["frame"] = frame.sum()
    if _is_first_version(state):
        restore_free_space(state, grid, space)
    else:
        space.restore(unpacked(state["free_space"]))
    return Anchor(resolution, origin.sum(axis=0), len(origin) == 1), grid


def history_from(state: Mapping[str, Array]) -> History:
    if _is_first_version(state):
        return no_history()
    disagreement = read_column(state, "map.disagreement", "f8", 1)
    require((disagreement >= 0) & (disagreement < 1), "map.disagreement")
    return History(disagreement, read_column(state, "map.viewpoints", "3f8", VIEWPOINTS))


def _is_first_version(state: Mapping[str, Array]) -> bool:
    return "fronts" in state


def _grid(state: Mapping[str, Array], pages: Pages, stand_ins: Mapping[str, str | float]) -> Grid:
    corners = read_column(state, "blocks.corner", "3i4")
    sizes, changes = (
        read_column(state, f"blocks.{name}", kind, len(corners))
        for name, kind in (("size", "i4"), ("changes", "u1"))
    )
    require((corners % SIDE == 0) & (abs(corners / EXTENT) < 0.99), "blocks.corner")
    require(_distinct(corners) == len(corners), "blocks")
    require((sizes >= 0) & (sizes <= SLOTS), "blocks.size")
    count, owners = int(sizes.sum()), np.repeat(np.arange(len(sizes)), sizes)
    slots = read_column(state, "cells.slot", "u1", count)
    require(slots < SLOTS, "cells.slot")

    grid = grown(
        empty_grid(), pages, chunks=_distinct(corners // CHUNK), blocks=len(sizes), cells=count
    )
    add_blocks(grid, corners, changes)
    members = np.arange(count) - (np.cumsum(sizes) - sizes)[owners]
    grid.sizes[: len(sizes)], grid.used["cells"] = sizes, count
    grid.members[owners, members], grid.slots[owners, slots] = np.arange(count), members
    require(grid.slots[owners, slots] == members, "cells.slot")
    cells, surfels = grid.cells[:count], grid.surfels[:count]
    for table, name, kind in (cells, "cells", CELL), (surfels, "surfels", SURFEL):
        for field in kind.names or ():
            source = stand_ins.get(f"{name}.{field}", f"{name}.{field}")
            table[field] = (
                read_column(state, source, kind[field], count)
                if isinstance(source, str)
                else source
            )
            pages.release()
    require((cells["weight"] > 0) & (cells["frames"] >= 1), "cells.weight")
    require((cells["pose_variance"] >= 0) & (surfels["variance"] >= 0), "variance")
    require((surfels["trust"] >= 0) & (abs(surfels["normal"]) < 2).all(axis=1), "surfels")
    return grid


def _distinct(corners: Array) -> int:
    return len(np.unique(corners.astype(np.int64) @ [2**42, 2**21, 1]))
