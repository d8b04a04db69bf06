"""Refining a pose against the model, and measuring how well it fits.

Gauss-Newton lowers the sum over the rows of evidence of rho(residual / sigma). The loss starts
wide, and narrows as the steps shrink.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.tracking.alignment.model import Model, Placed
from vfc_gpis_ros.tracking.alignment.normal_equations import (
    MIN_ROWS,
    normal_equations,
    robust_sigma,
)
from vfc_gpis_ros.tracking.alignment.outline import outline_rows
from vfc_gpis_ros.tracking.alignment.residuals import Rows
from vfc_gpis_ros.tracking.alignment.shape import measured_normals, shape_rows
from vfc_gpis_ros.tracking.alignment.texture import are_shown, best_shift, texture_rows
from vfc_gpis_ros.tracking.timing import STILL, Timing, as_exposed
from vfc_gpis_ros.tracking.twists import jacobians, motion_of, shift_between, twist_in, twist_units
from vfc_gpis_ros.tracking.view import View

NEAR, FAR = (3.0, 1.0), (12.0, 6.0, 3.0, 1.0)  # the slacks, in tolerances, for a guess
STEPS = 12  # at each slack
NEARLY, SETTLED = 0.02, 0.02  # steps, in slacks
DAMPING = 1e-5  # of the information: a motion that nothing holds stays as it was guessed
MIN_CORRELATION = 0.5  # a keyframe's texture that correlates less is no evidence
SHARP_CORRELATION = 0.7  # below it, the coarse pictures are compared
SEARCHED_POINTS, MAX_SHIFT = 200, 30  # and pixels
SAME_FACE = 0.7  # the cosine between two estimates of one normal
OUTLINE_HOLD = 0.03  # an outline slides over a round body, so it counts for little
# A warp of the depth, from the lens or the sensor, is mostly taken up by the pose. It moves that by
# about this many times the smooth part of the residuals that are left.
WARP = 4.0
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
    overlap: float  # the share of all the model's surfels that it sees


class _Evidence(NamedTuple):
    rows: Rows
    slopes: Points  # of the model's points, by the readout


class _Residuals(NamedTuple):
    shape: _Evidence
    outline: _Evidence
    textures: list[_Evidence]  # of the keyframes that look alike
    misses: list[int]  # surfels seen through, unseen and hidden
    overrun: int  # points of the outline
    correlation: float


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
            pose = _texture_shift(view, model.textures[0], pose, slack) @ pose
        for count in range(STEPS):
            velocity = velocity_at(pose)
            seen = _residuals(view, model, pose, velocity, times, slack)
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
            information, pull, _ = (sum(parts) for parts in zip(*terms, strict=True))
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
        hold=_weakest_hold(view, seen, centre, units),
        strayed=shift_between(guess @ inverse(pose), np.eye(4), points) / tolerance,
        evidence=[each.rows for each in (seen.shape, *seen.textures)],
        overlap=count / len(model.surfels.points),
    )


def _residuals(
    view: View, model: Model, pose: Pose, velocity: Array, times: Array, slack: float
) -> _Residuals:
    def exposed(placed: Placed, lag: float = 0.0) -> tuple[Points, Points, Points]:
        return as_exposed(*placed[:3], pose, velocity, times[0], lag)

    depth = view.depth, view.camera, view.noise
    points, normals, slopes = exposed(model.surfels)
    rows, *misses = shape_rows(points, normals, *depth, slack)
    shape = _Evidence(rows, slopes)
    points, outward, slopes = exposed(model.outline)
    rows, overrun = outline_rows(points, outward, *depth, slack)
    outline, textures, best = _Evidence(rows, slopes), [], np.nan
    picture = view.colour_camera, view.colour_from_depth
    for texture in model.textures if view.has_picture else ():
        shown = are_shown(exposed(texture)[0], *depth, slack)
        points, _, slopes = exposed(texture, view.picture_lag + times[1])
        rows, correlation = texture_rows(
            points, texture.shades[:, 0].copy(), shown, view.smooth_grey, *picture
        )
        if correlation < SHARP_CORRELATION:
            rows, correlation = texture_rows(
                points, texture.shades[:, 1].copy(), shown, view.coarse_grey, *picture
            )
        if len(rows.points) >= MIN_ROWS:
            best = np.fmax(best, correlation)
            if correlation > MIN_CORRELATION:
                textures.append(_Evidence(rows, slopes))
    return _Residuals(shape, outline, textures, misses, overrun, best)


def _texture_shift(view: View, texture: Placed, pose: Pose, slack: float) -> Pose:
    """The move across the image at which the texture fits best. Gradients reach a pixel."""
    points = transform(pose, texture.points)
    shown = np.flatnonzero(are_shown(points, view.depth, view.camera, view.noise, slack))
    shown, shift = some_of(shown, SEARCHED_POINTS), np.eye(4)
    if len(shown) >= MIN_ROWS:
        z = points[shown, 2].mean()
        size = z / view.colour_camera[0, 0]
        pixels, reach = (
            view.project(points[shown]),
            int(min(slack * view.noise.tolerance(z) / size, MAX_SHIFT)),
        )
        across, down, correlation = best_shift(
            view.smooth_grey, pixels, texture.shades[shown, 0], reach
        )
        if correlation > MIN_CORRELATION:
            shift[:3, 3] = size * np.array([across, down, 0]) @ view.colour_from_depth[:3, :3]
    return shift


def _weakest_hold(view: View, seen: _Residuals, centre: Array, units: Array) -> float:
    def leverage(rows: Rows, others: Points) -> Array:
        """The mean of J'J, with the second J along other directions. Few rows count for less."""
        arms = rows.points - centre
        return jacobians(arms, rows.directions).T @ jacobians(arms, others) / (len(arms) + MIN_ROWS)

    # Noise in the normals would pass for relief. That of two separate estimates cancels.
    normals = measured_normals(seen.shape.rows.points, view.depth, view.camera, view.noise)
    alike = np.sum(normals * seen.shape.rows.directions, axis=1, keepdims=True) > SAME_FACE
    hold = leverage(seen.shape.rows, normals * alike)
    hold += OUTLINE_HOLD * leverage(seen.outline.rows, seen.outline.rows.directions)
    hold += sum(leverage(rows, rows.directions) for rows, _ in seen.textures)
    return float(np.linalg.eigvalsh((hold + hold.T) / 2 * np.outer(units, units))[0])
