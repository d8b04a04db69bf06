"""Outward normals for the two faces of a thin wall, whose points lie among each other.

A patch of such a wall fits two parallel quadrics, z = q(x, y) +- d, far better than one surface's
noise would. Each point then faces away from the quadric between them.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.normals import principal_axes, unit
from vfc_gpis_ros.geometry.quadric import Patch, best_quadric, gradient_of, height_over
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.geometry.scale import Scale
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.simd import WIDTH
from vfc_gpis_ros.jit.vectors import (
    along,
    row,
    set_column,
    set_row,
    single,
    singles,
)

_PATCH, _SAMPLES = 64, 200
_SURVEYED = 64_000, 16_000, 4000, 2000  # points; fewer make wider patches, for a thicker wall
_ROUNDS = 4
_UNITS, _WEIGHT = 4.0, 1e4  # a patch's radius, and a point's weight, at which the fit has no prior
_APART = 2.0  # d over the noise. One face, cut in two, gives 1.3
_THINNEST = 0.04  # d in cells. Less is the quadric's own misfit, on a surface with no noise
_THIN_WALLED = 0.25  # the share of patches with two faces
_SHIFT_FITS = 0.7  # its misfit, over that of one thickness


class Walls(NamedTuple):
    normals: Array  # (N, 3), zero for a point that is on no thin wall
    noise: float
    heights: Array  # (N,) along those normals, over the middle of the wall
    is_ghost: bool  # the faces are one surface, from scans that are shifted against each other


class _Fits(NamedTuple):
    half_thickness: Array
    noise: Array
    heights: Array  # of the points that were asked about
    normals: Array  # the same


def thin_walls(points: Points, scale: Scale) -> Walls | None:
    """None unless much of the cloud is thin wall."""
    counts = {min(count, len(points)) for count in _SURVEYED}
    some = [some_of(points, count) for count in sorted(counts)]
    shares = [_are_walls(_fit(each, some_of(each, _SAMPLES)), scale).mean() for each in some]
    if max(shares) < _THIN_WALLED:
        return None
    best = some[int(np.argmax(shares))]
    seeds = some_of(best, len(best) // 4)
    is_wall = _are_walls(fits := _fit(best, seeds), scale)
    owners = kd_tree(seeds[is_wall]).query(points)[1]
    half, noise, heights, normals = _fit(best, seeds[is_wall], points, owners)
    on_wall = is_wall[kd_tree(seeds).query(points, 3)[1]].any(1)
    on_wall &= np.abs(np.abs(heights) - half[owners]) < 3 * noise[owners]
    outward = unit(normals) * (np.sign(heights) * on_wall)[:, None]
    return Walls(outward, float(np.median(noise)), np.abs(heights) * on_wall, _is_shift(fits))


def _is_shift(fits: _Fits) -> bool:
    """Whether the gaps go as |shift . normal|. A wall is as thick whichever way it faces."""
    gaps, normals = (some_of(each, 1000) for each in (fits.half_thickness, unit(fits.normals)))
    shifts = unit(np.random.default_rng(0).normal(size=(_SAMPLES, 3)))
    shapes = np.abs(shifts @ normals.T)
    expected = shapes * (shapes @ gaps / (shapes**2).sum(1))[:, None]
    misfit = np.abs(expected - gaps).mean(1).min()
    return bool(misfit < _SHIFT_FITS * np.abs(gaps - np.median(gaps)).mean())


def _are_walls(fits: _Fits, scale: Scale) -> Array:
    roughest = max(1.5 * scale.noise, 0.1 * scale.resolution)  # a rod or an edge fits no better
    thinnest = np.maximum(_APART * fits.noise, _THINNEST * scale.resolution)
    return (fits.half_thickness > thinnest) & (fits.noise < roughest)


def _fit(
    points: Points, seeds: Points, asked: Points | None = None, owners: Array | None = None
) -> _Fits:
    """The patch round each seed; and for each asked point, its place over its owner's patch."""
    asked, owners = (
        (seeds, np.arange(len(seeds))) if asked is None or owners is None else (asked, owners)
    )
    reach, members = kd_tree(points).query(seeds, _PATCH)
    size = reach[:, -1] / _UNITS + 1e-30
    patches = (points[members] - seeds[:, None]) / size[:, None, None]
    facing = principal_axes(patches)[1][..., 0].copy()
    local, order = (asked - seeds[owners]) / size[owners, None], np.argsort(owners)
    starts = np.searchsorted(owners[order], np.arange(len(seeds) + 1))
    residuals, heights, normals = _two_faces(patches, facing, local, order, starts)
    return _Fits(residuals.mean(1) * size, residuals.std(1) * size, heights * size[owners], normals)


@kernel
def _two_faces(
    patches: Array, facing: Array, asked: Points, order: Array, starts: Array
) -> tuple[Array, Array, Array]:
    """Each round moves the two faces onto the quadric between them, and fits that again."""
    rows = np.full((12, _PATCH), single(1 / _WEIGHT))
    patch = Patch(rows[:3], rows[3], rows[4:], np.zeros((8, WIDTH), single))
    residuals, heights, normals = np.zeros(patches.shape[:2]), np.empty(len(asked)), asked.copy()
    for index in range(len(patches)):
        normal, own, half = singles(facing[index]), residuals[index], 0.0
        for _ in range(_ROUNDS):
            for k in range(_PATCH):
                set_column(
                    patch.points, k, along(row(patches[index], k), normal, -half * np.sign(own[k]))
                )
            quadric = best_quadric(patch, 0, _PATCH, singles((0, 0, 0)), normal)
            for k in range(_PATCH):
                own[k] = height_over(quadric, row(patches[index], k))
            half = np.abs(own).mean()
        for point in order[starts[index] : starts[index + 1]]:
            heights[point] = height_over(quadric, singles(asked[point]))
            set_row(normals, point, gradient_of(quadric, singles(asked[point])))
    return np.abs(residuals), heights, normals
