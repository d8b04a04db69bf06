"""Messages of any type, and their serialised form, which both rclpy and a bag take as it is."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from vfc_gpis_ros.messages.problems import Unusable

Message: TypeAlias = Any  # from rclpy or rosbags, read by attribute
Stamp: TypeAlias = int  # nanoseconds
SECOND = 10**9

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CLOUD = "sensor_msgs/msg/PointCloud2"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
IMAGE = "sensor_msgs/msg/Image"
MARKER = "visualization_msgs/msg/Marker"
POINT = "geometry_msgs/msg/PointStamped"
TF = "tf2_msgs/msg/TFMessage"
WRENCH = "geometry_msgs/msg/WrenchStamped"
POSES = (
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
)
IMAGES = IMAGE, COMPRESSED_IMAGE  # whatever reads one reads the other


@cache
def typestore() -> Typestore:
    """The standard types. Those that we use have one layout from Humble on."""
    return get_typestore(Stores.ROS2_JAZZY)


@cache
def _ros1_typestore() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store


def build(kind: str, /, **fields: Any) -> Message:
    """A message such as "geometry_msgs/msg/Pose". Fields left out are zero or empty.

    A nested message may be given as a dict. An array of numbers must have the field's dtype.
    """
    for name, (node, detail) in typestore().fielddefs[kind][1]:
        if name not in fields:
            fields[name] = _blank(node, detail)
        elif isinstance(fields[name], dict):
            fields[name] = build(str(detail), **fields[name])
    return typestore().types[kind](**fields)


def serialise(message: Message) -> bytes:
    """The CDR bytes of a message from `build`."""
    return bytes(typestore().serialize_cdr(message, message.__msgtype__, little_endian=True))


def parse(data: bytes, kind: str, ros1: bool = False) -> Message:
    """The message in CDR bytes, or in ROS 1's. Its arrays are read-only views of them."""
    try:
        if ros1:
            return _ros1_typestore().deserialize_ros1(memoryview(data), kind)
        return typestore().deserialize_cdr(memoryview(data), kind)
    except Exception as error:  # which, depends on the damage and on the version of rosbags
        raise Unusable("malformed", f"Its bytes are not a {kind}: {error}") from error


def header(stamp: Stamp, frame: str) -> Message:
    seconds, nanoseconds = divmod(stamp, SECOND)
    time = {"sec": seconds, "nanosec": nanoseconds}
    return build("std_msgs/msg/Header", stamp=time, frame_id=frame)


def stamp_of(message: Message) -> Stamp:
    return int(message.header.stamp.sec) * SECOND + int(message.header.stamp.nanosec)


def frame_of(message: Message) -> str:
    return frame_name(message.header.frame_id)


def frame_name(name: str) -> str:
    """A frame's name without the leading slash of ROS 1."""
    return name.lstrip("/")


def _blank(node: Nodetype, detail: Any) -> Any:
    if node == Nodetype.BASE:
        return {"string": "", "bool": False}.get(detail[0], 0)
    if node == Nodetype.NAME:
        return build(detail)
    (item_node, item), length = detail
    length = length if node == Nodetype.ARRAY else 0
    if item_node == Nodetype.BASE and item[0] != "string":
        return np.zeros(length, item[0])
    return [_blank(item_node, item) for _ in range(length)]
