"""Which pixels show the object.

Keyframes label the pixels that they have seen. The labels then flood over the rest, never across
a jump in depth, and last of all across a concave crease, which is where two things touch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Pose
from vfc_gpis_ros.compiled import inline, kernel
from vfc_gpis_ros.tracking.pinhole import (
    SMALLEST_JUMP,
    inside,
    jump,
    lift,
    move,
    project,
    tolerance,
)
from vfc_gpis_ros.tracking.support import MIN_POINTS, on_plane, support_plane
from vfc_gpis_ros.tracking.view import View, Window

UNKNOWN, OBJECT, BACKGROUND = 0, 1, 2
_FREE = 4  # with the two above, a bit in a pixel's votes
CREASE_REACH = 0.012  # radians; over less, a right angle would not stand out from the noise
CREASE_STEP = 0.4  # of a tolerance
CREASE_LEVELS = 8
MIN_CONTACT = 5  # pixels of the background that touch the object, for it to be standing on anything
_SQUARE = np.ones((3, 3), np.uint8)


class Labelled(NamedTuple):
    """A keyframe's window, at half size."""

    depth: DepthImage
    clear: DepthImage  # how far the rays round each pixel were all free
    labels: Array
    camera: CameraMatrix
    support: Array | None  # the plane that the object stood on


def remember(view: View, window: Window, labels: Array) -> Labelled:
    depth, camera = view.crop(window)
    depth = without_pinholes(depth)
    sure = labels * (creases(depth, camera) == 0)  # an error in a crease must not seed a larger one
    depth, sure = depth[::2, ::2].copy(), sure[::2, ::2].copy()
    halved = np.diag([0.5, 0.5, 1]) @ camera
    return Labelled(
        depth, cv2.erode(depth, _SQUARE), sure, halved, support_of(view, window, labels)
    )


def support_of(view: View, window: Window, labels: Array) -> Array | None:
    depth = view.depth[window]
    own, others = labels == OBJECT, labels == BACKGROUND
    beside = cv2.dilate(depth * own, _SQUARE)
    if np.count_nonzero(others & (np.abs(depth - beside) < SMALLEST_JUMP * depth)) < MIN_CONTACT:
        return None
    return support_plane(view.sample(own, window, 300), view.sample(others, window, 2000))


def segment(
    view: View, window: Window, farthest: float, witnesses: Sequence[tuple[Labelled, Pose]]
) -> Array:
    """A label for each pixel of the window, in which the object lies nearer than `farthest`.

    Each witness comes with `keyframe_from_camera`, and the first is the nearest.
    """
    depth, camera = view.crop(window)
    depth = without_pinholes(depth)
    votes = (depth > farthest) * np.uint8(_FREE)
    for witness, pose in witnesses:
        _vote(depth, camera, pose, witness, votes)
    levels = creases(depth, camera)
    against = cv2.erode(((votes >= _FREE) | (votes == BACKGROUND)).view(np.uint8), _SQUARE)
    labels = BACKGROUND * against
    labels[(votes == OBJECT) & (levels == 0)] = OBJECT
    if (plane := witnesses[0][0].support) is not None:
        table = on_plane(depth, camera, plane @ witnesses[0][1])
        if np.count_nonzero(table & (votes == BACKGROUND)) > MIN_POINTS:  # it is still there
            labels[table] = BACKGROUND
    # The window has room to spare, so what leaves it is a table or an arm.
    (height, width), (rows, columns) = view.depth.shape, window
    labels[: int(rows.start > 0)] = labels[len(labels) - (rows.stop < height) :] = BACKGROUND
    labels[:, : int(columns.start > 0)] = BACKGROUND
    labels[:, labels.shape[1] - (columns.stop < width) :] = BACKGROUND
    flood(depth, camera, levels, labels)
    labels[(labels == UNKNOWN) & (votes == OBJECT)] = OBJECT  # parts too thin to hold a seed
    labels[(votes >= _FREE) & (labels == OBJECT)] = UNKNOWN
    return labels


def without_pinholes(depth: DepthImage) -> DepthImage:
    """Depth registered to another camera has a grid of gaps, which would stop a flood."""
    return np.where(depth > 0, depth, cv2.morphologyEx(depth, cv2.MORPH_CLOSE, _SQUARE))


def creases(depth: DepthImage, camera: CameraMatrix) -> Array:
    """How concave the surface is at each pixel: 0 where it is smooth or convex."""
    return _crease_levels(
        cv2.blur(depth, (3, 3)), camera, max(round(CREASE_REACH * camera[0, 0]), 3)
    )


@kernel
def flood(depth: DepthImage, camera: CameraMatrix, levels: Array, labels: Array) -> None:
    """Spread the labels over the unknown pixels, lowest crease level first: a watershed."""
    height, width = depth.shape
    following = np.empty(height * width, np.int32)  # each level's queue is a linked list
    heads, tails = np.full(CREASE_LEVELS, -1, np.int64), np.full(CREASE_LEVELS, -1, np.int64)
    for y in range(height):
        for x in range(width):
            if labels[y, x] != UNKNOWN and depth[y, x] > 0 and _has_unknown_neighbour(labels, y, x):
                _enqueue(following, heads, tails, int(levels[y, x]), y * width + x)
    level = 0
    while level < CREASE_LEVELS:
        if heads[level] < 0:
            level += 1
            continue
        y, x = divmod(heads[level], width)
        heads[level] = following[heads[level]]
        limit = jump(camera, float(depth[y, x]), 1)
        for j, i in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if not (0 <= j < height and 0 <= i < width and labels[j, i] == UNKNOWN):
                continue
            if abs(depth[j, i] - depth[y, x]) < limit:
                labels[j, i] = labels[y, x]
                _enqueue(following, heads, tails, max(level, int(levels[j, i])), j * width + i)


@inline
def _has_unknown_neighbour(labels: Array, y: int, x: int) -> bool:
    below, right = min(y + 1, labels.shape[0] - 1), min(x + 1, labels.shape[1] - 1)
    vertical = min(labels[max(y - 1, 0), x], labels[below, x])
    return min(vertical, labels[y, max(x - 1, 0)], labels[y, right]) == UNKNOWN


@inline
def _enqueue(following: Array, heads: Array, tails: Array, level: int, pixel: int) -> None:
    following[pixel] = -1
    if heads[level] < 0:
        heads[level] = pixel
    else:
        following[tails[level]] = pixel
    tails[level] = pixel


@kernel
def _crease_levels(depth: DepthImage, camera: CameraMatrix, reach: int) -> Array:
    height, width = depth.shape
    levels = np.zeros(depth.shape, np.uint8)
    for y in range(reach, height - reach):
        for x in range(reach, width - reach):
            z, sag = float(depth[y, x]), 0.0
            left, right = depth[y, x - reach], depth[y, x + reach]
            above, below = depth[y - reach, x], depth[y + reach, x]
            front = z - jump(camera, z, reach)  # what is nearer than this hides, and does not touch
            if min(left, right) > front:
                sag = 2 * z - left - right
            if min(above, below) > front:
                sag = max(sag, 2 * z - above - below)
            sag /= CREASE_STEP * tolerance(z)
            levels[y, x] = int(min(sag, CREASE_LEVELS - 1.0)) if sag > 0 else 0
    return levels


@kernel
def _vote(
    depth: DepthImage, camera: CameraMatrix, pose: Pose, witness: Labelled, votes: Array
) -> None:
    """What the witness saw at each pixel's point: free space, the object or the background."""
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            if not depth[y, x] > 0 or votes[y, x] >= _FREE:
                continue
            point = move(pose, lift(camera, float(x), float(y), float(depth[y, x])))
            u, v = project(witness.camera, point)
            if inside(witness.depth, u, v, 0):
                j, i, margin = int(v + 0.5), int(u + 0.5), tolerance(point[2])
                if point[2] < witness.clear[j, i] - margin:
                    votes[y, x] |= _FREE
                elif abs(point[2] - witness.depth[j, i]) < margin:
                    votes[y, x] |= witness.labels[j, i]
