"""Where a cloud's rays start, if it has been moved out of its sensor's frame."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.ray_origin import MIN_POINTS, SAMPLES, Survey
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.messages.clouds import read_columns, read_points
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.tf import MAX_TRANSLATION
from vfc_gpis_ros.messages.wire import SECOND, Message, Stamp, frame_of
from vfc_gpis_ros.pipelines.ports import Received
from vfc_gpis_ros.pipelines.surface.scans import camera_of
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

_FIXED_FRAMES = ("earth", "map", "odom", "world")  # REP 105: no sensor sits at their origin
_LOOK, _REVIEW, _LONGEST_REVIEW = SECOND // 6, SECOND, 8 * SECOND


@dataclass
class _Case:
    """What is known of the clouds that one topic gives in one frame."""

    is_fixed: bool  # the frame is known not to be the sensor's
    origin: str | None = None  # empty for the cloud's own frame; None while nothing fits
    is_settled: bool = False
    frames: int = -1  # how many TF had; one more opens the case again
    first: Survey | None = None
    latest: Survey | None = None
    turn: int = -1  # of the last message that was judged
    looked: Stamp = 0
    judged: Stamp = 0
    review: Stamp = _REVIEW


class Origins:
    """Tries the frames that hang below a cloud's own, as a SLAM node's body does below its map.

    Those start out at the map's origin, so the question stays open until they have left it.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._cases: dict[str, tuple[str, _Case]] = {}

    def find(self, received: Received) -> str:
        """The sensor's frame, or "" if it is the cloud's own."""
        pipeline, frame = self._workspace.pipeline, frame_of(received.message)
        if self._cases.get(received.topic, (None,))[0] != frame:
            self._cases[received.topic] = frame, _Case(frame.rpartition("/")[2] in _FIXED_FRAMES)
        case, stamp = self._cases[received.topic][1], pipeline.stamp(received)
        if not case.is_settled:
            pipeline.poses.join_below(frame)
        if self._is_due(case, received, stamp):
            before, case.frames, case.turn = case.origin, len(pipeline.tf.children()), received.turn
            case.looked = case.judged = stamp
            case.origin, case.is_settled = self._judge(case, received.message, stamp)
            if case.origin and case.origin != before:
                case.is_fixed = True
                found = f'The rays of the cloud in "{frame}" start at "{case.origin}".'
                pipeline.host.log("info", f"{found} Set sensor_frame to change that.")
        if case.origin is None:
            pipeline.poses.search()
            raise NotYet(
                "no sensor frame",
                f'The cloud\'s rays start neither at its frame, "{frame}", nor at any frame below '
                "that in TF. Publish the sensor's pose, set sensor_frame, or use the raw cloud.",
            )
        return case.origin

    def _is_due(self, case: _Case, received: Received, stamp: Stamp) -> bool:
        """At once while a frame is leaving the cloud's origin, and otherwise ever more seldom."""
        tf, frame = self._workspace.pipeline.tf, frame_of(received.message)
        if case.frames != len(tf.children()):
            return True
        if case.origin is None or not (case.is_settled or case.latest):
            return case.turn != received.turn
        if case.is_settled or not case.latest or abs(stamp - case.looked) < _LOOK:
            return False
        case.looked, then, near = stamp, case.latest.places, case.latest.near
        is_late = abs(stamp - case.judged) >= case.review
        if not then:
            return is_late and tf.parent(frame) is None
        places = self._places(frame, stamp)
        steps = {n: np.linalg.norm(places[n] - then[n]) for n in places.keys() & then.keys()}
        if is_late and max(steps.values(), default=0) > near:
            case.review = min(2 * case.review, _LONGEST_REVIEW)
            return True
        return any(step > max(near, np.linalg.norm(then[n]) / 2) for n, step in steps.items())

    def _judge(self, case: _Case, cloud: Message, stamp: Stamp) -> tuple[str | None, bool]:
        """The origin, and whether that settles it."""
        tf, frame = self._workspace.pipeline.tf, frame_of(cloud)
        places = self._places(frame, stamp)
        if not case.is_fixed and (
            (not places and tf.parent(frame)) or camera_of(read_columns(cloud, "xyz"), cloud.height)
        ):
            return "", True
        if len(points := self._sample(cloud)) < MIN_POINTS:
            return (case.origin if case.is_fixed else ""), case.is_settled
        survey = case.latest = Survey(points, places)
        first = case.first = case.first or survey
        best = survey.best()
        if best and (
            case.is_fixed
            or survey.own.is_worse_than(survey.fits[best])
            or survey.follows(best, first)
        ):
            return (best, True) if survey.fits[best].is_possible else (None, False)
        has_left = survey.own.hides_more_than(first.own) and survey.own.is_less_even_than(first.own)
        if case.is_fixed or (not places and (has_left or not survey.own.is_possible)):
            return None, False
        moving = [fit for name, fit in survey.fits.items() if tf.moves(name)]
        return "", bool(moving) and all(fit.is_less_even_than(survey.own) for fit in moving)

    def _places(self, frame: str, stamp: Stamp) -> dict[str, Array]:
        """The origins of the frames below this one, or below the root if it is fixed to that."""
        tf, places = self._workspace.pipeline.tf, {}
        for other in tf.below(frame if tf.moves(frame) else tf.root(frame)):
            for when in (stamp, 0) if other != frame else ():
                with suppress(Unusable):
                    places[other] = tf.lookup(frame, other, when)[:3, 3]
                    break
        return places

    def _sample(self, cloud: Message) -> Points:
        points = some_of(read_points(cloud), SAMPLES) * self._workspace.settings.cloud_unit
        return points[np.abs(points).max(axis=1, initial=0) < MAX_TRANSLATION]
