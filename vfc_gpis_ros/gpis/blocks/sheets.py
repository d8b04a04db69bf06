"""Labels for one sheet of a block: the cells that face about the same way.

Each cell is a surface label, 0. Outside and inside labels lie OFFSET along the sheet's normal, with
values +OFFSET and -OFFSET, so that f is a length. The prior mean is the sheet's plane, and the GP
holds the labels less that mean.
"""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.compiled import inline
from vfc_gpis_ros.gpis.blocks.gp import MOST_LABELS, Gp
from vfc_gpis_ros.gpis.blocks.halo import Halo
from vfc_gpis_ros.gpis.vectors import (
    Vector,
    along,
    column,
    dot,
    minus,
    set_column,
    single,
    singles,
    tangents,
    times,
    unit,
)
from vfc_gpis_ros.gpis.tune import P

MOST_TARGETS = 40
OFF_SURFACE = 8


class Sheet(NamedTuple):
    """The GP's labels are the off-surface ones, then the halo's cells, then the targets."""

    targets: int  # where the cells that this sheet corrects begin
    count: int
    normal: Vector
    misfit: float
    weight: float


@inline
def label_sheet(
    halo: Halo, own: int, count: int, done: Array, seed: int, gp: Gp, source: Array
) -> Sheet:
    """Label the sheet of own cell `seed`. `source` gets each label's place in the halo."""
    facing = column(halo.normals, seed)
    normal, centre, total = singles((0, 0, 0)), singles((0, 0, 0)), single(0)
    for index in range(seed, own):
        if not done[index] and dot(column(halo.normals, index), facing) > P[9]:
            normal = along(normal, column(halo.normals, index), single(1))
            centre, total = along(centre, column(halo.points, index), single(1)), total + single(1)
    normal, centre = unit(normal), times(centre, single(1) / total)

    targets = 0
    for index in range(seed, own):
        if index == seed or (not done[index] and _belongs(halo, index, centre, normal, P[9])):
            done[index], source[MOST_LABELS + targets] = 2, index
            targets += 1
            if targets == MOST_TARGETS:
                break
    reach, labels = P[8] * P[8], MOST_LABELS
    off = int(P[22]) * 2
    while labels + targets > MOST_LABELS - 1:
        labels = off
        for index in range(count):
            source[min(labels, MOST_LABELS - 1)] = index
            is_target = index < own and done[index] == 2
            near = (halo.gaps[index] < reach) & (not is_target)
            labels += near & _belongs(halo, index, centre, normal, P[10])
        reach = single(0.7) * reach - single(0.1)
    for target in range(targets):
        source[labels + target] = source[MOST_LABELS + target]
        done[source[labels + target]] = 1
    end = labels + targets
    for label in range(off, end):
        set_column(gp.points, label, minus(column(halo.points, source[label]), centre))
        gp.noise[label] = halo.noise[source[label]]

    one, two = tangents(normal)
    w = single(0)
    s = su = sv = singles((0, 0, 0))
    for label in range(off, end):
        p = column(gp.points, label)
        t = dot(p, one), dot(p, two), dot(p, normal)
        k = single(1) / gp.noise[label]
        w += k
        s, su, sv = along(s, t, k), along(su, t, k * t[0]), along(sv, t, k * t[1])
    m = times(s, single(1) / w)
    uu, uv, uh = along(su, s, -m[0])
    _, vv, vh = along(sv, s, -m[1])
    ridge = single(0.5) * w / single(end - off) + single(1)
    uu, vv = uu + ridge, vv + ridge
    det = single(1) / (uu * vv - uv * uv)
    a, b = (vv * uh - uv * vh) * det, (uu * vh - uv * uh) * det
    middle = along(along(times(one, m[0]), two, m[1]), normal, m[2])
    normal = unit(along(along(normal, one, -a), two, -b))
    misfit = single(0)
    for label in range(off, end):
        gp.values[label] = dot(minus(middle, column(gp.points, label)), normal)
        misfit += gp.values[label] ** 2 / gp.noise[label]
    if off == 0:
        for label in range(end):
            set_column(gp.points, label, along(column(gp.points, label), normal, gp.values[label]))
    else:
        value = single(0)
        for label in range(off):
            set_column(gp.points, label, along(middle, normal, P[11] * single(1 - 2 * (label & 1))))
            gp.values[label], gp.noise[label] = 0, P[12] ** 2
    return Sheet(labels, end, normal, misfit / single(end - off), w / single(end - off))


@inline
def _belongs(halo: Halo, index: int, centre: Vector, normal: Vector, cosine: float) -> bool:
    """Whether a cell faces the sheet's way and is not on another layer before or behind it."""
    offset = minus(column(halo.points, index), centre)
    height = dot(offset, normal) ** 2
    level = height < P[23] * (single(1) + single(0.3) * dot(offset, offset))
    return (dot(column(halo.normals, index), normal) > cosine) & level
