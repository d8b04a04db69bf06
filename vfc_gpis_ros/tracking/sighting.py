"""What the tracker makes of one view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.tracking.view import View, Window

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
        return self.view.points(*spread_pixels(self.mask[self.window], self.window, SAMPLE_SIZE))

    @cached_property
    def area(self) -> float:
        """Square metres, across the rays."""
        footprint = np.mean(self.points[:, 2] ** 2) / (
            self.view.camera[0, 0] * self.view.camera[1, 1]
        )
        return float(np.count_nonzero(self.mask[self.window]) * footprint)


def spread_pixels(marked: Array, window: Window, limit: int) -> tuple[Array, Array]:
    """The rows and columns in the image of at most `limit` of the pixels marked in a window."""
    found = np.flatnonzero(marked)
    # An irrational stride cannot fall into step with the rows, and so pick only a few columns.
    stride = max(len(found) / limit + np.sqrt(0.02), 1)
    rows, columns = np.divmod(
        found[np.arange(0, len(found) - 0.5, stride).astype(int)], marked.shape[1]
    )
    return rows + window[0].start, columns + window[1].start
