"""The plane that an object stands on.

A table looks the same however an object slides or turns on it, so motion never gives it away.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points
from vfc_gpis_ros.compiled import kernel
from vfc_gpis_ros.gpis.table import heights, largest_plane
from vfc_gpis_ros.tracking.pinhole import depth_tolerance, lift, tolerance
from vfc_gpis_ros.vectors import dot

BAND = 0.4  # of a tolerance, either side of the plane
NEARBY = 1.5  # of the object's radius
MIN_POINTS = 100  # on a plane, for it to count
MOST_BENEATH, MOST_ON = 0.02, 0.5  # of the object: it neither pierces the plane nor is part of it


def support_plane(own: Points, others: Points) -> Array | None:
    """The plane through the other points near an object, if the object rests on it."""
    centre = own.mean(axis=0)
    radius, band = np.linalg.norm(own - centre, axis=1).max(), BAND * depth_tolerance(centre[2])
    near = others[np.linalg.norm(others - centre, axis=1) < NEARBY * radius]
    plane = largest_plane(near, np.zeros(3), band) if len(near) >= MIN_POINTS else None
    if plane is None:
        return None
    height = heights(own, plane)
    rests = np.mean(height < -2 * band) < MOST_BENEATH and np.mean(height < band) < MOST_ON
    return plane if rests else None


@kernel
def on_plane(depth: DepthImage, camera: CameraMatrix, plane: Array) -> Array:
    """(H, W) bool."""
    on, normal = np.zeros(depth.shape, np.bool_), (plane[0], plane[1], plane[2])
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            z = float(depth[y, x])
            height = dot(normal, lift(camera, float(x), float(y), z)) + plane[3]
            on[y, x] = z > 0 and abs(height) < BAND * tolerance(z)
    return on
