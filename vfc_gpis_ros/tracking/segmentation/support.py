"""The plane that an object stands on.

A table looks the same however an object slides or turns on it, so motion never gives it away.
"""

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points
from vfc_gpis_ros.geometry.noise import DepthNoise, tolerance
from vfc_gpis_ros.geometry.pinhole import unproject
from vfc_gpis_ros.geometry.support import find_support, rests_on
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.vectors import dot

BAND = 0.4  # of a tolerance, either side of the plane
NEARBY = 1.5  # of the object's radius
MIN_POINTS = 100  # on a plane, for it to count


def support_plane(own: Points, others: Points, noise: DepthNoise) -> Array | None:
    """The plane through the other points near an object, if the object rests on it."""
    centre = own.mean(axis=0)
    radius, band = np.linalg.norm(own - centre, axis=1).max(), BAND * noise.tolerance(centre[2])
    near = others[np.linalg.norm(others - centre, axis=1) < NEARBY * radius]
    plane = find_support(near, band, np.zeros(3)) if len(near) >= MIN_POINTS else None
    return plane if plane is not None and rests_on(plane, own, band) else None


@kernel
def on_plane(depth: DepthImage, camera: CameraMatrix, noise: DepthNoise, plane: Array) -> Array:
    """(H, W) bool."""
    on, normal = np.zeros(depth.shape, np.bool_), (plane[0], plane[1], plane[2])
    for y in range(depth.shape[0]):
        for x in range(depth.shape[1]):
            z = float(depth[y, x])
            height = dot(normal, unproject(camera, float(x), float(y), z)) + plane[3]
            on[y, x] = z > 0 and abs(height) < BAND * tolerance(noise, z)
    return on
