"""Touch into the surface: contacts, wrenches, gel images, and the paths of the fingertips."""

from contextlib import suppress
from functools import partial

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.messages.cameras import BODY_FROM_OPTICAL
from vfc_gpis_ros.messages.images import read_depth
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.touch import read_optional, read_place, read_places, read_wrench
from vfc_gpis_ros.messages.wire import (
    CLOUD,
    IMAGES,
    POINT,
    WRENCH,
    Stamp,
    frame_name,
    frame_of,
)
from vfc_gpis_ros.pipelines.calibrations import Calibrations
from vfc_gpis_ros.pipelines.ports import Host, Input, Received, Service
from vfc_gpis_ros.pipelines.surface.crop import Crop
from vfc_gpis_ros.pipelines.surface.gel import Gel
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings
from vfc_gpis_ros.pipelines.surface.workspace import Workspace
from vfc_gpis_ros.pipelines.surface.wrench import Fingertip

_FINGER_RESOLUTION, _GEL_RESOLUTION = 0.003, 0.0005  # where touch comes first and none is set
_SWEEP_CELLS = 1.5  # a ball this wide holds a contact in its cell, however the two were merged


class Fingers:
    """Each message is used as soon as its TF has come, so none waits behind a camera's frames."""

    def __init__(
        self, workspace: Workspace, crop: Crop, settings: SurfaceSettings, host: Host
    ) -> None:
        self._workspace, self._crop = workspace, crop
        self._calibrations = Calibrations("gel_info", settings.gel_info_topics, host)
        self._tips: dict[tuple[int, str], Fingertip] = {}
        self._gels: dict[int, Gel] = {}
        self._last_passed: dict[str, Array] = {}
        self.services = [Service("~/tare", self._tare)]
        sensor = partial(Input, sensor=True)
        self.inputs = [
            self._calibrations.input,
            sensor("contacts", settings.contacts_topics, (CLOUD,), self._take_cloud),
            sensor("contact_point", settings.contact_point_topics, (POINT,), self._take_point),
            sensor("wrench", settings.wrench_topics, (WRENCH,), self._take_wrench),
            sensor("gel", settings.gel_topics, IMAGES, self._take_gel),
            Input("free_space", settings.free_space_topics, (CLOUD,), self._take_path),
        ]

    def tick(self) -> None:
        """Follow the fingertips that only TF reports."""
        workspace = self._workspace
        for frame in workspace.settings.fingertip_frames if workspace.surface else ():
            with suppress(Unusable):  # `problems` tells of a frame that never comes
                self._pass(frame, workspace.map_from_at(frame, 0)[:3, 3], workspace.stamp)

    def problems(self) -> list[str]:
        frames, tf = self._workspace.settings.fingertip_frames, self._workspace.pipeline.tf
        unknown = [frame for frame in frames if not tf.knows(frame_name(frame))]
        return [f'fingertip_frames has "{frame}", which is not in TF.' for frame in unknown]

    def advice(self) -> list[str]:
        """Why fingers that report have given no surface."""
        settings = self._workspace.settings
        wrench = (
            f"No wrench has stayed above contact_force, {settings.contact_force:g} N, once its "
            "bias and vibration are taken out. Touch something, or lower that."
        )
        gel = (
            f"No gel has been pressed in by gel_indentation, {settings.gel_indentation:g} m, from "
            "its first image. Touch something, or check gel_unit."
        )
        return [wrench] * bool(self._tips) + [gel] * bool(self._gels)

    def _take_cloud(self, received: Received) -> None:
        cloud = received.message
        pose = self._workspace.map_from(frame_of(cloud), received)
        points, valid = read_places(cloud)
        valid &= points.any(axis=1) | (len(points) == 1)  # among many, zeros are idle taxels
        normals = read_optional(cloud, "normal_x", "normal_y", "normal_z")[valid]
        sigma = read_optional(cloud, "sigma")[valid, 0].clip(0)
        self._touch(received, pose, points[valid], normals, sigma)

    def _take_point(self, received: Received) -> None:
        points, frame = read_place(received.message)[None], frame_of(received.message)
        self._touch(received, self._workspace.map_from(frame, received), points, 0 * points)

    def _take_path(self, received: Received) -> None:
        workspace, cloud = self._workspace, received.message
        pose = workspace.map_from(frame_of(cloud), received)
        points, valid = read_places(cloud)
        if valid.any():
            surface = workspace.edit(workspace.pipeline.stamp(received), _FINGER_RESOLUTION)
            radii = read_optional(cloud, "radius")[valid, 0]
            surface.add_free_space(transform(pose, points[valid]), radii)

    def _take_wrench(self, received: Received) -> None:
        workspace, settings, frame = (
            self._workspace,
            self._workspace.settings,
            frame_of(received.message),
        )
        wrench = read_wrench(received.message) * (-1 if settings.wrench_inverted else 1)
        pose, root = workspace.map_from(frame, received), workspace.pipeline.tf.root(frame)
        # Gravity is steady in the root of TF, and not in a frame that moves with the object.
        upright = (
            pose if root == workspace.frame else workspace.pipeline.lookup(root, frame, received)
        )
        if (key := (received.place, frame)) not in self._tips:
            offsets = np.reshape(settings.fingertip_offset, (-1, 3))
            self._tips[key] = Fingertip(offsets[received.place % len(offsets)])
        tip, begin, radius = self._tips[key], settings.contact_force, settings.fingertip_radius
        stamp, end = workspace.pipeline.stamp(received), settings.release_share * begin
        felt = tip.feel(stamp, wrench, (pose, upright), begin, end)
        for load in felt.free:
            self._pass(frame, load.centre, load.reading.stamp)
        if felt.mistaken:
            with suppress(Unusable):  # then they never became contacts
                self._take_back(tip.contacts(felt.mistaken, radius)[0], received)
        if felt.touching:
            self._touch(received, np.eye(4), *tip.contacts(felt.touching, radius))

    def _take_gel(self, received: Received) -> None:
        workspace, settings = self._workspace, self._workspace.settings
        self._calibrations.info(received)
        pose = workspace.map_from(self._calibrations.frame(received), received)
        depth = read_depth(received.message, settings.gel_unit)
        camera = self._calibrations.camera(received, depth.shape, settings)
        size = (
            workspace.surface.resolution
            if workspace.surface
            else settings.resolution or _GEL_RESOLUTION
        )
        gel = self._gels.setdefault(received.place, Gel())
        depth, indentation = camera.undistort(depth), settings.gel_indentation
        pose = pose if settings.optical_frame else pose @ BODY_FROM_OPTICAL
        self._take_back(gel.mistaken(depth, pose, indentation), received)
        found = gel.contacts(depth, camera.matrix, pose, indentation, size)
        self._touch(received, np.eye(4), *found, resolution=_GEL_RESOLUTION)

    def _take_back(self, contacts: Points, received: Received) -> None:
        """What proves to be no contact is free space, which sweeps it away."""
        workspace = self._workspace
        if len(contacts) and workspace.surface:
            reach = (
                _SWEEP_CELLS * workspace.surface.resolution + 2 * workspace.settings.contact_sigma
            )
            workspace.edit(workspace.pipeline.stamp(received)).add_free_space(contacts, reach)

    def _touch(
        self,
        received: Received,
        pose: Pose,
        points: Points,
        normals: Array,
        sigma: Array | float = 0.0,
        resolution: float = _FINGER_RESOLUTION,
    ) -> None:
        """Zero stands for a normal or a sigma that is not known."""
        if not len(points):
            return
        workspace, points = self._workspace, transform(pose, points)
        kept = self._crop.keeps(points, received)
        if not kept.any():
            raise Unusable("all cropped", "The contact is outside crop_box, or on the plane.")
        sigma = np.broadcast_to(
            np.where(sigma, sigma, workspace.settings.contact_sigma), len(points)
        )
        surface = workspace.edit(workspace.pipeline.stamp(received), resolution)
        surface.add_contacts(points[kept], normals[kept] @ pose[:3, :3].T, sigma[kept])
        workspace.stillness.spare_the_map()

    def _pass(self, finger: str, centre: Array, stamp: Stamp) -> None:
        """A finger at rest changes nothing. Nor does one in empty air choose the resolution."""
        workspace, last = self._workspace, self._last_passed.get(finger, np.inf)
        cell = workspace.surface.resolution if workspace.surface else workspace.settings.resolution
        if cell and not workspace.frozen and np.abs(centre - last).max() > cell / 2:
            self._last_passed[finger] = centre
            workspace.edit(stamp).add_free_space(centre[None], workspace.settings.fingertip_radius)

    def _tare(self) -> str:
        self._tips.clear()
        self._gels.clear()
        return "The next readings of each wrench and gel are taken as no contact."
