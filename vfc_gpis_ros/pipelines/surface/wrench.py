"""From a force and torque to contacts on a spherical fingertip."""

import math

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import transform
from vfc_gpis_ros.messages.problems import Unusable
from vfc_gpis_ros.messages.wire import SECOND, Stamp
from vfc_gpis_ros.pipelines.surface.inertia import Accelerometer, Inertia, Reading, ToolMass
from vfc_gpis_ros.pipelines.surface.presses import Felt, Load, Presses

_TARE_TIME, _SMOOTHING_TIME, _DRIFT_TIME = 0.1, 0.007, 5.0  # seconds
_USUAL_WEIGHT, _LARGEST_BIAS, _FORCE_NOISE = 30.0, 1000.0, 0.1  # newtons
_USUAL_MASS = 1.0  # kilograms
_LEVER_NOISE = 0.01  # metres
_STEEPEST_FRICTION = math.sin(math.radians(45))


class RestingWrench:
    """What the sensor reads in free air: its bias, and the tool's weight, which turns with it.

    Both are linear in the sensor's rotation matrix, so a Kalman filter learns them on the move.
    It needs neither the tool's mass nor the direction of gravity.
    """

    def __init__(self) -> None:
        self._terms = np.zeros((10, 6))
        self._covariance = np.diag([_LARGEST_BIAS**2] + [_USUAL_WEIGHT**2] * 9)

    def predict(self, rotation: Array) -> tuple[Array, float]:
        """The wrench, (6,), and the standard deviation of its force."""
        basis = np.append(1.0, rotation)
        return basis @ self._terms, math.sqrt(abs(basis @ self._covariance @ basis))

    def learn(self, rotation: Array, surprise: Array, elapsed: float, shaking: float = 0.0) -> None:
        """`shaking` is a force that the surprise may be off by, besides the sensor's noise."""
        basis = np.append(1.0, rotation)
        self._covariance[0, 0] += (_FORCE_NOISE * elapsed / _DRIFT_TIME) ** 2
        cross = self._covariance @ basis
        total = basis @ cross + _FORCE_NOISE**2 + shaking**2
        self._terms += np.outer(cross / total, surprise)
        self._covariance -= np.outer(cross, cross) / total

    def step(self, rotation: Array, change: Array) -> None:
        """The zero has stepped: by a new bias, or by the weight of something that was picked up."""
        self._terms[0] += change
        self._covariance += (change[:3] @ change[:3]) * np.eye(10)
        self.learn(rotation, np.zeros(6), 0.0)


class Fingertip:
    """It tares itself on its first readings, and again whenever a load proves to be no contact."""

    def __init__(self, centre: Array) -> None:
        self.centre = centre  # in the sensor's frame
        self._accelerometer, self._resting = Accelerometer(), RestingWrench()
        self._mass, self._presses = ToolMass(), Presses()
        self._half_smoothed, self._smoothed = np.zeros(6), np.zeros(6)
        self._stamp: Stamp | None = None
        self._age = self._judged_age = 0.0
        self._axes = np.zeros(6, bool)  # those that the sensor has ever reported

    def feel(
        self, stamp: Stamp, wrench: Array, poses: tuple[Pose, Pose], begin: float, end: float
    ) -> Felt:
        """What this reading settles about earlier ones.

        poses: the sensor's, in the map and in the root of TF. `begin` and `end` are forces.
        """
        wrench = self._filled(wrench)
        elapsed = 0.0 if self._stamp is None else (stamp - self._stamp) / SECOND
        elapsed = min(elapsed, 1.0) if elapsed > 0 else _SMOOTHING_TIME / 10
        self._stamp, self._age = stamp, self._age + elapsed
        felt, newest = Felt([], [], []), Reading(stamp, self._age, wrench, *poses)
        for reading, inertia in self._accelerometer.delayed(newest, elapsed):
            self._judge(reading, inertia, begin, end, felt)
        return felt

    def _judge(
        self, reading: Reading, inertia: Inertia, begin: float, end: float, felt: Felt
    ) -> None:
        elapsed, self._judged_age = reading.age - self._judged_age, reading.age
        rotation = reading.root_from_sensor[:3, :3]
        expected, doubt = self._resting.predict(rotation)
        surprise = reading.wrench - expected
        shaking = _USUAL_MASS * math.hypot(*inertia.accelerations[1])
        taring = reading.age <= _TARE_TIME or doubt > _USUAL_WEIGHT
        if taring := taring or (not self._presses.is_touching and 3 * doubt > begin):
            self._resting.learn(rotation, surprise, elapsed, shaking)
            surprise = np.zeros(6)
        share = -math.expm1(-elapsed / _SMOOTHING_TIME)
        self._half_smoothed += share * (surprise - self._half_smoothed)
        self._smoothed = self._smoothed + share * (self._half_smoothed - self._smoothed)
        inertial = np.append(self._mass.force(self._smoothed[:3], inertia), np.zeros(3))
        lasting, instant = self._smoothed - inertial, surprise - inertial
        if not taring and math.hypot(*lasting[:3]) < end + 3 * doubt:
            self._resting.learn(rotation, instant, elapsed, shaking)
        # Vibration is not lasting, and the smoothed force lingers after the tip has left.
        size = min(math.hypot(*lasting[:3]), math.hypot(*instant[:3]))
        if size > end:
            size = min(size, *(inertia.unexplained(e[:3]) for e in (self._smoothed, surprise)))
        centre = transform(reading.map_from_sensor, self.centre)
        load = Load(reading, centre, lasting, instant[:3], inertia, size - 3 * doubt)
        if self._presses.follow(load, begin, end, felt):
            self._resting.step(rotation, load.wrench)
            self._half_smoothed, self._smoothed = inertial.copy(), inertial

    def contacts(self, loads: list[Load], radius: float) -> tuple[Points, Array]:
        """Points and normals in the map, of the loads that act on the tip, if any does."""
        found = []
        for load in loads:
            try:
                normal = load.reading.map_from_sensor[:3, :3] @ self.normal(load.wrench, radius)
                found.append((load.centre - radius * normal, normal))
            except Unusable:
                if load is loads[-1] and not found:
                    raise
        points, normals = np.swapaxes(found, 0, 1)
        return points, normals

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
