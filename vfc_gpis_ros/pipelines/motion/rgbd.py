"""Pairing each picture with the depth image taken with it."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.messages.cameras import BODY_FROM_OPTICAL, Camera
from vfc_gpis_ros.messages.exposure import Exposure
from vfc_gpis_ros.messages.images import read_depth, read_grey
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.wire import SECOND, Stamp, frame_of
from vfc_gpis_ros.pipelines.calibrations import Calibrations
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import Received
from vfc_gpis_ros.tracking.view import View

MAX_HELD = 100  # depth images of one camera that wait for their pictures
_SIMULTANEOUS = SECOND // 500  # no later depth image can be nearer than this


class Pair(NamedTuple):
    """Messages that belong together, still undecoded."""

    depth: Received
    image: Received | None
    colour_from_depth: Pose


class Shot(NamedTuple):
    """A decoded pair. Its stamp and frame are the depth's."""

    stamp: Stamp
    frame: str
    view: View
    depth_lens: Camera
    colour_lens: Camera
    colour_frame: str
    raw_grey: Array | None  # with the lens's distortion
    frame_from_optical: Pose

    def lift(self, raw_pixels: Array) -> Points:
        """The points, in the depth's optical frame, at (N, 2) pixels of `raw_grey`."""
        return self.view.lift(self.colour_lens.undistort_pixels(raw_pixels).reshape(-1, 2))


class RgbdCameras:
    """The nth depth topic goes with the nth image topic."""

    def __init__(self, pipeline: Pipeline[MotionSettings]) -> None:
        settings, host = pipeline.settings, pipeline.host
        self.colour_infos = Calibrations("camera_info", settings.camera_info_topics, host)
        self.depth_infos = Calibrations("depth_info", settings.depth_info_topics, host)
        self._axes = np.eye(4) if settings.optical_frame else BODY_FROM_OPTICAL
        self._pipeline = pipeline
        self._held: dict[int, deque[Received]] = defaultdict(lambda: deque(maxlen=MAX_HELD))
        self._exposures: dict[int, Exposure] = defaultdict(Exposure)

    def grey(self, image: Received) -> Array:
        return read_grey(image.message, self._exposures[image.place])

    def hold(self, depth: Received) -> None:
        held = self._held[depth.place]
        held.append(depth)
        while depth.arrival - held[0].arrival > 2 * self._pipeline.settings.max_wait:
            held.popleft()

    def pair(self, image: Received) -> Pair:
        """Raises NotYet while the depth, a CameraInfo or the TF between the two may still come."""
        depth = self._nearest_depth(image)
        self.depth_infos.info(depth)
        depth_frame, colour_from_depth = self.depth_infos.frame(depth), np.eye(4)
        if frame_of(image.message) != depth_frame:
            self.colour_infos.info(image)
            between = self._between(self.colour_infos.frame(image), depth_frame, image)
            colour_from_depth = self._axes.T @ between @ self._axes
        held = self._held[image.place]
        while held.popleft() is not depth:
            pass
        return Pair(depth, image, colour_from_depth)

    def alone(self, depth: Received) -> Pair:
        self.depth_infos.info(depth)
        return Pair(depth, None, np.eye(4))

    def decode(self, pair: Pair) -> Shot:
        settings = self._pipeline.settings
        stamp, frame = self._pipeline.stamp(pair.depth), self.depth_infos.frame(pair.depth)
        depth = read_depth(pair.depth.message, settings.depth_unit)
        lens = self.depth_infos.camera(pair.depth, depth.shape, settings)
        depth, axes = lens.undistort(depth), self._axes @ lens.optical_from_camera
        if pair.image is None:
            view = View(depth, lens.matrix, time=stamp / SECOND)
            return Shot(stamp, frame, view, lens, lens, frame, None, axes)
        raw = self.grey(pair.image)
        try:
            colour_lens = self.colour_infos.camera(pair.image, raw.shape, settings)
        except NotYet:  # `pair` lets this by only for a picture in the depth's own frame
            colour_lens = self.depth_infos.camera(pair.depth, raw.shape, settings)
        grey = colour_lens.undistort(raw, smooth=True)
        between = inverse(colour_lens.optical_from_camera) @ pair.colour_from_depth
        colour = grey, colour_lens.matrix, between @ lens.optical_from_camera
        lag = (self._pipeline.stamp(pair.image) - stamp) / SECOND
        view = View(depth, lens.matrix, *colour, time=stamp / SECOND, picture_lag=lag)
        return Shot(stamp, frame, view, lens, colour_lens, frame_of(pair.image.message), raw, axes)

    def _nearest_depth(self, image: Received) -> Received:
        pipeline, held = self._pipeline, self._held[image.place]
        skews = [pipeline.stamp(depth) - pipeline.stamp(image) for depth in held]
        nearest = min(range(len(held)), key=lambda n: abs(skews[n]), default=None)
        if nearest is None or (skews[-1] < 0 and abs(skews[nearest]) > _SIMULTANEOUS):
            topics = pipeline.settings.depth_topics[image.place : image.place + 1]
            name = pipeline.host.resolve(topics[0]) if topics else "any of depth_topics"
            raise NotYet(
                "no depth",
                f"No depth image as new as the picture has come on {name}. Remap depth/image to "
                "the camera's depth, stamped by the same clock.",
            )
        if abs(skews[nearest]) > pipeline.settings.max_skew * SECOND:
            raise Unusable(
                "no depth",
                f"The nearest depth image is {abs(skews[nearest]) / SECOND:.3f} s from the "
                "picture. Run both streams at one rate and on one clock, or raise max_skew.",
            )
        return held[nearest]

    def _between(self, colour_frame: str, depth_frame: str, image: Received) -> Pose:
        try:
            return self._pipeline.lookup(colour_frame, depth_frame, image)
        except NotYet as problem:
            if problem.reason != "no TF":
                raise
            raise NotYet(
                "no TF",
                f'The picture is in "{colour_frame}" and the depth in "{depth_frame}", and TF '
                "does not join them. Publish that transform, or use depth aligned to the colour.",
            ) from None
