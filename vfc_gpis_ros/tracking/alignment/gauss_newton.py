"""Refining a pose against the model, and measuring how well it fits.

Gauss-Newton lowers the sum over the rows of evidence of rho(residual / sigma). The loss starts
wide, and narrows as the steps shrink.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.tracking.alignment.evidence import gather, texture_shift, weakest_hold
from vfc_gpis_ros.tracking.alignment.model import Model
from vfc_gpis_ros.tracking.alignment.normal_equations import (
    MIN_ROWS,
    normal_equations,
    robust_sigma,
)
from vfc_gpis_ros.tracking.alignment.residuals import Rows
from vfc_gpis_ros.tracking.timing import STILL, Timing
from vfc_gpis_ros.tracking.twists import motion_of, shift_between, twist_in, twist_units
from vfc_gpis_ros.tracking.view import View

NEAR, FAR = (3.0, 1.0), (12.0, 6.0, 3.0, 1.0)  # the slacks, in tolerances, for a guess
STEPS = 12  # at each slack
NEARLY, SETTLED = 0.02, 0.02  # steps, in slacks
DAMPING = 1e-5  # of the information: a motion that nothing holds stays as it was guessed
# A warp of the depth, from the lens or the sensor, is mostly taken up by the pose. It moves that by
# about this many times the smooth part of the residuals that are left.
WARP = 2.0
INDEPENDENT_EDGES = 8  # an outline has few sides, and the rows along one round alike to pixels


class Alignment(NamedTuple):
    pose: Pose  # camera_from_tracked
    velocity: Array  # see timing.py
    times: Array  # the readout, and the picture's lag beyond its stamp
    time_variances: Array
    covariance: Array  # of a twist about the camera's origin, given the model
    support: float  # the share of the surfels facing the camera that it sees where they are
    conflict: float  # the share of those not hidden that it sees through
    overrun: float  # the share of the outline past which the surface goes on
    misfit: float  # the typical distance from the surface, over a depth camera's usual noise
    correlation: float  # the best correlation with a keyframe's texture; NaN if there is none
    hold: float  # 0 if some motion would change nothing in the view; at most 1/3
    strayed: float  # how far the pose has come from the guess, in tolerances
    evidence: list[Rows]
    shared: float  # the share of the depth's residual variance that whole tiles have in common
    overlap: float  # the share of all the model's surfels that it sees


def align(
    view: View,
    guess: Pose,
    model: Model,
    timing: Timing,
    velocity_at: Callable[[Pose], Array],
    slacks: tuple[float, ...] = NEAR,
) -> Alignment | None:
    """The pose near `guess` that fits best, or None if too little of the model is in view."""
    pose, expected = guess, np.array([timing.readout, timing.lag])
    times, prior = expected, np.concatenate([STILL, timing.prior])
    for slack in slacks:
        if slack == NEAR[0] < slacks[0] and view.has_picture and model.textures:
            pose = texture_shift(view, model.textures[0], pose, slack) @ pose
        for count in range(STEPS):
            velocity = velocity_at(pose)
            seen = gather(view, model, pose, velocity, times, slack)
            points = seen.shape.rows.points
            if len(points) < MIN_ROWS:
                return None
            if not count:
                centre, units = points.mean(axis=0), twist_units(points)
                tolerance = view.noise.tolerance(centre[2])
            least = slack - 1
            terms = [normal_equations(*seen.shape, STILL, centre, least)]
            terms += [normal_equations(*seen.outline, STILL, centre, max(least, 1.0))]
            terms += [
                normal_equations(*e, velocity, centre, least, slack > 1) for e in seen.textures
            ]
            information, pull, _ = (np.sum(parts, axis=0) for parts in zip(*terms, strict=True))
            prior[:6] = DAMPING * np.trace(information[:3, :3]) * units**-2
            pull[6:] += prior[6:] * (expected - times)
            covariance = np.linalg.inv(information + np.diag(prior))
            step = covariance @ pull
            pose, times = motion_of(step, centre) @ pose, times + step[6:]
            if (
                np.linalg.norm(step[:6] / units)
                < (NEARLY * slack if slack > 1 else SETTLED) * tolerance
            ):
                break

    shape, (seen_through, unseen, hidden) = seen.shape.rows, seen.misses
    warp = WARP * np.sqrt(terms[0].shared) * robust_sigma(shape.residuals)
    own, edges = covariance[:6, :6], len(seen.outline.rows.points) / INDEPENDENT_EDGES
    own = (
        own
        + edges * covariance[:6] @ terms[1].information @ covariance[:, :6]
        + np.diag((warp * units) ** 2)
    )
    count, change = len(points), twist_in(np.eye(4), centre)
    return Alignment(
        pose,
        velocity_at(pose),
        times,
        covariance.diagonal()[6:],
        change @ own @ change.T,
        support=count / (count + seen_through + unseen + hidden * (not model.is_scene)),
        conflict=seen_through / (seen_through + count),
        overrun=seen.overrun / max(seen.overrun + len(seen.outline.rows.points), 1),
        misfit=robust_sigma(
            shape.residuals / (view.noise.sigma_share * view.noise.tolerance(points[:, 2]))
        ),
        correlation=seen.correlation,
        hold=weakest_hold(view, seen, centre, units),
        strayed=shift_between(guess @ inverse(pose), np.eye(4), points) / tolerance,
        evidence=[each.rows for each in (seen.shape, *seen.textures)],
        shared=terms[0].shared,
        overlap=count / len(model.surfels.points),
    )
