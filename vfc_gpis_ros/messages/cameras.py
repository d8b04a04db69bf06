"""CameraInfo to a pinhole camera for an image of a given size."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, Pose
from vfc_gpis_ros.messages.lenses import pixel_slopes
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import Message

# Takes the optical frame (z ahead, y down) to a body frame (x ahead, z up), as in REP 103.
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_FISHEYE_MODELS = ("equidistant", "fisheye", "kannala")
_WIDEST_MARGIN = 0.4  # of an image's side, at each edge: enough for 120 degrees
MAX_STRETCH = 0.02  # a resized image keeps its shape, but for rounding


class Camera(NamedTuple):
    """A pinhole camera, and the lens distortion to take out of its images."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    offset: tuple[float, float] = (0.0, 0.0)  # x and y in the optical frame, from P's last column
    margins: tuple[int, int, int, int] = (
        0,
        0,
        0,
        0,
    )  # that `undistort` adds: left, top, right, bottom

    @property
    def raw_matrix(self) -> CameraMatrix:
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])

    @property
    def matrix(self) -> CameraMatrix:
        """That of the undistorted image."""
        matrix = self.raw_matrix
        matrix[:2, 2] += self.margins[:2]
        return matrix

    @property
    def optical_from_camera(self) -> Pose:
        """A stereo pair's second camera shares the first one's frame, and stands beside it."""
        pose = np.eye(4)
        pose[:2, 3] = self.offset
        return pose

    def undistort(self, image: Array, smooth: bool = False) -> Array:
        """The image as `matrix` alone would see it. Depth and masks must not be `smooth`ed."""
        if not self.distortion:
            return image
        if image.dtype == bool:
            return self.undistort(image.view(np.uint8)).view(bool)
        method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
        return cv2.remap(image, *_source_pixels(self, image.shape[:2]), method)

    def distort(self, image: Array) -> Array:
        """The inverse of `undistort`, for a mask of bytes."""
        if not self.distortion:
            return image
        places = self.pinhole_pixels(self.raw_shape(image.shape))
        return cv2.remap(image, np.nan_to_num(places, nan=-9), None, cv2.INTER_NEAREST)

    def undistort_pixels(self, pixels: Array) -> Array:
        """(N, 2) places in a distorted image, as places in the undistorted one."""
        if not self.distortion or not len(pixels):
            return pixels
        return (
            pixel_slopes(pixels, self.raw_matrix, np.array(self.distortion), self.fisheye)
            * self.focal
            + self.matrix[:2, 2]
        )

    def rays(self, shape: tuple[int, int]) -> Array:
        """(H, W, 3) float32: the point at a depth of one for each pixel of a distorted image."""
        return _rays(self._replace(margins=(0, 0, 0, 0)), shape)

    def raw_shape(self, undistorted: tuple[int, ...]) -> tuple[int, int]:
        left, top, right, bottom = self.margins
        return undistorted[0] - top - bottom, undistorted[1] - left - right

    def undistorted_shape(self, raw: tuple[int, ...]) -> tuple[int, int]:
        left, top, right, bottom = self.margins
        return raw[0] + top + bottom, raw[1] + left + right

    def pinhole_pixels(self, shape: tuple[int, int]) -> Array:
        """(H, W, 2) float32: where each pixel of a distorted image lies in the undistorted one."""
        return (self.rays(shape)[..., :2] * self.focal + self.matrix[:2, 2]).astype(np.float32)


def read_camera(info: Message, shape: tuple[int, ...], rectified: bool) -> Camera:
    """The camera of an image of `shape`: P if it is `rectified`, and otherwise K and D.

    Where the driver has filled in only one of K and P, that one serves.
    """
    raw, projection = _array(info, "k").reshape(3, 3), _array(info, "p").reshape(3, 4)[:, :3]
    candidates = (projection, raw) if rectified else (raw, projection)
    matrix = next((each for each in candidates if _is_calibrated(each)), None)
    if matrix is None:
        raise Unusable(
            "not calibrated",
            f"The CameraInfo has no focal length: it is {raw[0, 0]:g} in K and "
            f"{projection[0, 0]:g} in P. Calibrate the camera, or give its driver the calibration.",
        )
    corner, scale = _window(info, shape)
    focal = matrix.diagonal()[:2] * scale
    centre = (matrix[:2, 2] - corner + 0.5) * scale - 0.5
    camera = Camera((float(focal[0]), float(focal[1])), (float(centre[0]), float(centre[1])))
    camera, distortion = camera._replace(offset=_offset(info)), _array(info, "d")
    if rectified or not distortion.any():
        return camera
    fisheye = any(name in info.distortion_model.lower() for name in _FISHEYE_MODELS)
    length = 4 if fisheye else 14
    if not np.isfinite(distortion).all() or distortion[length:].any():
        raise Unusable(
            "not calibrated",
            f'The CameraInfo\'s D, {distortion[:14].tolist()}, is not a "{info.distortion_model}" '
            "distortion. Fix the calibration, or set rectified:=always to ignore it.",
        )
    padded = np.concatenate([distortion, np.zeros(length)])[:length]
    camera = camera._replace(distortion=tuple(padded.tolist()), fisheye=fisheye)
    return _widened(camera, (shape[0], shape[1]))


def _array(info: Message, name: str) -> Array:
    """ROS 1 spells these fields in capitals."""
    return np.asarray(getattr(info, name if hasattr(info, name) else name.upper()), np.float64)


def _is_calibrated(matrix: Array) -> bool:
    return bool((np.abs(matrix) < 1e7).all() and (matrix.diagonal()[:2] > 1).all())


def _window(info: Message, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Where the image starts on the calibrated sensor, and its pixels for each of the sensor's."""
    size, roi = np.array([shape[1], shape[0]], float), info.roi
    full = np.array([info.width, info.height], float) if info.width and info.height else size
    binning = np.maximum([info.binning_x, info.binning_y], 1)
    windows = [(np.zeros(2), full)]
    if roi.width and roi.height and (size != full).any():
        windows.insert(
            0, (np.array([roi.x_offset, roi.y_offset]), np.array([roi.width, roi.height]))
        )
    for corner, extent in windows:
        if (extent // binning == size).all():
            return corner, 1 / binning
        scale = size / extent
        if abs(scale[0] / scale[1] - 1) <= MAX_STRETCH:
            return corner, scale
    raise Unusable(
        "wrong CameraInfo",
        f"The image is {shape[1]} x {shape[0]} but its CameraInfo is for {info.width} x "
        f"{info.height}, and does not say whether it was cropped or stretched. Use this image's "
        "own CameraInfo (the *info_topics settings), or fill in its roi and binning.",
    )


def _offset(info: Message) -> tuple[float, float]:
    """P = K [I | -c] for a camera at c."""
    projection = _array(info, "p").reshape(3, 4)
    if not (_is_calibrated(projection[:, :3]) and (np.abs(projection[:2, 3]) < 1e7).all()):
        return 0.0, 0.0
    x, y = -projection[:2, 3] / projection.diagonal()[:2]
    return float(x), float(y)


@lru_cache(maxsize=8)
def _source_pixels(camera: Camera, shape: tuple[int, int]) -> tuple[Array, Array]:
    lens, size = cv2.fisheye if camera.fisheye else cv2, camera.undistorted_shape(shape)
    matrix, terms = camera.matrix, np.array(camera.distortion)
    x, y = lens.initUndistortRectifyMap(
        camera.raw_matrix, terms, np.eye(3), matrix, size[::-1], cv2.CV_32FC1
    )
    # Past the widest ray that it was fitted to, a polynomial may fold back into the image.
    widest = np.nan_to_num(np.linalg.norm(camera.rays(shape)[..., :2], axis=2)).max()
    down, across = ((np.arange(size[1 - n]) - matrix[n, 2]) / matrix[n, n] for n in (1, 0))
    x[np.hypot(across, down[:, None]) > widest + 1 / matrix[0, 0]] = -9
    return x, y


@lru_cache(maxsize=8)
def _rays(camera: Camera, shape: tuple[int, int]) -> Array:
    pixels = np.indices(shape)[::-1].reshape(2, -1).T
    slopes = pixel_slopes(pixels, camera.raw_matrix, np.array(camera.distortion), camera.fisheye)
    return np.dstack([slopes.reshape(*shape, 2), np.ones(shape)]).astype(np.float32)


@lru_cache(maxsize=8)
def _widened(camera: Camera, shape: tuple[int, int]) -> Camera:
    """With the margins that hold every pixel, once undistorted."""
    pixels, size = camera.pinhole_pixels(shape).reshape(-1, 2), np.array(shape[::-1])
    pixels = pixels[np.isfinite(pixels).all(axis=1)]
    beyond = np.r_[-pixels.min(axis=0, initial=0), (pixels - size + 1).max(axis=0, initial=0)]
    left, top, right, bottom = map(
        round, np.minimum(beyond, _WIDEST_MARGIN * np.tile(size, 2)).tolist()
    )
    return camera._replace(margins=(left, top, right, bottom))
