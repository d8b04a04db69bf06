"""VFC on matches that a depth camera has lifted to 3D."""

from collections.abc import Iterator

import numpy as np

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Points, Pose
from vfc_gpis_ros.geometry.noise import DepthNoise

TRIED_LAYERS = 2  # each costs an alignment


def fit_lifted(
    source: Points, target: Points, noise: DepthNoise, threshold: float = 0
) -> vfc.Field:
    """With no `threshold`, the camera's noise at the matches' median range sets it."""
    ranges = np.sort(target[target[:, 2] > 0, 2])
    typical = float(ranges[len(ranges) // 2]) if len(ranges) else 1.0
    return vfc.fit(source, target, threshold=threshold or noise.tolerance(typical))


def rigid_layers(source: Points, target: Points, noise: DepthNoise) -> Iterator[Pose]:
    """`target_from_source` for each layer of the field, the one that covers most first."""
    field = fit_lifted(source, target, noise)
    # Corners are spread evenly over the picture, so each stands for an area that grows as z^2.
    areas = np.bincount(field.layer[field.inliers], target[field.inliers, 2] ** 2)
    for layer in np.argsort(-areas, kind="stable")[:TRIED_LAYERS]:
        start, end = source[field.layer == layer], target[field.layer == layer]
        yield vfc.fit_rigid(start, end, noise.tolerance(end[:, 2])).target_from_source
