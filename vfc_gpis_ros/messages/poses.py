"""Poses to and from messages. Quaternions are x, y, z, w.

These run for every frame, and scipy's rotations take longer to import than a short replay runs.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.messages.wire import TF, Message, Stamp, build, header, serialise


def pose_matrix(position: Sequence[float], quaternion: Sequence[float]) -> Pose:
    x, y, z, w = quaternion
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), position[0]],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), position[1]],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), position[2]],
            [0, 0, 0, 1],
        ]
    )


def matrix_of(pose: Message) -> Pose:
    """A geometry_msgs/Pose as a matrix."""
    p, q = pose.position, pose.orientation
    return pose_matrix((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))


def quaternion_of(pose: Pose) -> Array:
    """The rotation's unit quaternion, with w >= 0: the best-conditioned column of 4 q q^T."""
    r = pose[:3, :3]
    outer = np.empty((4, 4))
    outer[:3, :3] = r + r.T + (1 - np.trace(r)) * np.eye(3)
    outer[3, :3] = outer[:3, 3] = r[2, 1] - r[1, 2], r[0, 2] - r[2, 0], r[1, 0] - r[0, 1]
    outer[3, 3] = 1 + np.trace(r)
    column = outer[outer.diagonal().argmax()]
    return column / math.copysign(np.linalg.norm(column), column[3])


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
