"""One frame from a sensor, as arrays that are ready to fuse."""

import math
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.pinhole import points_at
from vfc_gpis_ros.geometry.resolution import SAMPLES, choose_resolution
from vfc_gpis_ros.geometry.sampling import some_of, subsample
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.messages.cameras import BODY_FROM_OPTICAL
from vfc_gpis_ros.pipelines.surface.settings import MAX_RANGE

_PINHOLE_SAMPLES, _MIN_PINHOLE_SAMPLES = 1500, 30
_PINHOLE_TOLERANCE = 0.05  # pixels
_NEAR, _FAR = range(2)


class Scan(NamedTuple):
    """A depth image with its camera, or else a cloud. Zeros stand for no return."""

    data: Array  # (H, W) float32 depth, or (N, 3) float64 points in the sensor's frame
    camera: CameraMatrix | None
    map_from_sensor: Pose
    mask: Array  # (H, W) or (N,) bool: the returns to fuse
    too_near: int
    too_far: int

    def points(self, most: int, among: Array | None = None) -> Points:
        """Up to `most` of the points to fuse, or of those marked, in the sensor's frame."""
        chosen = some_of(np.flatnonzero(self.mask if among is None else among), most)
        if self.camera is None:
            return self.data[chosen]
        return points_at(self.data, self.camera, *np.divmod(chosen, self.data.shape[1]))

    def resolution(self) -> float:
        most = self.mask.size if self.camera is None else SAMPLES
        return choose_resolution(self.points(most), self.camera)

    def returns_in_map(self) -> tuple[Points, Array]:
        """A cloud's returns in the map's frame, and the mask for them."""
        points, mask = np.empty_like(self.data), np.empty_like(self.mask)
        count = _place_returns(self.data, self.mask, self.map_from_sensor, points, mask)
        return points[:count], mask[:count]


def warm_up() -> None:
    depth_scan(np.ones((2, 2), np.float32), np.eye(3), np.eye(4), 0.0, 1.0)
    cloud_scan(np.eye(3), 1, np.eye(4), 0.0, 1.0).returns_in_map()


def depth_scan(
    depth: DepthImage, camera: CameraMatrix, pose: Pose, near: float, far: float
) -> Scan:
    """Takes over `depth`, which must be contiguous float32."""
    mask, counts = np.empty(depth.shape, bool), np.zeros(2, np.int64)
    _limit_depth(depth, camera, near, far, mask, counts)
    return Scan(depth, camera, pose, mask, int(counts[_NEAR]), int(counts[_FAR]))


def cloud_scan(points: Points, height: int, pose: Pose, near: float, far: float) -> Scan:
    """A cloud that is a depth camera's grid becomes a depth image: its pixels have neighbours."""
    if height > 1 and len(points):
        for sensor_from_optical, ahead in (np.eye(4), 2), (BODY_FROM_OPTICAL, 0):
            if (camera := _pinhole(points, height, sensor_from_optical)) is not None:
                with np.errstate(all="ignore"):
                    depth = points[:, ahead].astype(np.float32).reshape(height, -1)
                return depth_scan(depth, camera, pose @ sensor_from_optical, near, far)
    with np.errstate(invalid="ignore"):
        points = points.astype(np.float64, order="C")
    mask, counts = np.empty(len(points), bool), np.zeros(2, np.int64)
    _limit_cloud(points, near, far, mask, counts)
    return Scan(points, None, pose, mask, int(counts[_NEAR]), int(counts[_FAR]))


def _pinhole(points: Points, height: int, sensor_from_optical: Pose) -> CameraMatrix | None:
    """The camera matrix that puts a sample of the points on their own pixels, if one does."""
    places = subsample(len(points), _PINHOLE_SAMPLES)
    with np.errstate(all="ignore"):
        sample = points[places] @ sensor_from_optical[:3, :3]
        returned = np.isfinite(sample).all(axis=1) & sample.any(axis=1)
        sample = sample[returned]
        rows, columns = np.divmod(places[returned], len(points) // height)
        if len(sample) < _MIN_PINHOLE_SAMPLES or (sample[:, 2] <= 0).any():
            return None
        camera = np.eye(3)
        for axis, pixels in enumerate((columns, rows)):
            slopes = sample[:, axis] / sample[:, 2]
            centred = slopes - slopes.mean()
            focal = centred @ pixels / (centred @ centred)
            misfit = np.abs(focal * centred + pixels.mean() - pixels).max()
            if not (focal > 1 and misfit < _PINHOLE_TOLERANCE):
                return None
            camera[axis, axis], camera[axis, 2] = focal, pixels.mean() - focal * slopes.mean()
    return camera


@kernel
def _limit_depth(
    depth: DepthImage, camera: CameraMatrix, near: float, far: float, mask: Array, counts: Array
) -> None:
    """Zero what is too near or no return, and mask what is within range."""
    across = np.empty(depth.shape[1], np.float32)
    for column in range(len(across)):
        across[column] = 1 + ((column - camera[0, 2]) / camera[0, 0]) ** 2
    low, high, limit = np.float32(near**2), np.float32(far**2), np.float32(MAX_RANGE**2)
    too_near = too_far = 0
    for row in range(depth.shape[0]):
        down = np.float32(((row - camera[1, 2]) / camera[1, 1]) ** 2)
        for column in range(len(across)):
            z = depth[row, column]
            square = z * z * (across[column] + down)
            returned = (z > 0) & (z < math.inf)
            too_near += returned & (square < low)
            too_far += returned & (square > high)
            kept = returned & (square >= low) & (square <= limit)
            depth[row, column] = z if kept else np.float32(0)
            mask[row, column] = kept & (square <= high)
    counts[_NEAR], counts[_FAR] = too_near, too_far


@kernel
def _limit_cloud(points: Points, near: float, far: float, mask: Array, counts: Array) -> None:
    """As `_limit_depth`."""
    too_near = too_far = 0
    for index in range(len(points)):
        square = points[index, 0] ** 2 + points[index, 1] ** 2 + points[index, 2] ** 2
        returned = (square > 0) & (square < math.inf)
        too_near += returned & (square < near**2)
        too_far += returned & (square > far**2)
        kept = returned & (square >= near**2) & (square <= MAX_RANGE**2)
        mask[index] = kept & (square <= far**2)
        if not kept:
            points[index, 0] = points[index, 1] = points[index, 2] = 0
    counts[_NEAR], counts[_FAR] = too_near, too_far


@kernel
def _place_returns(points: Points, mask: Array, pose: Pose, placed: Points, kept: Array) -> int:
    count = 0
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        for axis in range(3):
            placed[count, axis] = (
                pose[axis, 0] * x + pose[axis, 1] * y + pose[axis, 2] * z + pose[axis, 3]
            )
        kept[count] = mask[index]
        count += (x != 0) | (y != 0) | (z != 0)
    return count
