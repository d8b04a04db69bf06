"""Refining a pose against the model, and measuring how well it fits.

Gauss-Newton lowers the sum over the rows of evidence of rho(residual / sigma).
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.gpis import Surfels
from vfc_gpis_ros.tracking.alignment.covariance import twist_units, view_covariance
from vfc_gpis_ros.tracking.alignment.normal_equations import (
    MIN_ROWS,
    Term,
    leverage,
    normal_equations,
    robust_sigma,
)
from vfc_gpis_ros.tracking.alignment.outline import outline_rows
from vfc_gpis_ros.tracking.alignment.residuals import Rows
from vfc_gpis_ros.tracking.alignment.shape import (
    facing,
    measured_normals,
    shape_rows,
)
from vfc_gpis_ros.tracking.alignment.texture import texture_rows
from vfc_gpis_ros.tracking.keyframes import Keyframe
from vfc_gpis_ros.tracking.view import View

MAX_SURFELS = 2000  # in each step
MAX_STEPS = 12
WIDE_SLACK = 3.0  # tolerances, until the steps are small
NEARLY, SETTLED = 0.5, 0.02  # steps, in tolerances
DAMPING = 1e-5  # of the information: a motion that nothing holds stays as it was guessed
MIN_CORRELATION = 0.5  # a keyframe's texture that correlates less is no evidence
INDEPENDENT_EDGES = 8  # an outline has few sides, and the rows along one share their error
OUTLINE_HOLD = 0.03  # an outline slides over a round body, so it counts for little


class Alignment(NamedTuple):
    pose: Pose  # camera_from_tracked
    covariance: Array  # as in uncertainty.py
    support: float  # the share of the surfels facing the camera that it sees where they are
    conflict: float  # the share of those not hidden that it sees through
    overrun: float  # the share of the outline past which the surface goes on
    misfit: float  # the typical distance from the surface, over a depth camera's usual noise
    correlation: float  # the best correlation with a keyframe's texture; NaN if there is none
    hold: float  # 0 if some motion would change nothing in the view; at most 1/3
    strayed: float  # how far the pose has come from the guess, in tolerances


class _Residuals(NamedTuple):
    shape: Rows
    outline: Rows
    textures: list[Rows]  # of the keyframes that look alike
    seen_through: int  # surfels
    overrun: int  # points of the outline
    correlation: float


def align(
    view: View, guess: Pose, surfels: Surfels, keyframes: Sequence[Keyframe]
) -> Alignment | None:
    """The pose near `guess` that fits best, or None if too little of the model is in view."""
    in_scene = keyframes[0].labelled is None
    shown = facing(
        surfels.points, surfels.normals, guess, view.depth, view.camera, view.noise, in_scene
    )
    if len(shown) < MIN_ROWS:
        return None
    shown = some_of(shown, MAX_SURFELS)
    surfels = Surfels(*(values[shown] for values in surfels))
    middle, pose, slack = surfels.points.mean(axis=0), guess, WIDE_SLACK
    units = twist_units(surfels.points)

    for count in range(MAX_STEPS):
        centre, seen = transform(pose, middle), _residuals(view, pose, surfels, keyframes, slack)
        if len(seen.shape.points) < MIN_ROWS:
            return None
        terms = [normal_equations(seen.shape, centre)]
        terms += [normal_equations(seen.outline, centre, independent=INDEPENDENT_EDGES)]
        terms += [normal_equations(rows, centre, far_first=slack > 1) for rows in seen.textures]
        twist, tolerance = _best_twist(terms, units), view.noise.tolerance(abs(centre[2]))
        pose = _motion(twist, centre) @ pose
        stride = np.linalg.norm(twist / units) / tolerance
        if stride < SETTLED and slack == 1:
            break
        slack = 1.0 if stride < NEARLY or count >= MAX_STEPS // 2 else slack

    shape = seen.shape
    misfit = robust_sigma(
        shape.residuals / (view.noise.sigma_share * view.noise.tolerance(shape.points[:, 2]))
    )
    warp = view.noise.sigma_share * tolerance * np.sqrt(max(misfit**2 - 1, 0))
    return Alignment(
        pose,
        view_covariance(terms, warp, pose, centre, units),
        support=len(shape.points) / len(shown),
        conflict=seen.seen_through / (seen.seen_through + len(shape.points)),
        overrun=seen.overrun / max(seen.overrun + len(seen.outline.points), 1),
        misfit=misfit,
        correlation=seen.correlation,
        hold=_weakest_hold(view, seen, centre, units),
        strayed=np.linalg.norm(transform(pose - guess, surfels.points), axis=1).mean() / tolerance,
    )


def _residuals(
    view: View, pose: Pose, surfels: Surfels, keyframes: Sequence[Keyframe], slack: float
) -> _Residuals:
    shape, seen_through = shape_rows(*surfels, pose, view.depth, view.camera, view.noise, slack)
    outline, overrun = outline_rows(
        *keyframes[0].outline, pose, view.depth, view.camera, view.noise
    )
    colour = view.smooth_grey, view.colour_camera, view.colour_from_depth
    pictures = view.depth, view.camera, view.noise, *colour
    textures = [texture_rows(*k.texture, pose, *pictures) for k in keyframes if view.has_picture]
    textures = [each for each in textures if len(each[0].points) >= MIN_ROWS]
    alike = [rows for rows, correlation in textures if correlation > MIN_CORRELATION]
    best = max((correlation for _, correlation in textures), default=np.nan)
    return _Residuals(shape, outline, alike, seen_through, overrun, best)


def _best_twist(terms: Sequence[Term], units: Array) -> Array:
    information = np.sum([term.information for term in terms], axis=0)
    damping = DAMPING * np.trace(information[:3, :3]) * np.diag(units**-2)
    return np.linalg.solve(information + damping, np.sum([term.pull for term in terms], axis=0))


def _motion(twist: Array, centre: Array) -> Pose:
    motion = np.eye(4)
    motion[:3, :3] = cv2.Rodrigues(twist[3:])[0]
    motion[:3, 3] = twist[:3] + centre - motion[:3, :3] @ centre
    return motion


def _weakest_hold(view: View, seen: _Residuals, centre: Array, units: Array) -> float:
    # Noise in the normals would pass for relief. That of two separate estimates cancels.
    normals = measured_normals(seen.shape.points, view.depth, view.camera, view.noise)
    hold = leverage(seen.shape, normals, centre)
    hold += OUTLINE_HOLD * leverage(seen.outline, seen.outline.directions, centre)
    hold += sum(leverage(rows, rows.directions, centre) for rows in seen.textures)
    return float(np.linalg.eigvalsh((hold + hold.T) / 2 * np.outer(units, units))[0])
