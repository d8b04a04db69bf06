"""From the depth image inside a gel sensor to contacts."""

from collections import deque

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.pinhole import points_at
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.pipelines.surface.presses import STRIDE

_SAMPLES_PER_CELL = 2  # along each side
_ALONG_AXIS = np.cos(np.radians(30))
_SAME_IMPRINT = 0.9  # the share of its pixels that have not changed
_MOST_KEPT = 300  # images


class Gel:
    """The first image is the gel at rest. A pixel that it lacks touches whenever it returns."""

    def __init__(self) -> None:
        self._rest: DepthImage = np.empty((0, 0), np.float32)
        self._imprint, self._place = self._rest, np.zeros(3)
        self._given: deque[Points] = deque(maxlen=_MOST_KEPT)  # in the map, from that imprint

    def mistaken(self, depth: DepthImage, pose: Pose, indentation: float) -> Points:
        """Earlier contacts, if their imprint has stayed while the gel moved along its axis.

        No surface allows that, so the gel has drifted or kept a dent, and is now at rest.
        """
        way, found = pose[:3, 3] - self._place, np.empty((0, 3))
        if not self._keeps_imprint(depth, indentation):
            self._imprint, self._place = depth, pose[:3, 3]
            self._given.clear()
        elif (length := np.linalg.norm(way)) > STRIDE:
            self._place = pose[:3, 3]
            if abs(way @ pose[:3, 2]) > _ALONG_AXIS * length:
                self._rest = np.where(depth > 0, depth, self._rest)
                found = np.vstack([found, *self._given])
        return found

    def _keeps_imprint(self, depth: DepthImage, indentation: float) -> bool:
        if not self._imprint.shape == self._rest.shape == depth.shape:
            return False
        pressed = self._pressed(depth, indentation) | self._pressed(self._imprint, indentation)
        same = np.abs(depth - self._imprint)[pressed] < indentation
        return bool(self._given) and same.sum() > _SAME_IMPRINT * len(same)

    def _pressed(self, depth: DepthImage, indentation: float) -> Array:
        return (depth > 0) & (depth < self._rest - indentation)

    def contacts(
        self,
        depth: DepthImage,
        camera: CameraMatrix,
        pose: Pose,
        indentation: float,
        resolution: float,
    ) -> tuple[Points, Array]:
        """Points and normals in the map, which face the camera, where the gel is pressed in."""
        if self._rest.shape != depth.shape:
            self._rest = np.where(depth > 0, depth, np.inf)
        if not (depth > 0).any() and np.isinf(self._rest).mean() > 0.5:
            self._rest[:] = np.inf  # only contacts have depth, and the first image had one
        # A gel only ever yields, so one that has sprung back was not at rest before.
        np.copyto(self._rest, depth, where=depth > self._rest + indentation)
        pressed = self._pressed(depth, indentation)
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

        self._given.append(transform(pose, lifted(0, 0)))
        normals = np.cross(lifted(1, 0) - lifted(-1, 0), lifted(0, 1) - lifted(0, -1))
        return self._given[-1], normals @ pose[:3, :3].T
