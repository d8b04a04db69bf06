"""Following one rigid thing, an object or the scene, through the views of an RGB-D camera.

For each view: guess the pose from a rigid layer of the motion field; refine it against the
surface and the keyframes; refuse it unless the view bears it out; find the thing's pixels; and,
where the view is new, keep it as a keyframe and add it to the surface.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.geometry.resolution import choose_resolution
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.gpis.warm_ups import fuse_depth
from vfc_gpis_ros.tracking import initial_poses
from vfc_gpis_ros.tracking.alignment.gauss_newton import Alignment, align
from vfc_gpis_ros.tracking.estimate import SAMPLE_SIZE, Estimate
from vfc_gpis_ros.tracking.gating import UNSEEN, Gate, Guess
from vfc_gpis_ros.tracking.keyframes import OBJECT_SPACING, SCENE_SPACING, Keyframes, make_keyframe
from vfc_gpis_ros.tracking.picking import pick_region
from vfc_gpis_ros.tracking.segmentation.propagation import remember, segment
from vfc_gpis_ros.tracking.segmentation.support import on_plane
from vfc_gpis_ros.tracking.segmentation.watershed import OBJECT
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import Window

MIN_PIXELS = 300  # with depth; fewer do not fix a pose
MAX_SURFACE_BYTES = 2**28
FARTHEST = 4.0  # of the median depth; beyond, noise would fill more cells than all the rest
WINDOW_MARGIN = 0.15  # of the object's size in the image
GROWTH = 1.25  # a view that shows this much more than its keyframe becomes one too
# A thing that fits this poorly has changed, and is kept anew at most once in so many frames.
CHANGED_CONFLICT, CHANGED_CORRELATION, CHANGE_FRAMES = 0.12, 0.75, 10
SEARCHED_KEYFRAMES = 6  # in each frame while lost


class Tracker:
    """The tracked frame is the first camera's, fixed to the tracked thing.

    `labels` come from one of the `pick_*` functions; without them the scene is tracked. Raises
    InputError if the first view has too little to follow.
    """

    def __init__(self, view: View, labels: Array | None = None) -> None:
        self.is_scene = labels is None
        mask = (view.depth > 0) & (True if labels is None else labels == OBJECT)
        if (count := np.count_nonzero(mask)) < MIN_PIXELS:
            raise InputError(
                f"Only {count} pixels of the {'scene' if self.is_scene else 'picked object'} have "
                f"a depth, and tracking needs {MIN_PIXELS}. Bring it into the camera's range."
            )
        self.last = Estimate(view, np.eye(4), np.zeros((6, 6)), 0.0, mask, view.whole)
        self.lost = ""  # why, for as long as it is
        self.keyframes, self._gate = Keyframes(), Gate(self.is_scene)
        resolution = choose_resolution(self.last.points, view.camera)
        self.surface = gpis.Surface(resolution, max_bytes=MAX_SURFACE_BYTES)
        self._velocity, self._searches = np.eye(4), 0
        window = view.whole if labels is None else view.window(self.last.points, WINDOW_MARGIN)
        self.last = replace(self.last, window=window)
        self._keep(self.last, None if labels is None else labels[window])
        # How well the first view fits itself is the first measure of a good fit.
        found = self._align(view, np.eye(4))
        if self.is_scene and (doubt := self._gate.doubt(found, Guess(np.eye(4), True, False))):
            raise InputError(f"The scene cannot be tracked yet: {doubt}.")
        if found:
            self._gate.accept(found)

    def follow(self, view: View) -> Estimate | None:
        """The thing in the next view, or None, and then `lost` says why."""
        doubts = []
        for guess in self._guesses(view):
            found = self._align(view, guess.pose)
            doubts.append(self._gate.doubt(found, guess))
            if found and not doubts[-1] and (estimate := self._sight(view, found)):
                step = estimate.pose @ np.linalg.inv(self.last.pose)
                self._velocity = np.eye(4) if guess.anew else step
                self._gate.accept(found)
                self.last, self.lost = estimate, ""
                return estimate
        self.lost = doubts[0] or UNSEEN
        return None

    def _guesses(self, view: View) -> Iterator[Guess]:
        """Likeliest and cheapest first."""
        last, expected = self.last, self._velocity @ self.last.pose
        if not self.lost:
            if self.is_scene:
                yield from initial_poses.from_scene_corners(last, view)
            else:
                yield from initial_poses.from_object_corners(last, view, expected)
            yield Guess(expected, agreed=False, anew=False)
        yield Guess(last.pose, agreed=False, anew=bool(self.lost))
        nearest, others = self.keyframes.by_distance(last.pose)[0], self.keyframes.all
        stride = -(-len(others) // SEARCHED_KEYFRAMES)
        self._searches += 1
        yield from initial_poses.from_landmarks(
            [nearest, *others[self._searches % stride :: stride]], view
        )
        if not self.is_scene:
            yield from initial_poses.from_blobs(nearest, view)

    def _align(self, view: View, guess: Pose) -> Alignment | None:
        return align(view, guess, self._surfels, self.keyframes.references(guess))

    def _sight(self, view: View, found: Alignment) -> Estimate | None:
        pose, labels, window, mask = found.pose, None, view.whole, view.depth > 0
        if not self.is_scene:
            window, labels = self._label(view, pose)
            mask = np.zeros_like(mask)
            mask[window] = (labels == OBJECT) & (view.depth[window] > 0)
        if np.count_nonzero(mask[window]) < MIN_PIXELS:
            return None
        drift, path = self.keyframes.inherited(pose, self.last.tracked_points[::10])
        estimate = Estimate(view, pose, drift + found.covariance, path, mask, window)
        self._since_keyframe += 1
        if self._is_new(estimate, found):
            self._keep(estimate, labels)
        return estimate

    def _is_new(self, estimate: Estimate, found: Alignment) -> bool:
        """Whether it is seen from a new place, shows more of itself, or has changed."""
        spacing = SCENE_SPACING if self.is_scene else OBJECT_SPACING
        changed = found.conflict > CHANGED_CONFLICT or found.correlation < CHANGED_CORRELATION
        return bool(
            self.keyframes.distances(estimate.pose).min() > spacing
            or estimate.area > GROWTH * self.keyframes.references(estimate.pose)[0].area
            or (changed and self._since_keyframe >= CHANGE_FRAMES)
        )

    def _label(self, view: View, pose: Pose) -> tuple[Window, Array]:
        known = transform(pose, some_of(self._surfels.points, SAMPLE_SIZE))
        recent = transform(pose @ np.linalg.inv(self.last.pose), self.last.points)
        expected = np.vstack([known, recent])
        window = view.window(expected, WINDOW_MARGIN)
        farthest = expected[:, 2].max() + np.ptp(expected, axis=0).max()
        back = np.linalg.inv(pose)
        witnesses = [
            (k.labelled, k.pose @ back) for k in self.keyframes.witnesses(pose) if k.labelled
        ]
        return window, segment(view, window, farthest, witnesses)

    def _keep(self, estimate: Estimate, labels: Array | None) -> None:
        view, window = estimate.view, estimate.window
        labelled = None if labels is None else remember(view, window, labels)
        self.keyframes.add(make_keyframe(estimate, labelled))
        depth, camera = view.crop(window)
        near = depth < FARTHEST * np.median(estimate.points[:, 2])
        frame = depth, camera, np.linalg.inv(estimate.pose), estimate.mask[window] & near
        try:
            self.surface.add_depth(*frame, pose_sigma=estimate.sigma)
        except gpis.MapFull:  # what matters for the pose is what is in view
            self.surface = gpis.Surface(self.surface.resolution, max_bytes=MAX_SURFACE_BYTES)
            self.surface.add_depth(*frame, pose_sigma=estimate.sigma)
        self._surfels, self._since_keyframe = self.surface.surfels(), 0


def warm_up() -> None:
    """Compile or load every kernel, by following a speckled tile in front of a wall."""
    fuse_depth()
    depth, camera = np.ones((192, 192)), np.array([[200, 0, 96], [0, 200, 96], [0, 0, 1]])
    depth[72:120, 72:120] = 0.5
    view = View(depth, camera, np.random.default_rng(0).integers(0, 255, depth.shape, np.uint8))
    on_plane(view.depth, view.camera, view.noise, np.ones(4))
    Tracker(view, pick_region(view, depth < 1)).follow(view)
