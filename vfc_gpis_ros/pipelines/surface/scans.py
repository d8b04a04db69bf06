"""One frame from a sensor, as arrays that are ready to fuse."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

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
_MOST_OVERSAMPLED = 16
_NEAR, _FAR = range(2)


class Scan(NamedTuple):
    """A depth image with its camera, or else a cloud. Zeros stand for no return."""

    data: Array  # (H, W) float32 depth, or (N, 3) float64 points in the sensor's frame
    camera: CameraMatrix | None
    map_from_sensor: Pose
    mask: Array  # (H, W) or (N,) bool: the returns to fuse
    too_near: int
    too_far: int
    map_from_stamped: Pose | None = None  # its pose at its stamp, if that is late or early

    def points(self, most: int) -> Points:
        """Up to `most` of the points to fuse, in the sensor's frame."""
        return self.at(some_of(np.flatnonzero(self.mask), most))

    def returns(self, most: int) -> Points:
        """About `most` of the returns, fused or not, at a cost that follows their number."""
        rows, count = self.data.reshape(self.mask.size, -1 if self.mask.size else 1), most
        while True:
            places = subsample(len(rows), count)
            places = places[rows[places].any(axis=1)]
            if 2 * len(places) >= most or count >= len(rows):
                return self.at(places)
            count *= min(most // (len(places) + 1) + 1, _MOST_OVERSAMPLED)

    def at(self, places: Array) -> Points:
        """(..., 3) the points at these flat indices, in the sensor's frame."""
        if self.camera is None:
            return self.data[places]
        return points_at(self.data, self.camera, *np.divmod(places, self.data.shape[1]))

    def resolution(self) -> float:
        most = self.mask.size if self.camera is None else SAMPLES
        return choose_resolution(self.points(most), self.camera)

    def returns_in_map(self) -> tuple[Points, Array]:
        """A cloud's returns in the map's frame, and the mask for them."""
        points, mask = np.empty_like(self.data), np.empty_like(self.mask)
        count = _place_returns(self.data, self.mask, self.map_from_sensor, points, mask)
        return points[:count], mask[:count]


# Gives the part of a scan's mask to keep.
Cut: TypeAlias = Callable[[Scan], Array]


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
    if found := camera_of(points, height):
        camera, sensor_from_optical = found
        with np.errstate(all="ignore"):
            depth = points[:, sensor_from_optical[:, 2].argmax()].astype(np.float32)
        return depth_scan(depth.reshape(height, -1), camera, pose @ sensor_from_optical, near, far)
    with np.errstate(invalid="ignore"):
        points = points.astype(np.float64, order="C")
    mask, counts = np.empty(len(points), bool), np.zeros(2, np.int64)
    _limit_cloud(points, near, far, mask, counts)
    return Scan(points, None, pose, mask, int(counts[_NEAR]), int(counts[_FAR]))


def camera_of(points: Points, height: int) -> tuple[CameraMatrix, Pose] | None:
    """The camera matrix and `sensor_from_optical`, if the cloud is a depth camera's grid."""
    for sensor_from_optical in (np.eye(4), BODY_FROM_OPTICAL) if height > 1 and len(points) else ():
        if (camera := _pinhole(points, height, sensor_from_optical)) is not None:
            return camera, sensor_from_optical
    return None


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
