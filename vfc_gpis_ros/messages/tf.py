"""The TF buffer: a bounded history of each frame's pose in its parent."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.geometry.poses import inverse, pose_matrix
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.wire import SECOND, Message, Stamp, frame_name, frame_of, stamp_of

HISTORY = 10 * SECOND
MAX_SAMPLES = 20_000  # for each frame: the whole history at 2 kHz
MAX_FRAMES = 10_000
MAX_TRANSLATION = 1e9  # metres; float64 still resolves a micrometre there
_NORM_TOLERANCE = 0.05  # quaternions are often typed with two digits
TIME_JUMP = SECOND  # a stamp this far behind its frame's newest means that time has restarted


class Rank(IntEnum):
    """Where a transform came from. Of two that place one frame, the lower counts."""

    OWN = 1  # the TF topic in the data's namespace
    GLOBAL = 2  # /tf
    OTHER = 3  # another namespace's
    POSE = 4  # a topic of poses


class Link(NamedTuple):
    parent: str
    position: tuple[float, ...]
    quaternion: tuple[float, ...]


@dataclass
class _History:
    static: bool
    rank: Rank
    stale: bool = False  # from before time restarted
    stamps: list[Stamp] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)


class TransformBuffer:
    """Interpolates as tf2 does, and like it reads stamp 0 as "the latest". Never extrapolates."""

    def __init__(self) -> None:
        self.ignored: set[str] = set()  # frames to leave out of the tree
        self._frames: dict[str, _History] = {}
        self._parents: set[str] = set()
        self.newest: Stamp = 0  # the stamp of the last moving transform to come
        # The longest silence to interpolate across: for any frame, and for those named.
        self.max_gap: Stamp = HISTORY
        self.max_gaps: dict[str, Stamp] = {}
        self.max_wait: Stamp = SECOND  # for which data may have waited, while TF went on

    def add(self, message: Message, static: bool, rank: Rank = Rank.GLOBAL) -> None:
        """Take in a TFMessage. A bad transform raises Unusable, once the good ones are in."""
        refused = None
        for each in message.transforms:
            try:
                self.insert(
                    frame_name(each.child_frame_id), stamp_of(each), _read(each), static, rank
                )
            except Unusable as problem:
                refused = problem
        if refused:
            raise refused

    def restart_at(self, stamp: Stamp) -> None:
        """Time has gone back to `stamp`, so what was known of later times no longer holds."""
        for history in self._frames.values():
            history.stale |= history.stamps[-1] > stamp + TIME_JUMP

    @property
    def is_empty(self) -> bool:
        return not self._frames

    def knows(self, frame: str) -> bool:
        return frame in self._frames or frame in self._parents

    def parent(self, frame: str) -> str | None:
        return self._frames[frame].links[-1].parent if frame in self._frames else None

    def root(self, frame: str) -> str:
        """The top of the frame's tree. A frame that TF does not know is its own root."""
        return self.ancestry(frame, 0)[-1]

    def children(self, rank: Rank | None = None) -> list[str]:
        """The frames that have a parent, or those that have it from this rank."""
        return [name for name, history in self._frames.items() if rank in (None, history.rank)]

    def below(self, frame: str) -> list[str]:
        """Its children, theirs, and so on."""
        frames = self._frames if frame in self._parents else ()
        return [name for name in frames if frame in self.ancestry(name, 0)[1:]]

    def moves(self, frame: str) -> bool:
        """Whether any link between the frame and its root is not static."""
        return any(not self._frames[name].static for name in self.ancestry(frame, 0)[:-1])

    def static_ancestry(self, frame: str) -> list[str]:
        """The frame, and those above it that static links lead to."""
        chain = self.ancestry(frame, 0)
        moving = (n for n, name in enumerate(chain[:-1]) if not self._frames[name].static)
        return chain[: next(moving, len(chain)) + 1]

    def entries(self) -> Iterator[tuple[str, Stamp, Link, bool]]:
        """All that it holds, as the arguments of `insert`."""
        for child, history in self._frames.items():
            for stamp, link in zip(history.stamps, history.links, strict=True):
                yield child, stamp, link, history.static

    def lookup(self, target: str, source: str, stamp: Stamp) -> Pose:
        """`target_from_source`. Raises NotYet if it may still arrive, and Unusable if not."""
        target, source = frame_name(target), frame_name(source)
        up, down = self.ancestry(source, stamp), self.ancestry(target, stamp)
        if up[-1] != down[-1]:
            raise NotYet("no TF", self._explain_gap(target, source))
        while up and down and up[-1] == down[-1]:
            del up[-1], down[-1]
        if stamp == 0:
            moving = [self._frames[frame] for frame in up + down if not self._frames[frame].static]
            stamp = min((history.stamps[-1] for history in moving), default=0)
        return inverse(self._compose(down, stamp)) @ self._compose(up, stamp)

    def insert(
        self, child: str, stamp: Stamp, link: Link, static: bool, rank: Rank = Rank.GLOBAL
    ) -> None:
        history = self._frames.get(child)
        if child in self.ignored or (history and history.rank < rank):
            return
        if link.parent != self.parent(child):
            if not child or not link.parent or child in self.ancestry(link.parent, 0):
                raise Unusable(
                    "bad transform",
                    f'The transform "{link.parent}" -> "{child}" lacks a name or closes a loop.',
                )
            if len(self._frames) + len(self._parents) >= 2 * MAX_FRAMES:
                raise Unusable("too large", f"TF has passed the limit of {MAX_FRAMES} frames.")
            self._parents.add(link.parent)
        restarts = history and (history.stale or stamp < history.stamps[-1] - TIME_JUMP)
        if history is None or static or history.static or restarts or history.rank != rank:
            history = self._frames[child] = _History(static, rank)
        if stamp and not static:
            self.newest = stamp
        place = bisect_left(history.stamps, stamp)
        end = place + (history.stamps[place : place + 1] == [stamp])
        history.stamps[place:end], history.links[place:end] = [stamp], [link]
        expired = bisect_left(history.stamps, history.stamps[-1] - HISTORY) - 1
        if (expired := max(expired, len(history.stamps) - MAX_SAMPLES)) > 0:
            del history.stamps[:expired], history.links[:expired]

    def ancestry(self, frame: str, stamp: Stamp = 0) -> list[str]:
        """The frame, its parent at that time, and so on up to the root."""
        chain = [frame]
        while history := self._frames.get(chain[-1]):
            before = max(bisect_left(history.stamps, stamp + 1) - 1, 0) if stamp else -1
            if history.links[before].parent in chain:
                break
            chain.append(history.links[before].parent)
        return chain

    def _compose(self, chain: list[str], stamp: Stamp) -> Pose:
        pose = np.eye(4)
        for frame in chain:
            link = self._link_at(frame, stamp)
            pose = pose_matrix(link.position, link.quaternion) @ pose
        return pose

    def _link_at(self, frame: str, stamp: Stamp) -> Link:
        history = self._frames[frame]
        stamps, links = history.stamps, history.links
        if history.static or stamps[-1] == 0:
            return links[-1]
        edge = f'"{links[-1].parent}" -> "{frame}"'
        if history.stale:
            raise NotYet("TF late", f"Time went back, and {edge} has not been published since.")
        after = bisect_left(stamps, stamp)
        if after < len(stamps) and stamps[after] == stamp:
            return links[after]
        if not 0 < after < len(stamps):
            raise _outside_history(edge, stamp, stamps, self.max_wait)
        silence = stamps[after] - stamps[after - 1]
        if silence > self.max_gaps.get(frame, self.max_gap) and links[after - 1] != links[after]:
            raise Unusable(
                "gap in TF",
                f"{edge} moved during a silence of {silence / SECOND:.2f} s, so the data in it "
                "has no pose. Publish it more often, or raise max_tf_gap.",
            )
        return _interpolate(links[after - 1], links[after], (stamp - stamps[after - 1]) / silence)

    def _explain_gap(self, target: str, source: str) -> str:
        found = f'No transform from "{source}" to "{target}"'
        if self.is_empty:
            return (
                f"{found}: nothing has come on /tf or /tf_static. Publish it, or unset world_frame."
            )
        if not self.knows(source):
            known = ", ".join(sorted({*self._frames, *self._parents})[:12])
            return f'{found}: TF has no "{source}", only {known}. Publish its pose.'
        root = self.root(source)
        return (
            f'{found}; "{source}" is in a tree rooted at "{root}". '
            f"Set world_frame:={root}, or publish {target} -> {root}."
        )


def _outside_history(edge: str, stamp: Stamp, stamps: list[Stamp], max_wait: Stamp) -> Unusable:
    late = stamp > stamps[-1]
    gap = stamp - stamps[-1] if late else stamps[0] - stamp
    side = "after the newest" if late else "before the oldest"
    found = f"The data is stamped {gap / SECOND:.3f} s {side} transform {edge}."
    if gap > HISTORY:
        return NotYet(
            "clocks differ",
            f"{found} If TF is still running, the two use different clocks: give both the same "
            "use_sim_time, or set restamp:=true to place data by when it arrives.",
        )
    if late:
        return NotYet("TF late", f"{found} Check its publisher, or raise max_wait.")
    if (lag := stamps[-1] - stamp) > max_wait + TIME_JUMP:
        return lagging(lag)
    may_restart = stamp < stamps[-1] - TIME_JUMP
    return (NotYet if may_restart else Unusable)("before TF", f"{found} It is normal at a start.")


def lagging(lag: Stamp) -> NotYet:
    return NotYet(
        "clocks differ",
        f"The data is stamped {lag / SECOND:.1f} s behind TF. If its clock is slow, set that "
        "right, or set restamp:=true. If the data really is that old, raise max_wait above that.",
    )


def _read(stamped: Message) -> Link:
    moved = stamped.transform
    return checked_link(
        frame_of(stamped), stamped.child_frame_id, moved.translation, moved.rotation
    )


def checked_link(parent: str, child: str, shift: Message, turn: Message) -> Link:
    position, quaternion = (shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w)
    norm = math.hypot(*quaternion)
    if not (math.hypot(*position) <= MAX_TRANSLATION and abs(norm - 1) <= _NORM_TOLERANCE):
        raise Unusable(
            "bad transform",
            f'The transform "{parent}" -> "{child}" has translation '
            f"{position} and rotation {quaternion}, which is not a pose. Fix its publisher.",
        )
    return Link(parent, position, tuple(value / norm for value in quaternion))


def _interpolate(first: Link, second: Link, share: float) -> Link:
    """Linear in position, and along the shorter arc in rotation."""
    if first.parent != second.parent:
        return first
    cosine = sum(a * b for a, b in zip(first.quaternion, second.quaternion, strict=True))
    angle = math.acos(min(abs(cosine), 1.0))
    u, v = (math.sin((1 - share) * angle), math.sin(share * angle)) if angle else (1 - share, share)
    v = math.copysign(v, cosine)
    return Link(
        first.parent,
        tuple(a + share * (b - a) for a, b in zip(first.position, second.position, strict=True)),
        tuple(u * a + v * b for a, b in zip(first.quaternion, second.quaternion, strict=True)),
    )
