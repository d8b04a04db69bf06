"""All that a view says of one pose: the rows of each kind, and how firmly they hold it."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.tracking.alignment.model import Model, Placed
from vfc_gpis_ros.tracking.alignment.normal_equations import (
    MIN_ROWS,
)
from vfc_gpis_ros.tracking.alignment.outline import outline_rows
from vfc_gpis_ros.tracking.alignment.residuals import Rows
from vfc_gpis_ros.tracking.alignment.shape import measured_normals, shape_rows
from vfc_gpis_ros.tracking.alignment.texture import are_shown, best_shift, texture_rows
from vfc_gpis_ros.tracking.timing import as_exposed
from vfc_gpis_ros.tracking.twists import jacobians
from vfc_gpis_ros.tracking.view import View

MIN_CORRELATION = 0.5  # a keyframe's texture that correlates less is no evidence
SHARP_CORRELATION = 0.7  # below it, the coarse pictures are compared
SEARCHED_POINTS, MAX_SHIFT = 200, 30  # and pixels
SAME_FACE = 0.7  # the cosine between two estimates of one normal
OUTLINE_HOLD = 0.03  # an outline slides over a round body, so it counts for little


class _Evidence(NamedTuple):
    rows: Rows
    slopes: Points  # of the model's points, by the readout


class Residuals(NamedTuple):
    shape: _Evidence
    outline: _Evidence
    textures: list[_Evidence]  # of the keyframes that look alike
    misses: list[int]  # surfels seen through, unseen and hidden
    overrun: int  # points of the outline
    correlation: float


def gather(
    view: View, model: Model, pose: Pose, velocity: Array, times: Array, slack: float
) -> Residuals:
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
    return Residuals(shape, outline, textures, misses, overrun, best)


def texture_shift(view: View, texture: Placed, pose: Pose, slack: float) -> Pose:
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


def weakest_hold(view: View, seen: Residuals, centre: Array, units: Array) -> float:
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
