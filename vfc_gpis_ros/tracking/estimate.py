"""What the tracker makes of one view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.tracking.pose_graph import Node
from vfc_gpis_ros.tracking.twists import sigma_at
from vfc_gpis_ros.tracking.view import View
from vfc_gpis_ros.tracking.windows import Window

SAMPLE_SIZE = 500  # points that stand for the thing


@dataclass(frozen=True, eq=False)
class Estimate:
    view: View
    pose: Pose  # camera_from_tracked
    covariance: Array  # (6, 6), of a small motion (x, y, z, rx, ry, rz) in the tracked frame
    node: Node  # whose pose is this one, and follows each revision of the keyframes
    mask: Array  # (H, W) bool: the tracked thing's pixels in the depth image
    window: Window  # holds the mask

    @property
    def revised(self) -> Pose:
        """The pose as it is known now, after all that later views have shown."""
        return self.node.pose

    @cached_property
    def points(self) -> Points:
        """A sample of the tracked thing's points, in the camera's frame."""
        return self.view.sample(self.mask[self.window], self.window, SAMPLE_SIZE)

    @cached_property
    def area(self) -> float:
        """Square metres, across the rays."""
        footprint = np.mean(self.points[:, 2] ** 2) / (
            self.view.camera[0, 0] * self.view.camera[1, 1]
        )
        return float(np.count_nonzero(self.mask[self.window]) * footprint)

    @property
    def sigma(self) -> float:
        """How far, along any one direction, the pose may misplace the thing's points."""
        return sigma_at(self.tracked_points, self.covariance)

    @cached_property
    def tracked_points(self) -> Points:
        """The same sample as `points`, in the tracked frame."""
        return transform(np.linalg.inv(self.pose), self.points)
