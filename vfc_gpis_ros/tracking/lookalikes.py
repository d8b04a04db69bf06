"""Whether what fits an object's model, after a break in its track, is that object or its twin."""

from collections import deque
from itertools import chain

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.pinhole import pixels_of
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.matching.lifting import rigid_layers
from vfc_gpis_ros.tracking.alignment.gauss_newton import Alignment
from vfc_gpis_ros.tracking.estimate import Estimate
from vfc_gpis_ros.tracking.gating import Guess
from vfc_gpis_ros.tracking.initial_poses import from_anywhere
from vfc_gpis_ros.tracking.landmarks import Landmarks, match_landmarks, search_landmarks
from vfc_gpis_ros.tracking.mapping import Mapper
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import values_at

LOOKALIKE = "what is in view may be another object like it"
# Whatever hides the object may have hidden its twin first, so some earlier views are kept.
EARLIER_VIEWS, FRAMES_APART = 2, 15
HIDDEN_TOLERANCES = 3.0  # nearer than the object by this much, a surface is another thing's


class Lookalikes:
    def __init__(self, mapper: Mapper, first: Estimate) -> None:
        self._mapper, self._frames = mapper, 0
        self._earlier = deque([first], EARLIER_VIEWS)
        self._twins: dict[Estimate, Array | None] = {}  # where each view shows one, once sought

    def note(self, estimate: Estimate) -> None:
        self._frames += 1
        if not self._frames % FRAMES_APART:
            self._earlier.append(estimate)
        self._twins = {each: self._twins[each] for each in self._earlier if each in self._twins}

    def doubt(self, view: View, found: Alignment, guess: Guess, last: Estimate) -> str:
        """Why the pose may be a twin's, or nothing."""
        centre = last.tracked_points.mean(axis=0)
        radius = np.linalg.norm(last.tracked_points - centre, axis=1).max()
        place = transform(found.pose, centre)
        if not guess.anew and np.linalg.norm(place - transform(guess.pose, centre)) < radius:
            return ""
        for before in dict.fromkeys([last, *reversed(self._earlier)]):
            now_from_then = _camera_motion(before, view)
            if before is last:
                expected = transform(now_from_then, last.points)
                missed = np.linalg.norm(place - expected.mean(axis=0))
                if missed > radius and _is_hidden(view, expected):
                    return LOOKALIKE
            if before not in self._twins or self._twins[before] is None:
                there = guess._replace(pose=inverse(now_from_then) @ found.pose, anew=True)
                self._twins[before] = self._find_twin(before, there, centre)
            twin = self._twins[before]
            if twin is not None and np.linalg.norm(place - transform(now_from_then, twin)) < max(
                missed, radius / 2
            ):
                return LOOKALIKE
        return ""

    def _find_twin(self, before: Estimate, first: Guess, centre: Array) -> Array | None:
        """Where the model also fitted, beside the object."""
        rest, mapper = before.view.without(before.mask), self._mapper
        for guess in chain([first], from_anywhere(mapper.keyframes.all, mapper.anchor, rest)):
            found, doubt = mapper.locate(rest, guess)
            if found and not doubt:
                return transform(found.pose, centre)
        return None


def _camera_motion(before: Estimate, view: View) -> Pose:
    """That of the background. With too little texture to tell, the camera is taken to be still."""
    known = search_landmarks(before.view)
    background = ~before.view.covers(before.mask, known.points)
    matches = match_landmarks(
        Landmarks(*(each[background] for each in known)), search_landmarks(view)
    )
    return next(rigid_layers(*matches, view.noise), np.eye(4))


def _is_hidden(view: View, points: Array) -> bool:
    """Whether most of the points lie behind something, so that the object may still be there."""
    seen, depths = values_at(view.depth, pixels_of(points, view.camera)), points[:, 2]
    hidden = (seen > 0) & (seen < depths - HIDDEN_TOLERANCES * view.noise.tolerance(depths))
    return bool(hidden.mean() > 0.5)
