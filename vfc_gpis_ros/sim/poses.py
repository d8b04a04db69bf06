"""Poses for cameras and solids. A camera looks along +z, with x to the right and y down."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from vfc_gpis_ros.arrays import Pose


def pose(position: ArrayLike = (0, 0, 0), rotation: ArrayLike = (0, 0, 0)) -> Pose:
    """A turn by a rotation vector, then a shift."""
    result = np.eye(4)
    result[:3, :3] = Rotation.from_rotvec(np.array(rotation, float)).as_matrix()
    result[:3, 3] = position
    return result


def look_at(eye: ArrayLike, target: ArrayLike = (0, 0, 0)) -> Pose:
    """`world_from_camera` for an upright camera at `eye`."""
    forward = np.subtract(target, eye, dtype=float)
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, (0, 0, 1) if abs(forward[2]) < 0.9999 else (0, 1, 0))
    right /= np.linalg.norm(right)
    result = pose(eye)
    result[:3, :3] = np.column_stack([right, np.cross(forward, right), forward])
    return result


def look_from(
    azimuth: float, distance: float = 0.4, elevation: float = 0.5, target: ArrayLike = (0, 0, 0)
) -> Pose:
    """`world_from_camera` for a camera that faces `target`. Azimuth 0 is on its +x side."""
    level = np.cos(elevation)
    offset = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    return look_at(np.asarray(target) + distance * offset, target)


def orbit(
    count: int,
    distance: float = 0.4,
    elevation: float = 0.5,
    target: ArrayLike = (0, 0, 0),
    arc: float = 2 * np.pi,
) -> list[Pose]:
    """`count` evenly spaced views round `target`, from azimuth 0 to one step short of `arc`."""
    return [look_from(arc * n / count, distance, elevation, target) for n in range(count)]
