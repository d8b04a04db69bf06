"""Automatic gain control: pictures of any depth and brightness, as 8 bits with usable contrast."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array

_SAMPLES, _BINS = 2**14, 128  # each bin holds the same share of the pixels
_MAX_WIDTH = 8  # of a bin, in median widths. A wider one is mostly a gap between levels in use
_MAX_GAIN = 16  # grey levels for one count; more would only enlarge the quantisation
_SPAN = 192  # grey levels for the picture itself. The rest is room for later frames to drift
_MIN_CONTRAST = 1 / 3  # of what a new curve would give, for a part of the picture to be served
_MIN_SERVED = 0.8  # of the picture, for a curve to be held
_GLIDE = 3  # grey levels in a frame. Lucas-Kanade loses its corners across a larger change


class _Curve(NamedTuple):
    levels: Array
    greys: Array

    def __call__(self, values: Array) -> Array:
        return np.asarray(np.interp(values, self.levels, self.greys))

    def served(self, edges: Array, steps: Array) -> float:
        """The share of `steps` between `edges` by which this curve rises enough too."""
        return float(steps @ (np.diff(self(edges)) >= _MIN_CONTRAST * steps) / steps.sum())

    def toward(self, goal: "_Curve", edges: Array) -> "_Curve":
        gap = np.abs(goal(edges) - self(edges)).max()
        if gap <= _GLIDE:
            return goal
        levels = np.unique(np.r_[self.levels[[0, -1]], goal.levels[[0, -1]], edges])
        return _Curve(levels, self(levels) + _GLIDE / gap * (goal(levels) - self(levels)))


_AS_IT_IS = _Curve(np.array([0.0, 255.0]), np.array([0.0, 255.0]))


class Exposure:
    """One camera's tone curve. It is held for as long as it serves, so shades do not flicker.

    The curve is linear over the levels that most pixels use, and closes the gaps between them, so
    a hot spot, dead pixels or a border cost no contrast. A well-exposed 8-bit picture is left as
    it is. A curve that wears out glides to the next, and only a sudden change makes it jump.
    """

    def __init__(self) -> None:
        self._curve: _Curve | None = None
        self._is_gliding = False
        self._table = np.zeros(0, np.uint8)  # the curve at each count

    def __call__(self, pixels: Array) -> Array:
        """uint8, in the same shape."""
        curve = self._choose(pixels)
        if curve is not self._curve:
            self._curve, self._table = curve, self._table[:0]
        if curve is _AS_IT_IS and pixels.dtype == np.uint8:
            return pixels
        if pixels.dtype not in (np.uint8, np.uint16):
            return _rounded(curve(pixels))
        if len(self._table) < (size := 256**pixels.itemsize):
            self._table = _rounded(curve(np.arange(size)))
        return np.asarray(self._table.take(pixels))

    def _choose(self, pixels: Array) -> _Curve:
        stride = max(round((pixels.size / _SAMPLES) ** 0.5), 1)
        samples = pixels[::stride, ::stride].astype(np.float32).ravel()
        samples = np.sort(samples[np.isfinite(samples)]).astype(float)
        ranks = (np.arange(_BINS) * 2 + 1) * len(samples) // (2 * _BINS)
        edges = np.unique(samples[ranks]) if len(samples) else samples
        if len(edges) < 2:
            return self._curve or _AS_IT_IS
        widths, is_counts = np.diff(edges), pixels.dtype.kind != "f"
        # A plain backdrop's bins are one count wide, and must not make gaps of all the others.
        widths = np.minimum(widths, _MAX_WIDTH * max(float(np.median(widths)), 2 * is_counts))
        gain = min(_SPAN / widths.sum(), _MAX_GAIN if is_counts else np.inf)
        held, steps = self._curve, gain * widths
        if held and not self._is_gliding and held.served(edges, steps) >= _MIN_SERVED:
            return held
        is_plain = pixels.dtype == np.uint8 and _AS_IT_IS.served(edges, steps) >= _MIN_SERVED
        goal = _AS_IT_IS if is_plain else _through(edges, steps, gain)
        # Where half the picture would be nearly flat, there is nothing to be gentle with.
        is_gradual = held and held.served(edges, steps / 4) > 0.5
        curve = held.toward(goal, edges) if held and is_gradual else goal
        self._is_gliding = curve is not goal
        return curve


def _through(edges: Array, steps: Array, gain: float) -> _Curve:
    """The curve that rises by `steps` between `edges`, about mid-grey, and by `gain` beyond."""
    margin = (255 - steps.sum()) / 2
    levels = np.r_[edges[0] - margin / gain, edges, edges[-1] + margin / gain]
    return _Curve(levels, np.cumsum(np.r_[0, margin, steps, margin]))


def _rounded(greys: Array) -> Array:
    return np.asarray(np.rint(np.nan_to_num(greys)).astype(np.uint8))
