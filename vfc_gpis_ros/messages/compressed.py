"""The pixels of a CompressedImage: JPEG, PNG, TIFF, and compressedDepth and zstd."""

import gzip
import struct
import sys
from importlib import import_module
from io import BytesIO
from types import ModuleType, SimpleNamespace

import cv2
import numpy as np
from PIL import Image

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import Message

MAX_PIXELS = 2**25
MAX_SIDE = 2**14
_PNG = b"\x89PNG\r\n\x1a\n"
_RVL_NIBBLES = 9  # enough for a run of MAX_PIXELS
_DEPTH_HEADER = struct.Struct("<iff")  # a format number, and the a and b of depth = a / (value - b)
_PACKED_HEADER = struct.Struct("<II?II")  # height, width, is_bigendian, step, encoding's length
_MAX_PIXEL_BYTES = 16
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def zstd() -> ModuleType:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise Unusable(
            "too large",
            f"{width} x {height} is past the limit of {MAX_PIXELS} pixels, {MAX_SIDE} a side.",
        )


def is_packed(image: Message) -> bool:
    """Whether it holds a raw image's bytes, as on image_transport's /zstd topics."""
    return getattr(image, "format", "").strip().lower() in ("zstd", "zlib")


def unpacked_header(image: Message) -> Message:
    """An Image's fields, with its data still compressed. They are empty if it is cut short."""
    data, size = memoryview(image.data), _PACKED_HEADER.size
    height, width, is_bigendian, step, length = _PACKED_HEADER.unpack(
        bytes(data[:size]).ljust(size, b"\0")
    )
    return SimpleNamespace(
        height=height,
        width=width,
        is_bigendian=is_bigendian,
        step=step,
        encoding=bytes(data[size : size + length][:32]).decode(errors="replace"),
        data=data[size + length :],
    )


def unpack(image: Message) -> Message:
    """The Image that was packed. Up to Kilted, the plugin that is named zstd writes gzip."""
    raw = unpacked_header(image)
    check_size(raw.width, raw.height)
    size = raw.height * min(raw.step, raw.width * _MAX_PIXEL_BYTES + MAX_SIDE)
    codec = zstd() if bytes(raw.data[:4]) == ZSTD_MAGIC else gzip
    try:
        with codec.open(BytesIO(raw.data)) as stream:
            raw.data = stream.read(size + 1)  # on to the checksum, but never into gigabytes
    except Exception as error:  # which, depends on the codec and the damage
        raise Unusable("undecodable", "The zstd image is cut short or damaged.") from error
    return raw


def decompress(image: Message) -> Array:
    """(H, W) or (H, W, C) pixels, with colour blue first."""
    data, stated = bytes(image.data), image.format.lower()
    if "compresseddepth" not in stated or data.startswith(_PNG):
        return _decode(data, image.format)
    body = data[_DEPTH_HEADER.size :]
    values = _decode_rvl(body) if "rvl" in stated else _decode(body, image.format)
    if not stated.startswith("32f"):
        return values
    _, a, b = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, a / (values.astype(np.float32) - b), 0).astype(np.float32)


def _decode(data: bytes, stated: str) -> Array:
    broken = Unusable(
        "undecodable",
        f'The compressed image ("{stated}") is not a whole PNG, JPEG or TIFF. Set the '
        "publisher's format to png or jpeg, or use the raw topic.",
    )
    try:  # Pillow reads the size alone, before a few bytes can unpack into gigabytes
        size = Image.open(BytesIO(data), formats=("PNG", "JPEG", "TIFF")).size
    except Image.DecompressionBombError as error:
        raise Unusable("too large", f"It is past the limit of {MAX_PIXELS} pixels.") from error
    except Exception as error:  # which, depends on the damage
        raise broken from error
    check_size(*size)
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise broken
    return pixels


def _decode_rvl(data: bytes) -> Array:
    """Wilson's RVL: a count of zeros, a count of values, those values as differences, and again."""
    broken = Unusable("undecodable", "The RVL depth image is cut short or damaged.")
    if len(data) < 12:
        raise broken
    width, height = struct.unpack_from("<II", data)
    check_size(width, height)
    numbers = _rvl_numbers(np.frombuffer(data, "<u4", len(data) // 4 - 2, 8))
    runs, counts, place, left = [], [], 0, width * height
    while left > 0 and place + 2 <= len(numbers):
        zeros, values = numbers[place : place + 2].tolist()
        runs += [zeros, values]
        counts += [place, place + 1]
        place, left = place + 2 + values, left - zeros - values
    if left or not runs or place > len(numbers):
        raise broken
    zigzag = np.delete(numbers[:place], counts).astype(np.int32)
    pixels = np.zeros(width * height, np.uint16)
    pixels[np.repeat(np.arange(len(runs)) % 2 == 1, runs)] = np.cumsum(zigzag >> 1 ^ -(zigzag & 1))
    return pixels.reshape(height, width)


def _rvl_numbers(words: Array) -> Array:
    """A nibble has three bits of a number, lowest first. Its top bit says that more follow."""
    octets = words.astype(">u4").view(np.uint8)
    nibbles = np.column_stack([octets >> 4, octets & 15]).ravel()
    ends = np.flatnonzero(nibbles < 8)
    numbers, longer = nibbles[ends].astype(np.uint32), np.arange(len(ends))
    lengths = np.diff(ends, prepend=-1)
    for back in range(1, _RVL_NIBBLES):
        longer = longer[lengths[longer] > back]
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7
    return numbers
