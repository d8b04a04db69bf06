"""Running the tracker on a camera's frames, and publishing its pose, TF frame and mask."""

import hashlib
from collections import Counter, deque
from typing import Any

import numpy as np

from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.messages.motion import POSE, write_pose
from vfc_gpis_ros.messages.poses import write_tf
from vfc_gpis_ros.messages.tracks import ID_BYTES, PATH, write_mask, write_path
from vfc_gpis_ros.messages.wire import IMAGE, IMAGES, POINT, SECOND, TF, frame_name
from vfc_gpis_ros.pipelines.motion import picks
from vfc_gpis_ros.pipelines.motion.rgbd import Shot
from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.motion.trajectory import RECENT_POSES, Trajectory
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import Input, Output, Received
from vfc_gpis_ros.tracking.estimate import Estimate
from vfc_gpis_ros.tracking.tracker import Tracker
from vfc_gpis_ros.tracking.twists import twist_in

RECENT_FRAMES = 15  # kept for a mask that comes late, as a segmenter's does
_REPEAT_WARNING = 2.0  # seconds


class Tracks:
    def __init__(self, pipeline: Pipeline[MotionSettings]) -> None:
        settings = pipeline.settings
        self.inputs = [
            Input("mask", settings.mask_topics, IMAGES, self._take_mask),
            Input("click", settings.click_topics, (POINT,), self._take_click),
        ]
        self.outputs = [
            Output(topic, kind, latched=False)
            for topic, kind in (("~/pose", POSE), ("~/mask", IMAGE), ("~/path", PATH), ("/tf", TF))
        ]
        self.counts = Counter({"tracks": 0, "frames tracked": 0, "frames not tracked": 0})
        self._pipeline, self._frame = pipeline, frame_name(settings.tracked_frame)
        self._warned_at, self._id, self._axes = -float("inf"), b"", np.eye(4)
        self._number, self._trajectory = 0, Trajectory(keep_all=False)
        self.reset()

    def reset(self) -> None:
        self.problem = ""
        self._tracker: Tracker | None = None
        self._pick = picks.by_box(self._pipeline) if self._pipeline.settings.track_box else None
        self._recent: deque[Shot] = deque(maxlen=RECENT_FRAMES)

    def status(self) -> dict[str, Any]:
        tracker = self._tracker
        if tracker is None:
            return {"tracking": "nothing", **self.counts}
        state = "lost" if tracker.lost else "the scene" if tracker.is_scene else "an object"
        return {"tracking": state, **self.counts, "keyframes": len(tracker.keyframes.all)}

    def use(self, shot: Shot) -> None:
        try:
            self._check_frame(shot)
            estimate = self._follow(shot)
        except InputError as problem:
            self.counts["frames not tracked"] += 1
            return self._note(str(problem))
        finally:
            if not self._has_object:
                self._recent.append(shot)
        self.counts["frames tracked"] += 1
        self._note("")
        self._publish(shot, estimate)

    def finish(self) -> None:
        """No more frames will come, so the whole path is final."""
        if not self._trajectory.is_empty:
            self._publish_path(None)

    @property
    def _has_object(self) -> bool:
        return self._tracker is not None and not self._tracker.is_scene

    def _take_mask(self, received: Received) -> None:
        if not self._has_object:
            pick = picks.by_mask(received.message)
            self._pick = pick._replace(stamp=pick.stamp and self._pipeline.stamp(received))

    def _take_click(self, received: Received) -> None:
        self._pick = picks.by_click(self._pipeline, received.message)

    def _follow(self, shot: Shot) -> Estimate:
        """Raises InputError, with the reason, if the frame has no pose."""
        pick, settings = self._pick, self._pipeline.settings
        early = (pick.stamp - shot.stamp) / SECOND if pick else 0
        if pick and not settings.max_skew < early < settings.max_wait:
            try:
                return self._begin(pick, shot)
            except InputError as problem:
                if not pick.once:
                    raise
                self._pick = None
                self._pipeline.host.log("warning", f"The click picked nothing. {problem}")
        if self._tracker:
            return self._continue(self._tracker, shot)
        if self._pick or settings.wait_for_pick:
            raise InputError(
                "Waiting for an object to be picked. Click on it with RViz's Publish Point, "
                "publish a mask of it, or set track_box."
            )
        return self._adopt(Tracker(shot.view), shot, "the scene")

    def _begin(self, pick: picks.Pick, shot: Shot) -> Estimate:
        """Start from the frame that the pick is meant for, and catch up."""
        shots = [*self._recent, shot] if pick.stamp else [shot]
        first = min(range(len(shots)), key=lambda n: abs(shots[n].stamp - pick.stamp))
        tracker = Tracker(shots[first].view, pick.label(shots[first]))
        self._pick = None
        self._recent.clear()
        estimate = self._adopt(tracker, shots[first], "the picked object")
        for passed in shots[first + 1 : -1]:
            tracker.follow(passed.view)
        return estimate if shots[first] is shot else self._continue(tracker, shot)

    def _adopt(self, tracker: Tracker, first: Shot, what: str) -> Estimate:
        """The id is a digest of all that fixes the tracked frame, so nothing else can share it."""
        digest = hashlib.blake2b(
            f"{first.stamp} {first.frame} {self._id!r}".encode(), digest_size=ID_BYTES
        )
        for pixels in first.view.depth, first.view.grey, tracker.last.mask:
            digest.update(np.ascontiguousarray(pixels).data)
        self._id, self._trajectory = (
            digest.digest(),
            Trajectory(keep_all=not self._pipeline.host.live),
        )
        self._tracker, self.problem = tracker, ""
        self._number = (self._number or self._id[0]) + 1
        self.counts["tracks"] += 1
        self._pipeline.host.log("info", f'Tracking {what} as the frame "{self._frame}".')
        return tracker.last

    def _continue(self, tracker: Tracker, shot: Shot) -> Estimate:
        if estimate := tracker.follow(shot.view):
            return estimate
        raise InputError(
            f"Tracking is lost: {tracker.lost}. No pose is published until it is found again. "
            "Show the camera a side that it has seen, or call ~/reset."
        )

    def _check_frame(self, shot: Shot) -> None:
        tf, frame = self._pipeline.tf, self._frame
        if not shot.frame:
            raise InputError("The depth image names no frame. Set its publisher's frame_id.")
        if tf.parent(frame) not in (None, shot.frame) or tf.root(shot.frame) == frame:
            raise InputError(
                f'TF already has a frame "{frame}", which tracking would give a second parent or '
                "a loop. Set tracked_frame to a new name."
            )

    def _note(self, problem: str) -> None:
        host = self._pipeline.host
        if bool(problem) != bool(self.problem) and host.now() - self._warned_at > _REPEAT_WARNING:
            self._warned_at = host.now()
            host.log("warning" if problem else "info", problem or "Tracking again.")
        self.problem = problem

    def _publish(self, shot: Shot, estimate: Estimate) -> None:
        publish, stamp, axes = self._pipeline.publish, shot.stamp, shot.frame_from_optical
        smooth, covariance = self._trajectory.add(stamp, estimate)
        pose, self._axes = axes @ smooth @ inverse(axes), axes

        def with_covariance() -> bytes:
            """An object's pose is given in the camera's frame; a camera's, in the scene's."""
            frame, stated, turn = shot.frame, pose, axes @ smooth
            if not self._has_object:
                frame, stated, turn = self._frame, inverse(pose), axes
            change = np.linalg.inv(twist_in(inverse(turn), stated[:3, 3]))
            return write_pose(stamp, frame, stated, change @ covariance @ change.T)

        def mask() -> bytes:
            marked = shot.depth_lens.distort(estimate.mask.view(np.uint8)) > 0
            return write_mask(stamp, shot.frame, marked, self._id, self._number)

        publish("/tf", lambda: write_tf(stamp, shot.frame, self._frame, pose))
        publish("~/mask", mask)
        publish("~/pose", with_covariance)
        if self._trajectory.is_news():
            self._publish_path(RECENT_POSES)

    def _publish_path(self, most: int | None) -> None:
        def write() -> bytes:
            stamps, poses = self._trajectory.revised(most)
            return write_path(self._frame, stamps, self._axes @ poses @ inverse(self._axes))

        self._pipeline.publish("~/path", write)
