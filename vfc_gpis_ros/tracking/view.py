"""A depth image and the picture taken with it, which may come from a second camera."""

from functools import cached_property

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.depth_registration import lift_pixels, register
from vfc_gpis_ros.geometry.noise import DepthNoise
from vfc_gpis_ros.geometry.pinhole import pixels_of, points_at
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.tracking.windows import Window, sample_pixels, values_at, window_round


class View:
    """One moment of an RGB-D camera. Points are in the depth camera's optical frame.

    `grey` is (H, W) uint8 and free of distortion, or None for a camera without pictures.
    Where it is not registered to the depth, give its own matrix and `colour_from_depth`. `noise`
    is by default that of a consumer camera. `time` is the depth's, in seconds; without it, views
    are taken to come at 30 Hz. The picture's stamp is `picture_lag` seconds later.
    """

    def __init__(
        self,
        depth: DepthImage,
        camera: CameraMatrix,
        grey: Array | None = None,
        colour_camera: CameraMatrix | None = None,
        colour_from_depth: Pose | None = None,
        noise: DepthNoise | None = None,
        time: float | None = None,
        picture_lag: float = 0.0,
    ) -> None:
        self.depth = np.require(depth, np.float32, ["C", "W"])
        if self.depth.ndim != 2 or (grey is not None and grey.ndim != 2):
            raise InputError("The depth and the grey picture must each have the shape (H, W).")
        if not self.depth.max(initial=0) < np.inf:
            self.depth = np.nan_to_num(self.depth, posinf=0, neginf=0)
        self.camera = _matrix(camera, 3)
        self.noise = DepthNoise(*map(float, noise or ()))
        self.time, self.picture_lag = time, float(picture_lag)
        self.has_picture = grey is not None
        picture = np.zeros(self.depth.shape, np.uint8) if grey is None else grey
        self.grey = np.require(picture, np.uint8, ["C", "W"])
        self.colour_camera = self.camera if colour_camera is None else _matrix(colour_camera, 3)
        self.colour_from_depth = _matrix(
            np.eye(4) if colour_from_depth is None else colour_from_depth, 4
        )
        self.is_registered = (
            self.grey.shape == self.depth.shape
            and np.array_equal(self.camera, self.colour_camera)
            and np.array_equal(self.colour_from_depth, np.eye(4))
        )

    @cached_property
    def colour_depth(self) -> DepthImage:
        """The depth at each pixel of the picture, as the colour camera would measure it."""
        if self.is_registered:
            return self.depth
        seen = np.zeros(self.grey.shape, np.float32)
        register(self.depth, self.camera, self.colour_from_depth, self.colour_camera, seen)
        return seen

    @cached_property
    def smooth_grey(self) -> Array:
        """The picture as float32, blurred just enough for its gradients to be of use."""
        return cv2.GaussianBlur(self.grey.astype(np.float32), (5, 5), 1.0)

    @cached_property
    def coarse_grey(self) -> Array:
        """Blurred further, for texture that motion or an error of depth has smeared."""
        return cv2.GaussianBlur(self.smooth_grey, (11, 11), 2.5)

    @property
    def whole(self) -> Window:
        return slice(0, self.depth.shape[0]), slice(0, self.depth.shape[1])

    def without(self, mask: Array) -> "View":
        """The same view, with no depth at the marked pixels."""
        lenses = self.camera, self.grey if self.has_picture else None, self.colour_camera
        return View(self.depth * ~mask, *lenses, self.colour_from_depth, self.noise)

    def window(self, points: Points, margin: float) -> Window:
        """The part of the depth image that holds the points, grown by a share of its size."""
        return window_round(pixels_of(points, self.camera), margin, self.depth.shape)

    def picture_window(self, points: Points, margin: float) -> Window:
        return window_round(self.project(points), margin, self.grey.shape)

    def crop(self, window: Window) -> tuple[DepthImage, CameraMatrix]:
        camera = self.camera.copy()
        camera[:2, 2] -= window[1].start, window[0].start
        return np.ascontiguousarray(self.depth[window]), camera

    def lift(self, pixels: Array) -> Points:
        """The points at (N, 2) pixels of the picture; NaN on depth edges and without depth."""
        pixels = np.ascontiguousarray(pixels, float)
        depth_from_colour = np.linalg.inv(self.colour_from_depth)
        return lift_pixels(
            self.colour_depth, self.colour_camera, self.noise, depth_from_colour, pixels
        )

    def project(self, points: Points) -> Array:
        """The (N, 2) pixels of the picture that show the points; NaN behind the camera."""
        return pixels_of(transform(self.colour_from_depth, points), self.colour_camera)

    def covers(self, mask: Array, points: Points) -> Array:
        """(N,) bool: whether a mask of the depth image marks each point."""
        return values_at(mask, pixels_of(points, self.camera))

    def points(self, rows: Array, columns: Array) -> Points:
        """The points that the depth camera measured at the given pixels."""
        return points_at(self.depth, self.camera, rows, columns)

    def sample(self, marked: Array, window: Window, limit: int) -> Points:
        """At most `limit` points, spread over the pixels marked in a window."""
        return self.points(*sample_pixels(marked & (self.depth[window] > 0), window, limit))

    def to_depth_pixels(self, marked: Array) -> Array:
        """The depth pixels that a boolean mask of the picture covers."""
        if self.is_registered:
            return marked
        rows, columns = np.nonzero(self.depth > 0)
        covered = np.zeros(self.depth.shape, bool)
        covered[rows, columns] = values_at(marked, self.project(self.points(rows, columns)))
        return covered


def _matrix(values: Array, size: int) -> Array:
    matrix = np.array(values, float, order="C")
    if matrix.shape != (size, size) or not np.isfinite(matrix).all() or not np.linalg.det(matrix):
        raise InputError(f"Expected a finite, invertible {size} x {size} matrix, not {values}.")
    return matrix
