"""SIFT keypoints, for images that differ much in viewpoint, scale or rotation."""

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.tracking.features import Features, root_normalised

MAX_KEYPOINTS = 5000
MAX_PIXELS = 2_500_000  # a larger image is shrunk first: SIFT's pyramid takes 250 bytes a pixel
CONTRAST = 0.02  # half OpenCV's default, since VFC discards the weak keypoints' wrong matches
UPSCALE_SHIFT = 0.25  # OpenCV doubles the image about its corner, and reports keypoints this far on


def sift_features(grey: Array) -> Features:
    """The keypoints of an (H, W) uint8 image, in its pixels."""
    full_size = size = np.array(grey.shape[::-1])
    if grey.size > MAX_PIXELS:
        size = np.ceil(full_size * np.sqrt(MAX_PIXELS / grey.size)).astype(int)
        grey = cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)
    sift = cv2.SIFT_create(MAX_KEYPOINTS, contrastThreshold=CONTRAST)  # type: ignore[attr-defined]
    keypoints, descriptors = sift.detectAndCompute(grey, None)
    if not keypoints:
        return Features(np.zeros((0, 2)), np.zeros((0, 128), np.float32))
    points = np.array([keypoint.pt for keypoint in keypoints]) - UPSCALE_SHIFT
    return Features((points + 0.5) * full_size / size - 0.5, root_normalised(descriptors))
