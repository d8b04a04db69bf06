"""One sensor's calibration, kept up to date as it moves."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.tracking.calibration.estimate import Estimate
from vfc_gpis_ros.tracking.calibration.keyframes import (
    WINDOW,
    Keyframe,
    Reading,
    extend,
    nearest,
    separation,
)
from vfc_gpis_ros.tracking.calibration.patches import patches_of
from vfc_gpis_ros.tracking.calibration.pose_graph import PoseGraph, pose_graph
from vfc_gpis_ros.tracking.calibration.random_errors import RandomErrors, random_errors
from vfc_gpis_ros.tracking.calibration.registration import MIN_PAIRS, register
from vfc_gpis_ros.tracking.calibration.returns import Returns
from vfc_gpis_ros.tracking.calibration.steady_errors import (
    CORRECTION,
    DRIFT,
    Evidence,
    covariance,
    likeliest,
)
from vfc_gpis_ros.tracking.twists import displacement, motion_of, twist_in, twist_of

# Between keyframes, in radians or shares of the range. Near ones give a first estimate soon. A
# window of far ones spans more motion, which shows more of the mount.
_NEAR, _FAR = 0.06, 0.2
_PAUSE = 1.0  # seconds, after which a near one will do
_WILD_JITTER = 30.0  # a chi-square of six degrees that chance gives once in 25,000 frames
_MIN_LINKED, _KEYFRAMES_PER_FIT = 5, 8
_PAST_WINDOWS = 3  # more would only repeat the same views' errors, and be slow to follow a knock
_RELINEARISATIONS = 3
_SCENE_POINTS = 50


class Calibrator:
    """tolerance: in metres, a displacement of the scene that is not worth correcting."""

    def __init__(self, tolerance: float) -> None:
        self.tolerance = tolerance
        self.estimate = self._proven = Estimate()
        self._window: list[Keyframe] = []
        self._jitters: dict[Keyframe, Array] = {}
        self._jitter_variance = np.zeros(6)
        self._unfitted = self._fresh = 0  # keyframes since the last fit, and since the last window
        self._past: deque[Evidence] = deque(maxlen=_PAST_WINDOWS)

    @property
    def distance(self) -> float:
        """The typical range of the returns."""
        return self._window[-1].patches.range if self._window else 1.0

    @property
    def jitter(self) -> float:
        """How far the jitter that is being absorbed moves the scene. Zero while none is."""
        return displacement(np.sqrt(self._jitter_variance), self.distance) * bool(self._jitters)

    def observe(self, reading: Reading, returns: Returns) -> bool:
        """Learn from a frame. False if the sensor has not moved far since the last keyframe."""
        if self._window:
            last = self._window[-1].reading
            is_eager = 2 * len(self._window) < WINDOW or reading.time > last.time + _PAUSE
            if reading.time < last.time:
                self.forget_scene()
            elif separation(last.pose, reading.pose, self.distance) < (_NEAR if is_eager else _FAR):
                return False
        if len((patches := patches_of(returns)).centres) >= MIN_PAIRS:
            extend(self._window, reading, patches, self.estimate.correction)
            self._unfitted, self._fresh = self._unfitted + 1, self._fresh + 1
            if self._unfitted >= _KEYFRAMES_PER_FIT:
                self.fit()
        return True

    def forget_scene(self) -> None:
        """Later frames may show another scene. What is known of the sensor stays."""
        self._window, self._jitters, self._unfitted, self._fresh = [], {}, 0, 0

    def fit(self) -> None:
        """Bring the estimate up to date with the keyframes."""
        unfitted, self._unfitted = self._unfitted, 0
        if not unfitted or sum(bool(each.links) for each in self._window) < _MIN_LINKED:
            return
        errors, steady, sigmas = self._fit_model()
        jitter, wander = errors.given(steady)
        curable = jitter + errors.graph.by_correction @ steady[CORRECTION]
        self._jitters = {}
        if not self._is_explained(errors.graph, curable, wander):
            self.estimate = self._proven
            return
        self._adopt(errors, wander, sigmas)
        if 2 * len(self._window) >= WINDOW:  # over a short path, drift can pass for a mount's error
            self._proven = self.estimate
        if self._fresh >= WINDOW:
            self._past.append(errors.evidence().about_correction(sigmas))
            self._fresh = 0

    def place(self, reading: Reading, returns: Returns) -> Pose:
        """`world_from_sensor` for a frame, new or old, with all that is known corrected."""
        correction = self.estimate.correction
        pose = reading.corrected(correction) if correction.any() else reading.pose
        if not self._jitters:
            return pose
        other = nearest(list(self._jitters), reading)
        other_pose = other.reading.corrected(correction) @ motion_of(self._jitters[other])
        if other.reading is reading:
            return other_pose
        guess = inverse(other_pose) @ pose
        if (link := register(patches_of(returns), other.patches, guess)) is None:
            return pose
        information = twist_in(guess).T @ link.information @ twist_in(guess)
        gain = covariance(information, np.sqrt(self._jitter_variance)) @ information
        jitter = gain @ twist_of(inverse(guess) @ link.target_from_source)
        scene_moved = jitter @ (jitter / self._jitter_variance) > _WILD_JITTER
        return pose if scene_moved else pose @ motion_of(jitter)

    def change_since(self, earlier: Estimate, readings: Sequence[Reading] = ()) -> float:
        """How far the scene has moved by the correction, in these frames or else the keyframes."""
        change = self.estimate.correction - earlier.correction
        readings = readings or [each.reading for each in self._window]
        velocities = np.array([each.velocity for each in readings] or [np.zeros(6)])
        return displacement(change[:6] - change[6] * velocities, self.distance)

    def _fit_model(self) -> tuple[RandomErrors, Array, Array]:
        """The random errors, the steady ones, and the sigmas of their prior."""
        around = self.estimate.correction
        for _ in range(_RELINEARISATIONS):
            errors = random_errors(graph := pose_graph(self._window, around))
            steady, sigmas = likeliest(self._with_past(errors.evidence()))
            moved, around = graph.by_correction @ (steady[CORRECTION] - around), steady[CORRECTION]
            # What is linear in a displacement errs by its square over the range.
            if displacement(moved, graph.distance) ** 2 < self.tolerance * graph.distance / 2:
                break
        return errors, steady, sigmas

    def _with_past(self, evidence: Evidence) -> Evidence:
        """The last of the past windows counts only for the keyframes that have left this one."""
        for age, past in enumerate(reversed(self._past)):
            evidence = evidence.plus(past, 1.0 if age else min(self._fresh / WINDOW, 1.0))
        return evidence

    def _is_explained(self, graph: PoseGraph, curable: Array, wander: Array) -> bool:
        """False where odometry drifts or the scene moves, and that is most of the frames' misfit.

        A mount can mimic part of any smooth error, and the more of it the fewer the keyframes.
        """
        cured, left = (each @ graph.information @ each for each in (curable, wander))
        is_small = displacement(wander, graph.distance) < self.tolerance
        return is_small or left < cured * len(self._window) / WINDOW

    def _adopt(self, errors: RandomErrors, wander: Array, sigmas: Array) -> None:
        """The little that wanders is absorbed as jitter, but still counts against the evidence."""
        graph, white, fixed_world = errors.graph, errors.as_jitter(wander), sigmas.copy()
        fixed_world[DRIFT] = 0
        steady = self._with_past(white.evidence()).mean(fixed_world)
        if displacement(graph.by_correction @ steady[CORRECTION], graph.distance) < self.tolerance:
            steady[CORRECTION] = 0
        jitter = white.given(steady)[0].reshape(-1, 6)
        if displacement(jitter, graph.distance) > self.tolerance:
            self._jitters = dict(zip(self._window, jitter, strict=True))
            self._jitter_variance = white.jitter_variance
        evidence = self._with_past(errors.evidence()).about_correction(sigmas)
        scene = some_of(self._window[-1].patches.centres, _SCENE_POINTS)
        self.estimate = Estimate(steady[CORRECTION], evidence, sigmas[0], scene)
