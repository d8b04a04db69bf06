"""A window of a sensor's frames, each registered to a few others."""

from dataclasses import dataclass, field

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.tracking.calibration.patches import Patches
from vfc_gpis_ros.tracking.calibration.registration import Link, register
from vfc_gpis_ros.tracking.twists import motion_of

WINDOW = 32
_RECENT = (
    3  # a keyframe is linked to the last one, to this far back, and to the nearest before that
)


@dataclass(eq=False)
class Reading:
    """Where the robot says that a sensor was when it took a frame."""

    time: float  # seconds
    pose: Pose  # world_from_sensor
    velocity: Array  # (6,) per second, in the sensor's frame

    def corrected(self, correction: Array) -> Pose:
        """`correction` is (7,): the mount's error as a twist, and the latency."""
        return self.pose @ motion_of(-correction[6] * self.velocity) @ motion_of(correction[:6])


@dataclass(eq=False)
class Keyframe:
    reading: Reading
    patches: Patches
    chained: Pose  # by registration from one keyframe to the next
    links: dict["Keyframe", Link] = field(default_factory=dict)  # to earlier ones


def separation(poses: Array, others: Array, distance: float) -> Array:
    """Between (..., 4, 4) poses: radians, and shifts as shares of `distance`."""
    squares = (poses - others)[..., :3, :] ** 2
    return np.sqrt(squares[..., :3].sum((-1, -2)) / 2 + squares[..., 3].sum(-1) / distance**2)


def nearest(keyframes: list[Keyframe], reading: Reading) -> Keyframe:
    poses = np.array([each.reading.pose for each in keyframes])
    return keyframes[separation(poses, reading.pose, keyframes[-1].patches.range).argmin()]


def extend(window: list[Keyframe], reading: Reading, patches: Patches, correction: Array) -> None:
    """Add a keyframe, and let the oldest go if the window is full."""
    new = Keyframe(reading, patches, reading.corrected(correction))
    if window:
        last = window[-1]
        step = inverse(last.reading.corrected(correction)) @ new.chained
        if link := register(patches, last.patches, step):
            new.links[last], step = link, link.target_from_source
        new.chained = last.chained @ step
    others = window[-_RECENT : 1 - _RECENT]
    if len(window) > _RECENT:
        others.append(nearest(window[:-_RECENT], reading))
    for other in others:
        if link := register(patches, other.patches, inverse(other.chained) @ new.chained):
            new.links[other] = link
    window.append(new)
    if len(window) > WINDOW:
        oldest = window.pop(0)
        for each in window:
            each.links.pop(oldest, None)
