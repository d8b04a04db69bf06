"""SIFT keypoints, for images that differ much in viewpoint, scale or rotation."""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.matching.features import Features, root_normalised

MAX_KEYPOINTS = 5000
MAX_PIXELS = 2_500_000  # a larger image is shrunk first: SIFT's pyramid takes 250 bytes a pixel
CONTRAST = 0.004  # a tenth of OpenCV's default, for cloth: VFC discards what noise adds
UPSCALE_SHIFT = 0.25  # OpenCV doubles the image about its corner, and reports keypoints this far on


def sift_features(grey: Array) -> Features:
    """The keypoints of an (H, W) uint8 image, in its pixels."""
    small = _shrunk(grey)
    sift = cv2.SIFT_create(MAX_KEYPOINTS, contrastThreshold=CONTRAST)  # type: ignore[attr-defined]
    keypoints, descriptors = sift.detectAndCompute(small, None)
    if not keypoints:
        return Features(np.zeros((0, 2)), np.zeros((0, 128), np.float32))
    points = np.array([keypoint.pt for keypoint in keypoints]) - UPSCALE_SHIFT
    return Features(_rescaled(points, small, grey), root_normalised(descriptors))


def _shrunk(grey: Array) -> Array:
    """The image, within MAX_PIXELS."""
    factor = np.sqrt(MAX_PIXELS / max(grey.size, 1))
    if factor >= 1:
        return grey
    size = np.ceil(np.multiply(grey.shape[::-1], factor)).astype(int)
    return cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)


def _rescaled(pixels: Array, image: Array, resized: Array) -> Array:
    """(..., 2) pixels of an image, as those of the same image at another size."""
    return (pixels + 0.5) * np.divide(resized.shape, image.shape)[::-1].astype(pixels.dtype) - 0.5
