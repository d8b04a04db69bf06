"""Rough poses for the alignment to start from."""

from collections.abc import Iterator, Sequence

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.noise import DepthNoise
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.matching.corners import find_corners, follow_corners, match_corners
from vfc_gpis_ros.matching.lifting import rigid_layers
from vfc_gpis_ros.tracking.estimate import Estimate
from vfc_gpis_ros.tracking.gating import Guess
from vfc_gpis_ros.tracking.keyframes import Keyframe
from vfc_gpis_ros.tracking.landmarks import Landmarks, match_landmarks, search_landmarks
from vfc_gpis_ros.tracking.picking import smooth_blobs
from vfc_gpis_ros.tracking.recognition import rank_by_descriptors, rank_by_thumbnail, thumbnail
from vfc_gpis_ros.tracking.view import View

OBJECT_CORNERS, CORNER_SPACING = 200, 7  # and pixels between them
# A small window and a low pyramid, since coarser ones see mostly what is behind an object.
OBJECT_WINDOW, OBJECT_LEVELS = 8, 2
RECOGNISED = 2  # keyframes that are tried in each frame, by each kind of likeness
MAX_BLOBS = 3  # tried in each frame
BLOB_AREA_RATIO = 2.0  # the most that a blob's area may differ from the object's


def from_corners(last: Estimate, view: View, expected: Pose, is_scene: bool) -> Iterator[Guess]:
    """The motion of each layer of the corners since the last view."""
    if not (view.has_picture and last.view.has_picture):
        return
    if is_scene:
        source, target = match_corners(last.view.grey, view.grey)
    else:
        source, target = _object_corners(last, view, expected)
    for motion in rigid_layers(last.view.lift(source), view.lift(target), view.noise):
        yield Guess(motion @ last.pose, agreed=True, anew=False)


def from_anywhere(keyframes: Sequence[Keyframe], anchor: Keyframe, view: View) -> Iterator[Guess]:
    """For a lost track: a fixed number of guesses, from the keyframes that look most alike."""
    if any(len(each.texture.points) for each in keyframes):
        yield from _from_landmarks(keyframes, search_landmarks(view), view.noise, RECOGNISED)
    if anchor.labelled:
        yield from _from_blobs(anchor, view)
    else:
        yield from _from_thumbnail(keyframes, thumbnail(view), RECOGNISED)


def from_earlier_visit(
    new: Keyframe, others: Sequence[Keyframe], noise: DepthNoise
) -> Iterator[Guess]:
    """For closing a loop, however far it has drifted."""
    if others:
        yield from _from_landmarks(others, new.landmarks, noise, 1)
        yield from _from_thumbnail(others, new.thumbnail, not new.labelled)


def _object_corners(last: Estimate, view: View, expected: Pose) -> tuple[Array, Array]:
    """The corners inside the last mask, sought where `expected` puts them."""
    before = last.view
    rows, columns = before.picture_window(last.points, 0.0)
    corners = find_corners(before.grey[rows, columns], OBJECT_CORNERS, CORNER_SPACING)
    corners += columns.start, rows.start
    points = before.lift(corners)
    guesses = view.project(transform(expected @ np.linalg.inv(last.pose), points))
    own = before.covers(last.mask, points) & np.isfinite(guesses[:, 0])
    return follow_corners(
        before.grey, view.grey, corners[own], guesses[own], OBJECT_WINDOW, OBJECT_LEVELS
    )


def _from_landmarks(
    keyframes: Sequence[Keyframe], seen: Landmarks, noise: DepthNoise, count: int
) -> Iterator[Guess]:
    """Wherever in the picture a keyframe's texture is found again."""
    ranks = rank_by_descriptors(
        [each.landmarks.descriptors for each in keyframes], seen.descriptors
    )
    for keyframe in (keyframes[n] for n in ranks[:count]):
        for motion in rigid_layers(*match_landmarks(keyframe.landmarks, seen), noise):
            yield Guess(motion @ keyframe.pose, agreed=True, anew=True, keyframe=keyframe)


def _from_thumbnail(keyframes: Sequence[Keyframe], seen: Array, count: int) -> Iterator[Guess]:
    """For a scene with no sharp picture: where a keyframe's depth looked the same."""
    for n in rank_by_thumbnail([each.thumbnail for each in keyframes], seen)[:count]:
        yield Guess(keyframes[n].pose, agreed=False, anew=True, keyframe=keyframes[n])


def _from_blobs(keyframe: Keyframe, view: View) -> Iterator[Guess]:
    """For a plain object: a keyframe's attitude, at each free-standing thing of about its size."""
    centres, areas = smooth_blobs(view)
    misfit = np.abs(np.log(areas / keyframe.area))
    for n in np.argsort(misfit)[: min(MAX_BLOBS, np.sum(misfit < np.log(BLOB_AREA_RATIO)))]:
        pose = keyframe.pose.copy()
        pose[:3, 3] += centres[n] - keyframe.centre
        yield Guess(pose, False, True, keyframe)
