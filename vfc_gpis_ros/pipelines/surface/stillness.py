"""Whether a sensor that TF shows standing still really does."""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

import numpy as np

from vfc_gpis_ros.arrays import Points, Pose
from vfc_gpis_ros.geometry import ego_motion
from vfc_gpis_ros.geometry.ego_motion import FLICKER
from vfc_gpis_ros.geometry.icp import NEIGHBOURS, Target
from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import SECOND, Stamp
from vfc_gpis_ros.pipelines.surface.scans import Scan

Key = TypeVar("Key")

_SAMPLES, _TARGET_SAMPLES, _SAMPLES_SEEN_AGAIN = 400, 6000, 2000
_REACH = 2.0  # cells, between a point and the same point seen again
_MIN_SEEN_AGAIN = 0.98
_STILL = 1e-6  # metres and radians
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
        if changed < FLICKER:
            self.moved = False
        elif self.moved:
            if is_due:
                self.moved, self._judged_at = not ego_motion.is_back(self._target, points), stamp
        elif is_due or changed > self._changed + FLICKER:
            self.moved = ego_motion.has_moved(self._target, points)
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
                    errors[key] = ego_motion.misfit(
                        target, points, inverse(path(then)) @ path(stamp)
                    )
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
    return bool(same.sum() >= max((1 - FLICKER) * both.sum(), either.sum() / 2))


def _target_of(scan: Scan, cell: float) -> Target | None:
    points = scan.returns(_TARGET_SAMPLES)
    return Target(points, cell) if len(points) >= _SAMPLES / 4 else None


def _differ(first: Scan, latest: Scan, resolution: float) -> bool:
    tree = kd_tree(latest.points(latest.mask.size))
    points = first.points(_SAMPLES_SEEN_AGAIN)
    gaps = tree.query(points, distance_upper_bound=_REACH * resolution)[0]
    return bool(np.isfinite(gaps).mean() < _MIN_SEEN_AGAIN)
