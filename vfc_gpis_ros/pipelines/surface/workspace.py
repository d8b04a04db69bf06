"""The surface that a pipeline builds, and where it stands in the world."""

from contextlib import suppress
from functools import partial

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.tf import TIME_JUMP
from vfc_gpis_ros.messages.wire import Stamp, frame_name
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import Received
from vfc_gpis_ros.pipelines.surface.boxes import Box
from vfc_gpis_ros.pipelines.surface.history import History
from vfc_gpis_ros.pipelines.surface.scans import Scan
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings
from vfc_gpis_ros.pipelines.surface.stillness import Stillness, Watch

MEGABYTE = 2**20
UNNAMED_FRAME = "unnamed"
_ANY_RESOLUTION = 0.01


class Workspace:
    """The surface has coordinates of its own, "map". They are the world's until it is re-pinned."""

    def __init__(self, pipeline: Pipeline[SurfaceSettings], world_frame: str) -> None:
        self.pipeline = pipeline
        self.surface: gpis.Surface | None = None  # until the first data
        self.frame = frame_name(world_frame)  # the world's; empty until chosen
        self.world_from_map: Pose = np.eye(4)
        self.revision = 0  # goes up whenever the outputs may have changed
        self.restarts = 0  # goes up when all is forgotten or placed anew
        self.stamp: Stamp = 0  # of the newest data
        self.stillness, self.history = Stillness(), History()
        self.frozen = False

    @property
    def settings(self) -> SurfaceSettings:
        return self.pipeline.settings

    @property
    def is_empty(self) -> bool:
        return self.surface is None or self.surface.is_empty

    def map_from(self, frame: str, received: Received) -> Pose:
        """Where a sensor's frame was when it took the data. In a handler, this waits for TF."""
        frame = frame or UNNAMED_FRAME
        if not self.settings.world_frame:
            self.pipeline.poses.join_own(received)
            self.pipeline.poses.join_above(frame, received)
        if not self.frame:
            self._choose_frame(frame, received)
        self.follow_root()
        return inverse(self.world_from_map) @ self.pipeline.lookup(self.frame, frame, received)

    def map_from_at(self, frame: str, stamp: Stamp) -> Pose:
        """Where any frame was at a stamp, or with 0 where it is now."""
        return inverse(self.world_from_map) @ self.pipeline.tf.lookup(self.frame, frame, stamp)

    def to_world(self, points: Points) -> Points:
        pinned = not np.array_equal(self.world_from_map, np.eye(4))
        return transform(self.world_from_map, points) if pinned else points

    def read(self) -> gpis.Surface:
        """The surface, or an empty one before the first data."""
        return self.surface or gpis.Surface(self.settings.resolution or _ANY_RESOLUTION)

    def edit(self, stamp: Stamp, resolution: float = 0.0) -> gpis.Surface:
        """The surface, to be changed. `resolution` serves if there is neither one nor a setting."""
        if self.frozen:
            raise Unusable("frozen", "The surface is frozen. Call ~/freeze with false to go on.")
        if self.surface is None:
            size = self.settings.resolution or resolution
            self.surface = gpis.Surface(size, max_bytes=self.settings.max_memory * MEGABYTE)
            if not self.settings.resolution:
                text = f"Chose resolution:={size:g} from the range of the first data."
                self.pipeline.host.log("info", text)
        self.revision += 1
        self.history.other_edits += 1
        if not self.stamp - TIME_JUMP < stamp < self.stamp:  # one topic may lag behind another
            self.stamp = stamp
        return self.surface

    def clear(self, corners: Array, map_from_box: Pose) -> None:
        if self.surface:
            self.edit(self.stamp).clear(corners, map_from_box)
            self.history.clear(Box(corners, map_from_box))

    def reset(self) -> None:
        self.surface, self.stillness, self.history = None, Stillness(), History()
        self.revision, self.restarts = self.revision + 1, self.restarts + 1

    def follow_root(self) -> None:
        """If the root that was chosen has gained a parent, pin the map in the new root."""
        tf, old = self.pipeline.tf, self.frame
        if self.settings.world_frame or tf.parent(old) is None:
            return
        root_from_old = None
        # A sensor that has been seen to move left the map where it last stood still.
        for stamp in (0, self.stamp) if self.stillness.saw_motion else (0,):
            with suppress(Unusable):
                root_from_old = tf.lookup(tf.root(old), old, stamp)
        if root_from_old is None:  # the new links do not yet overlap in time
            return
        self.frame = tf.root(old)
        found = f'"{old}" now hangs under "{self.frame}" in TF'
        if self.surface and not self.frozen and self.stillness.was_wrong(self.surface.resolution):
            self.reset()
            self.world_from_map = np.eye(4)
            outcome = f'and its sensor may have moved. The map starts afresh in "{self.frame}".'
        else:
            self.world_from_map = root_from_old @ self.world_from_map
            self.revision += 1
            outcome = f'so the map is pinned in "{self.frame}" where it now stands.'
        self.pipeline.host.log("info", f"{found}, {outcome}")

    def check_stillness(self, frame: str, scan: Scan, received: Received) -> None:
        """Raises Unusable if the sensor has moved while TF says not, unless its poses turn up."""
        settings, pipeline, topic = self.settings, self.pipeline, received.topic
        if settings.tracked or settings.trust_tf:
            return
        cell = self.surface.resolution if self.surface else 0.0
        if not self.stillness.has_moved(topic, scan, pipeline.stamp(received), cell):
            return
        pipeline.poses.search()
        if not settings.world_frame:
            old = self.frame
            pipeline.poses.join_above(frame, received, moves=True)
            if pipeline.tf.parent(old) is None:
                self._try_unnamed_poses(frame, scan, self.stillness.watches[topic], cell)
            self.follow_root()
            if self.frame != old:
                return
        raise Unusable(
            "sensor moves",
            f'Its frames show that "{frame}" moves, but in "{self.frame}" it has no changing pose. '
            "Publish one in TF, an Odometry or a PoseStamped, and leave world_frame unset or name "
            "that pose's frame. Or track the scene, with --track or tracking.launch.xml. If it is "
            "the whole scene that moves, set trust_tf:=true.",
        )

    def _try_unnamed_poses(self, frame: str, scan: Scan, watch: Watch, cell: float) -> None:
        """A PoseStamped does not say whose it is. Try it as each frame from the root down."""
        tf, poses = self.pipeline.tf, self.pipeline.poses
        bodies = [each for each in reversed(tf.ancestry(frame)) if not tf.moves(each)]
        mounts = {b: inverse(self.map_from_at(b, 0)) @ scan.map_from_sensor for b in bodies}
        sources = poses.unnamed(frame)
        paths = {
            (place, body): partial(source.pose, mount)
            for place, source in enumerate(sources)
            for body, mount in mounts.items()
        }
        if found := watch.explain(paths, scan, cell):
            poses.join_as(sources[found[0]], found[1])

    def _choose_frame(self, frame: str, received: Received) -> None:
        tf = self.pipeline.tf
        if not received.overdue:
            raise NotYet(
                "TF settling", "The first data waits for TF. Set world_frame to skip that."
            )
        if not tf.is_empty and not tf.knows(frame):
            self.pipeline.poses.search()
            raise NotYet(
                "no TF",
                f'TF has no "{frame}", so the sensor cannot be placed. Publish its pose, or if it '
                f"stands still, set world_frame:={frame}.",
            )
        self.frame = tf.root(frame)
        why = "there is no TF, so the sensor must stand still" if tf.is_empty else "the root of TF"
        self.pipeline.host.log(
            "info", f'Fusing in "{self.frame}": {why}. Set world_frame to change it.'
        )
