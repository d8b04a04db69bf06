"""Poses to and from messages."""

from typing import Any

from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.geometry.poses import pose_matrix, quaternion_of
from vfc_gpis_ros.messages.tf import Link, checked_link
from vfc_gpis_ros.messages.wire import TF, Message, Stamp, build, frame_of, header, serialise


def matrix_of(pose: Message) -> Pose:
    """A geometry_msgs/Pose as a matrix."""
    p, q = pose.position, pose.orientation
    return pose_matrix((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))


def read_link(message: Message) -> Link:
    """The pose in an Odometry, a PoseStamped or a PoseWithCovarianceStamped."""
    pose = getattr(message.pose, "pose", message.pose)
    child = getattr(message, "child_frame_id", "")
    return checked_link(frame_of(message), child, pose.position, pose.orientation)


def pose_fields(pose: Pose) -> dict[str, Any]:
    """A geometry_msgs/Pose's fields, for `build`."""
    return {
        "position": dict(zip("xyz", pose[:3, 3].tolist(), strict=True)),
        "orientation": dict(zip("xyzw", quaternion_of(pose).tolist(), strict=True)),
    }


def write_tf(stamp: Stamp, parent: str, child: str, parent_from_child: Pose) -> bytes:
    fields = pose_fields(parent_from_child)
    link = build(
        "geometry_msgs/msg/TransformStamped",
        header=header(stamp, parent),
        child_frame_id=child,
        transform={"translation": fields["position"], "rotation": fields["orientation"]},
    )
    return serialise(build(TF, transforms=[link]))
