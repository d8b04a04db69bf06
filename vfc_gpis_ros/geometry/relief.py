"""How a sensor warps a flat table: a smooth height field over the table's plane."""

from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.planes import heights
from vfc_gpis_ros.jit.kernels import inline

_CELLS, _SMOOTHING = 48, 1.5  # along the table's longer side; and cells
_ROUNDS, _FEWEST = 3, 50
_FEET = 6  # margins: what is lower stands on the table, and does not hang over it
_PRIOR = 0.1  # points to a cell, at the median height, which holds where no table is seen
_SIGMAS = 3 * 1.4826  # in median absolute deviations


class Relief(NamedTuple):
    """The height above a plane up to which a point is still the table."""

    axes: Array  # (3, 4): from a point to its row and column in `tops`, and its height
    tops: Array  # (rows, columns)

    def seen_from(self, pose: Array) -> "Relief":
        """For points in another frame, whose pose is given."""
        return Relief(self.axes @ pose, self.tops)


NO_RELIEF = Relief(np.zeros((3, 4)), np.full((2, 2), -1.0))


def flat_relief(plane: Array, margin: float) -> Relief:
    return Relief(np.vstack([np.zeros((2, 4)), plane]), np.full((2, 2), margin))


def fit_relief(points: Points, plane: Array, margin: float) -> Relief:
    """The table's local mean height, plus `margin` or three times its noise, if that is more.

    Each round averages what lies within `margin` of the last one's surface, and not beside a thing.
    So the surface follows a gentle warp, but does not climb a foot or into a bowl.
    """
    height = heights(points, plane)
    on = np.abs(height) < margin
    if on.sum() < _FEWEST:
        return flat_relief(plane, margin)
    along = np.linalg.svd(plane[None, :3])[2][1:]
    places = points @ along.T
    low, high = np.quantile(places[on], [0.005, 0.995], axis=0)
    cell = max((high - low).max() / _CELLS, margin)
    shape = tuple(((high - low) / cell).astype(int) + 2)
    rows, columns = np.clip((places - low) / cell + 0.5, 0, np.subtract(shape, 1)).astype(int).T
    cells, things = rows * shape[1] + columns, np.zeros(shape, np.uint8)
    things.flat[cells[(height > 2 * margin) & (height < _FEET * margin)]] = 1
    is_bare = cv2.dilate(things, np.ones((3, 3), np.uint8)).ravel()[cells] == 0

    def smoothed(values: Array) -> Array:
        sums = np.bincount(cells, values, shape[0] * shape[1]).reshape(shape)
        return cv2.GaussianBlur(sums, (0, 0), _SMOOTHING)

    for _ in range(_ROUNDS):
        used, level = on & is_bare, np.median(height[on])
        surface = level + smoothed((height - level) * used) / (smoothed(used) + _PRIOR)
        residuals = height - surface.ravel()[cells]
        on = (residuals > -margin / 2) & (residuals < margin)  # what is lower is beside the table
    # Beneath a table lie its edge and lower things, which are no measure of its noise.
    noise = _SIGMAS * np.median(np.abs(residuals[(residuals > -margin) & (residuals < 2 * margin)]))
    axes = np.vstack([np.column_stack([along, -low]) / cell, plane])
    return Relief(axes, surface + max(margin, noise))


@inline
def is_above(relief: Relief, x: float, y: float, z: float) -> bool:
    axes, tops = relief
    row = axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z + axes[0, 3] + 0.5
    column = axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z + axes[1, 3] + 0.5
    i = int(min(row, tops.shape[0] - 1.0)) if row > 0 else 0
    j = int(min(column, tops.shape[1] - 1.0)) if column > 0 else 0
    return bool(axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z + axes[2, 3] >= tops[i, j])
