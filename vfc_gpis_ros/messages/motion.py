"""Matches in; motion fields and tracked poses out."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.matching.overlay import layer_colours
from vfc_gpis_ros.messages.clouds import field_names, read_columns, write_cloud
from vfc_gpis_ros.messages.markers import LINE_LIST, write_marker
from vfc_gpis_ros.messages.poses import pose_fields
from vfc_gpis_ros.messages.wire import Message, Stamp, build, header, serialise
from vfc_gpis_ros.vfc import Field

POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"
MAX_ARROWS = 5000
_LINE_WIDTH = 0.002  # of the field's extent
_TAIL_SHADE = 0.25


def read_matches(cloud: Message) -> tuple[Array, Array]:
    """Sources and targets, each (N, 2) or (N, 3). They are 2D where no z is other than 0."""
    axes = "xyz" if "target_z" in field_names(cloud) else "xy"
    names = [*axes, *(f"target_{axis}" for axis in axes)]
    ends = read_columns(cloud, names).astype(float).reshape(-1, 2, len(axes))
    if not np.nan_to_num(ends[:, :, 2:]).any():
        ends = ends[:, :, :2]
    return ends[:, 0], ends[:, 1]


def write_motion(stamp: Stamp, frame: str, field: Field) -> bytes:
    """The inliers as `x y z dx dy dz probability layer`, and their layers' fields there.

    Those are `field_dx field_dy field_dz variance`. Each layer is fitted alone: growing and joining
    them takes several times as long on real depth, and matters where they have no inliers.
    """
    source, target, layer = (p[field.inliers] for p in (field.source, field.target, field.layer))
    mean, variance = np.empty(source.shape), np.empty(len(source))
    for index in range(field.layer_count):
        own = layer == index
        mean[own], variance[own] = field.alone(index).posterior(source[own])
    columns = _displacements("", target - source)
    columns |= {"probability": field.probability[field.inliers], "layer": layer}
    columns |= _displacements("field_", mean) | {"variance": variance}
    return write_cloud(stamp, frame, _in_space(source), **columns)


def write_scene_flow(stamp: Stamp, frame: str, source: Points, target: Points) -> bytes:
    """`x y z dx dy dz`, and the displacement's `length` to colour them by."""
    moves = target - source
    length = np.linalg.norm(moves, axis=1)
    return write_cloud(stamp, frame, source, **_displacements("", moves), length=length)


def write_arrows(stamp: Stamp, frame: str, source: Points, target: Points, layer: Array) -> bytes:
    """A line for each inlier in its layer's colour, brightening toward the target."""
    shown = np.flatnonzero(layer >= 0)
    shown = some_of(shown, MAX_ARROWS)
    ends = np.stack([source[shown], target[shown]], axis=1).reshape(-1, 3)
    colours = np.ones((len(shown), 2, 4))
    colours[..., :3] = layer_colours(layer[shown])[:, None] / 255 * [[_TAIL_SHADE], [1]]
    width = _LINE_WIDTH * np.ptp(ends, axis=0).max() if len(ends) else 1.0
    return write_marker(stamp, frame, "motion", LINE_LIST, ends, colours.reshape(-1, 4), width)


def write_pose(stamp: Stamp, frame: str, pose: Pose, covariance: Array) -> bytes:
    """`covariance` is (6, 6): of the position, and of turns about the fixed axes of `frame`."""
    fields = {"pose": pose_fields(pose), "covariance": np.array(covariance, float).ravel()}
    return serialise(build(POSE, header=header(stamp, frame), pose=fields))


def _displacements(prefix: str, moves: Array) -> dict[str, Array]:
    return {f"{prefix}d{axis}": part for axis, part in zip("xyz", _in_space(moves).T, strict=True)}


def _in_space(points: Array) -> Points:
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
