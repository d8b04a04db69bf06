"""Merging samples into the cells' running means."""

from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros.gpis.frames.samples import Samples
from vfc_gpis_ros.gpis.free_space.tree import Tree, is_free
from vfc_gpis_ros.gpis.map.grid import (
    NONE,
    OBSTRUCTED,
    SAMPLED,
    STALE,
    Grid,
    add_block,
    add_cell,
    block_at,
    corner_of,
    is_full,
    is_obstacle,
    key_of,
    mark,
    mark_round,
    remove_cell,
    slot_of,
)
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import (
    Vector,
    along,
    column,
    dot,
    minus,
    plus,
    row,
    set_vector,
    single,
    singles,
    times,
    unit,
    unsigned,
    vector,
)

# Cosines between a sample's normal and a cell's, for a cell in its own voxel and in the next.
SAME_SIDE, SAME_LAYER = 0.2, 0.8
COLUMN_REACH = 1.6
# A cell that is this many times as sure as a frame is not doubted within so many of its sigmas.
SURER, RAY_SIGMAS = 5.0, 4.0
RAY_STEP, LONGEST_RAY = 0.6, 8.0
EXPLAINED = 0.8  # a clean sample's weighted squared residual; weights allow for more than noise
MEMORY = 64  # frames; older ones fade, so that the mean follows a slow change
MOST_STRAY = 1.1  # of a cell's mean from its voxel's middle, along any axis
# So many frames that see through a cell take it off the surface, however long it stood. The second
# is for a sensor whose points share no error, since each of its frames says more.
MOST_EVIDENCE, SURE_EVIDENCE = 12, 5


class Source(NamedTuple):
    """Where a frame's samples come from."""

    pose_variance: float
    correlation: float  # of their shared errors with those of the earlier frames
    touched: bool


@kernel
def merge(grid: Grid, free: Tree, samples: Samples, start: int, source: Source) -> int:
    """Merge the samples from `start` on. Returns how far it came before the grid was full."""
    x, y, z = vector(samples.origin)
    base = int(np.floor(x)), int(np.floor(y)), int(np.floor(z))
    fraction = singles((x - base[0], y - base[1], z - base[2]))
    key, block = NONE, NONE
    for index in range(start, len(samples.weights)):
        at = unsigned(index)
        if samples.weights[at] == 0:
            continue
        if is_full(grid):
            return index
        smoothed, normal = plus(column(samples.smoothed, at), fraction), column(samples.normals, at)
        voxel, point = plus(base, _floor(smoothed)), column(samples.points, at)
        corner = corner_of(voxel)
        if key_of(corner) != key or block == NONE:
            key, block = key_of(corner), block_at(grid, corner)
        is_mere, home, number = samples.weights[at] < 0, block, NONE
        if not is_mere:
            number = _facing(grid, block, voxel, normal)
        if number == NONE and not is_mere:
            home, number = _in_column(grid, block, base, smoothed, normal)
        if number == NONE and not is_mere and samples.shared[at] > 0:
            home, number = _surer_on_ray(grid, base, smoothed, samples.shared[at])
        if number == NONE:
            home, number = block, _occupant(grid, block, voxel) if is_mere else NONE
        if number == NONE:
            home = block = add_block(grid, corner) if block == NONE else block
            number = _new_or_nearest(grid, block, voxel, normal)
            if grid.cells[number].weight == 0 and not is_mere and samples.angle > 0:
                # The frames that saw this place empty have one vote between them.
                grid.cells[number].evidence = -1 if is_free(free, plus(base, smoothed)) else 0
        shift = plus(fraction, singles(minus(base, row(grid.corners, unsigned(home)))))
        cell = grid.cells[unsigned(number)]
        footprint = single(samples.angle) * np.sqrt(dot(point, point))
        cell.footprint = min(cell.footprint, footprint)
        if is_mere:
            _obstruct(grid, home, number, plus(point, shift))
        elif source.touched and not cell.touched:
            cell.touched, cell.weight, cell.scatter, cell.frames = 1, 0, 0, 0
            cell.evidence = max(cell.evidence, 0)
            mark_round(grid, home, STALE)
        if not is_mere and (source.touched or not cell.touched):
            weight, shared = samples.weights[at], samples.shared[at]
            if cell.weight > 0 and is_surer(cell, shared):  # only the new part of its error helps
                weight *= single(1 - source.correlation)
            is_first = _count_frame(cell, grid.used[0].frame, single(source.pose_variance), weight)
            if cell.evidence <= 0 and is_first:
                mark(grid, home, STALE if cell.evidence >= -1 else OBSTRUCTED)
            most = MOST_EVIDENCE if shared > 0 else SURE_EVIDENCE
            cell.evidence = min(cell.evidence + is_first, most)
            cell.missed, cell.inner = 0, cell.inner | (samples.at_edge[at] == 0)
            _share(cell, shared, weight, single(source.correlation))
            _add(cell, plus(point, shift), normal, weight, is_first)
            mark(grid, home, SAMPLED)
            if _has_strayed(cell):
                _rehome(grid, home, number)
    return len(samples.weights)


@inline
def _has_strayed(cell: Any) -> bool:
    slot = cell.slot >> 1
    x, y, z = minus(vector(cell.position), singles((slot >> 4, slot >> 2 & 3, slot & 3)))
    return bool(max(abs(x - single(0.5)), abs(y - single(0.5)), abs(z - single(0.5))) > MOST_STRAY)


@inline
def _rehome(grid: Grid, block: int, number: int) -> None:
    """Move a cell to the voxel where its mean now lies, and merge it with the one that is there."""
    cell = grid.cells[number]
    voxel, normal = (
        plus(row(grid.corners, block), _floor(vector(cell.position))),
        vector(cell.normal),
    )
    home = block_at(grid, corner_of(voxel))
    home = add_block(grid, corner_of(voxel)) if home == NONE else home
    other = _facing(grid, home, voxel, normal)
    other = _new_or_nearest(grid, home, voxel, normal) if other == NONE else other
    position = plus(
        vector(cell.position), singles(minus(row(grid.corners, block), corner_of(voxel)))
    )
    host = grid.cells[other]
    if host.weight == 0:
        slot = host.slot
        grid.cells[other] = cell
        host.slot = slot
        set_vector(host.position, position)
    elif not host.touched:
        _share(host, cell.shared, cell.weight, single(1))
        host.scatter += cell.scatter
        host.inner |= cell.inner
        _add(host, position, normal, cell.weight, False)
        host.frames = max(host.frames, cell.frames)
        host.evidence = max(host.evidence, cell.evidence)
    mark(grid, home, STALE)
    remove_cell(grid, block, grid.slots[block, cell.slot])


@inline
def _share(cell: Any, sigma: float, weight: float, correlation: float) -> None:
    """The sigma of the mean, after it takes in one more error with this correlation."""
    share = weight / (cell.weight + weight)
    old, new = (single(1) - share) * cell.shared, share * sigma
    cell.shared = np.sqrt(old * old + new * new + single(2) * correlation * old * new)


@inline
def _occupant(grid: Grid, block: int, voxel: Vector) -> int:
    """Any cell of the voxel."""
    if block == NONE:
        return NONE
    member = max(grid.slots[block, slot_of(voxel)], grid.slots[block, slot_of(voxel) + 1])
    return NONE if member == NONE else int(grid.members[block, member])


@inline
def _obstruct(grid: Grid, block: int, number: int, point: Vector) -> None:
    """A return with no surface makes a mere obstacle, or is evidence for one."""
    cell = grid.cells[number]
    if cell.weight == 0:
        set_vector(cell.position, point)
        set_vector(cell.normal, singles((0, 0, 0)))
        cell.weight = cell.frames = grid.surfels[number].source_noise = 1
        mark(grid, block, OBSTRUCTED)
    if is_obstacle(cell) and cell.last_frame != grid.used[0].frame:
        cell.evidence, cell.last_frame = min(cell.evidence + 1, SURE_EVIDENCE), grid.used[0].frame


@inline
def _floor(point: Vector) -> Vector:
    return int(np.floor(point[0])), int(np.floor(point[1])), int(np.floor(point[2]))


@inline
def _facing(grid: Grid, block: int, voxel: Vector, normal: Vector) -> int:
    """The voxel's cell that faces the way of `normal`, if it has one."""
    found, best = NONE, single(SAME_SIDE)
    if block != NONE:
        for side in range(2):
            member = grid.slots[unsigned(block), unsigned(slot_of(voxel) + side)]
            if member != NONE:
                number = unsigned(grid.members[unsigned(block), unsigned(member)])
                agreement = dot(vector(grid.cells[number].normal), normal)
                if agreement > best:
                    found, best = int(number), agreement
    return found


@inline
def _in_column(
    grid: Grid, own: int, base: Vector, point: Vector, normal: Vector
) -> tuple[int, int]:
    """The block and cell of the same surface in the voxel in front or behind.

    Joining it keeps a surface one cell thick, wherever its noise crosses a voxel's face.
    """
    x, y, z = abs(normal[0]), abs(normal[1]), abs(normal[2])
    axis = (1, 0, 0) if x >= max(y, z) else (0, 1, 0) if y >= z else (0, 0, 1)
    voxel = _floor(point)
    nearer = 1 if dot(minus(point, singles(voxel)), singles(axis)) > 0.5 else -1
    for way in nearer, -nearer:
        other = along(plus(base, voxel), axis, way)
        is_own = corner_of(other) == corner_of(plus(base, voxel))
        block = own if is_own else block_at(grid, corner_of(other))
        number = _facing(grid, block, other, normal)
        if number != NONE:
            cell = grid.cells[number]
            position = plus(vector(cell.position), singles(minus(corner_of(other), base)))
            apart = abs(dot(minus(point, position), normal))
            if apart < COLUMN_REACH and dot(vector(cell.normal), normal) > SAME_LAYER:
                return block, number
    return NONE, NONE


@inline
def _surer_on_ray(grid: Grid, base: Vector, point: Vector, sigma: float) -> tuple[int, int]:
    """The block and cell of a far surer surface that lies within a sample's error.

    Joining it keeps a poor view from laying its errors over a good one.
    """
    back, reach = times(unit(point), single(-1)), min(RAY_SIGMAS * sigma, LONGEST_RAY)
    for turn in range(1, 2 * int(reach / RAY_STEP) + 1):
        way = single(RAY_STEP * ((turn + 1) // 2) * (1 if turn & 1 else -1))
        voxel = plus(base, _floor(along(point, back, way)))
        block = block_at(grid, corner_of(voxel))
        number = _facing(grid, block, voxel, back)
        if number != NONE and is_surer(grid.cells[number], sigma):
            return block, number
    return NONE, NONE


@inline
def is_surer(cell: Any, sigma: float) -> bool:
    return bool(single(SURER) * cell.shared < sigma)


@inline
def _new_or_nearest(grid: Grid, block: int, voxel: Vector, normal: Vector) -> int:
    slot = slot_of(voxel)
    for side in range(2):
        member = grid.slots[block, slot + side]
        if member != NONE and is_obstacle(grid.cells[grid.members[block, member]]):
            remove_cell(grid, block, member)
        if grid.slots[block, slot + side] == NONE:
            return add_cell(grid, block, slot + side)
    one = grid.members[block, grid.slots[block, slot]]
    other = grid.members[block, grid.slots[block, slot + 1]]
    towards = minus(vector(grid.cells[one].normal), vector(grid.cells[other].normal))
    return int(one if dot(towards, normal) > 0 else other)


@inline
def _count_frame(cell: Any, frame: int, pose_variance: float, weight: float) -> bool:
    """Only a frame's first sample counts. No processor foresees which, so there is no branch."""
    is_first, cell.last_frame = cell.last_frame != frame, frame
    # It forgets no more than the frame brings, so that many poor frames do not replace a good one.
    fading = min(single(1 / MEMORY), single(4) * weight / (cell.weight + weight))
    kept = single(1) - single(is_first & (cell.frames >= MEMORY)) * fading
    cell.weight, cell.scatter = cell.weight * kept, cell.scatter * kept
    cell.frames = min(cell.frames + single(is_first), single(MEMORY))
    cell.pose_variance += single(is_first) * (pose_variance - cell.pose_variance) / cell.frames
    return bool(is_first)


@inline
def _add(cell: Any, point: Vector, normal: Vector, weight: float, is_first: bool) -> None:
    """Welford's update, with the residual taken along the normal.

    Noise cancels from the product of two residuals of one frame, and leaves the error they share.
    A frame's first residual has no partner, so its square counts, less what noise explains.
    """
    if cell.weight == 0:
        set_vector(cell.position, point)
        set_vector(cell.normal, normal)
        cell.weight, cell.residual = weight, 0
        return
    share = weight / (cell.weight + weight)
    offset, mean_normal = minus(point, vector(cell.position)), vector(cell.normal)
    mean_normal = along(mean_normal, minus(normal, mean_normal), share)
    residual = dot(offset, mean_normal)
    partner, cell.residual = residual if is_first else cell.residual, residual
    cell.scatter += share * cell.weight * residual * partner - single(EXPLAINED) * single(is_first)
    set_vector(cell.position, along(vector(cell.position), offset, share))
    set_vector(cell.normal, mean_normal)
    cell.weight += weight
