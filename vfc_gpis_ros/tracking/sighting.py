"""What the tracker makes of one view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.tracking.view import View, Window, transform

SAMPLE_SIZE = 500


@dataclass(frozen=True, eq=False)
class Sighting:
    view: View
    pose: Pose  # camera_from_tracked
    covariance: Array  # (6, 6), of a small motion (x, y, z, rx, ry, rz) in the tracked frame
    mask: Array  # (H, W) bool: the tracked thing's pixels in the depth image
    window: Window  # holds the mask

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
        points = transform(np.linalg.inv(self.pose), self.points[::10])
        levers = np.cross(points[:, None], np.eye(3))
        jacobians = np.dstack([np.broadcast_to(np.eye(3), levers.shape), levers])
        return float(np.sqrt(np.mean(np.sum(jacobians @ self.covariance * jacobians, axis=2))))
