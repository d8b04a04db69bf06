"""Depth images and clouds into the surface."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Pose
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.messages.cameras import BODY_FROM_OPTICAL
from vfc_gpis_ros.messages.clouds import read_columns
from vfc_gpis_ros.messages.images import read_depth
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.sweeps import read_sweep
from vfc_gpis_ros.messages.tracks import read_track
from vfc_gpis_ros.messages.wire import CLOUD, IMAGES, SECOND, Message, frame_name, frame_of
from vfc_gpis_ros.pipelines.calibrations import Calibrations
from vfc_gpis_ros.pipelines.ports import Host, Input, Received, Work
from vfc_gpis_ros.pipelines.surface.deskew import Path, follow_sweep
from vfc_gpis_ros.pipelines.surface.frames import Frame
from vfc_gpis_ros.pipelines.surface.fusion import Fusion
from vfc_gpis_ros.pipelines.surface.masks import Masks, fitted
from vfc_gpis_ros.pipelines.surface.misses import Misses
from vfc_gpis_ros.pipelines.surface.origins import Origins
from vfc_gpis_ros.pipelines.surface.scans import Cut, Scan, cloud_scan, depth_scan
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings
from vfc_gpis_ros.pipelines.surface.workspace import UNNAMED_FRAME, Workspace

# Makes the cut for a frame, and may wait for TF.
Filter: TypeAlias = Callable[[Received], Cut | None]

_MOST_GROWTH = 1.25  # of an image as it is undistorted. A wider lens's pixels are fused as a cloud


class Sensors:
    def __init__(self, workspace: Workspace, settings: SurfaceSettings, host: Host) -> None:
        self.filters: list[Filter] = []
        self.fusion, self._workspace = Fusion(workspace, settings), workspace
        self._calibrations = Calibrations("depth_info", settings.depth_info_topics, host)
        self._masks = Masks(workspace.pipeline, settings.mask_topics)
        self._origins, self._misses = Origins(workspace), Misses(workspace)
        self._track = b""
        sensor = partial(Input, frames=True, sensor=True)
        self.inputs = [
            self._calibrations.input,
            self._masks.input,
            *[self.fusion.revisions.input] * settings.tracked,
            sensor("points", settings.points_topics, (CLOUD,), self._take_cloud),
            sensor("depth", settings.depth_topics, IMAGES, self._take_depth),
        ]

    def _take_depth(self, received: Received) -> Work:
        self._calibrations.info(received)
        mask, frame = self._masks.find(received), self._calibrations.frame(received)
        pose = self._workspace.map_from(frame, received)
        sensor = len(self._workspace.settings.points_topics) + received.place
        read = partial(self._read_depth, received, pose, mask)
        return self._fusion(received, sensor, frame, mask, read, self._take_depth)

    def _take_cloud(self, received: Received) -> Work:
        workspace, cloud = self._workspace, received.message
        frames, frame = workspace.settings.sensor_frame, frame_of(cloud)
        if received.overdue:  # its frame may be known only to an Odometry
            workspace.pipeline.poses.join_below(frame)
        mask, pose = self._masks.find(received), workspace.map_from(frame, received)
        origin = (frame_name(frames[received.place]) if frames else "") or self._origins.find(
            received
        )
        sweep = read_sweep(cloud) if workspace.settings.deskew else None
        path = sweep and follow_sweep(
            workspace, frame or UNNAMED_FRAME, workspace.pipeline.stamp(received), sweep
        )
        moved = None
        if origin and origin != frame:
            moved = inverse(workspace.map_from(origin, received)) @ pose
        read = partial(self._read_cloud, received, pose, moved, path, mask)
        delay = sweep.start + sweep.duration / 2 if sweep else 0.0
        return self._fusion(
            received, received.place, origin or frame, mask, read, self._take_cloud, delay
        )

    def _read_depth(self, received: Received, pose: Pose, mask: Message | None) -> Scan:
        settings = self._workspace.settings
        depth = read_depth(received.message, settings.depth_unit)
        camera = self._calibrations.camera(received, depth.shape, settings)
        pose = pose if settings.optical_frame else pose @ BODY_FROM_OPTICAL
        placed = pose @ camera.optical_from_camera, settings.min_range, settings.max_range
        marked = None if mask is None else fitted(mask, depth.shape)
        if np.prod(camera.undistorted_shape(depth.shape), dtype=float) > _MOST_GROWTH * depth.size:
            with np.errstate(all="ignore"):
                points = camera.rays(depth.shape) * depth[..., None]
            scan = cloud_scan(points.reshape(-1, 3), 1, *placed)
        else:
            scan = depth_scan(np.ascontiguousarray(camera.undistort(depth)), camera.matrix, *placed)
            marked = None if marked is None else camera.undistort(marked)
        self._misses.remove(received.topic, scan)
        if marked is not None:
            scan.mask[...] &= marked.reshape(scan.mask.shape)
        return scan

    def _read_cloud(
        self,
        received: Received,
        pose: Pose,
        sensor_from_cloud: Pose | None,
        path: Path | None,
        mask: Message | None,
    ) -> Scan:
        """`pose` and `path` are those of the cloud's own frame."""
        settings, cloud = self._workspace.settings, received.message
        points, pose = read_columns(cloud, "xyz"), path.middle if path else pose
        with np.errstate(all="ignore"):
            if settings.cloud_unit != 1:
                points = points * settings.cloud_unit
            if sensor_from_cloud is not None:
                points = transform(sensor_from_cloud, points) * points.any(axis=1, keepdims=True)
                pose = pose @ inverse(sensor_from_cloud)
        height = 1 if path else cloud.height
        scan = cloud_scan(points, height, pose, settings.min_range, settings.max_range)
        self._misses.remove(received.topic, scan)
        if path:
            path.deskew(scan.data, scan.map_from_sensor)
        if mask is not None and len(points):
            scan.mask[...] &= fitted(mask, (cloud.height, cloud.width)).reshape(scan.mask.shape)
        return scan

    def _fusion(
        self,
        received: Received,
        sensor: int,
        frame: str,
        mask: Message | None,
        read: Callable[[], Scan],
        take: Callable[[Received], Work],
        delay: float = 0.0,
    ) -> Work:
        """The slow part. If the world's frame has changed by then, `take` places the data again.

        delay: the seconds from the stamp to the time of the scan's pose.
        """
        workspace, frame = self._workspace, frame or UNNAMED_FRAME
        cuts = [cut for each in self.filters if (cut := each(received))]
        world = workspace.frame

        def fuse() -> None:
            if workspace.frame == world:
                scan = read()
                workspace.check_stillness(frame, scan, received)
            if workspace.frame != world:
                return take(received)()
            if workspace.settings.tracked:
                self._follow_track(mask)
            stamp = workspace.pipeline.stamp(received) + round(delay * SECOND)
            prepared = self.fusion.prepare(sensor, frame, scan, stamp, cuts)
            # With nothing to fuse, a frame can still show that something has gone.
            if workspace.is_empty and not prepared.placed.mask.any():
                raise _why_nothing_is_left(
                    scan, bool(scan.mask.any()) or mask is not None, workspace.settings
                )
            return self._add(prepared, received)

        return fuse

    def _add(self, frame: Frame, received: Received) -> None:
        workspace, settings = self._workspace, self._workspace.settings
        scan = frame.scan._replace(mask=frame.placed.mask)
        resolution = 0.0 if workspace.surface or settings.resolution else scan.resolution()
        try:
            self.fusion.add(frame, workspace.edit(workspace.pipeline.stamp(received), resolution))
        except gpis.MapFull as error:
            raise Unusable("map full", f"{error} The map's memory is set by max_memory.") from error
        if not settings.world_frame and scan.mask.any():
            workspace.stillness.note(received.topic, scan)

    def _follow_track(self, mask: Message) -> None:
        """The mask names its track. With a new one, the frame means something else."""
        track = read_track(mask)
        if track and self._track and track != self._track:
            self._workspace.reset()
            self.fusion.revisions.forget()
            self._workspace.pipeline.host.log(
                "info", "The tracker follows something new. Starting afresh."
            )
        self._track = track or self._track


def _why_nothing_is_left(scan: Scan, was_cut: bool, settings: SurfaceSettings) -> Unusable:
    outside = scan.too_near + scan.too_far
    if was_cut and outside <= np.count_nonzero(scan.data) / 2:
        return Unusable(
            "all cropped",
            "Every return was taken out by the mask, crop_box, remove_plane or self_filter. Check "
            "their settings and frames.",
        )
    if not outside:
        return Unusable("empty", "It has no returns: all are zero, NaN or infinite.")
    near = f"nearer than min_range, {settings.min_range:g} m"
    far = f"beyond max_range, {settings.max_range:g} m"
    return Unusable(
        "out of range",
        f"Its returns are {near if scan.too_near > scan.too_far else far}. If they are not, the "
        "unit is wrong: set depth_unit or cloud_unit to the metres in one count, such as 0.001.",
    )
