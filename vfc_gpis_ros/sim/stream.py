"""The simulated sensors as serialised ROS messages, on the topics that the nodes read."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.messages import wire
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.messages.images import write_image
from vfc_gpis_ros.messages.poses import write_tf
from vfc_gpis_ros.messages.wire import Stamp
from vfc_gpis_ros.sim.camera import Rendering
from vfc_gpis_ros.sim.finger import Finger
from vfc_gpis_ros.sim.poses import pose
from vfc_gpis_ros.sim.solids import Solid

WORLD, CAMERA, FINGERTIP = "world", "camera", "fingertip"
TYPES = {
    "/tf": wire.TF,
    "depth/camera_info": wire.CAMERA_INFO,
    "depth/image": wire.IMAGE,
    "camera_info": wire.CAMERA_INFO,
    "image": wire.IMAGE,
    "points": wire.CLOUD,
    "mask": wire.IMAGE,
    "wrench": wire.WRENCH,
}
DEPTH = ("/tf", "depth/camera_info", "depth/image")
RGBD = (*DEPTH, "camera_info", "image")
CLOUDS = ("/tf", "points")


class Sent(NamedTuple):
    stamp: Stamp
    topic: str
    type: str
    data: bytes


def camera_messages(view: Rendering, stamp: Stamp, topics: Iterable[str] = RGBD) -> list[Sent]:
    """One frame, on each of `topics`. Depth is in whole millimetres, as most drivers send it."""
    writers: dict[str, Callable[[], bytes]] = {
        "/tf": lambda: write_tf(stamp, WORLD, CAMERA, view.world_from_camera),
        "depth/camera_info": lambda: _write_camera_info(view, stamp),
        "depth/image": lambda: write_image(
            stamp, CAMERA, np.rint(1000 * view.depth).astype("<u2"), "16UC1"
        ),
        "camera_info": lambda: _write_camera_info(view, stamp),
        "image": lambda: write_image(stamp, CAMERA, view.image, "mono8"),
        "points": lambda: write_cloud(stamp, CAMERA, view.camera_points().reshape(-1, 3)),
        "mask": lambda: write_image(stamp, CAMERA, view.mask * np.uint8(255), "mono8"),
    }
    return [Sent(stamp, topic, TYPES[topic], writers[topic]()) for topic in topics]


def finger_messages(finger: Finger, solid: Solid, centre: Array, stamp: Stamp) -> list[Sent]:
    """One sample: where the tip is, and the wrench on it. Its frame keeps the world's axes."""
    force, torque = (
        dict(zip("xyz", v.tolist(), strict=True)) for v in finger.wrench(solid, centre)
    )
    header, wrench = wire.header(stamp, FINGERTIP), {"force": force, "torque": torque}
    felt = wire.serialise(wire.build(wire.WRENCH, header=header, wrench=wrench))
    return [
        Sent(stamp, "/tf", wire.TF, write_tf(stamp, WORLD, FINGERTIP, pose(centre))),
        Sent(stamp, "wrench", wire.WRENCH, felt),
    ]


def _write_camera_info(view: Rendering, stamp: Stamp) -> bytes:
    info = wire.build(
        wire.CAMERA_INFO,
        header=wire.header(stamp, CAMERA),
        height=view.depth.shape[0],
        width=view.depth.shape[1],
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=view.camera_matrix.ravel(),
        r=np.eye(3).ravel(),
        p=(view.camera_matrix @ np.eye(3, 4)).ravel(),
    )
    return wire.serialise(info)
