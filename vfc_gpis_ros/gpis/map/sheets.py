"""Labels for one sheet of a block: the cells that face about the same way.

Each cell is a surface label, 0. An outside and an inside label lie OFFSET before and behind the
sheet's middle, with the values +OFFSET and -OFFSET, so that f is a length. The prior mean is the
height over the sheet's quadric, and the GP holds the labels less that mean. So it smooths a round
object as hard as a flat one.
"""

from typing import NamedTuple

from vfc_gpis_ros.geometry.quadric import Patch, Quadric, best_quadric, height_over
from vfc_gpis_ros.gpis.map.gp import MOST_LABELS, Gp
from vfc_gpis_ros.gpis.map.halo import HALO, Halo
from vfc_gpis_ros.jit.kernels import inline
from vfc_gpis_ros.jit.simd import WIDTH, store, where
from vfc_gpis_ros.jit.vectors import (
    Vector,
    along,
    column,
    columns,
    dot,
    minus,
    set_column,
    single,
    singles,
    times,
    unit,
    unsigned,
)

# The off-surface labels set only the slope of f. Nearer or surer, they would flatten the sheet.
OFFSET, OFFSET_SIGMA = 2.6, 0.8
OFF_SURFACE = 2
MOST_TARGETS = 40
# A sheet corrects the block's cells that face within the first cosine, and learns from the second.
TARGET_COSINE, HALO_COSINE = 0.85, 0.6
DOUBT = 6.0  # a halo cell's noise grows by this much of 1 - cosine: it may lie round a corner
# On the sheet's layer, a cell's squared height is under LAYER + FLARE times its squared range.
LAYER, FLARE = 0.7, 0.25
# The prior variance is PRIOR_SCALE times the cells' mean noise, times their mean squared misfit in
# sigmas beyond NOISE_MISFIT, plus LEAST_MISFIT. It is large, as k varies little over a block.
PRIOR_SCALE, NOISE_MISFIT, LEAST_MISFIT = 600.0, 0.5, 0.1
PRIOR_PER_BEND = 200.0  # what bends sharply seldom bends evenly
WAITING, TARGETED, DONE = 0, 1, 2


class Sheet(NamedTuple):
    """The GP's labels are the off-surface ones, then the halo's cells, then the targets."""

    targets: int  # where the cells that this sheet corrects begin
    end: int
    middle: Vector
    normal: Vector
    mean: Quadric
    prior_variance: float
    usual_weight: float  # the mean inverse variance of its cells


@inline
def label_sheet(halo: Halo, own: int, count: int, seed: int, gp: Gp) -> Sheet:
    """Label the sheet of own cell `seed`. `halo.sources` gets each label's cell."""
    centre, facing = _mean_of_alike(halo, own, seed)
    targets, end = _choose_cells(halo, own, count, seed, centre, facing)
    for label in range(unsigned(OFF_SURFACE), unsigned(end)):
        cell = halo.sources[label]
        doubt = single(DOUBT) * (single(1) - halo.agreement[cell]) * single(label < targets)
        set_column(gp.points, label, column(halo.points, cell))
        gp.noise[label] = halo.noise[cell] * (single(1) + doubt)
    mean = best_quadric(
        Patch(gp.points, gp.noise, gp.factor, gp.inverse), OFF_SURFACE, end, centre, facing
    )
    for start in range(0, end, WIDTH):
        store(gp.values, start, 0 - height_over(mean, columns(gp.points, start)))
    middle = along(centre, facing, mean.flat[0])
    for label in range(OFF_SURFACE):
        set_column(gp.points, label, along(middle, facing, single(OFFSET * (1 - 2 * label))))
        gp.values[label], gp.noise[label] = 0, OFFSET_SIGMA**2
    misfit, weight = _mean_misfit_and_weight(gp, end)
    prior = _prior_variance(misfit, weight, mean.bend)
    return Sheet(targets, end, middle, facing, mean, prior, weight)


@inline
def _mean_of_alike(halo: Halo, own: int, seed: int) -> tuple[Vector, Vector]:
    normal = centre = singles((0, 0, 0))
    count = single(0)
    for index in range(seed, own):
        cosine = dot(column(halo.normals, index), column(halo.normals, seed))
        share = single((halo.stages[index] == WAITING) & (cosine > TARGET_COSINE))
        normal = along(normal, column(halo.normals, index), share)
        centre, count = along(centre, column(halo.points, index), share), count + share
    return times(centre, single(1) / count), unit(normal)


@inline
def _choose_cells(
    halo: Halo, own: int, count: int, seed: int, centre: Vector, normal: Vector
) -> tuple[int, int]:
    """Where the targets begin and end. The halo narrows until the labels fit."""
    _find_agreement(halo, count, centre, normal)
    targets, touched = (
        0,
        halo.touched[seed],
    )  # the many seen cells would outvote a contact on their sheet
    for index in range(seed, own):
        belongs = index == seed or (
            halo.agreement[index] > TARGET_COSINE and halo.touched[index] == touched
        )
        if belongs and halo.stages[index] == WAITING and targets < MOST_TARGETS:
            halo.stages[index] = TARGETED
            targets += 1
    reach, start = single(HALO**2), MOST_LABELS
    while start + targets > MOST_LABELS:
        start = OFF_SURFACE
        for index in range(count):
            halo.sources[unsigned(start)] = index
            near = (halo.gaps[index] < reach) & (halo.stages[index] != TARGETED)
            start += near & (halo.agreement[index] > HALO_COSINE) & (halo.touched[index] == touched)
        reach = single(0.7) * reach - single(0.1)
    end = start
    for index in range(seed, own):
        if halo.stages[index] == TARGETED:
            halo.sources[end], halo.stages[index] = index, DONE
            end += 1
    return start, end


@inline
def _find_agreement(halo: Halo, count: int, centre: Vector, normal: Vector) -> None:
    for start in range(0, count, WIDTH):
        offset = minus(columns(halo.points, start), centre)
        height = dot(offset, normal)
        is_level = height * height < LAYER + FLARE * dot(offset, offset)
        store(halo.agreement, start, where(is_level, dot(columns(halo.normals, start), normal), -1))


@inline
def _mean_misfit_and_weight(gp: Gp, count: int) -> tuple[float, float]:
    misfit = weight = single(0)
    for label in range(unsigned(OFF_SURFACE), unsigned(count)):
        misfit += gp.values[label] ** 2 / gp.noise[label]
        weight += single(1) / gp.noise[label]
    return misfit / single(count - OFF_SURFACE), weight / single(count - OFF_SURFACE)


@inline
def _prior_variance(misfit: float, weight: float, bend: Vector) -> float:
    """In proportion to the misfit from the quadric that noise leaves unexplained.

    An even sheet is thus smoothed hard, and a rough or sharp one follows its cells.
    """
    (d, e, f), unexplained = bend, max(misfit - NOISE_MISFIT, 0) + LEAST_MISFIT
    return single(PRIOR_SCALE * unexplained / weight + PRIOR_PER_BEND * (d * d + e * e / 2 + f * f))
