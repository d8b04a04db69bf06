"""Following one rigid thing, an object or the scene, through the views of an RGB-D camera.

For each view: guess the pose from a rigid layer of the motion field; refine it against the
keyframes; refuse it unless the view bears it out; find the thing's pixels; and, where the view is
new, keep it as a keyframe and revise the poses of all.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.tracking import initial_poses
from vfc_gpis_ros.tracking.alignment.gauss_newton import Alignment
from vfc_gpis_ros.tracking.estimate import Estimate
from vfc_gpis_ros.tracking.gating import UNSEEN, Guess
from vfc_gpis_ros.tracking.lookalikes import Lookalikes
from vfc_gpis_ros.tracking.mapping import Mapper
from vfc_gpis_ros.tracking.picking import pick_region
from vfc_gpis_ros.tracking.pose_graph import Node
from vfc_gpis_ros.tracking.segmentation.masks import WINDOW_MARGIN, label_object
from vfc_gpis_ros.tracking.segmentation.support import on_plane
from vfc_gpis_ros.tracking.segmentation.watershed import OBJECT
from vfc_gpis_ros.tracking.timing import STILL
from vfc_gpis_ros.tracking.twists import motion_of, twist_of
from vfc_gpis_ros.tracking.view import View

MIN_PIXELS = 300  # with depth; fewer do not fix a pose
PERIOD = 1 / 30  # seconds between views that have no time
MAX_EXTRAPOLATION = 4.0  # times the step that a velocity was measured over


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
        first = Estimate(view, np.eye(4), np.zeros((6, 6)), Node(np.eye(4)), mask, view.whole)
        if labels is not None:
            first = replace(first, window=view.window(first.points, WINDOW_MARGIN))
        self.last, self.lost = first, ""  # why, for as long as it is
        self._mapper = Mapper(first, None if labels is None else labels[first.window])
        self.keyframes, self._lookalikes = self._mapper.keyframes, Lookalikes(self._mapper, first)
        self._velocity, self._period = STILL, 0.0  # of the last step, if there was one
        # How well the first view fits itself is the first measure of a good fit.
        found, doubt = self._mapper.locate(view, Guess(np.eye(4), agreed=True, anew=False))
        if self.is_scene and doubt:
            raise InputError(f"The scene cannot be tracked yet: {doubt}.")
        if found:
            self._mapper.gate.accept(found)

    def follow(self, view: View) -> Estimate | None:
        """The thing in the next view, or None, and then `lost` says why."""
        doubts, period, back = [], _seconds_between(self.last.view, view), inverse(self.last.pose)

        def velocity_at(pose: Array) -> Array:
            return twist_of(pose @ back) / period

        for guess in self._guesses(view, period):
            # The last view may be a keyframe whose speed is not yet known. Their skews cancel.
            moving = not guess.anew and self._period > 0
            found, doubt = self._mapper.locate(view, guess, velocity_at if moving else None)
            if found and not doubt and not self.is_scene:
                doubt = self._lookalikes.doubt(view, found, guess, self.last)
            doubts.append(doubt)
            if found and not doubt:
                if moving:
                    self._mapper.timing.learn(found.times, found.time_variances)
                velocity = STILL if guess.anew else velocity_at(found.pose)
                if estimate := self._accept(view, found._replace(velocity=velocity), guess):
                    self._velocity, self._period = velocity, 0.0 if guess.anew else period
                    self.last, self.lost = estimate, ""
                    return estimate
        self.lost = next(filter(None, doubts), UNSEEN)
        return None

    def _guesses(self, view: View, period: float) -> Iterator[Guess]:
        """Likeliest and cheapest first."""
        last = self.last
        if not self.lost:
            ahead = min(period, MAX_EXTRAPOLATION * self._period)
            expected = motion_of(ahead * self._velocity) @ last.pose
            yield from initial_poses.from_corners(last, view, expected, self.is_scene)
            yield Guess(expected, agreed=False, anew=False)
        yield Guess(last.pose, agreed=False, anew=bool(self.lost))
        yield from initial_poses.from_anywhere(self.keyframes.all, self._mapper.anchor, view)

    def _accept(self, view: View, found: Alignment, guess: Guess) -> Estimate | None:
        labels, window, mask = None, view.whole, view.depth > 0
        if not self.is_scene:
            window, labels = label_object(view, found.pose, self.last, self.keyframes)
            mask = np.zeros_like(mask)
            mask[window] = (labels == OBJECT) & (view.depth[window] > 0)
        if np.count_nonzero(mask[window]) < MIN_PIXELS:
            return None
        estimate = self._mapper.add(view, found, guess, mask, window, labels)
        if not self.is_scene:
            self._lookalikes.note(estimate)
        return estimate


def _seconds_between(before: View, after: View) -> float:
    if before.time is None or after.time is None or after.time <= before.time:
        return PERIOD
    return after.time - before.time


def warm_up() -> None:
    """Compile or load every kernel, by following a speckled tile in front of a wall."""
    depth, camera = np.ones((192, 192)), np.array([[200, 0, 96], [0, 200, 96], [0, 0, 1]])
    depth[72:120, 72:120] = 0.5
    view = View(depth, camera, np.random.default_rng(0).integers(0, 255, depth.shape, np.uint8))
    on_plane(view.depth, view.camera, view.noise, np.ones(4))
    tracker = Tracker(view, pick_region(view, depth < 1))
    tracker.follow(view)
    tracker.follow(View(depth, camera, view.grey[::-1]))  # lost, and sought
    for slow in "scipy.sparse.linalg", "scipy.spatial.transform":  # for the graph, and its path
        import_module(slow)
