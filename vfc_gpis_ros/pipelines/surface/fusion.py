"""Scans into the surface at corrected poses, and earlier ones again when the correction changes."""

from contextlib import suppress
from typing import Any

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.messages.wire import Stamp
from vfc_gpis_ros.pipelines.surface.frames import Frame
from vfc_gpis_ros.pipelines.surface.mounts import Mount
from vfc_gpis_ros.pipelines.surface.revisions import Revisions
from vfc_gpis_ros.pipelines.surface.scans import Cut, Scan
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings
from vfc_gpis_ros.pipelines.surface.workspace import MEGABYTE, Workspace
from vfc_gpis_ros.tracking.calibration.estimate import Estimate
from vfc_gpis_ros.tracking.twists import shift_between

_TOLERANCE = 0.1  # cells: a smaller displacement does not show in the map
_HISTORY_SHARE = 1 / 8  # of max_memory
_REST = 1.0  # seconds without a new keyframe
_PATIENCE = 3.0  # tolerances, by which the map may be stale while the sensor moves on
_REVISING_SHARE = 0.2  # of a live node's time, at most
_SIGMA_FACTOR = 1.5  # a change of the pose's sigma that is worth fusing again for


class Fusion:
    def __init__(self, workspace: Workspace, settings: SurfaceSettings) -> None:
        self.revisions, self._next_revision = Revisions(workspace, settings.path_topics), 0.0
        self._workspace, self._history = workspace, workspace.history
        self._mounts: dict[int, Mount] = {}
        self._judged: list[Estimate] = []  # those that the history was last compared with
        self._announced: dict[int, Estimate] = {}
        self._moved_at: float | None = None  # the last keyframe's time, until rest is dealt with

    def prepare(self, sensor: int, name: str, scan: Scan, stamp: Stamp, cuts: list[Cut]) -> Frame:
        """Cut a scan that the TF frame `name` places. This changes nothing in the map."""
        workspace, settings = self._workspace, self._workspace.settings
        sigma = settings.pose_sigma[sensor % len(settings.pose_sigma)]
        sigma *= name != workspace.frame and not settings.tracked
        mount = self._mount(sensor, name) if sigma and settings.self_calibrate else None
        pose, at = scan.map_from_sensor, workspace.map_from_at
        calibration = (mount, mount.read(pose, stamp, at)) if mount else None
        noise = settings.noise[sensor % len(settings.noise)] or None
        frame = Frame(sensor, scan, cuts, noise, sigma, calibration)
        if settings.tracked:
            camera = workspace.pipeline.tf.parent(workspace.frame) or name
            frame.tracked = stamp, inverse(at(camera, stamp)) @ pose
        frame.cut()
        return frame

    def add(self, frame: Frame, surface: gpis.Surface) -> None:
        workspace, history = self._workspace, self._workspace.history
        if history is not self._history:  # the map has been reset
            self._history = history
            for mount in self._mounts.values():
                mount.calibrator.forget_scene()
        if frame.calibration:
            calibrator = frame.calibration[0].calibrator
            calibrator.tolerance = _TOLERANCE * surface.resolution
            if calibrator.observe(frame.calibration[1], frame.returns):
                self._moved_at = workspace.pipeline.host.now()
        frame.place()
        frame.revise(self.revisions.camera_at)
        frame.fuse(surface)
        if not (workspace.settings.tracked or workspace.settings.self_calibrate):
            history.close()
        else:
            history.add(frame, _HISTORY_SHARE * workspace.settings.max_memory * MEGABYTE)

    def tick(self) -> None:
        history, now = self._workspace.history, self._workspace.pipeline.host.now()
        if history.is_overfull:
            self.settle()
            history.close()
        elif self._moved_at is not None and now > self._moved_at + _REST:
            self.settle()
        elif self._judged != self._estimates():
            self._follow(at_rest=False)
        elif now >= self._next_revision:
            self._revise(at_rest=False)

    def settle(self) -> None:
        """Use all that the keyframes say. No more may come."""
        if not self._workspace.frozen:
            self._moved_at = None
            for mount in self._mounts.values():
                mount.calibrator.fit()
            self._follow(at_rest=True)
            self._revise(at_rest=True)

    def status(self) -> dict[str, Any]:
        return {
            f"{self._topic(sensor)} {key}": value
            for sensor, mount in self._mounts.items()
            for key, value in mount.status().items()
        }

    def _mount(self, sensor: int, name: str) -> Mount | None:
        """None for a sensor that nothing in TF can move."""
        tf, mount = self._workspace.pipeline.tf, self._mounts.get(sensor)
        if not (tf.moves(name) or tf.moves(self._workspace.frame)):
            return None
        if not (mount and mount.frame == name and mount.is_as_it_was):
            mount = self._mounts[sensor] = Mount(tf, name)
            self._announced[sensor] = mount.calibrator.estimate
        return mount

    def _estimates(self) -> list[Estimate]:
        return [mount.calibrator.estimate for mount in self._mounts.values()]

    def _follow(self, at_rest: bool) -> None:
        """Act on new estimates. While more are on their way, only a larger change is worth it."""
        workspace, history = self._workspace, self._workspace.history
        if workspace.frozen or not workspace.surface:
            return
        self._judged = self._estimates()
        least = _TOLERANCE * workspace.surface.resolution * (1 if at_rest else _PATIENCE)
        self._announce(least)
        stale = [frame.staleness() for frame in history.frames if frame.calibration]
        if not (stale and history.can_rebuild):
            return
        shift, factor = np.sqrt(np.mean(np.square(stale), axis=0))
        # With frames left out, the map is made again at some cost in averaging.
        if history.is_thinned:
            is_due = shift > least
        else:
            is_due = shift > least or (
                at_rest and (shift > least / _PATIENCE or factor > _SIGMA_FACTOR)
            )
        if is_due:
            self._fuse_again(workspace.surface)

    def _revise(self, at_rest: bool) -> None:
        """Act on a tracker's new path, if it moves the frames by enough to show in the map."""
        workspace, history, host = (
            self._workspace,
            self._workspace.history,
            self._workspace.pipeline.host,
        )
        if not (self.revisions.is_new or at_rest) or workspace.frozen or not workspace.surface:
            return
        self.revisions.is_new, start = False, host.now()
        shifts = [
            shift_between(
                frame.revised(self.revisions.camera_at),
                frame.placed.map_from_sensor,
                frame.extent.probes,
            )
            for frame in history.frames
            if frame.tracked and len(frame.extent.probes)
        ]
        least = _TOLERANCE * workspace.surface.resolution * (1 if at_rest else _PATIENCE)
        if history.can_rebuild and shifts and np.sqrt(np.mean(np.square(shifts))) > least:
            self._fuse_again(workspace.surface)
            self._next_revision = start + (host.now() - start) / _REVISING_SHARE

    def _announce(self, least: float) -> None:
        for sensor, mount in self._mounts.items():
            if mount.calibrator.change_since(self._announced[sensor]) > least:
                self._announced[sensor] = mount.calibrator.estimate
                text = f"Calibrated {self._topic(sensor)} from its motion. {mount.describe()}"
                self._workspace.pipeline.host.log("info", text)

    def _fuse_again(self, surface: gpis.Surface) -> None:
        workspace, history = self._workspace, self._workspace.history
        if history.loaded:
            surface = gpis.Surface.load(
                history.loaded.name, workspace.settings.max_memory * MEGABYTE
            )
            for box in history.boxes:
                surface.clear(*box)
        else:
            surface.forget_views()
        workspace.surface = surface
        workspace.revision, workspace.restarts = workspace.revision + 1, workspace.restarts + 1
        for frame in history.frames:
            frame.cut()
            frame.place()
            frame.revise(self.revisions.camera_at)
            with suppress(gpis.MapFull):  # later frames may still fit
                frame.fuse(surface)

    def _topic(self, sensor: int) -> str:
        settings = self._workspace.settings
        topic = (*settings.points_topics, *settings.depth_topics)[sensor]
        return self._workspace.pipeline.host.resolve(topic)
