"""Whether a sensor that TF shows standing still really does.

A frame that differs from an earlier one shows either a new scene or a new pose. It is a new pose if
one rigid motion explains the change and nothing in the view stands against it.
"""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.icp import NEIGHBOURS, Target
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.normals import unit
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import SECOND, Stamp
from vfc_gpis_ros.pipelines.surface.scans import Scan

Key = TypeVar("Key")

_SAMPLES, _TARGET_SAMPLES, _SAMPLES_SEEN_AGAIN = 400, 6000, 2000
_REACH = 2.0  # cells, between a point and the same point seen again
_MIN_SEEN_AGAIN = 0.98
_STILL = 1e-6  # metres and radians
_FLICKER = 0.05  # of a view: what changes by noise and at edges
_ONE_THING = 0.25  # of a view: less than this, and compact, may be an object that moves
_AGAINST = 0.2  # the points that may stand against a motion, for each one that it explains
_BACKGROUND = 0.01  # of a view
_REVIEW, _ANCHOR_LIFE = SECOND // 2, 5 * SECOND


class Stillness:
    """Watches each sensor for as long as its pose in TF stays the same."""

    def __init__(self) -> None:
        self.watches: dict[str, Watch] = {}
        self._first: dict[str, Scan] = {}
        self._latest: dict[str, Scan] = {}
        self._spared = False

    @property
    def saw_motion(self) -> bool:
        return any(watch.moved for watch in self.watches.values())

    def has_moved(self, topic: str, scan: Scan, stamp: Stamp, cell: float) -> bool:
        """Whether the scan was taken from elsewhere than earlier ones that have the same pose."""
        watch = self.watches.get(topic)
        if watch and cell and _same_pose(watch.reference, scan):
            return watch.judge(scan, stamp, cell)
        self.watches[topic] = Watch(scan, stamp)
        return False

    def spare_the_map(self) -> None:
        """It has gained something that the next frames would not bring back."""
        self._spared = True

    def note(self, topic: str, scan: Scan) -> None:
        """The scan has been fused."""
        self._spared |= not _same_pose(self._first.setdefault(topic, scan), scan)
        self._latest[topic] = scan

    def was_wrong(self, resolution: float) -> bool:
        """Whether the map may be smeared, and holds only what the next frames would bring back."""
        return not self._spared and (
            self.saw_motion
            or any(_differ(scan, self._latest[t], resolution) for t, scan in self._first.items())
        )


class Watch:
    """One sensor at one pose in TF. Once it has moved, it stays so until its view returns, or
    enough of it to fix the pose."""

    def __init__(self, scan: Scan, stamp: Stamp) -> None:
        self.moved = False
        self._recent = deque[tuple[Stamp, Points]](maxlen=8)  # since a pose may lag its frame
        self.refer_to(scan, stamp)

    def refer_to(self, scan: Scan, stamp: Stamp) -> None:
        """Compare later frames with this one."""
        self.reference = self._judged = scan
        self._stamp = self._judged_at = stamp
        self._changed = 0.0
        self._target: Target | None = None
        self._anchor: tuple[Target, Stamp] | None = None

    def judge(self, scan: Scan, stamp: Stamp, cell: float) -> bool:
        if not self.moved and _same_rays(self._judged, scan, cell):
            return False
        points = scan.returns(_SAMPLES)
        self._target = self._target or _target_of(self.reference, cell)
        if self._target is None or len(points) < NEIGHBOURS:
            if self._target is None:
                self.refer_to(scan, stamp)
            return self.moved
        self._recent.append((stamp, points))
        agrees = self._target.match(points).agrees
        changed, is_due = 1 - agrees.mean(), abs(stamp - self._judged_at) > _REVIEW
        if changed < _FLICKER:
            self.moved = False
        elif self.moved:
            is_one_thing = is_due and changed < 0.5 and not _is_spread(points, ~agrees)
            if is_one_thing and self._target.is_held_by(points[agrees]):
                self.moved, self._judged_at = _is_motion(self._target, points), stamp
        elif is_due or changed > self._changed + _FLICKER:
            self.moved = _is_motion(self._target, points) or _is_jump(self._target, points)
            self._judged_at = stamp
            if not self.moved:
                self._judged, self._changed = scan, changed
                if changed > 0.5:
                    self.refer_to(scan, stamp)
        if not self.moved:
            self._anchor = None
        return self.moved

    def explain(
        self, paths: Mapping[Key, Callable[[Stamp], Pose]], scan: Scan, cell: float
    ) -> Key | None:
        """Which of these paths of the sensor, if any, its frames follow. The first wins a tie."""
        target, then = self._anchor or (self._target, self._stamp)
        assert target
        errors, now = {}, self._recent[-1][0]
        for key, path in paths.items():
            for stamp, points in (each for each in reversed(self._recent) if each[0] > then):
                with suppress(Unusable):
                    errors[key] = _misfit(target, points, inverse(path(then)) @ path(stamp))
                    break
        if paths and (not errors or abs(now - then) > _ANCHOR_LIFE):
            self._anchor = _target_of(scan, cell) or target, now
        least = min(errors.values(), default=np.inf)
        fitting = (key for key, error in errors.items() if error <= 1.1 * least)
        return next(fitting) if least < np.inf else None


def _same_pose(first: Scan, second: Scan) -> bool:
    return bool(np.abs(first.map_from_sensor - second.map_from_sensor).max() <= _STILL)


def _same_rays(first: Scan, second: Scan, cell: float) -> bool:
    """The usual case, and all that it costs: nearly every ray ends where it did."""
    if first.data.shape != second.data.shape or not first.mask.size:
        return False
    places = subsample(first.mask.size, 4 * _SAMPLES)
    a, b = (scan.data.reshape(first.mask.size, -1)[places] for scan in (first, second))
    returned = a.any(axis=1), b.any(axis=1)
    both, either = returned[0] & returned[1], returned[0] | returned[1]
    same = both & (np.abs(a - b) < cell).all(axis=1)
    return bool(same.sum() >= max((1 - _FLICKER) * both.sum(), either.sum() / 2))


def _target_of(scan: Scan, cell: float) -> Target | None:
    points = scan.returns(_TARGET_SAMPLES)
    return Target(points, cell) if len(points) >= _SAMPLES / 4 else None


def _explains(target: Target, points: Points, motion: Pose) -> bool:
    still, moved = target.match(points), target.match(transform(motion, points))
    gained, lost = moved.agrees & ~still.agrees, moved.contradicts & still.agrees
    if gained.mean() < _FLICKER or lost.sum() > _AGAINST * gained.sum():
        return False
    # What stays put in front may be the robot itself. What stays put behind is the room.
    ranges = np.linalg.norm(points, axis=1)
    stayed = lost & (3 * np.abs(still.residuals) < still.tolerances)
    if np.mean(stayed & (ranges > np.median(ranges[gained]))) > _BACKGROUND:
        return False
    is_large = gained.mean() > _ONE_THING or _is_spread(points, gained)
    return bool(is_large and moved.contradicts.sum() < gained.sum())


def _is_spread(points: Points, part: Array) -> bool:
    """Whether some of the points lie all across the view."""
    rays = unit(points)
    return bool(rays[part].var(axis=0).sum() > rays.var(axis=0).sum() / 2)


def _is_motion(target: Target, points: Points) -> bool:
    return _explains(target, points, target.align(points))


def _is_jump(target: Target, points: Points) -> bool:
    """Too far to align. What covers a view only comes nearer, and what leaves it only recedes."""
    match = target.match(points)
    behind = target.points[kd_tree(unit(target.points)).query(unit(points))[1]]
    nearer = np.linalg.norm(points, axis=1) < np.linalg.norm(behind, axis=1)
    either_way = min(np.mean(~match.agrees & nearer), np.mean(~match.agrees & ~nearer))
    return bool(match.agrees.mean() < 1 / 3 and either_way > 2 * _FLICKER)


def _misfit(target: Target, points: Points, motion: Pose) -> float:
    """The mean residual in tolerances, each at most one. Infinite if the motion does not fit."""
    if not _explains(target, points, motion):
        return np.inf
    match = target.match(transform(motion, points))
    return float(np.minimum(np.abs(match.residuals) / match.tolerances, 1)[match.covered].mean())


def _differ(first: Scan, latest: Scan, resolution: float) -> bool:
    tree = kd_tree(latest.points(latest.mask.size))
    points = first.points(_SAMPLES_SEEN_AGAIN)
    gaps = tree.query(points, distance_upper_bound=_REACH * resolution)[0]
    return bool(np.isfinite(gaps).mean() < _MIN_SEEN_AGAIN)
