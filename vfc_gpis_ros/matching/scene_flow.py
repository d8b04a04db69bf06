"""Dense motion in 3D, from a picture's flow and the depth at both of its ends."""

from collections.abc import Callable

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.noise import DepthNoise

Lift = Callable[[Array], Points]  # takes (N, 2) pixels to their points, or NaN

SAMPLES = 160 * 120
STRETCH = 2.0  # a surface whose samples part by more than this many times their gap has torn


class Samples:
    """A grid of pixels over a picture, and the points that they show."""

    def __init__(self, shape: tuple[int, ...], lift: Lift) -> None:
        step = max(round(np.sqrt(shape[0] * shape[1] / SAMPLES)), 1)
        rows, columns = (np.arange(min(step // 2, side - 1), side, step) for side in shape)
        self._pixels = np.dstack(np.meshgrid(columns, rows)).astype(float)
        self._points = lift(self._pixels.reshape(-1, 2)).reshape(len(rows), -1, 3)
        self._at = np.s_[rows[0] :: step, columns[0] :: step]

    def depth(self) -> Array:
        """Float32. A sample with no point, as on an edge or in a shadow, takes the nearest's."""
        depth = self._points[..., 2].astype(np.float32)
        known = depth > 0
        if not known.any():
            return depth
        _, nearest = cv2.distanceTransformWithLabels(
            (~known).view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        return depth[known][nearest.astype(int) - 1]

    def moved(self, flow: Array, lift: Lift, noise: DepthNoise) -> tuple[Points, Points]:
        """The samples that have a flow and both depths, and where they go. `lift` is the later one.

        A flow that is a pixel off at an object's edge lands on what is behind it, and tears the
        surface. So the samples beside a tear are left out.
        """
        source, places = self._points, self._pixels + flow[self._at]
        target = lift(places.reshape(-1, 2)).reshape(source.shape)
        kept = np.flatnonzero(
            np.isfinite(source[..., 0] + target[..., 0]) & ~_torn(source, target, noise)
        )
        return source.reshape(-1, 3).take(kept, 0), target.reshape(-1, 3).take(kept, 0)


def _torn(source: Array, target: Array, noise: DepthNoise) -> Array:
    """Samples two apart are compared too, since one that lands on the edge itself has no depth."""
    ends = np.array([source.T, target.T], np.float32, order="C")  # (2, 3, w, h)
    slack, torn = noise.tolerance(ends[0, 2]), np.zeros(ends.shape[2:], bool)
    for gap in 1, 2:
        for a, b in (
            (np.s_[..., gap:], np.s_[..., :-gap]),
            (np.s_[..., gap:, :], np.s_[..., :-gap, :]),
        ):
            before, after = np.sqrt(np.square(ends[a] - ends[b]).sum(axis=1))
            tear = after > STRETCH * before + slack[a]
            torn[a] |= tear
            torn[b] |= tear
    return torn.T
