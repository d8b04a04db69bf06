"""Pairing frames with their masks by stamp."""

from collections import deque

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.messages.cameras import MAX_STRETCH
from vfc_gpis_ros.messages.images import read_mask
from vfc_gpis_ros.messages.problems import NotYet, Unusable
from vfc_gpis_ros.messages.tf import TIME_JUMP
from vfc_gpis_ros.messages.tracks import read_track
from vfc_gpis_ros.messages.wire import IMAGES, SECOND, Message, stamp_of
from vfc_gpis_ros.pipelines.pipeline import Pipeline
from vfc_gpis_ros.pipelines.ports import Input, Received
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings

_KEPT = 64  # masks for each topic, since a mask may come before its frame
_LOOK_PERIOD = 1.0  # seconds between looks for a mask's publisher


class Masks:
    """Once a mask topic has a publisher, no frame of its sensor is fused without a mask."""

    def __init__(self, pipeline: Pipeline[SurfaceSettings], topics: tuple[str, ...]) -> None:
        self.input = Input("mask", topics, IMAGES, self._keep)
        self._pipeline = pipeline
        self._recent = [deque[Message](maxlen=_KEPT) for _ in topics]
        self._published: set[str] = set()
        self._next_look = -float("inf")

    def find(self, frame: Received) -> Message | None:
        """The frame's mask, or None if it needs none. One stamped zero serves for every frame."""
        settings = self._pipeline.settings
        if not settings.tracked and not self._is_masked(frame.place):
            return None
        recent = self._recent[frame.place] if frame.place < len(self._recent) else deque()
        stamps = stamp_of(frame.message), self._pipeline.stamp(frame)
        for mask in reversed(recent):
            if stamp_of(mask) in stamps or not (stamp_of(mask) or settings.tracked):
                return mask
        passed = bool(recent) and 0 < stamp_of(recent[-1]) - stamps[0] < 10 * SECOND
        if recent and (passed or frame.overdue) and not settings.tracked:
            nearest = min(recent, key=lambda mask: abs(stamp_of(mask) - stamps[0]))
            if abs(stamp_of(nearest) - stamps[0]) <= settings.mask_tolerance * SECOND:
                return nearest
        problem = Unusable if passed else NotYet
        if settings.tracked:
            raise problem("not tracked", "The tracker gave no mask for it: see its /diagnostics.")
        topic = self._pipeline.host.resolve(self.input.topics[frame.place])
        raise problem(
            "no mask",
            f"{topic} has a publisher, but no mask with this frame's stamp. Copy the frame's stamp "
            "to its mask, stamp one mask zero to use it throughout, or raise mask_tolerance.",
        )

    def _is_masked(self, place: int) -> bool:
        if place >= len(self._recent):
            return False
        host = self._pipeline.host
        if not self._recent[place] and host.now() >= self._next_look:
            self._published = set(host.published_topics())
            self._next_look = host.now() + _LOOK_PERIOD
        return (
            bool(self._recent[place]) or host.resolve(self.input.topics[place]) in self._published
        )

    def _keep(self, received: Received) -> None:
        recent, mask = self._recent[received.place], received.message
        if (
            self._pipeline.settings.tracked
            and recent
            and 0 < stamp_of(mask) <= stamp_of(recent[-1])
            and read_track(mask) != read_track(recent[-1])
        ):
            # A bag is played again, so the old track's masks and TF have the new frames' stamps.
            recent.clear()
            self._pipeline.tf.restart_at(stamp_of(mask) - TIME_JUMP - 1)
        recent.append(mask)


def fitted(mask: Message, shape: tuple[int, int]) -> Array:
    """The mask as (H, W) bools for a frame of that shape, which may be a scaled copy of its own."""
    pixels = read_mask(mask)
    if pixels.shape == shape or (shape[0] == 1 and pixels.size == shape[1]):
        return pixels.reshape(shape)
    if abs(pixels.shape[0] * shape[1] / (pixels.shape[1] * shape[0]) - 1) > MAX_STRETCH:
        raise Unusable(
            "wrong mask",
            f"The mask is {pixels.shape[1]} x {pixels.shape[0]} but its frame is {shape[1]} x "
            f"{shape[0]}. Publish a mask that is registered to the frame.",
        )
    resized = cv2.resize(pixels.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return resized.view(bool)
