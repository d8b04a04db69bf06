"""Dense flow from a field and the two pictures that its matches came from.

The inliers bridge any rotation, zoom or large step. From there a variational method follows the
pictures, coarse to fine, and they then judge every answer.
"""

from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.matching.variational.anchors import Anchors
from vfc_gpis_ros.matching.variational.grids import JUMP, resampled
from vfc_gpis_ros.matching.variational.level import Level
from vfc_gpis_ros.matching.variational.pictures import Pictures
from vfc_gpis_ros.matching.variational.proposals import Proposal, best_of, from_neighbours
from vfc_gpis_ros.matching.variational.smoothness import stiffness
from vfc_gpis_ros.matching.variational.solver import solve
from vfc_gpis_ros.matching.variational.visibility import known_cells


class Stage(NamedTuple):
    scale: float  # of its pixels
    cell: int  # pixels along a cell's side
    rounds: int  # of proposals, each followed by warps
    steps: tuple[int, ...]  # in cells, to the neighbours whose flow is proposed
    warps: int


THOROUGH = (
    Stage(4, 2, 2, (2, 6, 18), 2),
    Stage(2, 4, 2, (2, 6, 18), 2),
    Stage(2, 2, 1, (2, 6), 2),
    Stage(1, 4, 1, (1, 3), 2),
    Stage(1, 2, 1, (2,), 1),
)
QUICK = Stage(4, 4, 1, (1,), 2), Stage(2, 4, 1, (1,), 1)
LARGE = 1.5  # a picture of this many times the nominal width ends at half the scale
SOLVER_STEPS = 40
DAMPING = 1e-5  # keeps a blank cell that has torn loose where it is
SMOOTHING = 2.5  # cells of blur, which stand in for the fields in a quick flow
SAME_MOTION = 1.0  # a layer's field this near the flow may be the same motion, with less noise
FIELD_FAVOUR = 0.2  # of mismatch, that following the pictures' noise can save


def refined_flow(
    field: vfc.Field, first: Array, second: Array, depth: Array | None = None, quick: bool = False
) -> Array:
    """(H, W, 2) float32: the displacement of each pixel of `first`. Both images are uint8 grey.

    NaN where the pictures do not bear it out, as on a blank wall or at an occlusion. `depth` is the
    first picture's, at any size and NaN where unknown; its edges then bound motions too. `quick`
    keeps up with video: it stops at half resolution, and takes the inliers without their field.
    """
    if not field.layer_count:
        return np.full((*first.shape, 2), np.nan, np.float32)
    source, target, layer = field.knots
    pictures = Pictures(first, second, source[layer == 0], target[layer == 0], depth)
    anchors = Anchors(field, pictures, 8 if quick else 4)
    rest, fields = (anchors.nearest(), []) if quick else anchors.fields()
    proposals = [] if quick else [*fields, Proposal(anchors.nearest())]
    stages = list(QUICK if quick else THOROUGH)
    if pictures.unit >= LARGE and not quick:
        stages[-1] = stages[-1]._replace(scale=stages[-1].scale / 2, cell=2 * stages[-1].cell)

    levels = [Level(pictures, stage.scale, stage.cell) for stage in stages]
    for level, stage in zip(levels, stages, strict=True):
        rest = resampled(rest, level.cells)
        for _ in range(stage.rounds):
            if stage.steps:
                rest = best_of(level, rest, [*proposals, *from_neighbours(rest, stage.steps)])
                rest = cv2.merge([cv2.medianBlur(part, 3) for part in cv2.split(rest)])
            for _ in range(stage.warps):
                rest = _descend(level, rest, anchors)
    rest = _denoised(level, rest, [each.rest for each in fields])

    # Faint texture stands out best from the noise at half resolution.
    judge = [level for level in levels if level.scale == 2][-1]
    known = known_cells(judge, resampled(rest, judge.cells), source[layer >= 0])
    rest[cv2.resize(known, level.cells) == 0] = np.nan
    return pictures.flow(rest)


def _descend(level: Level, rest: Array, anchors: Anchors) -> Array:
    """One step of Gauss-Newton."""
    hessian, pull = constraints = level.constraints(rest)
    anchors.hold(level, rest, constraints)
    hessian[::2] += DAMPING
    flow = np.array(cv2.split(rest))
    pull += hessian[:2] * flow[0] + hessian[1:] * flow[1]
    return cv2.merge(list(solve(flow, hessian, pull, stiffness(level, flow), SOLVER_STEPS)))


def _denoised(level: Level, rest: Array, fields: list[Array]) -> Array:
    """A field averages over many keypoints, so where it fits about as well it is the more precise.

    Beyond the second picture's border nothing speaks against it.
    """
    if fields:
        tolerance = np.where(np.isnan(level.mismatch(rest)), JUMP, SAME_MOTION)
    else:
        fields, tolerance = [cv2.GaussianBlur(rest, (0, 0), SMOOTHING)], np.array(SAME_MOTION)
    proposals = []
    for field in fields:
        offer = cv2.resize(field, level.cells)
        is_same = cv2.magnitude(*cv2.split(offer - rest)) < tolerance
        proposals.append(Proposal(offer, np.where(is_same, -FIELD_FAVOUR, np.inf)))
    return best_of(level, rest, proposals)
