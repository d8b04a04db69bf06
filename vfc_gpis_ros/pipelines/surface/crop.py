"""One object out of a scene: the crop box, the supporting plane and the robot's own parts."""

from functools import partial

import numpy as np

from vfc_gpis_ros.arrays import Array, CameraMatrix, DepthImage, Points, Pose
from vfc_gpis_ros.geometry.pinhole import unproject
from vfc_gpis_ros.geometry.planes import NO_PLANES, faces_of, heights
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.geometry.relief import NO_RELIEF, Relief, fit_relief, is_above
from vfc_gpis_ros.geometry.support import find_support
from vfc_gpis_ros.jit.kernels import inline, kernel
from vfc_gpis_ros.messages.wire import frame_name
from vfc_gpis_ros.pipelines.ports import Received
from vfc_gpis_ros.pipelines.surface.scans import Cut, Scan
from vfc_gpis_ros.pipelines.surface.touch_settings import Capsule
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

_PLANE_SAMPLES, _RELIEF_SAMPLES = 20_000, 5000
_MOST_RELIEFS = 8  # one serves for as long as its sensor stands still


class Crop:
    """What is cropped is not fused, but its rays still show free space. Planes are in the map."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._walls, self._table, self._restarts = NO_PLANES, NO_PLANES, workspace.restarts
        self._reliefs: dict[tuple[bytes, float], Relief] = {}
        self._has_data = False

    def filter(self, received: Received) -> Cut | None:
        settings = self._workspace.settings
        self._walls, parts = self._box(received), []
        for frame, radius, ends in map(Capsule.parse, settings.self_filter):
            pose = self._workspace.map_from(frame_name(frame), received)
            parts.append([*transform(pose, ends).ravel(), radius])
        if not (len(self._walls) or parts or settings.remove_plane):
            return None
        return partial(self._cut, self._walls, np.reshape(parts, (-1, 7)))

    def keeps(self, contacts: Points, received: Received) -> Array:
        """Which contacts are on the object. They lie on the robot too, which does not count."""
        self._walls = self._box(received)
        raised = self._support() - np.array([0, 0, 0, self._workspace.settings.plane_margin])
        return heights(contacts, np.vstack([self._walls, raised])).min(axis=1, initial=0) >= 0

    def confine(self) -> None:
        """Keep the closed shape in the box and above the table."""
        lacks_table = self._workspace.settings.remove_plane and not len(self._support())
        # A loaded surface keeps its own planes until there are new ones.
        if (
            (surface := self._workspace.surface)
            and self._has_data
            and not (lacks_table and self._workspace.settings.load_path)
        ):
            # The table stands still in the world, and so not in a tracked object's frame.
            surface.confine(
                self._walls, NO_PLANES if self._workspace.settings.tracked else self._support()
            )

    def _box(self, received: Received) -> Array:
        workspace, settings, self._has_data = self._workspace, self._workspace.settings, True
        if not settings.crop_box:
            return NO_PLANES
        pose = workspace.map_from(frame_name(settings.crop_frame) or workspace.frame, received)
        return faces_of(np.reshape(settings.crop_box, (2, 3)), pose)

    def _support(self) -> Array:
        if self._restarts != self._workspace.restarts or not self._workspace.settings.remove_plane:
            self._table, self._restarts = NO_PLANES, self._workspace.restarts
        return self._table

    def _cut(self, walls: Array, parts: Array, scan: Scan) -> Array:
        pose = scan.map_from_sensor
        # The robot's parts move with the sensor, and TF gave them for its stamp.
        on_robot = pose if scan.map_from_stamped is None else scan.map_from_stamped
        ends = transform(inverse(on_robot), parts[:, :6].reshape(-1, 3)).reshape(-1, 6)
        table = self._relief_in(scan, walls).seen_from(pose)
        shapes = walls @ pose, table, np.hstack([ends, parts[:, 6:]])
        kept = scan.mask.copy()
        if scan.camera is None:
            _cut_cloud(scan.data, *shapes, kept)
        else:
            _cut_depth(scan.data, scan.camera, *shapes, kept)
        return kept

    def _relief_in(self, scan: Scan, walls: Array) -> Relief:
        """The table as this frame shows it: a sensor's warp and its pose's error move with it."""
        settings, pose = self._workspace.settings, scan.map_from_sensor
        if not settings.remove_plane:
            return NO_RELIEF
        is_new = settings.tracked or not len(self._support())
        view = pose.tobytes(), settings.plane_margin
        if is_new or view not in self._reliefs:
            points = self._points_round(scan, walls, _PLANE_SAMPLES if is_new else _RELIEF_SAMPLES)
            if is_new:
                self._table, self._reliefs = self._find_table(points, pose), {}
            if not len(self._table):
                return NO_RELIEF
            if len(self._reliefs) >= _MOST_RELIEFS:
                self._reliefs.clear()
            self._reliefs[view] = fit_relief(points, self._table[0], settings.plane_margin)
        return self._reliefs[view]

    def _points_round(self, scan: Scan, walls: Array, most: int) -> Points:
        """Returns in or round the box, in the map. The mask may have hidden the table."""
        points = scan.returns(most)
        in_range = np.linalg.norm(points, axis=1) <= self._workspace.settings.max_range
        points = transform(scan.map_from_sensor, points[in_range])
        if len(walls):
            size = (walls[:3, 3] + walls[3:, 3]).max()
            points = points[(heights(points, walls) > -size / 2).all(axis=1)]
        return points

    def _find_table(self, points: Points, pose: Pose) -> Array:
        """The largest plane, level if any is."""
        settings = self._workspace.settings
        # A sensor that is the world frame, or a tracked frame, does not know which way is up.
        knows_up = not settings.tracked and pose[:3, 3].any()
        up = self._workspace.world_from_map[2, :3] if knows_up else None
        plane = find_support(points, settings.plane_margin / 2, pose[:3, 3], up)
        return NO_PLANES if plane is None else plane[None]


def warm_up() -> None:
    shapes = np.empty((0, 4)), NO_RELIEF, np.empty((0, 7))
    _cut_cloud(np.eye(3), *shapes, np.ones(3, bool))
    _cut_depth(np.ones((2, 2), np.float32), np.eye(3), *shapes, np.ones((2, 2), bool))


@inline
def _is_kept(x: float, y: float, z: float, planes: Array, table: Relief, parts: Array) -> bool:
    """Above the table and every plane, and outside every part: two ends and a radius."""
    if not is_above(table, x, y, z):
        return False
    for i in range(len(planes)):
        if planes[i, 0] * x + planes[i, 1] * y + planes[i, 2] * z + planes[i, 3] < 0:
            return False
    for i in range(len(parts)):
        dx, dy, dz = x - parts[i, 0], y - parts[i, 1], z - parts[i, 2]
        u, v, w = parts[i, 3] - parts[i, 0], parts[i, 4] - parts[i, 1], parts[i, 5] - parts[i, 2]
        along = min(max((dx * u + dy * v + dz * w) / (u * u + v * v + w * w + 1e-30), 0.0), 1.0)
        if (dx - along * u) ** 2 + (dy - along * v) ** 2 + (dz - along * w) ** 2 < parts[i, 6] ** 2:
            return False
    return True


@kernel
def _cut_cloud(points: Points, planes: Array, table: Relief, parts: Array, kept: Array) -> None:
    for i in range(len(points)):
        kept[i] = kept[i] and _is_kept(
            points[i, 0], points[i, 1], points[i, 2], planes, table, parts
        )


@kernel
def _cut_depth(
    depth: DepthImage, camera: CameraMatrix, planes: Array, table: Relief, parts: Array, kept: Array
) -> None:
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            if kept[row, column]:
                x, y, z = unproject(camera, column, row, float(depth[row, column]))
                kept[row, column] = _is_kept(x, y, z, planes, table, parts)
