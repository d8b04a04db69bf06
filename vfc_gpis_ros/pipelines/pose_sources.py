"""Poses that /tf lacks: those on a namespaced TF topic, in an Odometry or in a PoseStamped.

Each source is first heard into a buffer of its own. It joins the pipeline's TF tree only where it
supplies a missing link, so another robot's poses, or a goal, never place a sensor.
"""

import math
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.geometry.poses import pose_matrix, quaternion_of
from vfc_gpis_ros.messages.poses import read_link
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.tf import Link, Rank, TransformBuffer
from vfc_gpis_ros.messages.wire import POSES, TF, Stamp, frame_name, stamp_of
from vfc_gpis_ros.pipelines.advice import is_ours
from vfc_gpis_ros.pipelines.ports import Host, Input, Received
from vfc_gpis_ros.pipelines.settings import Settings

_LOOK_PERIOD = 0.2  # seconds between looks for new topics
_LINGER = 5.0  # seconds for which unused sources are still heard once all is placed


@dataclass
class Source:
    """A TF topic with its static twin, or a topic of poses."""

    topic: str
    heard: TransformBuffer
    inputs: list[Input] = field(default_factory=list)
    is_tf: bool = False
    body: str = ""  # the frame whose pose it gives, if it says
    rank: Rank | None = None  # once it has joined the tree
    child: str = ""  # the frame that it places there
    body_from_child: Pose | None = None

    @property
    def name(self) -> str:
        """The frame that a topic's poses are kept under. "/odom" must not pass for "odom"."""
        return f"pose on {self.topic}"

    @property
    def parent(self) -> str:
        return self.heard.parent(self.name) or ""

    def pose(self, body_from_sensor: Pose, stamp: Stamp) -> Pose:
        return self.heard.lookup(self.parent, self.name, stamp) @ body_from_sensor


class PoseSources:
    def __init__(self, tf: TransformBuffer, settings: Settings, host: Host) -> None:
        self._tf, self._host = tf, host
        self._named = [host.resolve(topic) for topic in settings.pose_topics]
        self._named_body = frame_name(settings.pose_frame)
        self._sources: dict[str, Source] = {}
        self._search_until, self._next_look = math.inf, -math.inf

    @property
    def inputs(self) -> list[Input]:
        """Those to listen to now. Sources that are not in use cost nothing once all is placed."""
        searching = self._host.now() < self._search_until
        wanted = [each for each in list(self._sources.values()) if searching or each.rank]
        return [each for source in wanted for each in source.inputs]

    def search(self) -> None:
        """A pose is missing, so listen for it."""
        self._search_until = max(self._search_until, self._host.now() + _LINGER)

    def relax(self) -> None:
        """Some data has been placed."""
        self._search_until = min(self._search_until, self._host.now() + _LINGER)

    def discover(self) -> list[Input]:
        """The inputs for topics that have appeared."""
        host, found = self._host, []
        if not self._next_look <= host.now() < self._search_until:
            return []
        self._next_look = host.now() + _LOOK_PERIOD
        for topic, types in host.published_topics().items():
            is_tf = TF in types and (topic.endswith(("/tf", "/tf_static")) or topic in self._named)
            topic = topic.removesuffix("_static") if is_tf else topic
            kinds = tuple(kind for kind in POSES if kind in types)
            known = topic in self._sources or topic == host.resolve("/tf") or is_ours(topic)
            if known or not (is_tf or kinds) or topic not in (self._named or [topic]):
                continue
            source = Source(topic, TransformBuffer(), is_tf=is_tf)
            source.heard.max_gap = self._tf.max_gap
            if is_tf:
                moving, static = (partial(self._take_tf, source, each) for each in (False, True))
                source.inputs = [
                    Input("tf_static", (f"{topic}_static",), (TF,), static, latched=True),
                    Input("tf", (topic,), (TF,), moving),
                ]
            else:
                source.inputs = [Input("pose", (topic,), kinds, partial(self._take_pose, source))]
            self._sources[topic] = source
            found += source.inputs
        return found

    def join_own(self, received: Received) -> None:
        """The TF in the data's own namespace, or the node's, outranks /tf."""
        for source in (each for each in self._idle() if each.is_tf):
            space = source.topic.removesuffix("tf")
            own = (self._host.resolve(each).startswith(space) for each in (received.topic, "tf"))
            if not (self._named or any(own)):
                continue
            if shared := sorted(set(source.heard.children()) & set(self._tf.children(Rank.OWN))):
                raise Unusable(
                    "several poses",
                    f'{source.topic} and another TF topic both place "{shared[0]}". Give each '
                    "robot's frames names of their own, or run a node for each robot.",
                )
            self._join_tf(source, Rank.OWN)

    def join_above(
        self, frame: str, received: Received, target: str = "", moves: bool = False
    ) -> None:
        """Hang the frame's tree under the source that places it, if one does.

        `target` is a frame that it must reach. `moves`: it is known to move more than TF says.
        """
        fitting = [each for each in self._idle() if self._places(each, frame, target, moves)]
        if not fitting:
            return
        if not (received.overdue or moves):
            raise NotYet("TF settling", "The data waits to see whether /tf will place it.")
        topic = self._host.resolve(received.topic)

        def merit(source: Source) -> tuple[int, bool, bool]:
            shared = posixpath.commonpath([source.topic, topic]).rstrip("/").count("/")
            return shared, source.is_tf, bool(source.body)

        best = [each for each in fitting if merit(each) == max(map(merit, fitting))]
        if len(best) > 1 and not self._named:
            raise Unusable(
                "several poses",
                f'{" and ".join(each.topic for each in best)} could each place "{frame}". Name '
                "one in pose_topics.",
            )
        if best[0].is_tf:
            self._join_tf(best[0], Rank.OTHER)
        else:
            self.join_as(best[0], best[0].body or self._tf.root(frame))
        if not target or self._tf.root(target) != self._tf.root(frame):
            self.join_above(frame, received._replace(overdue=True), target)  # the next link up

    def join_below(self, frame: str) -> None:
        """Add the poses that are given in this frame as new branches. They place nothing else."""
        for source in self._idle():
            is_loose = self._tf.root(source.body) != self._tf.root(frame)
            if source.parent == frame and is_loose and not self._tf.moves(source.body):
                self.join_as(source, source.body or source.name)

    def unnamed(self, frame: str) -> list[Source]:
        """The sources that do not say what they are the pose of, and could place this frame."""
        poses = [each for each in self._idle() if not (each.is_tf or each.body)]
        return [each for each in poses if self._tf.root(each.parent) != self._tf.root(frame)]

    def join_as(self, source: Source, body: str) -> None:
        """Take a topic as the pose of `body`, and so of the root that `body` is fixed to."""
        source.child = self._tf.root(body)
        if source.child != body:
            source.body_from_child = self._tf.lookup(body, source.child, 0)
        source.rank = Rank.POSE
        for _, stamp, link, _ in source.heard.entries():
            self._insert(source, stamp, link)
        self._host.log("info", f'Taking {source.topic} as the pose of "{body}".')

    def _idle(self) -> Iterator[Source]:
        return (each for each in self._sources.values() if not (each.rank or each.heard.is_empty))

    def _places(self, source: Source, frame: str, target: str, moves: bool) -> bool:
        tf, root = self._tf, self._tf.root(frame)
        lacking = moves or bool(target) or not tf.moves(frame)
        if source.is_tf:
            adds = source.heard.parent(root) or (source.heard.knows(frame) and not tf.knows(frame))
            return lacking and bool(adds)
        if tf.root(source.parent) == root:
            return False
        if source.body:
            return tf.root(source.body) == root and not tf.moves(source.body)
        return bool(self._named) or (source.parent == target and not tf.moves(frame))

    def _join_tf(self, source: Source, rank: Rank) -> None:
        source.rank = rank
        for child, stamp, link, static in source.heard.entries():
            self._tf.insert(child, stamp, link, static, rank)
        self._host.log("info", f"Taking transforms from {source.topic}.")

    def _take_tf(self, source: Source, static: bool, received: Received) -> None:
        if source.rank:
            self._tf.add(received.message, static, source.rank)
        else:
            source.heard.add(received.message, static)

    def _take_pose(self, source: Source, received: Received) -> None:
        message, link = received.message, read_link(received.message)
        stamp = stamp_of(message) or received.ros_time
        if source.rank:
            self._insert(source, stamp, link)
        else:
            stated = frame_name(getattr(message, "child_frame_id", ""))
            source.body = (self._named_body if self._named else "") or stated
            source.heard.insert(source.name, stamp, link, static=False)

    def _insert(self, source: Source, stamp: Stamp, link: Link) -> None:
        if source.body_from_child is not None:
            pose = pose_matrix(link.position, link.quaternion) @ source.body_from_child
            link = Link(link.parent, tuple(pose[:3, 3]), tuple(quaternion_of(pose)))
        self._tf.insert(source.child, stamp, link, static=False, rank=Rank.POSE)
