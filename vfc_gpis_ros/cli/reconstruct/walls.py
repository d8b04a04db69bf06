"""Outward normals for the two faces of a thin wall, whose points lie among each other.

A patch of such a wall fits two parallel quadrics, z = q(x, y) +- d, far better than one surface's
noise would. Each point then faces away from the quadric between them.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.cli.reconstruct.scale import Scale, principal, tree_of
from vfc_gpis_ros.gpis.neighbours import thinned, unit

_PATCH, _SAMPLES = 64, 200
_SURVEYED = 64_000, 16_000, 4000, 2000  # points; fewer make wider patches, for a thicker wall
_ROUNDS = 4
_APART = 2.0  # d over the noise. One face, cut in two, gives 1.3
_THINNEST = 0.04  # d in cells. Less is the quadric's own misfit, on a surface with no noise
_THIN_WALLED = 0.2  # the share of patches with two faces


class Walls(NamedTuple):
    normals: Array  # (N, 3), zero for a point that is on no thin wall
    noise: float


class _Patches(NamedTuple):
    centres: Points
    axes: Array  # (P, 3, 3), with the normal as the first column
    quadrics: Array  # (P, 6)
    half_thickness: Array
    noise: Array
    is_wall: Array


def thin_walls(points: Points, scale: Scale) -> Walls | None:
    """None unless much of the cloud is thin wall."""
    counts = {min(count, len(points)) for count in _SURVEYED}
    some = [points[thinned(len(points), count)] for count in sorted(counts)]
    shares = [_fit(each, each[thinned(len(each), _SAMPLES)], scale).is_wall.mean() for each in some]
    if max(shares) < _THIN_WALLED:
        return None
    best = some[int(np.argmax(shares))]
    patches = _fit(best, best[thinned(len(best), len(best) // 4)], scale)
    walls = _Patches(*(each[patches.is_wall] for each in patches))
    nearest = tree_of(patches.centres).query(points, 3)[1]
    on_wall = patches.is_wall[nearest].any(1)
    own = _Patches(*(each[tree_of(walls.centres).query(points)[1]] for each in walls))
    z, x, y = np.einsum("ni,nij->jn", points - own.centres, own.axes)
    heights = z - (_terms(x, y) * own.quadrics).sum(1)
    _, a, b, aa, ab, bb = own.quadrics.T
    slopes = np.column_stack([np.ones_like(x), -a - 2 * aa * x - ab * y, -b - ab * x - 2 * bb * y])
    on_wall &= np.abs(np.abs(heights) - own.half_thickness) < 3 * own.noise
    normals = unit(np.einsum("nij,nj->ni", own.axes, slopes))
    return Walls(normals * (np.sign(heights) * on_wall)[:, None], float(np.median(walls.noise)))


def _fit(points: Points, seeds: Points, scale: Scale) -> _Patches:
    patches = points[tree_of(points).query(seeds, _PATCH)[1]]
    centres, axes = patches.mean(1), principal(patches)[1]
    z, x, y = np.moveaxis((patches - centres[:, None]) @ axes, 2, 0)
    terms = _terms(x, y)
    solve = np.linalg.pinv(terms.transpose(0, 2, 1) @ terms, 1e-15) @ terms.transpose(0, 2, 1)
    faces = np.zeros_like(z)
    for _ in range(_ROUNDS):
        quadrics = solve @ (z - faces)[..., None]
        heights = z - (terms @ quadrics)[..., 0]
        half = np.abs(heights).mean(1)
        faces = np.sign(heights) * half[:, None]
    noise = (heights - faces).std(1)
    roughest = max(1.5 * scale.noise, 0.1 * scale.resolution)  # a rod or an edge fits no better
    is_wall = (half > np.maximum(_APART * noise, _THINNEST * scale.resolution)) & (noise < roughest)
    return _Patches(centres, axes, quadrics[..., 0], half, noise, is_wall)


def _terms(x: Array, y: Array) -> Array:
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
