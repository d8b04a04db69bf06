"""A sensor that TF moves: its readings for the calibrator, and the result in a URDF's terms."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.geometry.poses import inverse
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.tf import TransformBuffer
from vfc_gpis_ros.messages.wire import SECOND, Stamp
from vfc_gpis_ros.tracking.calibration.calibrator import Calibrator
from vfc_gpis_ros.tracking.calibration.estimate import Estimate
from vfc_gpis_ros.tracking.calibration.keyframes import Reading
from vfc_gpis_ros.tracking.twists import motion_of, twist_of

_USUAL_LATENCY, _LEAST_SPAN = 0.03, 0.01  # seconds, over which a velocity is measured
_DRIVERS_OWN = ("_frame", "optical")  # endings of the frames inside a camera


class Mount:
    def __init__(self, tf: TransformBuffer, frame: str) -> None:
        self.calibrator = Calibrator(tolerance=0.0)
        self.frame, self._tf = frame, tf
        self._chain, self._fixture = self._fixed_part()
        self._frame_from_scan: Pose = np.eye(4)  # the optical axes, where the frame has others
        self._last: Pose = np.zeros((4, 4))
        self._first: Reading | None = None  # taken before TF could show a velocity
        self._known: Estimate | None = None
        self._stated = self._sigma = 0.0

    @property
    def is_as_it_was(self) -> bool:
        """False once the static transforms have changed, as when a correction is pasted in."""
        chain, fixture = self._fixed_part()
        return chain == self._chain and np.array_equal(fixture, self._fixture)

    def read(self, map_from_scan: Pose, stamp: Stamp, at: Callable[[str, Stamp], Pose]) -> Reading:
        """`at` gives a frame's pose in the map. The velocity is the mean over the latency."""
        reading = Reading(stamp / SECOND, map_from_scan, np.zeros(6))
        last, self._last = self._last, map_from_scan
        if np.array_equal(last, map_from_scan):
            return reading
        latency = self.calibrator.estimate.correction[6]
        for span in [latency] * int(abs(latency) > _LEAST_SPAN) + [_USUAL_LATENCY]:
            with suppress(Unusable):
                now, then = at(self.frame, stamp), at(self.frame, stamp - round(span * SECOND))
                self._frame_from_scan = inverse(now) @ map_from_scan
                back = inverse(map_from_scan) @ then @ self._frame_from_scan
                reading.velocity = twist_of(back) / -span
                if self._first:
                    self._first.velocity, self._first = reading.velocity, None
                return reading
        self._first = reading
        return reading

    def pose_sigma(self, stated: float) -> float:
        estimate = self.calibrator.estimate
        if (estimate, stated) != (self._known, self._stated):
            self._known, self._stated, self._sigma = estimate, stated, estimate.pose_sigma(stated)
        return self._sigma

    def status(self) -> dict[str, Any]:
        """Empty until the sensor's motion has shown something."""
        estimate = self.calibrator.estimate
        if not estimate.evidence.information.any():
            return {}
        error = twist_of(self._error())
        found = {
            "mount_shift": np.linalg.norm(error[:3]),
            "mount_turn": np.linalg.norm(error[3:]),
            "latency": estimate.correction[6],
            "jitter": self.calibrator.jitter,
            "pose_sigma": self.pose_sigma(self._stated),
        }
        return {k: round(float(v), 5) + 0.0 for k, v in found.items()} | {"urdf": self._joint()}

    def describe(self) -> str:
        found = self.status()
        if not self.calibrator.estimate.correction.any():
            return "Its poses are taken as TF gives them: further motion did not bear that out."
        return (
            f"Its mount is off by {1000 * found['mount_shift']:.1f} mm and "
            f"{math.degrees(found['mount_turn']):.2f} degrees, and its stamps are "
            f"{1000 * abs(found['latency']):.0f} ms {'early' if found['latency'] < 0 else 'late'}. "
            f"The map allows for both; TF is unchanged. In a URDF: {found['urdf']}"
        )

    def _fixed_part(self) -> tuple[list[str], Pose]:
        chain = self._tf.static_ancestry(self.frame)
        return chain, self._tf.lookup(chain[-1], self.frame, 0)

    def _error(self) -> Pose:
        """The true frame, in the one that TF gives."""
        error = motion_of(self.calibrator.estimate.correction[:6])
        return self._frame_from_scan @ error @ inverse(self._frame_from_scan)

    def _joint(self) -> str:
        """The fixed joint nearest to the sensor's body, put right. With none, a new one."""
        children, tf = self._chain[:-1], self._tf
        if not children:
            return _fixed_joint(self.frame, f"{self.frame}_calibrated", self._error())
        child = next((each for each in children if not each.endswith(_DRIVERS_OWN)), children[-1])
        parent = self._chain[children.index(child) + 1]
        to_parent, to_child = (tf.lookup(each, self.frame, 0) for each in (parent, child))
        return _fixed_joint(parent, child, to_parent @ self._error() @ inverse(to_child))


def _fixed_joint(parent: str, child: str, origin: Pose) -> str:
    """In single quotes, which JSON does not escape."""
    xyz, rpy = (" ".join(f"{v:.6f}" for v in each) for each in (origin[:3, 3], _rpy(origin)))
    return (
        f"<joint name='{child}_joint' type='fixed'><parent link='{parent}'/>"
        f"<child link='{child}'/><origin xyz='{xyz}' rpy='{rpy}'/></joint>"
    )


def _rpy(pose: Pose) -> Array:
    """Turns about the fixed x, y and z. At a right-angle pitch, roll makes up for any yaw."""
    yaw = math.atan2(pose[1, 0], pose[0, 0])
    rest = motion_of(np.array([0, 0, 0, 0, 0, -yaw])) @ pose
    return np.array([math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0]), yaw])
