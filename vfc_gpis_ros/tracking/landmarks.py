"""ORB keypoints in 3D, by which a lost object is recognised at any place in the image."""

from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import Window

PATCH = 19  # pixels; smaller than ORB's usual 31, so that more patches lie wholly on an object
LEVELS, LEVEL_SCALE = 3, 1.25
MIN_CONTRAST = 10
SEARCH_LANDMARKS = 2000  # in the whole picture, so that a small object has its share
MAX_MATCHED = 500
_DESCRIPTOR_BYTES = 32


class Landmarks(NamedTuple):
    points: Points
    descriptors: Array


def find_landmarks(view: View, window: Window, limit: int) -> Landmarks:
    """The strongest in a window of the picture that have a depth, in the camera's frame."""
    keypoints: list[Any] = []
    descriptors, picture = None, view.grey[window]
    if view.has_picture and min(picture.shape) > 2 * PATCH:
        orb = cv2.ORB_create(  # type: ignore[attr-defined]
            limit,
            LEVEL_SCALE,
            LEVELS,
            edgeThreshold=PATCH // 2 + 4,
            scoreType=cv2.ORB_FAST_SCORE,
            patchSize=PATCH,
            fastThreshold=MIN_CONTRAST,
        )
        keypoints, descriptors = orb.detectAndCompute(picture, None)
    if descriptors is None:
        return Landmarks(np.zeros((0, 3)), np.zeros((0, _DESCRIPTOR_BYTES), np.uint8))
    corner = window[1].start, window[0].start
    points = view.lift(np.add([keypoint.pt for keypoint in keypoints], corner))
    lifted = np.isfinite(points[:, 0])
    return Landmarks(points[lifted], descriptors[lifted])


@lru_cache(maxsize=4)  # a view is searched for several things, and a few views in each frame
def search_landmarks(view: View) -> Landmarks:
    return find_landmarks(view, np.s_[0:, 0:], SEARCH_LANDMARKS)


def match_landmarks(known: Landmarks, seen: Landmarks) -> tuple[Points, Points]:
    """Each known landmark, and the seen one that looks most like it."""
    if not len(known.points) or not len(seen.points):
        return known.points[:0], seen.points[:0]
    known = Landmarks(*(some_of(each, MAX_MATCHED) for each in known))
    _, nearest = cv2.batchDistance(
        known.descriptors, seen.descriptors, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=1
    )
    return known.points, seen.points[nearest[:, 0].astype(int)]
