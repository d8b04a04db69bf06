"""CameraInfo to a pinhole camera for an image of a given size."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import Message

# Takes the optical frame (z ahead, y down) to a body frame (x ahead, z up), as in REP 103.
BODY_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_FISHEYE_MODELS = ("equidistant", "fisheye", "kannala")
MAX_STRETCH = 0.02  # a resized image keeps its shape, but for rounding


class Camera(NamedTuple):
    """A pinhole camera, and the lens distortion to take out of its images."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    @property
    def matrix(self) -> CameraMatrix:
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])

    def undistort(self, image: Array, smooth: bool = False) -> Array:
        """The image as `matrix` alone would see it. Depth and masks must not be `smooth`ed."""
        if not self.distortion:
            return image
        if image.dtype == bool:
            return self.undistort(image.view(np.uint8)).view(bool)
        method = cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST
        return cv2.remap(image, *_source_pixels(self, image.shape[:2]), method)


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
    distortion = _array(info, "d")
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
    return camera._replace(distortion=tuple(padded.tolist()), fisheye=fisheye)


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


@lru_cache(maxsize=8)
def _source_pixels(camera: Camera, shape: tuple[int, int]) -> tuple[Array, Array]:
    lens = cv2.fisheye if camera.fisheye else cv2
    matrix, distortion = camera.matrix, np.array(camera.distortion)
    return lens.initUndistortRectifyMap(
        matrix, distortion, np.eye(3), matrix, (shape[1], shape[0]), cv2.CV_32FC1
    )
