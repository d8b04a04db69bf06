"""A depth camera that errs as an active stereo camera does, with no pictures to match."""

from dataclasses import dataclass, field
from math import pi, sqrt

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, DepthImage
from vfc_gpis_ros.sim.camera import Camera

# In pixels, at any image size, as a block matcher's errors are.
_DISPARITY_SIGMA = 0.08
_WINDOW_SIGMA = 1.9  # of the Gaussian that stands for a matching window of 7 by 7
_SMOOTHED_STEP = (
    1.0  # a matcher blends disparities that differ by about this, and keeps larger steps
)
_WIDENINGS = (0.5, 1.6)  # sigmas of the noise above which a near thing grows by one pixel more

_EDGE_GAIN = 7.0  # the noise grows by this times the share of the window that lies at a step
_REPEATED_SHARE = 0.4  # of the noise's variance: that which the projector's dots cause


@dataclass
class StereoCamera(Camera):
    """Its noise is shared by neighbouring pixels, and in part repeated while it stands still.

    Edges are noisier, near things grow there, and small steps are rounded. What the second lens,
    `baseline` metres to the right, cannot see is a hole. A `noise` of 0 gives exact depth.
    """

    baseline: float = 0.055
    _dots: Array = field(init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._dots = _correlated(self._rng.standard_normal((self.height, self.width), np.float32))

    def depth_sigma(self, depth: Array) -> Array:
        """The noise along the optical axis, away from edges: 0.44 mm at 0.4 m and 640 pixels."""
        return self.noise * _DISPARITY_SIGMA * depth**2 / self._disparity_at_one_metre

    @property
    def _disparity_at_one_metre(self) -> float:
        return float(self.matrix[0, 0] * self.baseline)

    def _measured(self, depth: DepthImage, white: Array) -> DepthImage:
        true = _inverse(depth, self._disparity_at_one_metre)
        grid: Array = np.indices(depth.shape, np.float32)
        row, column = grid
        # The projector sits between the lenses, so its dots shift by half the disparity.
        dots = cv2.remap(self._dots, column - true / 2, row, cv2.INTER_NEAREST)
        error = sqrt(_REPEATED_SHARE) * dots + sqrt(1 - _REPEATED_SHARE) * _correlated(white)
        disparity = _widened(true, error)
        matched = (disparity > 0) & _seen_from_the_right(column - disparity)
        smooth: Array = cv2.bilateralFilter(disparity, 5, _SMOOTHED_STEP, _WINDOW_SIGMA)
        smooth += self.noise * _DISPARITY_SIGMA * (1 + _EDGE_GAIN * _near_steps(true)) * error
        return _inverse(smooth * matched, self._disparity_at_one_metre)


def _inverse(values: Array, scale: float) -> Array:
    """Depth to disparity, or back. No return is 0 in both."""
    return np.divide(scale, values, out=np.zeros_like(values), where=values > 0)


def _correlated(white: Array) -> Array:
    """Noise that a matching window shares, still of unit variance."""
    return cv2.GaussianBlur(white, (0, 0), _WINDOW_SIGMA) * (2 * sqrt(pi) * _WINDOW_SIGMA)


def _near_steps(disparity: Array) -> Array:
    step = cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return cv2.GaussianBlur((step > _SMOOTHED_STEP).astype(np.float32), (0, 0), _WINDOW_SIGMA)


def _widened(disparity: Array, error: Array) -> Array:
    """Where the noise leans toward the camera, a window that spans a step takes its near side."""
    for threshold in _WIDENINGS:
        nearest = cv2.dilate(disparity, np.ones((3, 3), np.uint8))
        spans_a_step = nearest - disparity > _SMOOTHED_STEP
        disparity = np.where(spans_a_step & (error > threshold), nearest, disparity)
    return disparity


def _seen_from_the_right(right_column: Array) -> Array:
    """A pixel is hidden if one further right lands left of it in the right lens's picture."""
    leftmost = np.minimum.accumulate(right_column[:, ::-1], axis=1)[:, ::-1]
    return (right_column >= 0) & (right_column <= leftmost + 0.5)
