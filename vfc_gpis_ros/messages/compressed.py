"""The pixels of a CompressedImage: JPEG, PNG, and image_transport's compressedDepth."""

import struct

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import Message

MAX_PIXELS = 2**25
MAX_SIDE = 2**14
_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8"
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_DEPTH_HEADER = struct.Struct("<iff")  # a format number, and the a and b of depth = a / (value - b)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise Unusable(
            "too large",
            f"{width} x {height} is past the limit of {MAX_PIXELS} pixels, {MAX_SIDE} a side.",
        )


def decompress(image: Message) -> Array:
    """(H, W) or (H, W, C) pixels, with colour blue first."""
    data, stated = bytes(image.data), image.format.lower()
    if "compresseddepth" not in stated or data.startswith(_PNG):
        return _decode(data, image.format)
    values = _decode(data[_DEPTH_HEADER.size :], image.format)
    if not stated.startswith("32f"):
        return values
    _, a, b = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, a / (values.astype(np.float32) - b), 0).astype(np.float32)


def _decode(data: bytes, stated: str) -> Array:
    pixels = None
    if size := _stated_size(data):
        check_size(*size)  # before a few bytes unpack into gigabytes
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise Unusable(
            "undecodable",
            f'The compressed image ("{stated}") is not a whole PNG or JPEG. Set the publisher\'s '
            "format to png or jpeg, or use the raw topic.",
        )
    return pixels


def _stated_size(data: bytes) -> tuple[int, int] | None:
    """The width and height in a PNG's or JPEG's header."""
    if data.startswith(_PNG) and len(data) >= 24:
        return struct.unpack_from(">II", data, 16)
    place = len(_JPEG)
    while data.startswith(_JPEG) and place + 9 <= len(data) and data[place] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">BHBHH", data, place + 1)
        if marker in _JPEG_FRAME_MARKERS:
            return width, height
        place += 1 if marker == 0xFF else 2 + length
    return None
