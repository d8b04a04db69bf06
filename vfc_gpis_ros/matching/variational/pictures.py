"""Two pictures, with the rotation, zoom and exposure that their inliers show taken out.

What is left to find is the `rest`: an (h, w, 2) float32 grid over the first picture, of any size,
that is added to the inliers' affine motion. Lengths are in pixels of a 640 x 480 picture, whatever
the real size, and so are the constants of this package.
"""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.matching.variational.geodesic import Geodesics, steps_of
from vfc_gpis_ros.matching.variational.grids import Size, reduced, resampled
from vfc_gpis_ros.vfc.polynomial import fit_affine

NOMINAL_PIXELS = 640 * 480
MAX_SIDE = 16_000  # OpenCV cannot warp a picture of twice this
MAX_ZOOM = 8.0
MIN_CELLS = 3  # along a side, for a second difference
PATCHES, PATCH = 200, 5  # the inliers that give the exposure, and the pixels across each
FLAT = 5.0  # grey levels: a smaller spread among the inliers says nothing of the contrast
DEPTH_NOISE, STEEPEST = 0.015, 0.005  # of the depth: one surface's step, and more for each pixel
DEPTH_EDGE = 2000.0  # grey levels for a unit of log depth beyond that: 3% more is a strong edge


class Pictures:
    """`source` and `target` are (N, 2) pixels. `depth` covers the first picture, at any size."""

    def __init__(
        self, first: Array, second: Array, source: Array, target: Array, depth: Array | None
    ) -> None:
        self.first, self.second, self._depth = first, second, depth
        self.unit = max(np.sqrt(first.size / NOMINAL_PIXELS), max(first.shape) / MAX_SIDE, 1.0)
        centre, radius = source.mean(axis=0), np.sqrt(source.var(axis=0).sum()) or 1.0
        affine = fit_affine((source - centre) / radius, target - source)
        self._slopes, self._offset = affine[1:] / radius, affine[0] - centre @ affine[1:] / radius
        # In half octaves, so that the frames of a video are sampled alike.
        zoom = np.sqrt(abs(np.linalg.det(np.eye(2) + self._slopes)))
        self.second_unit = self.unit * 2 ** (
            round(2 * np.log2(zoom.clip(1 / MAX_ZOOM, MAX_ZOOM))) / 2
        )
        some = subsample(len(source), PATCHES)
        before, after = _brightness(first, source[some]), _brightness(second, target[some])
        self.gain = float((before.std() + FLAT) / (after.std() + FLAT))
        self.bias = float(before.mean() - self.gain * after.mean())

    def size(self, spacing: float) -> Size:
        """Of a grid with that spacing."""
        height, width = (max(round(n / self.unit / spacing), MIN_CELLS) for n in self.first.shape)
        return width, height

    def centres(self, size: Size) -> Array:
        """(h, w, 2): the pixels at the middle of a grid's cells."""
        sides = zip(size, self.first.shape[::-1], strict=True)
        return np.dstack(np.meshgrid(*((np.arange(n) + 0.5) * side / n - 0.5 for n, side in sides)))

    def cells_of(self, pixels: Array, size: Size) -> Array:
        """The flat index of each pixel's cell."""
        places = (pixels + 0.5) * size / self.first.shape[::-1]
        x, y = places.clip(0, np.subtract(size, 1)).astype(int).T
        return y * size[0] + x

    def rest(self, pixels: Array, displacement: Array) -> Array:
        rest = (displacement - pixels @ self._slopes - self._offset) / self.second_unit
        return rest.astype(np.float32)

    def ends(self, rest: Array, size: Size, ratio: Array | float) -> Array:
        """(h, w, 2): where a grid's cells go, in the second picture resized by `ratio`."""
        step = np.divide(self.first.shape[::-1], size)[:, None]
        slopes = self._slopes + np.eye(2)
        corner = (step.T - 1) / 2 @ slopes + self._offset
        plane = np.vstack([(corner + 0.5) * ratio - 0.5, step * slopes * ratio])
        return resampled(rest, size, self.second_unit * ratio, plane)

    def flow(self, rest: Array) -> Array:
        """(H, W, 2), in the pictures' own pixels."""
        height, width = self.first.shape
        plane = np.vstack([self._offset, self._slopes])
        return resampled(rest, (width, height), self.second_unit, plane)

    def geodesics(self, spacing: float) -> Geodesics:
        """Over the first picture, whose edges in brightness and in depth may bound a motion."""
        size = self.size(spacing)
        edges = steps_of(reduced(self.first, size).astype(np.float32))
        if self._depth is not None:
            depth = cv2.resize(self._depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
            for edge, step in zip(edges, steps_of(np.log(depth)), strict=True):
                edge += DEPTH_EDGE * np.fmax(step - DEPTH_NOISE - STEEPEST * spacing, 0)
        return Geodesics(edges, spacing)


def _brightness(image: Array, pixels: Array) -> Array:
    reach = np.arange(PATCH) - PATCH // 2
    x, y = (
        (pixels[:, axis, None] + 0.5 + reach).clip(0, side - 1).astype(int)
        for axis, side in enumerate(image.shape[::-1])
    )
    return image[y[:, :, None], x[:, None]].mean(axis=(1, 2))
