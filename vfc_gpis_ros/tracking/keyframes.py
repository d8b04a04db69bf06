"""Views kept for reference. Aligning to these, not to the last frame, is what bounds the drift."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.tracking.alignment.outline import sample_outline
from vfc_gpis_ros.tracking.alignment.texture import sample_texture
from vfc_gpis_ros.tracking.estimate import Estimate
from vfc_gpis_ros.tracking.landmarks import Landmarks, find_landmarks
from vfc_gpis_ros.tracking.segmentation.propagation import Labelled

# Radians of view between keyframes. Each link adds to the drift, and a scene, which hides little
# of itself as the camera turns, needs fewer than an object.
OBJECT_SPACING, SCENE_SPACING = 0.17, 0.3
REACH = 0.5  # past which a texture looks too different to align to
SAME_VIEW = 0.05  # of keyframes this near alike, the newest is taken: the thing may have changed
NEAR_WITNESSES, FAR_WITNESS = 2, 6  # ranks by distance
MAX_KEYFRAMES = 300
MAX_LANDMARKS = 500  # points


class Keyframe(NamedTuple):
    """Points and directions are in the tracked frame."""

    pose: Pose  # camera_from_tracked
    drift: Array  # its pose's covariance
    path: float  # as for a Estimate
    centre: Array  # of what it sees
    area: float  # square metres, across the rays
    texture: tuple[Points, Array]  # points where the shade changes, and their shades
    outline: tuple[Points, Points]  # points, and the outward direction at each
    landmarks: Landmarks
    labelled: Labelled | None  # None for a scene


def make_keyframe(estimate: Estimate, labelled: Labelled | None) -> Keyframe:
    view, back = estimate.view, np.linalg.inv(estimate.pose)
    texture, shades = sample_texture(view, estimate.window, estimate.mask[estimate.window])
    edge, outward = np.zeros((2, 0, 3))
    if labelled:
        edge, outward = sample_outline(view, estimate.window, estimate.mask[estimate.window])
    found = find_landmarks(view, view.picture_window(estimate.points, 0.0), MAX_LANDMARKS)
    own = view.covers(estimate.mask, found.points)
    return Keyframe(
        estimate.pose,
        estimate.drift,
        estimate.path,
        transform(back, estimate.points.mean(axis=0)),
        estimate.area,
        (transform(back, texture), shades),
        (transform(back, edge), outward @ back[:3, :3].T),
        Landmarks(transform(back, found.points[own]), found.descriptors[own]),
        labelled,
    )


class Keyframes:
    """Oldest first."""

    def __init__(self) -> None:
        self.all: list[Keyframe] = []

    def add(self, keyframe: Keyframe) -> None:
        """At the limit, it takes the place of the nearest, but never of the first."""
        if len(self.all) == MAX_KEYFRAMES:
            del self.all[1 + int(self.distances(keyframe.pose)[1:].argmin())]
        self.all.append(keyframe)
        poses = np.array([each.pose for each in self.all])
        self._axes = poses[:, 2, :3]
        self._eyes = -np.einsum("nji,nj->ni", poses[:, :3, :3], poses[:, :3, 3])
        self._ranges = np.linalg.norm(self._eyes - [each.centre for each in self.all], axis=1)

    def distances(self, pose: Pose) -> Array:
        """How far each keyframe is from the view: the larger of parallax and turn, in radians."""
        eye = -pose[:3, 3] @ pose[:3, :3]
        parallax = np.linalg.norm(self._eyes - eye, axis=1) / self._ranges
        return np.maximum(parallax, np.linalg.norm(self._axes - pose[2, :3], axis=1))

    def by_distance(self, pose: Pose) -> list[Keyframe]:
        return [self.all[n] for n in np.argsort(self.distances(pose), kind="stable")]

    def references(self, pose: Pose) -> list[Keyframe]:
        """The nearest, which looks most alike, and the oldest in reach, which has drifted least."""
        distances = self.distances(pose)
        nearest = int(np.flatnonzero(distances <= distances.min() + SAME_VIEW)[-1])
        oldest = int(np.argmax(distances <= max(REACH, distances[nearest])))
        return [self.all[n] for n in dict.fromkeys([nearest, oldest])]

    def witnesses(self, pose: Pose) -> list[Keyframe]:
        """The nearest know the labels best. One from farther round knows other space to be free."""
        ranked = self.by_distance(pose)
        return ranked[:NEAR_WITNESSES] + ranked[NEAR_WITNESSES:FAR_WITNESS][-1:]

    def inherited(self, pose: Pose, points: Points) -> tuple[Array, float]:
        """The drift that a view takes over, and the path to it of points in the tracked frame.

        All the keyframes in reach have shaped the surface there, and their errors go together. So
        both are means over them, and fall only by degrees as a turn comes full circle.
        """
        distances = self.distances(pose)
        near = [self.all[n] for n in np.flatnonzero(distances <= max(REACH, distances.min()))]
        steps = [np.linalg.norm(transform(pose - k.pose, points), axis=1).mean() for k in near]
        path = np.mean([k.path for k in near]) + np.mean(steps)
        return np.mean([k.drift for k in near], axis=0), float(path)
