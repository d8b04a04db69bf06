"""Placing views among the keyframes, and making new keyframes of them."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.tracking.alignment.covariance import Calibration
from vfc_gpis_ros.tracking.alignment.gauss_newton import FAR, NEAR, Alignment, align
from vfc_gpis_ros.tracking.alignment.model import model_of
from vfc_gpis_ros.tracking.estimate import Estimate
from vfc_gpis_ros.tracking.gating import MAX_STRAY, Gate, Guess
from vfc_gpis_ros.tracking.initial_poses import from_earlier_visit
from vfc_gpis_ros.tracking.keyframes import REACH, SAME_VIEW, Keyframe, Keyframes, make_keyframe
from vfc_gpis_ros.tracking.pose_graph import Edge, Node
from vfc_gpis_ros.tracking.timing import STILL, Timing
from vfc_gpis_ros.tracking.twists import shift_between, twist_in
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import Window

SPACING = 0.2  # radians of view between keyframes
GROWTH = 1.25  # a view that shows this much more of an object than its keyframe becomes one too
# A thing that fits this poorly has changed, and is kept anew at most once in so many frames.
CHANGED_CONFLICT, CHANGED_CORRELATION, CHANGE_FRAMES = 0.12, 0.75, 10
LINKS = 4  # from a new keyframe to its neighbours
MIN_OVERLAP = 0.2  # of a keyframe's surfels, for a link to it
MAX_DRIFT = 0.15  # of the path since an earlier visit; a place that is further off only looks alike


class Mapper:
    def __init__(self, first: Estimate, labels: Array | None) -> None:
        self.anchor = make_keyframe(first, labels, STILL, 0.0, 0.0)  # the last view's keyframe
        self.keyframes, self.gate = Keyframes(self.anchor), Gate(labels is None)
        self.timing, self._calibration = Timing(), Calibration()
        self._since_keyframe, self._travelled = 0, 0.0

    def locate(
        self, view: View, guess: Guess, velocity_at: Callable[[Pose], Array] | None = None
    ) -> tuple[Alignment | None, str]:
        """The best pose near the guess, and why it is not to be trusted, if it is not."""
        model = model_of(self.keyframes.references(guess.pose, guess.keyframe or self.anchor))
        slacks = NEAR if guess.agreed else FAR
        found = align(
            view, guess.pose, model, self.timing, velocity_at or (lambda _: STILL), slacks
        )
        return found, self.gate.doubt(found, guess)

    def add(
        self,
        view: View,
        found: Alignment,
        guess: Guess,
        mask: Array,
        window: Window,
        labels: Array | None,
    ) -> Estimate:
        """Learn from a pose that stands. `labels` are those of the window, or None for a scene."""
        if (
            not self._since_keyframe and not guess.anew
        ):  # now both steps round the keyframe are known
            before = self.anchor.velocity
            self.anchor.velocity = (before + found.velocity) / 2 if before.any() else found.velocity
        self._since_keyframe += 1
        self.gate.accept(found)
        self.anchor = anchor = self.keyframes.references(found.pose, guess.keyframe or self.anchor)[
            0
        ]
        node = Node(found.pose @ inverse(anchor.pose), anchor.node)
        estimate = Estimate(view, found.pose, found.covariance, node, mask, window)
        if self._is_new(estimate, found):
            self._keep(estimate, found, labels)
            estimate = replace(estimate, pose=self.anchor.pose, node=self.anchor.node)
        return replace(estimate, covariance=self._covariance(estimate, found))

    def _covariance(self, estimate: Estimate, found: Alignment) -> Array:
        """The view's own part, that of its keyframe in the graph, and the calibration's."""
        change, points = twist_in(inverse(estimate.pose)), estimate.tracked_points
        path = self.anchor.path + shift_between(estimate.pose, self.anchor.pose, points)
        measured = change @ found.covariance @ change.T + self.keyframes.graph.covariance(
            self.anchor.node
        )
        return self._calibration.design_effect * measured + self._calibration.covariance(
            path, points
        )

    def _is_new(self, estimate: Estimate, found: Alignment) -> bool:
        """Whether it is seen from a new place, meets an old one, shows more, or has changed."""
        distances = self.keyframes.distances(estimate.pose)
        nearest, distance = (
            self.keyframes.all[distances.argmin()],
            distances[self.keyframes.all.index(self.anchor)],
        )
        changed = found.conflict > CHANGED_CONFLICT or found.correlation < CHANGED_CORRELATION
        return bool(
            distance > SPACING
            or (distance > SAME_VIEW and nearest not in self.keyframes.near(self.anchor))
            or (self.anchor.labelled and estimate.area > GROWTH * self.anchor.area)
            or (changed and self._since_keyframe >= CHANGE_FRAMES)
        )

    def _keep(self, estimate: Estimate, found: Alignment, labels: Array | None) -> None:
        """Link the view to each neighbour on its own, and to an earlier visit if there was one."""
        view, pose, points = estimate.view, estimate.pose, estimate.tracked_points
        self._travelled += shift_between(pose, self.anchor.pose, points)
        keyframe = make_keyframe(estimate, labels, found.velocity, found.times[1], self._travelled)
        local = self.keyframes.near(self.anchor)
        far = [each for each in self.keyframes.all if each not in local]
        links = {self.anchor: found}
        for other in self.keyframes.within(REACH, pose, local)[:LINKS]:
            link = self._link(view, Guess(pose, True, False), other, found.velocity)
            if link and link.strayed < MAX_STRAY:  # else it has slid along what little they share
                links[other] = link
        links |= self._close_loop(estimate, keyframe, far)
        keyframe.path = min(each.path + shift_between(pose, each.pose, points) for each in links)
        edges = []
        for other, link in links.items():
            motion = link.pose @ inverse(other.pose)
            covariance = link.covariance if link is found else self._calibration.learn(link, motion)
            edges.append(Edge(keyframe.node, other.node, motion, covariance))
        self.keyframes.add(keyframe, edges)
        self.anchor, self._since_keyframe = keyframe, 0

    def _close_loop(
        self, estimate: Estimate, new: Keyframe, far: list[Keyframe]
    ) -> dict[Keyframe, Alignment]:
        """One link at most, to a keyframe that is far in the graph, but near or alike."""
        view, pose, points = estimate.view, estimate.pose, estimate.tracked_points
        beside = self.keyframes.within(REACH, pose, far)[:1]
        guesses = [Guess(pose, agreed=False, anew=True, keyframe=each) for each in beside]
        for guess in chain(guesses, from_earlier_visit(new, far, view.noise)):
            other = guess.keyframe or self.anchor
            drift = MAX_DRIFT * (new.travelled - other.travelled)
            if shift_between(guess.pose, pose, points) < drift:
                link = self._link(view, guess, other, new.velocity)
                if link and shift_between(link.pose, pose, points) < drift:
                    return {other: link}
        return {}

    def _link(self, view: View, guess: Guess, other: Keyframe, velocity: Array) -> Alignment | None:
        slacks = NEAR if guess.agreed else FAR
        link = align(view, guess.pose, model_of([other]), self.timing, lambda _: velocity, slacks)
        stands = link and link.overlap > MIN_OVERLAP and not self.gate.doubt(link, guess)
        return link if stands else None
