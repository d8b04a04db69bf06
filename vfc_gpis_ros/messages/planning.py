"""What a motion planner reads: poses to touch, a mesh, and MoveIt's CollisionObject."""

from functools import cache

import numpy as np
from rosbags.typesys import get_types_from_msg

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.messages.poses import pose_fields
from vfc_gpis_ros.messages.wire import Message, Stamp, build, header, serialise, typestore

POSE_ARRAY = "geometry_msgs/msg/PoseArray"
SHAPE = "shape_msgs/msg/Mesh"
COLLISION_OBJECT = "moveit_msgs/msg/CollisionObject"
_ADD, _REMOVE = 0, 1  # adding replaces the object of the same name
_MOVEIT_FIELDS = {
    "object_recognition_msgs/msg/ObjectType": ["string key", "string db"],
    COLLISION_OBJECT: [
        "std_msgs/Header header",
        "geometry_msgs/Pose pose",
        "string id",
        "object_recognition_msgs/ObjectType type",
        "shape_msgs/SolidPrimitive[] primitives",
        "geometry_msgs/Pose[] primitive_poses",
        "shape_msgs/Mesh[] meshes",
        "geometry_msgs/Pose[] mesh_poses",
        "shape_msgs/Plane[] planes",
        "geometry_msgs/Pose[] plane_poses",
        "string[] subframe_names",
        "geometry_msgs/Pose[] subframe_poses",
        "byte operation",
    ],
}


def write_approaches(stamp: Stamp, frame: str, points: Points, directions: Array) -> bytes:
    """A pose at each point, whose x axis is that unit direction."""
    poses = []
    for point, x in zip(points, directions, strict=True):
        y = np.cross(np.eye(3)[np.abs(x).argmin()], x)
        y /= np.linalg.norm(y)
        poses.append(_pose(np.column_stack([x, y, np.cross(x, y), point])))
    return serialise(build(POSE_ARRAY, header=header(stamp, frame), poses=poses))


def write_shape(vertices: Points, triangles: Array) -> bytes:
    return serialise(_shape(vertices, triangles))


def write_collision_object(
    stamp: Stamp, frame: str, name: str, vertices: Points, triangles: Array
) -> bytes:
    """With no triangles, it takes the object out of the planning scene."""
    register_moveit_types()
    meshes = [_shape(vertices, triangles)] if len(triangles) else []
    message = build(
        COLLISION_OBJECT,
        header=header(stamp, frame),
        pose=_pose(np.eye(4)),
        id=name,
        meshes=meshes,
        mesh_poses=[_pose(np.eye(4))] * len(meshes),
        operation=_ADD if meshes else _REMOVE,
    )
    return serialise(message)


@cache
def register_moveit_types() -> None:
    """Let `wire` build and parse them. rosbags does not come with MoveIt's types."""
    for name, fields in _MOVEIT_FIELDS.items():
        typestore().register(get_types_from_msg("\n".join(fields), name))


def _pose(matrix: Array) -> Message:
    return build("geometry_msgs/msg/Pose", **pose_fields(matrix))


def _shape(vertices: Points, triangles: Array) -> Message:
    point, triangle = (
        typestore().types[name] for name in ("geometry_msgs/msg/Point", f"{SHAPE}Triangle")
    )
    return build(
        SHAPE,
        triangles=[triangle(corners) for corners in np.ascontiguousarray(triangles, np.uint32)],
        vertices=[point(*vertex) for vertex in vertices.tolist()],
    )
