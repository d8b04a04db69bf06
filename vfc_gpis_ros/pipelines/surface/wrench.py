"""From a force and torque to a contact on a spherical fingertip. All is in the sensor's frame."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.messages.problems import Unusable

_TARE_TIME, _SMOOTHING_TIME, _DRIFT_TIME = 0.1, 0.007, 60.0  # seconds
_HEAVIEST_TOOL, _LARGEST_BIAS, _FORCE_NOISE = 30.0, 1000.0, 0.1  # newtons
_LEVER_NOISE = 0.01  # metres
_STEEPEST_FRICTION = math.sin(math.radians(45))


class RestingWrench:
    """What the sensor reads in free air: its bias, and the tool's weight, which turns with it.

    Both are linear in the sensor's rotation matrix, so a Kalman filter learns them on the move.
    It needs neither the tool's mass nor the direction of gravity.
    """

    def __init__(self) -> None:
        self._terms = np.zeros((10, 6))
        self._covariance = np.diag([_LARGEST_BIAS**2] + [_HEAVIEST_TOOL**2] * 9)

    def predict(self, rotation: Array) -> tuple[Array, float]:
        """The wrench, (6,), and the standard deviation of its force."""
        basis = np.append(1.0, rotation)
        return basis @ self._terms, math.sqrt(abs(basis @ self._covariance @ basis))

    def learn(self, rotation: Array, surprise: Array, elapsed: float) -> None:
        basis = np.append(1.0, rotation)
        self._covariance[0, 0] += (_FORCE_NOISE * elapsed / _DRIFT_TIME) ** 2
        cross = self._covariance @ basis
        total = basis @ cross + _FORCE_NOISE**2
        self._terms += np.outer(cross / total, surprise)
        self._covariance -= np.outer(cross, cross) / total


class Fingertip:
    """It tares itself on its first readings."""

    def __init__(self, centre: Array) -> None:
        self.centre, self.is_touching = centre, False
        self._resting = RestingWrench()
        self._half_smoothed, self._smoothed = np.zeros(6), np.zeros(6)
        self._age, self._time = 0.0, math.nan
        self._axes = np.zeros(6, bool)  # those that the sensor has ever reported

    def feel(
        self, seconds: float, wrench: Array, rotation: Array, begin: float, end: float
    ) -> Array | None:
        """The wrench of a contact, while there is one. `begin` and `end` are forces."""
        wrench, elapsed = self._filled(wrench), seconds - self._time
        elapsed = min(elapsed, 1.0) if elapsed > 0 else _SMOOTHING_TIME / 10
        self._time, self._age = seconds, self._age + elapsed
        expected, doubt = self._resting.predict(rotation)
        load = wrench - expected
        taring = self._age <= _TARE_TIME or doubt > _HEAVIEST_TOOL
        if taring or (not self.is_touching and 3 * doubt > begin):
            self._resting.learn(rotation, load, elapsed)
            return None
        share = -math.expm1(-elapsed / _SMOOTHING_TIME)
        self._half_smoothed += share * (load - self._half_smoothed)
        self._smoothed += share * (self._half_smoothed - self._smoothed)
        lasting, now = math.hypot(*self._smoothed[:3]), math.hypot(*load[:3])
        # Vibration is not lasting, and the smoothed force lingers after the tip has left.
        self.is_touching = min(lasting, now) > (end if self.is_touching else begin) + 3 * doubt
        if lasting < end + 3 * doubt:
            self._resting.learn(rotation, load, elapsed)
        return self._smoothed if self.is_touching else None

    def normal(self, load: Array, radius: float) -> Array:
        """The object's normal where the force's line of action enters the tip.

        Friction turns the force away from the normal, and the torque tells by how much.
        """
        force, torque = load[:3], load[3:]
        push = force / np.linalg.norm(force)
        if not torque.any():  # a sensor of force alone
            return push
        lever = np.cross(force, torque - np.cross(self.centre, force)) / (force @ force)
        miss = float(np.linalg.norm(lever))
        if miss > radius + _LEVER_NOISE:
            raise Unusable(
                "off the fingertip",
                f"The force acts {miss:.3f} m from the fingertip's centre. Either something else "
                "was hit, or fingertip_offset and fingertip_radius are wrong.",
            )
        sine = min(miss / radius, _STEEPEST_FRICTION) if radius else 0.0
        return math.sqrt(1 - sine**2) * push - sine * lever / max(miss, 1e-12)

    def _filled(self, wrench: Array) -> Array:
        """Zero for an axis that the sensor lacks. A part of the torque is of no use."""
        reported = ~np.isnan(wrench)
        if (self._axes & ~reported).any():
            raise Unusable("malformed", f"The wrench is {wrench.tolist()}; it had numbers before.")
        self._axes = reported.copy()
        reported[3:] = reported[3:].all()
        return np.where(reported, wrench, 0.0)
