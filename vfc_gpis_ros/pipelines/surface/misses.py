"""Misses that a driver reports at its far limit, as a range or as a depth."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.normals import principal_axes
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.pipelines.surface.scans import Scan
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

_SAMPLES, _FEWEST = 1500, 10
_RANGE, _DEPTHS = (1.0, 1.0, 1.0), ((0.0, 0.0, 1.0), (1.0, 0.0, 0.0))
_ROUNDING = 2e-5  # of a value that has been through float32 and a transform
_MILLIMETRE = 1e-3  # a range is rounded by this much if it comes from integer depth
_SPIKE = 4  # times as many returns share a limit as share any other value
_STEP = 0.03  # of a depth: the coarsest quantisation of a real wall's
_RUNS, _RUN = 400, 12  # runs along the rows, and the returns in each
_ROUGHEST = 0.15  # of a depth: a larger step is an edge
_FLICKERING = 0.1  # of the runs
_ALIGNED = np.cos(np.radians(25))  # after a larger turn, it may be the next wall of a square room
_FULL_SCALE = 65_535 * np.array([1e-4, 2e-4, 2.5e-4, 5e-4, 1e-3, 2e-3, 4e-3])  # 16 bits of a unit


class Limit(NamedTuple):
    """The returns p with sqrt(weights . p^2) within `tolerance` of `value`."""

    weights: tuple[float, float, float]
    value: float
    tolerance: float


class Wall(NamedTuple):
    """One depth that the farthest returns of the last few frames have shared."""

    limit: Limit
    pose: Pose  # the sensor's in the first of them
    box: Array  # (2, 3) round those returns, in that frame

    def place(self, limit: Limit, pose: Pose, points: Points) -> Points | None:
        """A new frame's points at `limit`, in this one's frame. None if they are another wall."""
        motion, axis = inverse(self.pose) @ pose, np.array(limit.weights)
        placed = transform(motion, points)
        inside = ((placed >= self.box[0]) & (placed <= self.box[1])) | (axis > 0)
        same = (
            limit.weights == self.limit.weights
            and abs(limit.value - self.limit.value) <= limit.tolerance
        )
        return (
            placed
            if same and axis @ motion[:3, :3] @ axis > _ALIGNED and inside.all(axis=1).any()
            else None
        )


class Misses:
    """Finds each sensor's limit in its frames, and from then on takes it as no return.

    No scene is a sphere round the sensor, but a wall may face it. So a flat limit needs evidence:
    it is full scale, or has no noise where the rest has, or moves with the sensor.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._limits: dict[str, Limit] = {}
        self._walls: dict[str, Wall] = {}

    def remove(self, topic: str, scan: Scan) -> None:
        if topic not in self._limits and (found := self._find(topic, scan)):
            self._limits[topic] = found
            host, what = self._workspace.pipeline.host, "range" if all(found.weights) else "depth"
            text = f"a {what} of {found.value:.5g} m as no return: it is the sensor's far limit."
            host.log("info", f"On {host.resolve(topic)}, taking {text}")
        if limit := self._limits.get(topic):
            _drop(scan, limit)

    def _find(self, topic: str, scan: Scan) -> Limit | None:
        points, wall = scan.returns(_SAMPLES), self._walls.pop(topic, None)
        if len(points) < _FEWEST:
            return None
        for weights in _RANGE, *(each for each in _DEPTHS if (points @ each).min() > 0):
            values = np.sqrt(points**2 @ weights)
            if (limit := _spike(values, weights)) is None:
                continue
            pinned = points[np.abs(values - limit.value) <= limit.tolerance]
            if weights == _RANGE:
                if _is_sphere(pinned, limit.tolerance):
                    return limit
                continue
            placed = wall.place(limit, scan.map_from_sensor, pinned) if wall else None
            has_left = (
                placed is not None
                and np.ptp(np.r_[placed @ weights, limit.value]) > _STEP * limit.value
            )
            if has_left or _is_full_scale(limit.value) or _is_noisy(scan, limit):
                if wall and placed is not None:
                    self._take_back(wall)
                return limit
            if values.max() <= limit.value + limit.tolerance:
                self._walls[topic] = (
                    wall._replace(box=_bounds(np.vstack([wall.box, placed])))
                    if wall and placed is not None
                    else Wall(limit, scan.map_from_sensor, _bounds(pinned))
                )
        return None

    def _take_back(self, wall: Wall) -> None:
        """Clear what was fused while the limit could still have been a wall."""
        workspace, (weights, value, _) = self._workspace, wall.limit
        if workspace.surface:
            margin = np.where(weights, _STEP, 0.1) * value + workspace.surface.resolution
            workspace.clear(wall.box + np.array([-margin, margin]), wall.pose)


def warm_up() -> None:
    limit = Limit(_RANGE, 1.0, 0.0)
    _drop_points(np.eye(3), limit, np.ones(3, bool))
    _drop_pixels(np.ones((2, 2), np.float32), np.eye(3), limit, np.ones((2, 2), bool))


def _spike(values: Array, weights: tuple[float, float, float]) -> Limit | None:
    """A value that many share, at the far end. Noise may carry a few true returns past it."""
    ordered = np.sort(values)
    far = ordered[-_FEWEST]
    tolerance = float(_ROUNDING * far + _MILLIMETRE * (weights == _RANGE))
    ordered = ordered[ordered.searchsorted(0.8 * far) :]
    counts = ordered.searchsorted(ordered + 2 * tolerance, "right") - np.arange(len(ordered))
    start = counts.argmax()
    end = start + counts[start]
    others = counts[(ordered < ordered[start] - 2 * tolerance) | (ordered > ordered[end - 1])]
    if counts[start] < max(_FEWEST, _SPIKE * others.max(initial=1)):
        return None
    if len(ordered) - end > 0.1 * len(values):
        return None
    return Limit(weights, float(ordered[(start + end) // 2]), tolerance)


def _is_sphere(points: Points, tolerance: float) -> bool:
    """One beam's ring on a floor has one range too. It is flat, and its plane misses the sensor."""
    lengths, axes = principal_axes(points[None])
    is_flat = lengths[0, 0] < 2 * tolerance * np.sqrt(len(points))
    return bool(not is_flat or np.abs(points @ axes[0, :, 0]).max() < tolerance)


def _is_full_scale(value: float) -> bool:
    return bool(np.abs(value / _FULL_SCALE - 1).min() < _ROUNDING / 10)


def _is_noisy(scan: Scan, limit: Limit) -> bool:
    """Whether depth flickers along the rows of other returns, but not along those at the limit.

    A smooth surface never goes up, down and up again in a short run, however it is quantised.
    """
    offsets = np.arange(_RUN) * max(round(np.sqrt(scan.mask.size) / _RUN**2), 1)
    runs = scan.at(subsample(max(scan.mask.size - offsets[-1], 0), _RUNS)[:, None] + offsets)
    runs = runs[(runs @ limit.weights > 0).all(axis=1)]
    depths = runs @ limit.weights
    slopes, steps = runs / depths[..., None], np.diff(depths) / depths[:, 1:]
    turn, bend = (np.abs(np.diff(slopes, n, axis=1)).max(axis=(1, 2), initial=0) for n in (1, 2))
    usable = (bend < turn / 4) & (np.abs(steps).max(axis=1, initial=0) < _ROUGHEST)
    signs = np.sign(steps) * (np.abs(steps) > _ROUNDING)
    latest = np.maximum.accumulate((signs != 0) * np.arange(_RUN - 1), axis=1)
    signs = np.take_along_axis(signs, latest, axis=1)
    flickers = (signs[:, 1:] * signs[:, :-1] < 0).sum(axis=1) >= 2
    pinned = np.abs(depths - limit.value) <= limit.tolerance
    others, own = (
        flickers[usable & ~pinned.any(axis=1)],
        flickers[usable & (pinned.mean(axis=1) > 0.5)],
    )
    if len(others) < 2 * _FEWEST or others.mean() < _FLICKERING:
        return False
    return bool(own.sum() <= len(own) * others.mean() / _SPIKE)


def _bounds(points: Points) -> Array:
    return np.array([points.min(axis=0), points.max(axis=0)])


def _drop(scan: Scan, limit: Limit) -> None:
    if scan.camera is None:
        _drop_points(scan.data, limit, scan.mask)
    else:
        _drop_pixels(scan.data, scan.camera, limit, scan.mask)


@kernel
def _drop_points(points: Points, limit: Limit, mask: Array) -> None:
    a, b, c = limit.weights
    low, high = (limit.value - limit.tolerance) ** 2, (limit.value + limit.tolerance) ** 2
    for i in range(len(points)):
        if low <= a * points[i, 0] ** 2 + b * points[i, 1] ** 2 + c * points[i, 2] ** 2 <= high:
            points[i, 0] = points[i, 1] = points[i, 2] = 0
            mask[i] = False


@kernel
def _drop_pixels(depth: DepthImage, camera: CameraMatrix, limit: Limit, mask: Array) -> None:
    a, b, c = limit.weights
    low, high = (limit.value - limit.tolerance) ** 2, (limit.value + limit.tolerance) ** 2
    fx, fy, cx, cy = camera[0, 0], camera[1, 1], camera[0, 2], camera[1, 2]
    for row in range(depth.shape[0]):
        down = c + b * ((row - cy) / fy) ** 2
        for column in range(depth.shape[1]):
            z = depth[row, column]
            square = z * z * (down + a * ((column - cx) / fx) ** 2)
            kept = (square < low) | (square > high)
            depth[row, column] = z if kept else np.float32(0)
            mask[row, column] &= kept
