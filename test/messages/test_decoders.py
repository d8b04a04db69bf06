import struct
import zlib

import cv2
import numpy as np
import pytest
from drivers import camera_info, cloud, compressed, image

from vfc_gpis_ros.messages import images
from vfc_gpis_ros.messages.cameras import read_camera
from vfc_gpis_ros.messages.clouds import read_columns, read_points
from vfc_gpis_ros.messages.problems import Unusable

MATRIX = np.array([[500, 0, 319.5], [0, 510, 239.5], [0, 0, 1]])
BLUE_GREEN_RED = np.full((8, 8, 3), (200, 120, 40), np.uint8)


def mosaic(pattern):
    tile = np.reshape([BLUE_GREEN_RED[0, 0, "bgr".index(colour)] for colour in pattern], (2, 2))
    return np.tile(tile, (4, 4))


def test_points_without_a_return_are_left_out():
    points = [[1, 2, 3], [np.nan, 0, 1], [0, 0, 0], [np.inf, 0, 1], [0, -np.inf, 1], [0, 0, 4]]
    assert read_points(cloud(points, is_dense=True)).tolist() == [[1, 2, 3], [0, 0, 4]]


def test_a_plain_cloud_is_read_without_a_copy():
    message = cloud(np.ones((4, 5, 3)), step=32)
    assert np.shares_memory(read_columns(message, "xyz"), message.data)


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"width": 9}, "cannot hold 9 x 1"),
        ({"point_step": 0}, "cannot hold"),
        ({"point_step": 8}, "offset 8"),
        ({"fields": (("x", "f4", 0), ("y", "f4", 4))}, 'no "z"'),
        ({"width": 2**31, "height": 2**31}, "the limit"),
    ],
)
def test_a_broken_cloud_is_refused_with_its_cause(stated, cause):
    with pytest.raises(Unusable, match=cause):
        read_points(cloud(np.eye(3), **stated))


@pytest.mark.parametrize(
    "message",
    [
        image(BLUE_GREEN_RED, "bgr8", big=True),
        image(BLUE_GREEN_RED, "8UC3", step=0),
        image(BLUE_GREEN_RED[..., ::-1], "rgb8", padding=5),
        image(cv2.cvtColor(BLUE_GREEN_RED, cv2.COLOR_BGR2BGRA), "bgra8"),
        image(cv2.cvtColor(BLUE_GREEN_RED, cv2.COLOR_BGR2RGBA), "rgba8"),
        *(image(mosaic(each), f"bayer_{each}8") for each in ("rggb", "bggr", "gbrg", "grbg")),
        # That colour is Y = 107, U = 175, V = 87 in BT.601.
        image(np.tile(np.uint8([[175, 107], [87, 107]]), (8, 4, 1)), "yuv422"),
        image(np.tile(np.uint8([[107, 175], [107, 87]]), (8, 4, 1)), "yuv422_yuy2"),
        compressed(BLUE_GREEN_RED, "rgb8; jpeg compressed bgr8", codec=".jpg"),
        compressed(BLUE_GREEN_RED, "png"),
        compressed(BLUE_GREEN_RED, "rgb8; tiff compressed bgr8", codec=".tiff"),
        compressed(mosaic("grbg"), "bayer_grbg8; png compressed "),
    ],
    ids=images.encoding_of,
)
def test_each_encoding_gives_the_same_picture(message):
    assert images.read_colour(message) == pytest.approx(BLUE_GREEN_RED.astype(int), abs=3)
    assert images.read_grey(message) == pytest.approx(np.full((8, 8), 105), abs=3)


def test_a_picture_that_fills_ten_of_sixteen_bits_is_not_black():
    grey = images.read_grey(image(np.uint16([[0, 1023], [511, 0]]), "mono16"))
    assert grey.tolist() == [[32, 224], [127, 32]]


def test_depth_with_no_return_is_zero():
    floats = np.float32([[np.nan, np.inf, -np.inf], [-1, 0, 2]])
    assert images.read_depth(image(floats, "32FC1")).tolist() == [[0, 0, 0], [0, 0, 2]]
    assert images.read_depth(image(np.uint16([[0, 65535]]), "16UC1")).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (image(BLUE_GREEN_RED, "rgb8"), "depth is 16UC1"),
        (image(BLUE_GREEN_RED, "h264"), "h264"),
        (image(np.ones((2, 2), np.uint16), "32FC1"), "8 bytes"),
        (compressed(BLUE_GREEN_RED, "16UC1; compressedDepth", codec=".bmp"), "png or jpeg"),
    ],
)
def test_what_is_not_depth_is_refused_with_its_cause(message, cause):
    with pytest.raises(Unusable, match=cause):
        images.read_depth(message)


@pytest.mark.parametrize(
    ("codec", "marker", "size"),
    [(".png", b"IHDR", ">II"), (".jpg", b"\xff\xc0\x00\x11\x08", ">HH")],
)
@pytest.mark.parametrize("side", [9000, 30_000])
def test_a_small_file_that_claims_a_huge_picture_is_refused_unopened(codec, marker, size, side):
    message = compressed(BLUE_GREEN_RED, codec[1:], codec=codec)
    data = bytearray(message.data)
    struct.pack_into(size, data, data.index(marker) + len(marker), side, side)
    if codec == ".png":
        struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    message.data = np.frombuffer(data, np.uint8)
    with pytest.raises(Unusable, match="is past the limit"):
        images.read_grey(message)


def test_rectified_images_use_p_and_raw_ones_k_and_d():
    projection = np.array([[400.0, 0, 300, 0], [0, 400, 200, 0], [0, 0, 1, 0]])
    info = camera_info(MATRIX, (480, 640), p=projection.ravel(), d=np.array([0.1, 0, 0, 0, 0]))
    rectified, raw = (read_camera(info, (480, 640), each) for each in (True, False))
    assert (rectified.matrix == projection[:, :3]).all() and not rectified.distortion
    assert (raw.matrix == MATRIX).all() and raw.distortion[0] == 0.1


@pytest.mark.parametrize("model", ["plumb_bob", "equidistant"])
def test_undistorting_puts_a_point_where_the_pinhole_sees_it(model):
    point, lens = np.array([[[0.4, -0.3, 1.0]]]), np.array([-0.2, 0.05, 0.001, 0.002])
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    column, row = np.rint(project(point, np.zeros(3), np.zeros(3), MATRIX, lens)[0].ravel()).astype(
        int
    )
    mask = np.zeros((480, 640), bool)
    mask[row - 2 : row + 3, column - 2 : column + 3] = True
    camera = read_camera(
        camera_info(MATRIX, mask.shape, d=lens, distortion_model=model), mask.shape, False
    )
    centre = np.argwhere(camera.undistort(mask)).mean(axis=0)[::-1]
    assert centre == pytest.approx((camera.matrix @ point.ravel())[:2], abs=1)


def test_a_camera_info_that_cannot_describe_the_image_is_refused():
    with pytest.raises(Unusable, match="cropped or stretched"):
        read_camera(camera_info(MATRIX, (480, 640)), (360, 640), True)
    with pytest.raises(Unusable, match="Calibrate"):
        read_camera(camera_info(np.eye(3), (480, 640)), (480, 640), True)


def test_a_real_robots_depth_is_the_same_in_every_transport(shared_data):
    from vfc_gpis_ros.cli.bags import Bag

    depths = []
    for name, suffix in (
        ("raw", ""),
        ("compressed", "/compressed"),
        ("compressed_depth", "/compressedDepth"),
    ):
        bag = Bag(shared_data / f"bags/ros1/spot_{name}.bag")
        depths.append(images.read_depth(bag.first(f"/spot/depth/frontleft/image{suffix}").content))
        bag.close()
    assert (depths[0] == 0).mean() == pytest.approx(0.36, abs=0.01)
    assert (depths[0] == depths[1]).all() and (depths[0] == depths[2]).all()
