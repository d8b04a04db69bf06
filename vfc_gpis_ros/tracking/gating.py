"""Whether an aligned pose is to be trusted."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.tracking.alignment.evidence import MIN_CORRELATION
from vfc_gpis_ros.tracking.alignment.gauss_newton import Alignment
from vfc_gpis_ros.tracking.keyframes import Keyframe

UNSEEN = "too little of it is in view"
# Limits on the measures of an Alignment. Those for a pose found anew are stricter.
MIN_SUPPORT, MIN_SUPPORT_ANEW = 0.15, 0.4
MIN_SCENE_SUPPORT_ANEW = 0.75  # a floor and a wall alone fit many places in a room
MIN_HOLD, MIN_HOLD_ANEW = 0.0015, 0.008
MAX_OVERRUN_ANEW = 0.25
MAX_MISFIT, MAX_CONFLICT = 5.5, 0.4
# How much worse than the usual a pose may fit: with a consensus behind its guess, and without.
CONFLICT_RISE, CONFLICT_RISE_ALONE = 0.12, 0.02
DECORRELATION_RISE_ALONE = 0.1
WORSENING = 2.0  # times the usual
SURE_CORRELATION = 0.9  # a scene's texture that fits so well excuses a warped depth
MAX_STRAY = 2.0  # a pose this far from its guess has as good as been found anew
_FORGETTING = 0.98  # a frame: the usual is the worst of the last second or two
_LEAST_MISFIT = 1.0  # a better camera than the usual one is not held to its best


class Guess(NamedTuple):
    pose: Pose  # camera_from_tracked
    agreed: bool  # whether a consensus of matches stands behind it
    anew: bool  # whether it owes nothing to the frame before
    keyframe: Keyframe | None = None  # that it comes from


class Gate:
    """Cameras differ in how well a right pose fits, so each is also judged by those before it."""

    def __init__(self, is_scene: bool) -> None:
        self._is_scene = is_scene
        self._misfit, self._conflict, self._decorrelation = 0.0, 0.0, 0.0

    def doubt(self, found: Alignment | None, guess: Guess) -> str:
        """Why the pose is not to be trusted, or nothing. A weaker guess has more to prove."""
        if found is None:
            return UNSEEN
        anew = guess.anew or (found.strayed > MAX_STRAY and not guess.agreed)
        support_anew = MIN_SCENE_SUPPORT_ANEW if self._is_scene else MIN_SUPPORT_ANEW
        if found.support < (support_anew if anew else MIN_SUPPORT):
            return UNSEEN
        most_misfit = min(WORSENING * self._misfit or MAX_MISFIT, MAX_MISFIT)
        most_conflict, least_correlation = self._conflict + CONFLICT_RISE, MIN_CORRELATION
        if self._is_scene:  # no stranger takes a scene's place, and a quick turn skews its depth
            most_misfit = np.inf if found.correlation > SURE_CORRELATION else MAX_MISFIT
            most_conflict = MAX_CONFLICT if guess.agreed and not anew else most_conflict
        elif anew or not guess.agreed:  # among a whole picture's matches, a few agree by chance
            usual = 1 - WORSENING * self._decorrelation
            least_correlation = max(usual - DECORRELATION_RISE_ALONE, MIN_CORRELATION)
            if not guess.agreed:
                most_conflict = WORSENING * self._conflict + CONFLICT_RISE_ALONE
        if found.misfit > most_misfit or found.conflict > min(most_conflict, MAX_CONFLICT):
            return "the depth does not fit its shape"
        if found.correlation < least_correlation:
            return "the picture does not fit its texture"
        if anew and np.isnan(found.correlation) and found.overrun > MAX_OVERRUN_ANEW:
            return "the depth does not fit its outline"
        is_new_place = guess.anew if self._is_scene else anew  # a camera strays far in a jerk
        if not found.hold > (MIN_HOLD_ANEW if is_new_place else MIN_HOLD):
            return "neither shape nor texture in view fixes its pose"
        return ""

    def accept(self, found: Alignment) -> None:
        self._misfit = max(found.misfit, _FORGETTING * self._misfit, _LEAST_MISFIT)
        self._conflict = max(found.conflict, _FORGETTING * self._conflict)
        self._decorrelation = float(
            np.fmax(1 - found.correlation, _FORGETTING * self._decorrelation)
        )
