"""One track's poses: as TF gives them, without jumps, and as they are revised later."""

from collections import deque

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.messages.wire import SECOND, Stamp
from vfc_gpis_ros.tracking.estimate import Estimate
from vfc_gpis_ros.tracking.pose_graph import Node
from vfc_gpis_ros.tracking.twists import motion_of, shift_between, twist_of

RECENT_POSES = 9000  # five minutes at 30 Hz
# In tolerances of the depth: how much of a correction TF takes in each frame, and how much in all
# is worth telling of.
SLEW, NOTICEABLE = 0.2, 0.1
_PERIOD = SECOND  # at least, between revisions that are told of


class Trajectory:
    def __init__(self, keep_all: bool) -> None:
        self._frames = deque[tuple[Stamp, Node]](maxlen=None if keep_all else RECENT_POSES)
        self._last: Estimate | None = None
        self._lag: Pose = np.eye(4)  # what TF has yet to take of the corrections
        self._untold, self._told_at, self._slewing = 0.0, 0, False

    def add(self, stamp: Stamp, estimate: Estimate) -> tuple[Pose, Array]:
        """The pose for TF and its covariance, which includes what the pose lags behind the best."""
        points, last = estimate.tracked_points, self._last
        tolerance = estimate.view.noise.tolerance(np.median(estimate.points[:, 2]))
        if last:
            self._lag = inverse(last.revised) @ last.pose @ self._lag
            self._untold += shift_between(last.revised, last.pose, points) / tolerance
        behind, centre = shift_between(self._lag, np.eye(4), points), points.mean(axis=0)
        left = max(1 - SLEW * tolerance / behind, 0.0) if behind else 0.0
        self._lag, self._slewing = motion_of(left * twist_of(self._lag, centre), centre), left > 0
        self._frames.append((stamp, estimate.node))
        self._last, error = estimate, twist_of(self._lag)
        return estimate.pose @ self._lag, estimate.covariance + np.outer(error, error)

    @property
    def is_empty(self) -> bool:
        return not self._frames

    def is_news(self) -> bool:
        """Whether past poses have changed since `revised` was last called, and TF has caught up."""
        waited = abs(self._frames[-1][0] - self._told_at) >= _PERIOD
        return self._untold > NOTICEABLE and waited and not self._slewing

    def revised(self, most: int | None) -> tuple[Array, Array]:
        """The (N,) stamps and (N, 4, 4) `tracked_from_camera` of the latest frames."""
        stamps, nodes = zip(*list(self._frames)[-(most or 0) :], strict=True)
        self._untold, self._told_at = 0.0, stamps[-1]
        return np.array(stamps), np.linalg.inv([node.pose for node in nodes])
