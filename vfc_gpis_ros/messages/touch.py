"""What a robot says of places and forces: points, clouds of them, and wrenches."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.messages.clouds import field_names, read_columns
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.tf import MAX_TRANSLATION
from vfc_gpis_ros.messages.wire import Message

_LARGEST_FORCE = 1e6


def read_place(stamped: Message) -> Array:
    """A PointStamped's (3,) position."""
    place = np.array([stamped.point.x, stamped.point.y, stamped.point.z], float)
    if not np.abs(place).max() <= MAX_TRANSLATION:
        raise Unusable("malformed", f"The point is at {place.tolist()}, which is no place.")
    return place


def read_places(cloud: Message) -> tuple[Points, Array]:
    """Every point, and which of them are places. Here (0, 0, 0) is one."""
    points = _floats(cloud, ("x", "y", "z"))
    return points, np.abs(points).max(axis=1) <= MAX_TRANSLATION


def read_optional(cloud: Message, *names: str) -> Array:
    """Those columns, with zeros for a row that is not finite or where the cloud lacks them."""
    if not set(names) & set(field_names(cloud)):
        return np.zeros((cloud.width * cloud.height, len(names)))
    columns = _floats(cloud, names)
    return np.where(np.isfinite(columns).all(axis=1, keepdims=True), columns, 0)


def read_wrench(stamped: Message) -> Array:
    """(6,) force and torque. NaN stays: ros2_control sends it for an axis that a sensor lacks."""
    parts = stamped.wrench.force, stamped.wrench.torque
    wrench = np.array([value for part in parts for value in (part.x, part.y, part.z)], float)
    if np.isnan(wrench[:3]).all() or (np.abs(wrench) > _LARGEST_FORCE).any():
        raise Unusable("malformed", f"The wrench is {wrench.tolist()}; no sensor reads that.")
    return wrench


def _floats(cloud: Message, names: tuple[str, ...]) -> Array:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return read_columns(cloud, names).astype(float)
