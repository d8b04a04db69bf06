"""FPFH keypoints, for clouds that come with no image. Needs Open3D."""

from types import ModuleType

import numpy as np

from vfc_gpis_ros.arrays import Points
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.geometry.voxels import group_means, voxel_groups
from vfc_gpis_ros.matching.features import Features, root_normalised

KEYPOINTS = 5000  # what a chosen voxel aims for
MAX_KEYPOINTS = 100_000  # every pair of descriptors is compared
NORMAL_RADIUS, FEATURE_RADIUS = 2.5, 6.0  # in voxels
NORMAL_NEIGHBOURS, FEATURE_NEIGHBOURS = 30, 100  # the most within those radii
BINS = 33  # of an FPFH histogram
THRESHOLD_VOXELS = 1.5  # the `threshold` to give vfc.fit: two views' voxel centres differ this much


def fpfh_features(points: Points, voxel: float) -> Features:
    """One keypoint for each voxel of an (N, 3) cloud. Points that are not finite are skipped."""
    o3d = import_open3d()
    points = _finite(points)
    keypoints = group_means(voxel_groups(points, voxel)[1], points)
    if len(keypoints) > MAX_KEYPOINTS:
        raise InputError(
            f"A voxel of {voxel:g} leaves {len(keypoints):,} keypoints, above the limit of "
            f"{MAX_KEYPOINTS:,}. Use a larger voxel."
        )
    if not len(keypoints):
        return Features(keypoints, np.zeros((0, BINS), np.float32))
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(keypoints - np.median(keypoints, 0)))
    search = o3d.geometry.KDTreeSearchParamHybrid
    cloud.estimate_normals(search(NORMAL_RADIUS * voxel, NORMAL_NEIGHBOURS))
    # FPFH depends on the normals' signs. The sensor's place is unknown, but the middle moves along.
    cloud.orient_normals_towards_camera_location(np.zeros(3))
    found = o3d.pipelines.registration.compute_fpfh_feature(
        cloud, search(FEATURE_RADIUS * voxel, FEATURE_NEIGHBOURS)
    )
    histograms = np.asarray(found.data).T.clip(0)
    described = histograms.any(axis=1)
    return Features(keypoints[described], root_normalised(histograms[described]))


def choose_voxel(points: Points) -> float:
    """A voxel that leaves about KEYPOINTS of a cloud, or half its points where they are fewer."""
    points = _finite(points)
    points = np.unique(some_of(points, (20 * KEYPOINTS)), axis=0)
    if len(points) < 2:
        raise InputError("The cloud has fewer than two distinct points, so it has no shape.")
    radius = np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
    wanted, voxel = min(KEYPOINTS, len(points) / 2), radius / np.sqrt(KEYPOINTS)
    for _ in range(8):  # on a surface, the count goes as 1 / voxel^2
        voxel *= np.sqrt(len(voxel_groups(points, voxel)[0]) / wanted)
    return float(voxel)


def import_open3d() -> ModuleType:
    try:
        import open3d
    except ImportError as error:
        raise InputError(
            f"This needs Open3D, which did not load ({error}). Run: pip install open3d"
        ) from error
    return open3d


def _finite(points: Points) -> Points:
    return points[np.isfinite(points).all(axis=1)].astype(float)
