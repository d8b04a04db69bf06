"""Refining a pose against the model, and judging the result.

A twist (v, w) moves a point p by v + w x (p - centre), so a row with direction d has the Jacobian
J = (d, (p - centre) x d). Gauss-Newton lowers the sum over the rows of rho(residual / sigma).
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.compiled import inline, kernel
from vfc_gpis_ros.gpis import Surfels
from vfc_gpis_ros.tracking.evidence.outline import outline_rows
from vfc_gpis_ros.tracking.evidence.rows import Rows
from vfc_gpis_ros.tracking.evidence.shape import (
    NOISE_PER_TOLERANCE,
    facing,
    measured_normals,
    shape_rows,
)
from vfc_gpis_ros.tracking.evidence.texture import texture_rows
from vfc_gpis_ros.tracking.keyframes import Keyframe
from vfc_gpis_ros.tracking.pinhole import depth_tolerance
from vfc_gpis_ros.tracking.view import View, transform

MAX_SURFELS = 2000
MIN_ROWS = 30
MAX_STEPS = 12
WIDE_SLACK = 3.0  # tolerances, until the steps are small
NEARLY, SETTLED = 0.5, 0.02  # steps, in tolerances
OUTLIER_SIGMAS = 3.0  # where a row's weight has fallen to a quarter
NEARNESS_POWER = 4
MIN_SCALE = 0.5  # no term is trusted more than twice what its sigmas say
INDEPENDENT_ROWS = 40  # neighbouring rows share their errors, so a term counts as this many
MIN_LIKENESS = 0.5
OUTLINE_HOLD = 0.03  # an outline slides over a round body, so it counts for little


class _Term(NamedTuple):
    information: Array  # J'WJ
    pull: Array  # J'Wr
    independent: float  # the share of its rows that count as independent


class Alignment(NamedTuple):
    pose: Pose  # camera_from_tracked
    covariance: Array  # (6, 6), of a twist about the origin of the tracked frame, in its axes
    support: float  # the share of the surfels facing the camera that it sees where they are
    conflict: float  # the share of those not hidden that it sees through
    overrun: float  # the share of the outline past which the surface goes on
    misfit: float  # the typical distance from the surface, over a depth camera's usual noise
    likeness: float  # the best correlation with a keyframe's texture; NaN if there is none
    hold: float  # 0 if some motion would change nothing in the view; at most 1/3
    strayed: float  # how far the pose has come from the guess, in tolerances


def align(
    view: View, guess: Pose, surfels: Surfels, keyframes: Sequence[Keyframe]
) -> Alignment | None:
    """The pose near `guess` that fits best, or None if too little of the model is in view."""
    in_scene = keyframes[0].labelled is None
    shown = facing(surfels.points, surfels.normals, guess, view.depth, view.camera, in_scene)
    if len(shown) < MIN_ROWS:
        return None
    shown = shown[:: len(shown) // MAX_SURFELS + 1]
    points, normals, variance = (values[shown] for values in surfels)
    middle, pose, slack = points.mean(axis=0), guess, WIDE_SLACK
    radius = np.sqrt(points.var(axis=0).sum())
    units = np.repeat([1.0, 1 / radius], 3)  # turns a twist of unit length into a metre's motion
    textured = keyframes if view.has_picture else []
    pictures = view.depth, view.camera, view.smooth_grey, view.colour_camera, view.colour_from_depth

    for count in range(MAX_STEPS):
        centre = transform(pose, middle)
        shape, seen_through = shape_rows(
            points, normals, variance, pose, view.depth, view.camera, slack
        )
        if len(shape.points) < MIN_ROWS:
            return None
        outline, overrun = outline_rows(*keyframes[0].outline, pose, view.depth, view.camera)
        textures = [texture_rows(*each.texture, pose, *pictures) for each in textured]
        textures = [(rows, alike) for rows, alike in textures if len(rows.points) >= MIN_ROWS]
        alike = [rows for rows, likeness in textures if likeness > MIN_LIKENESS]
        terms = [_normal_equations(rows, centre) for rows in (shape, outline)]
        terms += [_normal_equations(rows, centre, far_first=slack > 1) for rows in alike]
        information = np.sum([term.information for term in terms], axis=0)
        pull = np.sum([term.pull for term in terms], axis=0)
        damping = 1e-5 * np.trace(information[:3, :3]) * np.diag(units**-2)
        twist = np.linalg.solve(information + damping, pull)
        pose = _motion(twist, centre) @ pose
        stride = np.linalg.norm(twist / units) / depth_tolerance(abs(centre[2]))
        if stride < SETTLED and slack == 1:
            break
        slack = 1.0 if stride < NEARLY or count >= MAX_STEPS // 2 else slack

    # Noise in the normals would pass for relief. That of two separate estimates cancels.
    relief = _leverage(shape, measured_normals(shape.points, view.depth, view.camera), centre)
    hold = relief + OUTLINE_HOLD * _leverage(outline, outline.directions, centre)
    hold += sum(_leverage(rows, rows.directions, centre) for rows in alike)
    misfit = _spread(shape.residuals / (NOISE_PER_TOLERANCE * depth_tolerance(shape.points[:, 2])))
    # A misfit beyond the noise comes from the calibration or the shutter, which all rows share.
    trusted = sum(term.information * term.independent for term in terms) / max(misfit, 1) ** 4
    moved = transform(pose - guess, points[::10])
    to_tracked = twist_in(np.linalg.inv(pose), centre)
    return Alignment(
        pose,
        to_tracked @ np.linalg.inv(trusted + 1e-3 * damping) @ to_tracked.T,
        support=len(shape.points) / len(points),
        conflict=seen_through / (seen_through + len(shape.points)),
        overrun=overrun / max(overrun + len(outline.points), 1),
        misfit=misfit,
        likeness=max((likeness for _, likeness in textures), default=np.nan),
        hold=np.linalg.eigvalsh((hold + hold.T) / 2 * np.outer(units, units))[0],
        strayed=np.linalg.norm(moved, axis=1).mean() / depth_tolerance(abs(centre[2])),
    )


def twist_in(a_from_b: Pose, centre: Array) -> Array:
    """(6, 6): takes a twist about `centre` in frame b to the same motion about the origin of a."""
    x, y, z = transform(a_from_b, centre)
    change = np.zeros((6, 6))
    change[:3, :3] = change[3:, 3:] = a_from_b[:3, :3]
    change[:3, 3:] = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ a_from_b[:3, :3]
    return change


def _motion(twist: Array, centre: Array) -> Pose:
    motion = np.eye(4)
    motion[:3, :3] = cv2.Rodrigues(twist[3:])[0]
    motion[:3, 3] = twist[:3] + centre - motion[:3, :3] @ centre
    return motion


def _normal_equations(rows: Rows, centre: Array, far_first: bool = False) -> _Term:
    """Weighted by Geman and McClure's rho, at the scale that the residuals themselves show."""
    sigmas = max(_spread(rows.residuals[::3] / rows.sigmas[::3]), MIN_SCALE) * rows.sigmas
    weights = (sigmas * (1 + (rows.residuals / (OUTLIER_SIGMAS * sigmas)) ** 2)) ** -2
    if far_first:
        # Texture is surer near the camera, where a small thing that creeps could drag a whole scene
        # along. Once the rest has set the pose, such a thing stands out as an outlier.
        weights *= np.minimum(rows.points[:, 2] / centre[2], 1) ** NEARNESS_POWER
    sums = _sum_products(rows, rows.directions, weights, centre)
    return _Term(sums[:, :6], sums[:, 6], INDEPENDENT_ROWS / max(len(weights), INDEPENDENT_ROWS))


def _spread(values: Array) -> float:
    """A standard deviation about zero, from the median size."""
    middle = len(values) // 2
    return 1.4826 * float(np.partition(np.abs(values), middle)[middle]) if len(values) else 0.0


def _leverage(rows: Rows, directions: Points, centre: Array) -> Array:
    """The mean of J'J, with the second J taken along other directions. Few rows count for less."""
    weights = np.full(len(directions), 1 / (len(directions) + MIN_ROWS))
    return _sum_products(rows, directions, weights, centre)[:, :6]


@kernel
def _sum_products(rows: Rows, directions: Points, weights: Array, centre: Array) -> Array:
    """(6, 7): the weighted sum of J' [K r], where K is the Jacobian along `directions`."""
    sums = np.zeros((6, 7))
    for n in range(len(weights)):
        first = _jacobian(rows.points, rows.directions, n, centre)
        second = _jacobian(rows.points, directions, n, centre)
        for i in range(6):
            weighted = weights[n] * first[i]
            for j in range(6):
                sums[i, j] += weighted * second[j]
            sums[i, 6] += weighted * rows.residuals[n]
    return sums


@inline
def _jacobian(points: Points, directions: Points, n: int, centre: Array) -> tuple[float, ...]:
    x, y, z = points[n, 0] - centre[0], points[n, 1] - centre[1], points[n, 2] - centre[2]
    a, b, c = directions[n, 0], directions[n, 1], directions[n, 2]
    return a, b, c, y * c - z * b, z * a - x * c, x * b - y * a
