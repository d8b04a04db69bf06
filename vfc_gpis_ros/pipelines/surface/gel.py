"""From the depth image inside a gel sensor to contacts, in its camera's frame."""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points
from vfc_gpis_ros.geometry.pinhole import points_at

_SAMPLES_PER_CELL = 2  # along each side


class Gel:
    """The first image is the gel at rest. A pixel that it lacks touches whenever it returns."""

    def __init__(self) -> None:
        self._rest: DepthImage = np.empty((0, 0), np.float32)

    def contacts(
        self, depth: DepthImage, camera: CameraMatrix, indentation: float, resolution: float
    ) -> tuple[Points, Array]:
        """Points and normals, which face the camera, where the gel is pressed in."""
        if self._rest.shape != depth.shape:
            self._rest = np.where(depth > 0, depth, np.inf)
        # A gel only ever yields, so one that has sprung back was not at rest before.
        np.copyto(self._rest, depth, where=depth > self._rest + indentation)
        pressed = (depth > 0) & (depth < self._rest - indentation)
        # Eroding drops lone noisy pixels, and leaves each of the others its four neighbours.
        inner = cv2.erode(pressed.view(np.uint8), np.ones((5, 5), np.uint8), borderValue=(0,))
        if not inner.any():
            return np.empty((0, 3)), np.empty((0, 3))
        pixels_per_cell = resolution * camera[0, 0] / np.median(depth[pressed])
        stride = max(int(min(pixels_per_cell / _SAMPLES_PER_CELL, np.sqrt(inner.sum()) / 4)), 1)
        rows, columns = (stride * index for index in np.nonzero(inner[::stride, ::stride]))
        smooth = cv2.blur(depth, (3, 3))

        def lifted(down: int, right: int) -> Points:
            return points_at(smooth, camera, rows + down, columns + right)

        return lifted(0, 0), np.cross(lifted(1, 0) - lifted(-1, 0), lifted(0, 1) - lifted(0, -1))
