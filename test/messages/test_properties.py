"""Any layout reads back as it was written, and any damage gives Unusable and nothing worse.

The examples are the same on every run. Set FUZZ_EXAMPLES for a longer run, on fresh ones.
"""

import os
from contextlib import suppress

import numpy as np
from drivers import DATATYPES, camera_info, cloud, compressed, image, rvl, tf_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from vfc_gpis_ros.messages import images, wire
from vfc_gpis_ros.messages.cameras import read_camera
from vfc_gpis_ros.messages.clouds import read_columns
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.tf import TransformBuffer
from vfc_gpis_ros.pipelines.surface.scans import cloud_scan

seeded = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 100)),
    derandomize="FUZZ_EXAMPLES" not in os.environ,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
sizes = st.one_of(st.integers(0, 24), st.integers(0, 2**32 - 1))
sides = st.integers(1, 6)
ENCODINGS = "mono8 mono16 16UC1 32FC1 64FC1 32SC1 8UC2 16UC3 32FC4 rgb8 bgra16"
ENCODINGS += " bayer_rggb8 bayer_gbrg16 yuv422 yuyv nv21"
PICTURE = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
MATRIX = np.array([[8.0, 0, 4], [0, 8, 4], [0, 0, 1]])
SOUND = [
    cloud(np.ones((2, 3, 3)), step=16),
    image(PICTURE, "rgb8"),
    image(np.ones((4, 4), np.float32), "32FC1"),
    compressed(PICTURE, "jpeg", codec=".jpg"),
    compressed(PICTURE, "png"),
    compressed(PICTURE, "tiff", codec=".tiff"),
    compressed(np.ones((4, 4), np.uint16), "32FC1; compressedDepth", prefix=bytes(12)),
    rvl(np.uint16([[0, 0, 900, 7], [0, 65000, 1, 0]])),
    camera_info(MATRIX, (8, 8), d=np.full(5, 0.01)),
    tf_of((1, 2, 3), (0, 0, 0, 1)),
]


def decode(message):
    """Every reader that takes the message, each checked for what it promises."""
    kind = message.__msgtype__
    with suppress(Unusable):
        if kind == wire.CLOUD:
            view = cloud_scan(read_columns(message, "xyz"), message.height, np.eye(4), 0.1, 10.0)
            assert view.mask.size == message.width * message.height
            assert np.isfinite(view.data).all()
        elif kind == wire.CAMERA_INFO:
            camera = read_camera(message, (8, 8), rectified=False)
            assert np.isfinite(camera.matrix).all() and min(camera.focal) > 0
            assert camera.undistort(np.ones((8, 8), np.float32)).shape == (8, 8)
        elif kind == wire.TF:
            TransformBuffer().add(message, static=False)
    if kind in (wire.IMAGE, wire.COMPRESSED_IMAGE):
        for read in images.read_grey, images.read_colour, images.read_mask, images.read_depth:
            with suppress(Unusable):
                pixels = read(message)
                assert pixels.ndim == 2 + (read is images.read_colour)
                assert np.isfinite(pixels).all() and pixels.min() >= 0


@seeded
@given(st.data(), sides, sides, st.integers(0, 9), st.booleans())
def test_any_cloud_layout_reads_back(data, height, width, padding, big):
    fields, offset = [], 0
    for name in data.draw(st.permutations(["x", "y", "z", "_", "_", "rgb"])):
        kind, gap = data.draw(st.sampled_from(list(DATATYPES))), data.draw(st.integers(0, 3))
        fields.append((name, kind, offset + gap))
        offset += gap + np.dtype(kind).itemsize
    points = np.arange(height * width * 3).reshape(height, width, 3)
    message = cloud(points, fields=fields, step=offset, padding=padding, big=big)
    message.row_step = data.draw(st.sampled_from([message.row_step, 0, 7, 10**6]))
    assert (read_columns(message, "xyz") == points.reshape(-1, 3)).all()


@seeded
@given(sides, sides, st.integers(0, 9), st.booleans(), st.booleans(), st.booleans())
def test_any_depth_layout_reads_back(height, width, padding, big, floats, has_step):
    counts = np.arange(height * width).reshape(height, width) * 300
    pixels = (counts / 1000).astype(np.float32) if floats else counts.astype(np.uint16)
    message = image(pixels, "32FC1" if floats else "16UC1", padding=padding, big=big)
    message.step *= has_step
    assert np.allclose(images.read_depth(message), counts / 1000)


@seeded
@given(st.binary(max_size=400), sizes, sizes, sizes, sizes, sizes, st.integers(0, 12))
def test_any_numbers_in_a_cloud_are_read_or_refused(data, height, width, step, row, offset, kind):
    layout = {"height": height, "width": width, "point_step": step, "row_step": row}
    message = cloud(np.eye(3), data=np.frombuffer(data, np.uint8), **layout)
    message.fields[1].offset, message.fields[1].datatype = offset, kind
    decode(message)


@seeded
@given(st.binary(max_size=400), sizes, sizes, sizes, st.sampled_from(ENCODINGS.split()) | st.text())
def test_any_numbers_in_an_image_are_read_or_refused(data, height, width, step, encoding):
    pixels = np.frombuffer(data, np.uint8)
    decode(image(PICTURE, encoding, data=pixels, height=height, width=width, step=step))


@seeded
@given(
    st.lists(st.floats(), max_size=16),
    st.floats(),
    st.lists(sizes, min_size=7, max_size=7),
    st.booleans(),
)
def test_any_numbers_in_a_camera_info_are_read_or_refused(lens, focal, numbers, fisheye):
    roi = dict(zip(("x_offset", "y_offset", "width", "height"), numbers[3:], strict=True))
    info = camera_info(MATRIX, numbers[:2], d=np.array(lens), binning_x=numbers[2], roi=roi)
    info.k = np.array([focal, *info.k[1:]])
    info.distortion_model = "equidistant" if fisheye else "plumb_bob"
    decode(info)


@seeded
@given(
    st.sampled_from(SOUND),
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255))),
    st.integers(0, 9),
)
def test_damaged_bytes_are_read_or_refused(sound, changes, cut):
    data = bytearray(wire.serialise(sound))
    for place, value in changes:
        data[place % len(data)] = value
    with suppress(Unusable):
        decode(wire.parse(bytes(data[: len(data) - max(cut - 7, 0)]), sound.__msgtype__))


@seeded
@given(st.lists(st.tuples(*[st.sampled_from("abcd")] * 2, st.integers(0, 30), st.booleans())))
def test_any_order_of_transforms_leaves_lookups_that_end(links):
    buffer = TransformBuffer()
    for parent, child, time, static in links:
        stamp = time * wire.SECOND // 10
        with suppress(Unusable):
            buffer.add(tf_of((time, 0, 0), (0, 0, 0.6, 0.8), stamp, parent, child), static)
        for when in 0, stamp, stamp + 1:
            with suppress(Unusable):
                there, back = buffer.lookup("a", child, when), buffer.lookup(child, "a", when)
                assert np.allclose(there @ back, np.eye(4))


@seeded
@given(st.lists(st.sampled_from([0, 0, 1]) | st.integers(0, 65535), min_size=1))
def test_any_rvl_image_reads_back(values):
    assert images.read_pixels(rvl(np.uint16([values])))[0].tolist() == [values]
