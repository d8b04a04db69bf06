"""Images from files."""

from pathlib import Path

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.messages.exposure import Exposure

MAX_PIXELS = 100_000_000


def read_grey(path: Path) -> Array:
    """(H, W) uint8, upright by its EXIF tag."""
    return Exposure()(_decoded(path, cv2.IMREAD_GRAYSCALE | cv2.IMREAD_ANYDEPTH))


def read_mask(path: Path) -> Array:
    """(H, W) bool: where the picture is neither black nor transparent."""
    pixels = np.atleast_3d(_decoded(path, cv2.IMREAD_UNCHANGED))
    mask = np.asarray(pixels[..., :3].any(axis=2) & pixels[..., 3:].all(axis=2))
    if not mask.any():
        raise InputError(f'"{path}" must be a picture that is black but for the object to track.')
    return mask


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name} is {width}x{height}; the limit is {MAX_PIXELS:,} pixels.")


def _decoded(path: Path, flags: int) -> Array:
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path} cannot be read as an image. Expected PNG, JPEG or the like.")
    check_size(image.shape[1], image.shape[0], str(path))
    return image
