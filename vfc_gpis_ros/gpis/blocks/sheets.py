"""Labels for one sheet of a block: the cells that face about the same way.

Each cell is a surface label, 0. An outside and an inside label lie OFFSET before and behind the
sheet's middle, with the values +OFFSET and -OFFSET, so that f is a length. The prior mean is the
distance from the sheet's plane, and the GP holds the labels less that mean.
"""

from typing import NamedTuple

from vfc_gpis_ros.compiled import inline
from vfc_gpis_ros.gpis.blocks.gp import MOST_LABELS, Gp
from vfc_gpis_ros.gpis.blocks.halo import HALO, Halo
from vfc_gpis_ros.lanes import WIDTH, store, where
from vfc_gpis_ros.vectors import (
    Vector,
    along,
    column,
    columns,
    dot,
    minus,
    product,
    set_column,
    single,
    singles,
    tangents,
    times,
    transposed_product,
    unit,
    unsigned,
)

# The off-surface labels set only the slope of f. Nearer or surer, they would flatten the sheet.
OFFSET, OFFSET_SIGMA = 2.6, 0.9
OFF_SURFACE = 2
MOST_TARGETS = 40
# A sheet corrects the block's cells that face within the first cosine, and learns from the second.
TARGET_COSINE, HALO_COSINE = 0.85, 0.6
LAYER, FLARE = (
    0.7,
    0.2,
)  # a cell's squared height is under the first, plus this share of its range's
# The prior variance is PRIOR_SCALE times the cells' mean noise, times their mean squared misfit in
# sigmas beyond NOISE_MISFIT, plus LEAST_MISFIT. It is large, as k varies little over a block.
PRIOR_SCALE, NOISE_MISFIT, LEAST_MISFIT = 230.0, 0.65, 0.12
WAITING, TARGETED, DONE = 0, 1, 2


class Sheet(NamedTuple):
    """The GP's labels are the off-surface ones, then the halo's cells, then the targets."""

    targets: int  # where the cells that this sheet corrects begin
    end: int
    middle: Vector
    normal: Vector
    prior_variance: float


@inline
def label_sheet(halo: Halo, own: int, count: int, seed: int, gp: Gp) -> Sheet:
    """Label the sheet of own cell `seed`. `halo.sources` gets each label's cell."""
    centre, facing = _mean_of_alike(halo, own, seed)
    targets, end = _choose_cells(halo, own, count, seed, centre, facing)
    for label in range(unsigned(OFF_SURFACE), unsigned(end)):
        set_column(gp.points, label, column(halo.points, halo.sources[label]))
        gp.noise[label] = halo.noise[halo.sources[label]]
    middle, normal = _best_plane(gp, end, centre, facing)
    for label in range(unsigned(OFF_SURFACE), unsigned(end)):
        gp.values[label] = dot(minus(middle, column(gp.points, label)), normal)
    for label in range(OFF_SURFACE):
        set_column(gp.points, label, along(middle, normal, single(OFFSET * (1 - 2 * label))))
        gp.values[label], gp.noise[label] = 0, OFFSET_SIGMA**2
    return Sheet(targets, end, middle, normal, _prior_variance(gp, end))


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
    targets, felt = 0, halo.felt[seed]  # the many seen cells would outvote a contact on their sheet
    for index in range(seed, own):
        belongs = index == seed or (
            halo.agreement[index] > TARGET_COSINE and halo.felt[index] == felt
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
            start += near & (halo.agreement[index] > HALO_COSINE) & (halo.felt[index] == felt)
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
def _best_plane(gp: Gp, count: int, centre: Vector, facing: Vector) -> tuple[Vector, Vector]:
    """The surface labels' middle and normal, by weighted least squares of their heights."""
    one, two = tangents(facing)
    axes, total = (one, two, facing), single(0)
    sums = by_u = by_v = singles((0, 0, 0))
    for label in range(unsigned(OFF_SURFACE), unsigned(count)):
        local = product(axes, minus(column(gp.points, label), centre))
        weight = single(1) / gp.noise[label]
        total, sums = total + weight, along(sums, local, weight)
        by_u, by_v = along(by_u, local, weight * local[0]), along(by_v, local, weight * local[1])
    mean = times(sums, single(1) / total)
    uu, uv, uh = along(by_u, sums, -mean[0])
    _, vv, vh = along(by_v, sums, -mean[1])
    ridge = single(1) + total / single(2 * (count - OFF_SURFACE))  # a few cells keep their normal
    uu, vv = uu + ridge, vv + ridge
    scale = single(1) / (uu * vv - uv * uv)
    tilted = (uv * vh - vv * uh) * scale, (uv * uh - uu * vh) * scale, single(1)
    middle = along(centre, transposed_product(axes, mean), single(1))
    return middle, unit(transposed_product(axes, tilted))


@inline
def _prior_variance(gp: Gp, count: int) -> float:
    """In proportion to the misfit from the plane that noise leaves unexplained.

    A flat sheet is thus smoothed hard, and a curved or sharp one follows its cells.
    """
    misfit = total = single(0)
    for label in range(unsigned(OFF_SURFACE), unsigned(count)):
        misfit += gp.values[label] ** 2 / gp.noise[label]
        total += single(1) / gp.noise[label]
    cells = single(count - OFF_SURFACE)
    excess = max(misfit - NOISE_MISFIT * cells, single(0))
    return single(PRIOR_SCALE * (excess + LEAST_MISFIT * cells) / total)
