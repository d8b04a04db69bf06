"""The surface pipeline: sensors and requests in; a mesh, its variance and answers out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.messages import meshes
from vfc_gpis_ros.messages.poses import write_tf
from vfc_gpis_ros.messages.wire import SECOND, TF
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import Host, Output, Service
from vfc_gpis_ros.pipelines.surface import boxes, crop, deskew, misses, navigation, scans
from vfc_gpis_ros.pipelines.surface.displays import Displays, Product
from vfc_gpis_ros.pipelines.surface.fingers import Fingers
from vfc_gpis_ros.pipelines.surface.planning import OBSTACLE_TOPICS, Planning
from vfc_gpis_ros.pipelines.surface.requests import Requests
from vfc_gpis_ros.pipelines.surface.sensors import Sensors
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings
from vfc_gpis_ros.pipelines.surface.storage import Storage
from vfc_gpis_ros.pipelines.surface.workspace import Workspace
from vfc_gpis_ros.tracking.calibration import warm_up as calibration

_MAX_TRACKING_GAP = SECOND // 5  # a longer silence means that the tracker was lost
_MAX_PUBLISHING_SHARE = 0.5  # of the time, so that a large map leaves the rest for input


class SurfacePipeline(Pipeline[SurfaceSettings]):
    name = "gpis"
    settings_type = SurfaceSettings

    def __init__(self, settings: SurfaceSettings, host: Host) -> None:
        self.workspace = Workspace(self, settings.world_frame)
        self.displays, self._storage = Displays(self.workspace), Storage(self.workspace)
        sensors, requests = Sensors(self.workspace, settings, host), Requests(self.workspace)
        self._crop, planning = crop.Crop(self.workspace), Planning(self.workspace, settings)
        self._fingers = Fingers(self.workspace, self._crop, settings, host)
        self._fusion = sensors.fusion
        sensors.filters.append(self._crop.filter)
        self.navigation = navigation.Navigation(self.workspace)
        self._products = [self.navigation.product, *self.displays.products, *planning.products]
        super().__init__(
            settings,
            host,
            inputs=[*sensors.inputs, *self._fingers.inputs, *requests.inputs],
            outputs=[
                *(
                    Output(each.topic, each.type, resent=each.topic in OBSTACLE_TOPICS)
                    for each in self._products
                ),
                *requests.outputs,
            ],
            services=[
                Service("~/save", self._storage.save),
                Service("~/reset", self._reset),
                *self._fingers.services,
                *planning.services,
            ],
        )
        self.outputs.append(Output("/tf_static", TF))
        self.tf.ignored.add(settings.view_frame)
        self._viewed_frame = ""
        if settings.tracked:
            self.tf.max_gaps[self.workspace.frame] = _MAX_TRACKING_GAP
        self._published = {product.topic: 0 for product in self._products}  # at which revision
        self._published_settings, self._next_publication = settings, -float("inf")
        self._round: list[Product] = []
        self._round_started = self._round_spent = 0.0

    def start(self) -> None:
        self._storage.start()
        super().start()

    def warm_ups(self) -> Sequence[Callable[[], object]]:
        return (
            *gpis.WARM_UPS,
            scans.warm_up,
            misses.warm_up,
            deskew.warm_up,
            crop.warm_up,
            boxes.warm_up,
            calibration.warm_up,
            meshes.warm_up,
            navigation.warm_up,
        )

    def tick(self) -> None:
        self.workspace.follow_root()
        self._publish_view_frame()
        self._fusion.tick()
        self._fingers.tick()
        self._crop.confine()
        if self._published_settings is not self.settings:
            self._published_settings = self.settings
            self.workspace.revision += bool(self.workspace.surface)
        if self.host.now() >= self._next_publication and not self.inbox.is_catching_up:
            self._publish_changes()
        self._storage.tick()

    def finish(self) -> None:
        super().finish()
        self._fusion.settle()
        self._crop.confine()
        self._storage.finish()
        if not self.host.live:
            self._publish_changes()

    def resend(self, topic: str) -> None:
        self._published[topic] = 0

    def status(self) -> dict[str, Any]:
        surface = self.workspace.surface
        resolution = surface.resolution if surface else self.settings.resolution
        return {
            "world_frame": self.workspace.frame,
            "resolution": resolution,
            **self._fusion.status(),
        }

    def problems(self) -> list[str]:
        return self._storage.problems() + self._fingers.problems()

    def advice(self) -> list[str]:
        return [] if self.has_output() else super().advice() + self._fingers.advice()

    def has_output(self) -> bool:
        return not self.workspace.is_empty

    def _publish_view_frame(self) -> None:
        world, view = self.workspace.frame, self.settings.view_frame
        if view and world not in (self._viewed_frame, view) and self.host.is_read("/tf_static"):
            self._viewed_frame = world
            self.host.publish("/tf_static", write_tf(self.host.ros_time(), world, view, np.eye(4)))

    def _publish_changes(self) -> None:
        """A round of the outputs that are due. Live, frames that come go before the rest of it."""
        if not self._round:
            due = [p for p in self._products if self._published[p.topic] != self.workspace.revision]
            self._round = [p for p in due if self.workspace.frame and self.host.is_read(p.topic)]
            self._round_started, self._round_spent = self.host.now(), 0.0
        while self._round:
            product, started = self._round.pop(0), self.host.now()
            self._published[product.topic] = self.workspace.revision
            self.publish(product.topic, product.write)
            if not product.is_complete():
                self.resend(product.topic)
            self._round_spent += self.host.now() - started
            if not self._round:
                period = self._round_spent / _MAX_PUBLISHING_SHARE
                self._next_publication = self._round_started + max(
                    period, 1 / self.settings.publish_rate
                )
            elif self.host.live and any(each.waiting for each in self.inbox.streams.values()):
                return

    def _reset(self) -> str:
        self.workspace.reset()
        return "The surface is empty."
