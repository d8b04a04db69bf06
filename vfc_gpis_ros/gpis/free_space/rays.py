"""What one frame says of the space along its rays. Depths are in cells."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import GOLDEN, scattered
from vfc_gpis_ros.gpis.frames.pinhole import Pinhole, tile_angle
from vfc_gpis_ros.gpis.free_space.tree import Tree, is_free
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.jit.vectors import (
    Vector,
    along,
    matrix_of,
    product,
    single,
    singles,
    vector,
)

PROBES = 64  # points of a frame's free space, to tell how much of it is new
PATCH = 4  # tiles along each side of the patches in which a new surface is sought
CLEARLY = 1.5  # a return is new if space was free this far round it, beyond its noise
NEARER = 0.8  # out of view, a new thing may come to this share of its depth at the view's edge


class Rays(NamedTuple):
    pinhole: Pinhole
    reach: Array  # (rows, columns) float32: each tile's ray is free up to this depth. 0: no return
    noise: float  # a usual return's sigma over its depth


@kernel
def new_share(tree: Tree, rays: Rays, turn: int) -> float:
    """How much of the frame's free space is not yet known. Each `turn` has other probes."""
    flat, width = rays.reach.reshape(-1), rays.reach.shape[1]
    probes = new = 0
    for probe in range(turn * PROBES, turn * PROBES + min(len(flat), 32 * PROBES)):
        index = int(scattered(probe, GOLDEN) * len(flat))
        if flat[index] > 0:
            depth = (0.4 + 0.5 * scattered(probe, np.sqrt(2))) * flat[index]
            ray = _ray(rays.pinhole, index // width, index % width)
            new += not is_free(tree, along(vector(rays.pinhole.origin), ray, depth))
            probes += 1
            if probes == PROBES:
                break
    return new / max(probes, 1)


@kernel
def shadows(tree: Tree, rays: Rays, turn: int) -> Array:
    """For each patch, the depth to which a surface that has appeared in free space hides it, or 0.

    The new thing may fill all of that, but it ends where the free space did.
    """
    rows, width = rays.reach.shape
    ends = np.zeros((-(-rows // PATCH), -(-width // PATCH)), single)
    origin, angle = vector(rays.pinhole.origin), tile_angle(rays.pinhole)
    for v in range(turn // PATCH % PATCH, rows, PATCH):
        for u in range(turn % PATCH, width, PATCH):
            depth, ray = rays.reach[v, u], _ray(rays.pinhole, v, u)
            margin = CLEARLY + max(2 * rays.noise, angle) * depth
            if depth > 0 and _is_ball_free(tree, along(origin, ray, depth + margin), margin):
                depth += margin
                while is_free(tree, along(origin, ray, depth)):
                    depth += max(1.0, angle * depth)
                # The patches round it hold the thing's rim, and its foot.
                for y in range(max(v // PATCH - 1, 0), min(v // PATCH + 2, len(ends))):
                    for x in range(max(u // PATCH - 1, 0), min(u // PATCH + 2, ends.shape[1])):
                        ends[y, x] = max(ends[y, x], depth + margin)
    return ends


@inline
def _ray(pinhole: Pinhole, v: int, u: int) -> Vector:
    return product(matrix_of(pinhole.rays), singles((u + 0.5, v + 0.5, 1)))


@inline
def _is_ball_free(tree: Tree, centre: Vector, radius: float) -> bool:
    if not is_free(tree, centre):
        return False
    for way in range(6):
        axis = 1.0 * (way < 2), 1.0 * (way >> 1 == 1), 1.0 * (way > 3)
        if not is_free(tree, along(centre, axis, radius if way & 1 else -radius)):
            return False
    return True


def beyond_view(rays: Rays, hidden: Array) -> tuple[Rays, Array]:
    """Coarse rays round the view, and their shadows: a new thing that its edge cuts may go on."""
    rows, columns = (np.flatnonzero(rays.reach.any(axis=axis)) for axis in (1, 0))
    rows, columns = (np.r_[each[0] : each[-1] : PATCH, each[-1]] for each in (rows, columns))
    ends = hidden[np.ix_(rows // PATCH, columns // PATCH)]
    starts = np.where(ends > 0, NEARER * rays.reach[np.ix_(rows, columns)], 0).astype(np.float32)
    pad = -(-max(ends.shape) // PATCH) * PATCH
    starts, ends = (np.pad(each, pad, "edge") for each in (starts, ends))
    starts[pad:-pad, pad:-pad] = 0
    starts[ends < starts] = 0
    patches = np.maximum.reduceat(ends * (starts > 0), np.arange(0, len(ends), PATCH))
    patches = np.maximum.reduceat(patches, np.arange(0, ends.shape[1], PATCH), axis=1)
    corner = columns[0] - PATCH * pad, rows[0] - PATCH * pad
    wide = rays.pinhole.rays @ [[PATCH, 0, corner[0]], [0, PATCH, corner[1]], [0, 0, 1]]
    return Rays(Pinhole(rays.pinhole.origin, wide, np.linalg.inv(wide)), starts, 0.0), patches
