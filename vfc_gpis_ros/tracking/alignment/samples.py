"""The points of a keyframe that later views are aligned to."""

from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.depth_registration import lift_pixels
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.tracking.alignment.outline import outline_rows
from vfc_gpis_ros.tracking.alignment.shape import measured_normals
from vfc_gpis_ros.tracking.alignment.texture import shades_at
from vfc_gpis_ros.tracking.timing import flow
from vfc_gpis_ros.tracking.twists import jacobians
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import SQUARE, Window, sample_pixels

MAX_SURFELS, MAX_TEXTURE, MAX_OUTLINE = 1500, 1200, 300  # points of a keyframe
CANDIDATES = 4  # for each surfel that is kept
TEXTURE_FACING = 0.45  # the cosine of incidence, below which a texture is too foreshortened
MIN_GRADIENT = 2.5  # grey levels a pixel: well above a camera's noise, once smoothed


class Sample(NamedTuple):
    points: Points
    vectors: Points  # a surfel's normal, or the outward direction on an outline
    shades: Array  # (N, 2): of a texture, in the smooth and the coarse picture

    def take(self, chosen: Array | slice) -> "Sample":
        return Sample(*(values[chosen] for values in self))


NO_SAMPLE = Sample(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros((0, 2)))


def sample_surfels(view: View, window: Window, mask: Array) -> Sample:
    """Drawn by their leverage, so that a little relief counts beside a large plane."""
    rows, columns = sample_pixels(mask, window, CANDIDATES * MAX_SURFELS)
    pixels = np.column_stack([columns, rows]).astype(float)
    points = lift_pixels(view.depth, view.camera, view.noise, np.eye(4), pixels)
    normals = measured_normals(points, view.depth, view.camera, view.noise)
    facing = _facing(points, normals) > view.noise.least_facing
    sample = _sample(points[facing], normals[facing])
    if len(sample.points) <= MAX_SURFELS:
        return sample
    rows = jacobians(sample.points, sample.vectors) / view.noise.tolerance(sample.points[:, 2:])
    leverage = np.sum(rows @ np.linalg.pinv(rows.T @ rows) * rows, axis=1)
    shares = np.cumsum(leverage + leverage.mean())
    return sample.take(np.unique(np.searchsorted(shares, np.linspace(0, shares[-1], MAX_SURFELS))))


def sample_outline(view: View, window: Window, mask: Array) -> Sample:
    """Points of the mask where the depth falls away, and the outward direction at each."""
    solid = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, SQUARE)
    border = mask & (cv2.erode(solid, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)
    # The last pixel of a steep face lies well before its edge, which would stand out after a turn.
    depth = np.where(mask, view.depth[window], np.float32(1e6))
    border &= depth - cv2.erode(depth, SQUARE) < view.noise.tolerance(depth)
    rows, columns = sample_pixels(border, window, MAX_OUTLINE)
    at = rows - window[0].start, columns - window[1].start
    slopes = [-cv2.Sobel(solid, cv2.CV_32F, *axis, ksize=7)[at] for axis in ((1, 0), (0, 1))]
    points = view.points(rows, columns)
    outward = np.column_stack([*slopes, np.zeros(len(rows))])
    outward -= points * ((outward * points).sum(axis=1) / (points**2).sum(axis=1))[:, None]
    found = outline_rows(points, outward, view.depth, view.camera, view.noise, 1.0)[0]
    kept = np.abs(found.residuals) < found.sigmas
    return _sample(found.points[kept], found.directions[kept])


def sample_texture(view: View, window: Window, mask: Array, shift: Array) -> Sample:
    """Points well inside the mask where the shade changes.

    `shift` is the twist by which they move between the depth's exposure and the picture's.
    """
    core = cv2.erode(
        cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, SQUARE), SQUARE, iterations=3
    )
    rows, columns = sample_pixels(
        core.view(bool) & mask & view.has_picture, window, 10 * MAX_TEXTURE
    )
    pixels = np.column_stack([columns, rows]).astype(float)
    points = lift_pixels(view.depth, view.camera, view.noise, np.eye(4), pixels)
    pixels, grey = view.project(points + flow(points, shift)), view.smooth_grey
    within = np.flatnonzero(
        ((pixels >= 1) & (pixels < np.subtract(grey.shape[::-1], 2))).all(axis=1)
    )
    u, v = np.round(pixels[within]).astype(int).T
    gradient = np.hypot(grey[v, u + 1] - grey[v, u - 1], grey[v + 1, u] - grey[v - 1, u]) / 2
    sharp = some_of(within[gradient > MIN_GRADIENT], 2 * MAX_TEXTURE)
    normals = measured_normals(points[sharp], view.depth, view.camera, view.noise)
    sharp = some_of(
        sharp[~normals.any(axis=1) | (_facing(points[sharp], normals) > TEXTURE_FACING)],
        MAX_TEXTURE,
    )
    shades = [shades_at(each, pixels[sharp]) for each in (grey, view.coarse_grey)]
    return Sample(points[sharp], np.zeros((len(sharp), 3)), np.column_stack(shades))


def _facing(points: Points, normals: Points) -> Array:
    """(N,) cosines of incidence."""
    return -np.sum(points * normals, axis=1) / np.linalg.norm(points, axis=1)


def _sample(points: Points, vectors: Points) -> Sample:
    return Sample(points, vectors, np.zeros((len(points), 2)))
