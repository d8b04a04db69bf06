"""Planes. Each is (4,): a unit normal n and d, for n . x + d = 0."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose

NO_PLANES = np.empty((0, 4))
_SAMPLE, _TRIALS = 2000, 256
_LEAST_SHARE = 0.15  # of the points, on the plane
_LEVEL = np.cos(np.radians(20))


def heights(points: Points, planes: Array) -> Array:
    """How far each point lies above one plane, (N,), or above each of (K, 4), (N, K)."""
    return points @ planes[..., :3].T + planes[..., 3]


def faces_of(box: Array, world_from_box: Pose | None = None) -> Array:
    """The six planes of a (2, 3) box, facing in."""
    offsets = np.clip(np.r_[-box[0], box[1]], -1e30, 1e30)  # a side may be at infinity
    faces = np.column_stack([np.vstack([np.eye(3), -np.eye(3)]), offsets])
    return faces if world_from_box is None else faces @ np.linalg.inv(world_from_box)


def largest_plane(
    points: Points, viewpoint: Array, tolerance: float, up: Array | None = None
) -> Array | None:
    """The plane within `tolerance` of the most points, facing `viewpoint`, or None if few are.

    Given `up`, only level planes count.
    """
    if len(points) < 20:
        return None
    rng = np.random.default_rng(0)
    sample = points[rng.integers(len(points), size=_SAMPLE)].astype(float)
    first, second, third = sample[: 3 * _TRIALS].reshape(3, _TRIALS, 3)
    normals = np.cross(second - first, third - first)
    lengths = np.linalg.norm(normals, axis=1)
    close = np.abs(sample @ normals.T - (first * normals).sum(1)) < tolerance * lengths
    if up is not None:
        close &= np.abs(normals @ up) > _LEVEL * lengths
    on = close[:, close.sum(0).argmax()]
    for _ in range(3):
        if on.mean() < _LEAST_SHARE:
            return None
        centre = sample[on].mean(0)
        normal = np.linalg.eigh(np.cov(sample[on].T))[1][:, 0]
        on = np.abs((sample - centre) @ normal) < tolerance
    normal = normal if (viewpoint - centre) @ normal > 0 else -normal
    return np.r_[normal, -normal @ centre]
