"""Where a cloud's rays start, if it has been moved out of its sensor's frame."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import farthest_points
from vfc_gpis_ros.geometry.ray_origin import MIN_POINTS, SAMPLES, OriginFit, fit_origin
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.messages.clouds import read_columns, read_points
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.wire import SECOND, Stamp, frame_of
from vfc_gpis_ros.pipelines.ports import Received
from vfc_gpis_ros.pipelines.surface.scans import camera_of
from vfc_gpis_ros.pipelines.surface.settings import MAX_RANGE
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

_FIXED_FRAMES = ("earth", "map", "odom", "world")  # REP 105: no sensor sits at their origin
_MOST_HIDDEN = 0.15  # of a cloud's points; edges and foliage hide fewer
_NEAR = 0.03  # of the typical range: origins nearer to each other are as good as one
_MOST_TRIED = 16
_REVIEW = SECOND


@dataclass
class _Verdict:
    origin: str = ""  # empty for the cloud's own frame
    final: bool = False
    stamp: Stamp = 0
    near: float = 0.0
    tried: dict[str, Array] = field(default_factory=dict)  # where each frame then was


class Origins:
    """Tries the frames that hang below a cloud's own, as a SLAM node's body does below its map.

    Those start out at the map's origin, so the question stays open until they have left it.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._verdicts: dict[tuple[str, str], _Verdict] = {}
        self._refusal: tuple[object, NotYet] | None = None

    def find(self, received: Received) -> str:
        """The sensor's frame, or "" if it is the cloud's own."""
        pipeline, frame = self._workspace.pipeline, frame_of(received.message)
        verdict, stamp = self._verdicts.get((received.topic, frame)), pipeline.stamp(received)
        if verdict and verdict.final:
            return verdict.origin
        pipeline.poses.join_below(frame)
        places = self._places(frame, stamp)
        if verdict and not _is_outdated(verdict, places, stamp):
            return verdict.origin
        # A message that waits is tried at every step, but judged again only among new frames.
        question = received.turn, set(places)
        if self._refusal and self._refusal[0] == question:
            raise NotYet(self._refusal[1].reason, str(self._refusal[1]))
        if (verdict := self._judge(received, frame, places)) is None:
            pipeline.poses.search()
            refusal = NotYet(
                "no sensor frame",
                f'The cloud\'s rays start neither at its frame, "{frame}", nor at any frame below '
                "that in TF. Publish the sensor's pose, set sensor_frame, or use the raw cloud.",
            )
            self._refusal = question, NotYet(refusal.reason, str(refusal))
            raise refusal
        verdict.stamp, self._verdicts[received.topic, frame] = stamp, verdict
        if verdict.origin:
            found = f'The rays of the cloud in "{frame}" start at "{verdict.origin}".'
            pipeline.host.log("info", f"{found} Set sensor_frame to change that.")
        return verdict.origin

    def _places(self, frame: str, stamp: Stamp) -> dict[str, Array]:
        """The origins of the frames below this one, or below what it is fixed to if that is all."""
        tf, places = self._workspace.pipeline.tf, {}
        for other in tf.below(frame if tf.moves(frame) else tf.root(frame)):
            for when in (stamp, 0) if other != frame else ():
                with suppress(Unusable):
                    places[other] = tf.lookup(frame, other, when)[:3, 3]
                    break
        return places

    def _judge(self, received: Received, frame: str, places: dict[str, Array]) -> _Verdict | None:
        tf, cloud = self._workspace.pipeline.tf, received.message
        is_fixed = frame.rpartition("/")[2] in _FIXED_FRAMES
        if not is_fixed and not places and tf.moves(frame):
            return _Verdict(final=True)
        if not is_fixed and camera_of(read_columns(cloud, "xyz"), cloud.height):
            return _Verdict(final=True)
        points = some_of(read_points(cloud), SAMPLES) * self._workspace.settings.cloud_unit
        points = points[np.abs(points).max(axis=1, initial=0) < MAX_RANGE**3]
        if len(points) < MIN_POINTS:
            return None if is_fixed else _Verdict(tried=places)
        near = _NEAR * np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
        own, fits = fit_origin(points, np.zeros(3)), _fit_each(points, places, near)
        best = _best(fits)
        if best and (is_fixed or own.is_worse_than(fits[best])):
            return _Verdict(best, final=True) if fits[best].hidden < _MOST_HIDDEN else None
        if is_fixed or (own.hidden > _MOST_HIDDEN and tf.parent(frame) is None and not places):
            return None
        moving = [fit for name, fit in fits.items() if tf.moves(name)]
        final = bool(moving) and all(fit.is_worse_than(own) for fit in moving)
        return _Verdict(final=final, near=near, tried=places)


def _is_outdated(verdict: _Verdict, places: dict[str, Array], stamp: Stamp) -> bool:
    """At once while a frame is leaving the cloud's origin, and otherwise now and then."""
    if places.keys() - verdict.tried.keys():
        return True
    is_due = abs(stamp - verdict.stamp) >= _REVIEW
    for name, place in places.items():
        step = np.linalg.norm(place - verdict.tried[name])
        if step > verdict.near and (is_due or step > np.linalg.norm(verdict.tried[name]) / 2):
            return True
    return False


def _fit_each(points: Points, places: dict[str, Array], near: float) -> dict[str, OriginFit]:
    """Of frames that lie together, one stands for all."""
    names, origins = list(places), np.reshape(list(places.values()), (-1, 3))
    chosen = (
        farthest_points(origins, _MOST_TRIED, near / 2) if len(names) > 1 else range(len(names))
    )
    return {names[index]: fit_origin(points, origins[index]) for index in chosen}


def _best(fits: dict[str, OriginFit]) -> str:
    """The most even of those that hide least."""
    clear = [n for n, fit in fits.items() if not any(map(fit.hides_more_than, fits.values()))]
    return min(clear, key=lambda name: fits[name].unevenness, default="")
