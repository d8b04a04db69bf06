"""Image and CompressedImage to and from arrays. Each reader takes either type."""

import re

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, DepthImage
from vfc_gpis_ros.messages.compressed import (
    check_size,
    decompress,
    is_packed,
    unpack,
    unpacked_header,
)
from vfc_gpis_ros.messages.exposure import Exposure
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import IMAGE, Message, Stamp, build, header, serialise

MILLIMETRE = 0.001
_NAMED = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
_TO_BGR = {
    "mono": cv2.COLOR_GRAY2BGR,
    "rgb": cv2.COLOR_RGB2BGR,
    "rgba": cv2.COLOR_RGBA2BGR,
    "bgra": cv2.COLOR_BGRA2BGR,
    "uyvy": cv2.COLOR_YUV2BGR_UYVY,
    "yuyv": cv2.COLOR_YUV2BGR_YUY2,
    # OpenCV names a Bayer pattern by its second row.
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
_YUV = {"yuv422": "uyvy", "uyvy": "uyvy", "yuv422_yuy2": "yuyv", "yuyv": "yuyv"}
_PLANAR = ("nv12", "nv21", "nv24")
_BY_CHANNELS = {1: "mono", 3: "bgr", 4: "bgra"}


def encoding_of(image: Message) -> str:
    """The encoding in lower case. For a compressed image, the one it had before, if stated."""
    image = unpacked_header(image) if is_packed(image) else image
    stated = image.format.split(";")[0] if hasattr(image, "format") else image.encoding
    return str(stated).strip().lower()


def read_pixels(image: Message) -> tuple[Array, str]:
    """The pixels, (H, W) or (H, W, C), perhaps read-only, and their layout, such as "rgb"."""
    if not hasattr(image, "format"):
        return _read_raw(image)
    if is_packed(image):
        return _read_raw(unpack(image))
    pixels = decompress(image)
    bayer = encoding_of(image)[: len("bayer_rggb")]
    if pixels.ndim == 2:
        return pixels, bayer if bayer in _TO_BGR and pixels.dtype.kind == "u" else "mono"
    return pixels, _BY_CHANNELS.get(pixels.shape[2], "")


def read_depth(image: Message, unit: float = 0.0) -> DepthImage:
    """Float32 metres, in a new array, with 0 for no return.

    `unit` is the metres in one count. At 0, integers are millimetres and floats metres (REP 118).
    """
    pixels, layout = read_pixels(image)
    if layout != "mono" or pixels.itemsize == 1:
        raise Unusable(
            "not depth",
            f'The depth image is encoded as "{encoding_of(image)}"; depth is 16UC1, mono16 or '
            "32FC1, raw or without loss. Use the camera's depth topic, not a picture of it.",
        )
    with np.errstate(all="ignore"):
        scale = unit or (1.0 if pixels.dtype.kind == "f" else MILLIMETRE)
        depth = np.multiply(pixels, np.float32(scale), dtype=np.float32)
        if pixels.dtype.kind == "u":
            depth[pixels == np.iinfo(pixels.dtype).max] = 0  # how some sensors say "too far"
        else:
            np.copyto(depth, 0, where=~((depth > 0) & (depth < np.inf)))
    return depth


def read_colour(image: Message) -> Array:
    """(H, W, 3) uint8, blue first."""
    pixels, layout = _read_picture(image)
    colour = pixels if layout == "bgr" else cv2.cvtColor(pixels, _TO_BGR[layout])
    return colour if colour.dtype == np.uint8 else Exposure()(colour)


def read_grey(image: Message, exposure: Exposure | None = None) -> Array:
    """(H, W) uint8. Frames that are to be compared share one `exposure`."""
    pixels, layout = _read_picture(image)
    if layout not in ("mono", "rgb", "bgr"):
        pixels = cv2.cvtColor(pixels, _TO_BGR[layout])
    order = cv2.COLOR_RGB2GRAY if layout == "rgb" else cv2.COLOR_BGR2GRAY
    grey = pixels if layout == "mono" else cv2.cvtColor(pixels, order)
    return (exposure or Exposure())(grey)


def read_mask(image: Message) -> Array:
    """(H, W) bool: the pixels that are not black."""
    pixels = read_pixels(image)[0]
    return pixels != 0 if pixels.ndim == 2 else np.asarray(pixels[..., :3].any(axis=2))


def write_image(stamp: Stamp, frame: str, pixels: Array, encoding: str) -> bytes:
    """An Image of (H, W) or (H, W, C) pixels that already have the dtype of `encoding`."""
    data = np.ascontiguousarray(pixels).view(np.uint8).reshape(-1)
    height, width = pixels.shape[:2]
    size = {"height": height, "width": width, "step": data.size // max(height, 1)}
    return serialise(
        build(IMAGE, header=header(stamp, frame), encoding=encoding, data=data, **size)
    )


def _read_picture(image: Message) -> tuple[Array, str]:
    """Pixels, in a dtype and a layout that OpenCV can convert."""
    pixels, layout = read_pixels(image)
    height, width = pixels.shape[:2]
    if not layout or min(height, width) < 2 or (layout in _YUV and width % 2):
        raise Unusable(
            "malformed", f'A {width} x {height} image in "{encoding_of(image)}" is not a picture.'
        )
    if pixels.dtype not in (np.uint8, np.uint16):
        with np.errstate(over="ignore"):
            pixels = pixels.astype(np.float32)
    return np.ascontiguousarray(pixels), layout


def _read_raw(image: Message) -> tuple[Array, str]:
    encoding, height, width = encoding_of(image), image.height, image.width
    layout, kind, channels = _parse_encoding(encoding)
    check_size(width, height)
    dtype = np.dtype(kind).newbyteorder(">" if image.is_bigendian else "<")
    data, row = np.frombuffer(image.data, np.uint8), width * channels * dtype.itemsize
    if row * height == 0 or data.size < row * height:
        raise Unusable(
            "malformed",
            f"The image has {data.size} bytes of data, which is not {width} x {height} pixels of "
            f'"{encoding}". Fix its publisher.',
        )
    step = image.step if row <= image.step <= data.size // height else data.size // height
    strides = step, channels * dtype.itemsize, dtype.itemsize
    pixels = np.ndarray((height, width, channels), dtype, data, 0, strides)
    return (pixels[..., 0] if channels == 1 else pixels).astype(kind, copy=False), layout


def _parse_encoding(encoding: str) -> tuple[str, str, int]:
    """The layout, dtype and number of channels."""
    if encoding in _YUV:
        return _YUV[encoding], "u1", 2
    if encoding in _PLANAR:
        return "mono", "u1", 1  # brightness is the first plane
    if (named := re.fullmatch(r"(\D+)(8|16)", encoding)) and named[1] in (*_TO_BGR, "bgr"):
        if named[1] not in _YUV:
            return named[1], f"u{int(named[2]) // 8}", _NAMED.get(named[1], 1)
    elif typed := re.fullmatch(r"(8u|8s|16u|16s|32s|32f|64f)c([1-4]?)", encoding):
        bits, kind, channels = int(typed[1][:-1]), typed[1][-1], int(typed[2] or 1)
        return _BY_CHANNELS.get(channels, ""), f"{kind.replace('s', 'i')}{bits // 8}", channels
    raise Unusable(
        "unknown encoding",
        f'The image is encoded as "{encoding}". Publish mono, RGB, BGR, Bayer or YUV for pictures, '
        "and 16UC1 or 32FC1 for depth.",
    )
