"""Rough poses for the alignment to start from."""

from collections.abc import Iterator, Sequence

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.matching.corners import find_corners, follow_corners, match_corners
from vfc_gpis_ros.matching.lifting import rigid_layers
from vfc_gpis_ros.tracking.estimate import Estimate
from vfc_gpis_ros.tracking.gating import Guess
from vfc_gpis_ros.tracking.keyframes import Keyframe
from vfc_gpis_ros.tracking.landmarks import find_landmarks, match_landmarks
from vfc_gpis_ros.tracking.picking import smooth_blobs
from vfc_gpis_ros.tracking.view import View

OBJECT_CORNERS, CORNER_SPACING = 200, 7  # and pixels between them
# A small window and a low pyramid, since coarser ones see mostly what is behind an object.
OBJECT_WINDOW, OBJECT_LEVELS = 8, 2
SEARCH_LANDMARKS = 3000  # in the whole picture, so that a small object has its share
MAX_BLOBS = 3  # tried in each frame
BLOB_AREA_RATIO = 2.0  # the most that a blob's area may differ from the object's


def from_object_corners(last: Estimate, view: View, expected: Pose) -> Iterator[Guess]:
    """The motion of the corners inside the last mask, sought where `expected` puts them."""
    before = last.view
    rows, columns = before.picture_window(last.points, 0.0)
    corners = find_corners(before.grey[rows, columns], OBJECT_CORNERS, CORNER_SPACING)
    corners += columns.start, rows.start
    points = before.lift(corners)
    guesses = view.project(transform(expected @ np.linalg.inv(last.pose), points))
    own = before.covers(last.mask, points) & np.isfinite(guesses[:, 0])
    source, target = follow_corners(
        before.grey, view.grey, corners[own], guesses[own], OBJECT_WINDOW, OBJECT_LEVELS
    )
    return _from_matches(last, view, source, target)


def from_scene_corners(last: Estimate, view: View) -> Iterator[Guess]:
    return _from_matches(last, view, *match_corners(last.view.grey, view.grey))


def from_landmarks(keyframes: Sequence[Keyframe], view: View) -> Iterator[Guess]:
    """Wherever in the picture a keyframe's texture is found again."""
    if any(len(keyframe.texture[0]) for keyframe in keyframes):
        seen = find_landmarks(view, np.s_[0:, 0:], SEARCH_LANDMARKS)
        for keyframe in keyframes:
            for pose in rigid_layers(*match_landmarks(keyframe.landmarks, seen), view.noise):
                yield Guess(pose, agreed=True, anew=True)


def from_blobs(keyframe: Keyframe, view: View) -> Iterator[Guess]:
    """For a plain object: a keyframe's attitude, at each free-standing thing of about its size."""
    centres, areas = smooth_blobs(view)
    misfit = np.abs(np.log(areas / keyframe.area))
    was = transform(keyframe.pose, keyframe.centre)
    for n in np.argsort(misfit)[: min(MAX_BLOBS, np.sum(misfit < np.log(BLOB_AREA_RATIO)))]:
        pose = keyframe.pose.copy()
        pose[:3, 3] += centres[n] - was
        yield Guess(pose, agreed=False, anew=True)


def _from_matches(last: Estimate, view: View, source: Array, target: Array) -> Iterator[Guess]:
    for motion in rigid_layers(last.view.lift(source), view.lift(target), view.noise):
        yield Guess(motion @ last.pose, agreed=True, anew=False)
