"""One recording of a box from three places, in each shape that real drivers give it."""

import struct
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from drivers import START, camera_info, cloud, compressed, image, millimetres, rvl, tf

from vfc_gpis_ros import sim
from vfc_gpis_ros.messages.wire import SECOND, header

RESOLUTION = 0.007
SOLID = sim.box((0.16, 0.12, 0.1))
PERIOD = SECOND // 10
BODY_FROM_OPTICAL = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
AROUND = 0.5, 1.0, 2.2
SHAPES = {}


class Shape(NamedTuple):
    frame: object  # (view, stamp) -> [(topic, message)]
    settings: dict
    tolerance: float  # metres from the clean mesh; 0 where the data is the same to rounding

    def recording(self, azimuths=AROUND):
        """(time, topic, message) in order."""
        stamps = [START + index * PERIOD for index in range(len(azimuths))]
        return [
            (t, *sent)
            for t, view in zip(stamps, views(azimuths), strict=True)
            for sent in self.frame(view, t)
        ]


@cache
def views(azimuths=AROUND):
    camera = sim.Camera(200, 150, noise=0)
    rendered = [camera.render(SOLID, sim.look_from(azimuth)) for azimuth in azimuths]
    for view in rendered:
        view.depth[:] = millimetres(view.depth) * np.float32(0.001)
    return rendered


def shape(name, frame, tolerance=0.0, **settings):
    SHAPES[name] = Shape(frame, settings, tolerance)


def as_cloud(points=lambda view: view.camera_points(), **layout):
    def frame(view, stamp):
        return [
            ("/tf", tf(view.world_from_camera, stamp)),
            ("points", cloud(points(view), stamp, **layout)),
        ]

    return frame


def as_depth(depth=None, info=lambda view: {}):
    def frame(view, stamp):
        described = {"matrix": view.camera_matrix, "shape": view.depth.shape} | info(view)
        sent = depth(view) if depth else image(millimetres(view.depth), "16UC1")
        sent.header = header(stamp, sent.header.frame_id)
        return [
            ("/tf", tf(view.world_from_camera, stamp)),
            ("depth/camera_info", camera_info(stamp=stamp, **described)),
            ("depth/image", sent),
        ]

    return frame


def altered(frame, change):
    return lambda view, stamp: change(frame(view, stamp), view, stamp)


def no_return(value):
    return lambda view: np.where(view.depth[..., None] > 0, view.camera_points(), value)


def with_a_wild_point(view):
    points = view.camera_points()
    points[3, 4] = 1e30
    return points


def in_world(view):
    pose = view.world_from_camera
    return np.nan_to_num(view.camera_points() @ pose[:3, :3].T + pose[:3, 3])


def shuffled(view):
    return np.random.default_rng(0).permutation(view.camera_points().reshape(-1, 3))


def inverse_depth(view):
    a, b = 10_100.0, -1009.0  # image_transport's defaults
    with np.errstate(divide="ignore"):
        values = np.where(view.depth > 0, np.rint(a / view.depth + b), 0).astype(np.uint16)
    return compressed(values, "32FC1; compressedDepth png", prefix=struct.pack("<iff", 0, a, b))


def doubled(view):
    matrix = view.camera_matrix * [[2], [2], [1]] + [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    return {"matrix": matrix, "shape": (300, 400)}


def cropped(view):
    matrix = view.camera_matrix + np.array([[0, 0, 30], [0, 0, 70], [0, 0, 0]])
    roi = {"x_offset": 30, "y_offset": 70, "width": 200, "height": 150}
    return {"matrix": matrix, "shape": (480, 640), "roi": roi}


LENS = np.array([-0.6, 0, 0.01, 0, 0])


def through_a_lens(view):
    pixels = np.mgrid[:150, :200][::-1].reshape(2, -1).T.astype(np.float32)
    ideal = cv2.undistortPoints(pixels[:, None], view.camera_matrix, LENS, P=view.camera_matrix)
    seen = cv2.remap(view.depth, ideal.reshape(150, 200, 2), None, cv2.INTER_NEAREST)
    return image(millimetres(seen), "16UC1")


def body_frame(sent, view, stamp):
    pose = view.world_from_camera.copy()
    pose[:3, :3] = pose[:3, :3] @ BODY_FROM_OPTICAL.T
    return [("/tf", tf(pose, stamp)), *sent[1:]]


def slashes(sent, view, stamp):
    sent[-1][1].header.frame_id = "/camera"
    return [("/tf", tf(view.world_from_camera, stamp, "/world", "/camera")), *sent[1:]]


def stamped(restamp):
    def change(sent, view, stamp):
        sent[-1][1].header = header(restamp(stamp), "camera")
        return sent

    return change


def static_mount(when, stamp_of_mount):
    mount = sim.pose((0.1, 0, 0.05), (0, 0.3, 0))

    def change(sent, view, stamp):
        moving = tf(view.world_from_camera @ np.linalg.inv(mount), stamp, child="wrist")
        fixed = [("/tf_static", tf(mount, stamp_of_mount, parent="wrist"))]
        return [("/tf", moving), *sent[1:], *fixed * (stamp == when)]

    return change


def bag_of_two_loops(sent, view, stamp):
    """Each view is stamped a minute before the last, and comes ahead of its transform."""
    earlier = START - 600 * (stamp - START)
    return as_depth()(view, earlier)[::-1]


def fields(*kinds_and_offsets):
    return tuple((name, *each) for name, each in zip("xyz", kinds_and_offsets, strict=True))


shape("clean depth", as_depth())
shape("clean cloud", as_cloud())
shape("padded points", as_cloud(step=32))
shape("padded rows", as_cloud(padding=24))
shape("fields reversed", as_cloud(fields=fields(("f4", 8), ("f4", 4), ("f4", 0))))
shape("fields unaligned", as_cloud(fields=fields(("f4", 1), ("f4", 5), ("f4", 9)), step=13))
shape("mixed types", as_cloud(fields=fields(("f8", 0), ("f4", 8), ("f8", 13)), step=21))
shape("float64", as_cloud(fields=fields(("f8", 0), ("f8", 8), ("f8", 16)), step=24))
shape("big-endian cloud", as_cloud(big=True))
PCL = (
    *fields(("f4", 0), ("f4", 4), ("f4", 8)),
    ("_", "u1", 12),
    ("rgb", "f4", 16),
    ("_", "u1", 20),
)
shape("packed rgb and repeated _", as_cloud(fields=PCL, step=32))
shape("row_step 0", as_cloud(row_step=0))
shape("row_step stale", as_cloud(row_step=640 * 12))
shape(
    "no points",
    altered(as_cloud(), lambda sent, _, t: [*sent, ("points", cloud(np.empty((0, 3)), t))]),
)
for value in np.nan, np.inf, -np.inf, 0:
    shape(f"no return is {value}", as_cloud(no_return(value), is_dense=True))
shape("one point at 1e30", as_cloud(with_a_wild_point))
shape("unordered cloud", as_cloud(shuffled), tolerance=5e-4)
shape("cloud in millimetres", as_cloud(lambda view: 1000 * view.camera_points()), cloud_unit=0.001)
shape("cloud in a fixed frame", as_cloud(in_world, frame="world"), sensor_frame="camera")
shape(
    "cloud in body axes",
    altered(as_cloud(lambda v: v.camera_points() @ BODY_FROM_OPTICAL.T), body_frame),
)
shape("mono16", as_depth(lambda view: image(millimetres(view.depth), "mono16")))
shape(
    "32FC1",
    as_depth(lambda view: image(np.where(view.mask, view.depth, np.float32("nan")), "32FC1")),
)
shape("big-endian depth", as_depth(lambda view: image(millimetres(view.depth), "16UC1", big=True)))
shape("padded depth", as_depth(lambda view: image(millimetres(view.depth), "16UC1", padding=7)))
shape(
    "tenths of a mm", as_depth(lambda v: image(10 * millimetres(v.depth), "16UC1")), depth_unit=1e-4
)
shape("png depth", as_depth(lambda v: compressed(millimetres(v.depth), "16UC1; png compressed ")))
shape(
    "compressedDepth",
    as_depth(
        lambda v: compressed(
            millimetres(v.depth), "16UC1; compressedDepth", prefix=b"\0\0\0\0junkjunk"
        )
    ),
)
shape("compressedDepth of floats", as_depth(inverse_depth), tolerance=5e-5)
shape("compressedDepth in RVL", as_depth(lambda view: rvl(millimetres(view.depth))))
shape("binned", as_depth(info=lambda view: doubled(view) | {"binning_x": 2, "binning_y": 2}))
shape("info of another size", as_depth(info=doubled))
shape("cropped", as_depth(info=cropped))
shape("P all zero", as_depth(info=lambda _: {"p": np.zeros(12)}), rectified="always")
shape("K the identity", as_depth(info=lambda _: {"k": np.eye(3).ravel()}))
shape("info with no frame", as_depth(info=lambda _: {"frame": ""}))
shape(
    "image with no frame", as_depth(lambda view: image(millimetres(view.depth), "16UC1", frame=""))
)
shape("distortion", as_depth(through_a_lens, lambda _: {"d": LENS}), tolerance=3e-4)
shape("leading slash", altered(as_depth(), slashes))
shape("Gazebo's axes", altered(as_depth(), body_frame), optical_frame=False)
shape("zero stamps", altered(as_depth(), stamped(lambda _: 0)))
shape("uptime stamps", altered(as_depth(), stamped(lambda stamp: stamp - START + 360 * SECOND)))
shape("a slow clock", altered(as_depth(), stamped(lambda stamp: stamp - 99 * SECOND)), restamp=True)
shape("TF after the data", altered(as_depth(), lambda sent, *_: sent[::-1]))
shape("static TF late", altered(as_depth(), static_mount(START + 2 * PERIOD, START + 9 * SECOND)))
shape("static TF stamped zero", altered(as_depth(), static_mount(START, 0)))
shape("time loops", altered(as_depth(), bag_of_two_loops), world_frame="world")
