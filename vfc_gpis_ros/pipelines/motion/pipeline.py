"""What vfc_node does: matches in, one motion field out for each new frame."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vfc_gpis_ros import vfc
from vfc_gpis_ros.matching import fpfh
from vfc_gpis_ros.matching.features import Features, match_features
from vfc_gpis_ros.messages.clouds import read_points
from vfc_gpis_ros.messages.motion import read_matches
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import CLOUD, IMAGES, frame_of
from vfc_gpis_ros.pipelines.motion import fields
from vfc_gpis_ros.pipelines.motion.fields import FIELD_OUTPUTS, Fields, Picture
from vfc_gpis_ros.pipelines.motion.rgbd import Pair, RgbdCameras
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.motion.tracks import Tracks
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import Host, Input, Received, Service, Work
from vfc_gpis_ros.tracking import tracker

PATIENCE = 0.5  # of max_wait: how long a stream that fails to pair is still waited for
MAX_UNPICTURED = 30


class MotionPipeline(Pipeline[MotionSettings]):
    name = "vfc"
    settings_type = MotionSettings

    def __init__(self, settings: MotionSettings, host: Host) -> None:
        self.settings, self.host = settings, host
        self._cameras, self._fields = RgbdCameras(self), Fields(self)
        self._tracks = Tracks(self) if settings.track else None
        self._pictures: dict[int, Picture] = {}  # the latest of each topic, as are the clouds
        self._clouds: dict[int, Features] = {}
        self._voxel = settings.voxel
        self._paired_at: dict[int, float] = {}
        self._why_flat = ""
        self._unpictured = 0  # depth images since the last picture
        sensor = partial(Input, frames=True, sensor=True)
        inputs = [
            self._cameras.colour_infos.input,
            self._cameras.depth_infos.input,
            Input("depth", settings.depth_topics, IMAGES, self._take_depth, frames=True),
            sensor("image", settings.image_topics, IMAGES, self._take_image),
            sensor("points", settings.points_topics, (CLOUD,), _in_turn(self._use_cloud)),
            sensor("matches", settings.matches_topics, (CLOUD,), _in_turn(self._use_matches)),
        ]
        outputs = FIELD_OUTPUTS
        if self._tracks:
            inputs, outputs = self._tracks.inputs + inputs, outputs + self._tracks.outputs
        super().__init__(settings, host, inputs, outputs, [Service("~/reset", self._reset)])

    def warm_ups(self) -> Sequence[Callable[[], object]]:
        tracking = [tracker.warm_up] if self._tracks else []
        clouds = [fpfh.import_open3d] if self.settings.points_topics else []
        return [vfc.warm_up, fields.warm_up, *tracking, *clouds]

    def finish(self) -> None:
        super().finish()
        if self._tracks and not self.host.live:
            self._tracks.finish()

    def status(self) -> dict[str, Any]:
        return self._fields.status() | (self._tracks.status() if self._tracks else {})

    def problems(self) -> list[str]:
        tracking = self._tracks.problem if self._tracks else ""
        return [text for text in (tracking, self._fields.problem, self._why_flat) if text]

    def has_output(self) -> bool:
        if self._tracks:
            return self._tracks.counts["frames tracked"] > 0
        return super().has_output()

    def advice(self) -> list[str]:
        if self._tracks and self._tracks.problem and not self.has_output():
            return [self._tracks.problem]
        return super().advice()

    def _take_depth(self, depth: Received) -> Work | None:
        """Depth is held for its picture. With no pictures coming, it is tracked by shape alone."""
        if self._is_tracked(depth):
            if self._unpictured >= MAX_UNPICTURED or not self._is_offered("image", depth.place):
                return partial(self._use_pair, self._cameras.alone(depth))
            self._unpictured += 1
        self._cameras.hold(depth)
        return None

    def _take_image(self, image: Received) -> Work:
        """A picture waits for its depth. Where none pairs for a while, the motion is in 2D."""
        if self._is_tracked(image):
            self._unpictured = 0
        try:
            pair = self._cameras.pair(image)
        except Unusable as problem:
            if self._is_tracked(image) or (
                self._is_patient(image) and self._is_offered("depth", image.place)
            ):
                raise
            if self._has_come("depth", image.place) and not self._why_flat:
                self._why_flat = f"The motion is in 2D for now. {problem}"
                self.host.log("warning", self._why_flat)
            return partial(self._use_picture, image)
        self._paired_at[image.place], self._why_flat = self.host.now(), ""
        return partial(self._use_pair, pair)

    def _use_picture(self, image: Received) -> None:
        frame = frame_of(image.message)
        self._advance(image.place, Picture(self.stamp(image), frame, self._cameras.grey(image)))

    def _use_pair(self, pair: Pair) -> None:
        shot = self._cameras.decode(pair)
        if self._tracks and self._is_tracked(pair.depth):
            self._tracks.use(shot)
        if pair.image and shot.raw_grey is not None:
            picture = Picture(self.stamp(pair.image), shot.colour_frame, shot.raw_grey, shot)
            self._advance(pair.image.place, picture)

    def _advance(self, place: int, picture: Picture) -> None:
        before, self._pictures[place] = self._pictures.get(place), picture
        # While tracking, /diagnostics tells of the track, and so needs no field.
        if before and (not self._tracks or self._fields.are_read):
            self._fields.between(before, picture)

    def _use_cloud(self, cloud: Received) -> None:
        points = read_points(cloud.message)
        if not self._voxel:
            self._voxel = fpfh.choose_voxel(points)
            self.host.log("info", f"Matching clouds with voxel:={self._voxel:.3g}.")
        features = fpfh.fpfh_features(points, self._voxel)
        before, self._clouds[cloud.place] = self._clouds.get(cloud.place), features
        if before:
            threshold = self.settings.threshold or fpfh.THRESHOLD_VOXELS * self._voxel
            field = vfc.fit(*match_features(before, features), threshold=threshold)
            self._fields.publish(self.stamp(cloud), frame_of(cloud.message), field)

    def _use_matches(self, matches: Received) -> None:
        field = vfc.fit(*read_matches(matches.message), threshold=self.settings.threshold or None)
        self._fields.publish(self.stamp(matches), frame_of(matches.message), field)

    def _reset(self) -> str:
        self._pictures.clear()
        self._clouds.clear()
        if self._tracks:
            self._tracks.reset()
        return "Forgot the earlier frames, and what was tracked."

    def _is_tracked(self, received: Received) -> bool:
        return self.settings.track and received.place == 0

    def _is_patient(self, received: Received) -> bool:
        paired_at = self._paired_at.setdefault(received.place, received.arrival)
        return self.host.now() - paired_at < PATIENCE * self.settings.max_wait

    def _has_come(self, role: str, place: int) -> bool:
        return any(self.inbox.streams[role, t].tally.received for t in self._topics(role, place))

    def _is_offered(self, role: str, place: int) -> bool:
        return self._has_come(role, place) or any(
            self.host.resolve(topic) in self.host.published_topics()
            for topic in self._topics(role, place)
        )

    def _topics(self, role: str, place: int) -> tuple[str, ...]:
        """An input's nth topic, if it has so many."""
        return tuple(getattr(self.settings, f"{role}_topics")[place : place + 1])


def _in_turn(use: Callable[[Received], None]) -> Callable[[Received], Work]:
    """The handler for a message that waits for nothing but its turn."""
    return lambda received: partial(use, received)
