"""Fitting the motion between two pictures, and publishing any field."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from vfc_gpis_ros import vfc
from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.matching.corners import match_corners
from vfc_gpis_ros.matching.features import Features, match_features
from vfc_gpis_ros.matching.lifting import fit_lifted
from vfc_gpis_ros.matching.overlay import draw_matches
from vfc_gpis_ros.matching.photometric_flow import refined_flow
from vfc_gpis_ros.matching.scene_flow import Samples
from vfc_gpis_ros.matching.sift import sift_features
from vfc_gpis_ros.messages.cameras import BODY_FROM_OPTICAL
from vfc_gpis_ros.messages.images import write_image
from vfc_gpis_ros.messages.motion import write_arrows, write_motion, write_scene_flow
from vfc_gpis_ros.messages.wire import CLOUD, IMAGE, MARKER, Stamp
from vfc_gpis_ros.pipelines.motion.rgbd import Shot
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import Output
from vfc_gpis_ros.tracking.view import View

# Not latched: a field belongs to its moment, and a late reader must not take it for the present.
FIELD_OUTPUTS = [
    Output("~/motion", CLOUD, latched=False),
    Output("~/flow", IMAGE, latched=False),
    Output("~/scene_flow", CLOUD, latched=False),
    Output("~/overlay", IMAGE),
    Output("~/arrows", MARKER),
]
_LINGER = 1.5  # seconds: longer than the period of /diagnostics, so that one bad frame shows there


@dataclass(frozen=True, eq=False)
class Picture:
    stamp: Stamp
    frame: str
    grey: Array  # as the camera took it
    shot: Shot | None = None

    @cached_property
    def sift(self) -> Features:
        return sift_features(self.grey)

    @cached_property
    def samples(self) -> Samples | None:
        return self.shot and Samples(self.grey.shape, self.shot.lift)


class Fields:
    def __init__(self, pipeline: Pipeline[MotionSettings]) -> None:
        self._pipeline = pipeline
        self._counts = {"fields": 0, "fields with no consensus": 0}
        self._latest: dict[str, int] = {}
        self._failure = -float("inf"), ""  # when, and what
        self._failing = False

    @property
    def problem(self) -> str:
        when, text = self._failure
        return text if self._failing or self._pipeline.host.now() - when < _LINGER else ""

    @property
    def are_read(self) -> bool:
        return any(self._pipeline.host.is_read(output.topic) for output in FIELD_OUTPUTS)

    def status(self) -> dict[str, Any]:
        return self._counts | self._latest

    def between(self, before: Picture, after: Picture) -> None:
        """Publish the motion from one picture to the next: in metres if both have depth."""
        pipeline, settings = self._pipeline, self._pipeline.settings
        if is_wide := settings.keypoints == "sift":
            pixels = match_features(before.sift, after.sift)
        else:
            pixels = match_corners(before.grey, after.grey)
        if before.shot and after.shot:
            ends = before.shot.lift(pixels[0]), after.shot.lift(pixels[1])
            field, flat = fit_lifted(*ends, after.shot.view.noise, settings.threshold), None
            self.publish(
                after.shot.stamp, after.shot.frame, field, pose=after.shot.frame_from_optical
            )
            shown = np.isfinite(np.hstack(ends)).all(axis=1)  # no depth is no verdict
        else:
            field = flat = vfc.fit(*pixels, threshold=settings.threshold or None)
            self.publish(after.stamp, after.frame, field, shape=after.grey.shape)
            shown = np.ones(len(field.layer), bool)

        @cache
        def flow() -> Array:
            depth = before.samples.depth() if before.samples else None
            matches = flat or vfc.fit(*pixels)
            return refined_flow(matches, before.grey, after.grey, depth, quick=not is_wide)

        def scene_flow() -> bytes:
            assert before.samples and after.shot
            moved = before.samples.moved(flow(), after.shot.lift, after.shot.view.noise)
            source, target = (transform(after.shot.frame_from_optical, end) for end in moved)
            return write_scene_flow(after.shot.stamp, after.shot.frame, source, target)

        def overlay() -> bytes:
            drawn = draw_matches(after.grey, pixels[0][shown], pixels[1][shown], field.layer[shown])
            return write_image(after.stamp, after.frame, drawn, "bgr8")

        pipeline.publish("~/flow", lambda: write_image(after.stamp, after.frame, flow(), "32FC2"))
        if before.shot and after.shot:
            pipeline.publish("~/scene_flow", scene_flow)
        pipeline.publish("~/overlay", overlay)

    def publish(
        self,
        stamp: Stamp,
        frame: str,
        field: vfc.Field,
        shape: tuple[int, ...] | None = None,
        pose: Pose | None = None,
    ) -> None:
        """`shape` is that of a 2D field's picture. A 3D field is moved by `pose` into `frame`."""
        self._count(field)
        if pose is not None:
            source, target = (transform(pose, e) for e in (field.source, field.target))
            field = vfc.Field(source, target, field.probability, field.layer, field.layer_count)
        self._pipeline.publish("~/motion", lambda: write_motion(stamp, frame, field))
        self._pipeline.publish(
            "~/arrows", lambda: write_arrows(stamp, frame, *self._in_space(field, shape))
        )

    def _count(self, field: vfc.Field) -> None:
        matches, host = len(field.layer), self._pipeline.host
        self._counts["fields"] += 1
        self._latest = {
            "matches": matches,
            "inliers": int(field.inliers.sum()),
            "layers": field.layer_count,
        }
        self._failing = not field.layer_count
        if self._failing:
            text = (
                f"No consensus among {matches} matches, so the field is empty. The view may be "
                "blank or cut; for large steps between pictures, set keypoints:=sift."
            )
            if not self._counts["fields with no consensus"]:
                host.log("warning", text)
            self._counts["fields with no consensus"] += 1
            self._failure = host.now(), text

    def _in_space(
        self, field: vfc.Field, shape: tuple[int, ...] | None
    ) -> tuple[Points, Points, Array]:
        """The inliers' ends and layers. Pixels go on a screen a metre wide and a metre ahead."""
        ends = np.stack([field.source[field.inliers], field.target[field.inliers]])
        if ends.shape[2] == 2:
            size = np.array(shape[::-1]) if shape else np.abs(ends).max(axis=(0, 1), initial=1)
            ends = np.dstack([(ends - size / 2) / size.max(), np.ones(ends.shape[:2])])
            if not self._pipeline.settings.optical_frame:
                ends = transform(BODY_FROM_OPTICAL, ends)
        return ends[0], ends[1], field.layer[field.inliers]


def warm_up() -> None:
    grey = np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)
    view = View(np.ones(grey.shape), np.eye(3), grey, np.diag([2, 2, 1]))
    pixels = match_corners(grey, grey)
    view.lift(pixels[0])
    refined_flow(vfc.fit(*pixels), grey, grey)
