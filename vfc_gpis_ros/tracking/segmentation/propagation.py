"""Which pixels show the object: keyframes label those they have seen, and the labels spread."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Pose
from vfc_gpis_ros.geometry.noise import DepthNoise, tolerance
from vfc_gpis_ros.geometry.pinhole import inside, project, unproject
from vfc_gpis_ros.geometry.poses import move
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.tracking.segmentation.support import MIN_POINTS, on_plane, support_plane
from vfc_gpis_ros.tracking.segmentation.watershed import (
    BACKGROUND,
    OBJECT,
    UNKNOWN,
    creases,
    flood,
    smooth_pieces,
    without_pinholes,
)
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import SQUARE, Window

_FREE = 4  # like OBJECT and BACKGROUND, a bit in a pixel's votes
OWN_POINTS, OTHER_POINTS = 300, 2000  # samples in which a supporting plane is sought
MAJORITY = 2  # to one
CREASE_GAP = 3  # pixels: gaps this wide in a real crease are closed
MIN_CONTACT = 5  # pixels of the background that touch the object, for it to be standing on anything


class Labelled(NamedTuple):
    """A keyframe's window, at half size."""

    depth: DepthImage
    clear: DepthImage  # how far the rays round each pixel were all free, to a tolerance either side
    labels: Array
    camera: CameraMatrix
    support: Array | None  # the plane that the object stood on


def remember(view: View, window: Window, labels: Array) -> Labelled:
    depth, camera = view.crop(window)
    depth = without_pinholes(depth)
    sure = labels * (
        creases(depth, camera, view.noise) == 0
    )  # an error in a crease must not seed a larger one
    depth, sure = depth[::2, ::2].copy(), sure[::2, ::2].copy()
    halved = np.diag([0.5, 0.5, 1]) @ camera
    z = np.median(depth[labels[::2, ::2] == OBJECT])
    clear = cv2.erode(
        depth, SQUARE, iterations=max(round(view.noise.tolerance(z) * halved[0, 0] / z), 1)
    )
    return Labelled(depth, clear, sure, halved, support_of(view, window, labels))


def support_of(view: View, window: Window, labels: Array) -> Array | None:
    depth = view.depth[window]
    own, others = labels == OBJECT, labels == BACKGROUND
    beside = cv2.dilate(depth * own, SQUARE)
    if (
        np.count_nonzero(others & (np.abs(depth - beside) < view.noise.smallest_jump * depth))
        < MIN_CONTACT
    ):
        return None
    return support_plane(
        view.sample(own, window, OWN_POINTS), view.sample(others, window, OTHER_POINTS), view.noise
    )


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
        # Without the plane, a witness always has one type, and the kernel compiles once.
        _vote(depth, camera, view.noise, pose, witness._replace(support=None), votes)
    levels = creases(depth, camera, view.noise)
    against = cv2.erode(((votes >= _FREE) | (votes == BACKGROUND)).view(np.uint8), SQUARE)
    labels = BACKGROUND * against
    labels[(votes == OBJECT) & (levels == 0)] = OBJECT
    outside = _border(view, window)
    if (plane := witnesses[0][0].support) is not None:
        table = on_plane(depth, camera, view.noise, plane @ witnesses[0][1])
        if np.count_nonzero(table & (votes == BACKGROUND)) > MIN_POINTS:  # it is still there
            outside |= table
    labels[outside] = BACKGROUND
    pieces = smooth_pieces(depth, levels, view.noise, CREASE_GAP)
    labels[_mostly_object(labels, pieces) & ~outside] = OBJECT
    flood(depth, camera, view.noise, levels, labels)
    labels[(labels == UNKNOWN) & (votes == OBJECT)] = OBJECT  # parts too thin to hold a seed
    labels[(votes >= _FREE) & (labels == OBJECT)] = UNKNOWN
    return labels


def _border(view: View, window: Window) -> Array:
    """The window has room to spare, so what leaves it within the image is a table or an arm."""
    (height, width), (rows, columns) = view.depth.shape, window
    border = np.zeros(view.depth[window].shape, bool)
    border[0], border[-1] = rows.start > 0, rows.stop < height
    border[:, 0] |= columns.start > 0
    border[:, -1] |= columns.stop < width
    return border


def _mostly_object(labels: Array, pieces: Array) -> Array:
    """(H, W) bool: the smooth pieces whose seeds are mostly the object's.

    A slight error of pose puts the far edge of a new face in free space, and seeds there would
    take half of that face.
    """
    own, other = (
        np.bincount(pieces[labels == each], minlength=pieces.max() + 1)
        for each in (OBJECT, BACKGROUND)
    )
    own[0] = 0
    return (own > MAJORITY * other)[pieces]


@kernel
def _vote(
    depth: DepthImage,
    camera: CameraMatrix,
    noise: DepthNoise,
    pose: Pose,
    witness: Labelled,
    votes: Array,
) -> None:
    """What the witness saw at each pixel's point: free space, the object or the background."""
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            if not depth[y, x] > 0 or votes[y, x] >= _FREE:
                continue
            point = move(pose, unproject(camera, float(x), float(y), float(depth[y, x])))
            u, v = project(witness.camera, point)
            if inside(witness.depth, u, v, 0):
                j, i, margin = int(v + 0.5), int(u + 0.5), tolerance(noise, point[2])
                if point[2] < witness.clear[j, i] - margin:
                    votes[y, x] |= _FREE
                elif abs(point[2] - witness.depth[j, i]) < margin:
                    votes[y, x] |= witness.labels[j, i]
