"""How much of a load the tool's own inertia could be."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Pose
from vfc_gpis_ros.messages.wire import Stamp

HEAVIEST_TOOL = 5.0  # kilograms
_LONGEST_LEVER = 0.05  # metres to its centre of mass; a lighter tool may be longer
_ERROR = 0.1  # of an acceleration from differences, as a share of it
_RATIOS, _CLEAR_CHANGE = 50, 0.5  # the latter in m/s^2
_SPAN = 0.03  # seconds; shorter differences are TF's noise, and a wrench may be this far off TF


class Reading(NamedTuple):
    stamp: Stamp
    age: float  # seconds since the tare
    wrench: Array  # (6,) in the sensor's frame
    map_from_sensor: Pose
    root_from_sensor: Pose  # in the root of TF, where gravity is steady and inertia holds


class Inertia(NamedTuple):
    """The tool loads the sensor with -m a, for a mass m from 0 to HEAVIEST_TOOL."""

    accelerations: Array  # (3, 3) in the sensor's frame: just before, at and after the reading
    swing: float  # the most force that comes from turning

    def since(self, earlier: "Inertia") -> "Inertia":
        return Inertia(self.accelerations - earlier.accelerations, self.swing + earlier.swing)

    def unexplained(self, force: Array) -> float:
        """What is left of a force once the mass that suits it best is taken out."""
        rates = self.accelerations
        masses = (-(rates @ force) / ((rates**2).sum(1) + 1e-12)).clip(0, HEAVIEST_TOOL)
        inertial = -masses[:, None] * rates
        left, taken = np.sqrt((np.array([force - inertial, inertial]) ** 2).sum(2))
        return float((left - _ERROR * taken).min()) - self.swing


class ToolMass:
    """The median ratio of changes in force and in acceleration, which no bias or contact moves."""

    def __init__(self) -> None:
        self._ratios: deque[float] = deque(maxlen=_RATIOS)
        self._mass, self._force, self._acceleration = 0.0, np.zeros(3), np.zeros(3)

    def force(self, force: Array, inertia: Inertia) -> Array:
        """The likeliest inertial part of this force."""
        acceleration = inertia.accelerations.mean(0)
        change = acceleration - self._acceleration
        if change @ change > _CLEAR_CHANGE**2:
            self._ratios.append((self._force - force) @ change / (change @ change))
            self._force, self._acceleration = force, acceleration
            padded = [*self._ratios, *[0.0] * (_RATIOS // 5 - len(self._ratios))]
            self._mass = min(max(median(padded), 0.0), HEAVIEST_TOOL)
        return -self._mass * acceleration


class Accelerometer:
    """Central differences of the sensor's poses. A reading waits until those after it have come."""

    def __init__(self) -> None:
        self._readings: list[Reading] = []
        self._ages: list[float] = []
        self._given = 0  # how many of them have been given out

    def delayed(self, newest: Reading, interval: float) -> Iterator[tuple[Reading, Inertia]]:
        """The readings that can learn no more from the next one, which is due in `interval`."""
        self._readings.append(newest)
        self._ages.append(newest.age)
        for reading in self._readings[self._given :]:
            if reading.age + 2 * _SPAN > newest.age + interval:
                break
            self._given += 1
            yield reading, self._inertia(reading)
        expired = max(min(bisect_left(self._ages, newest.age - 4 * _SPAN), self._given) - 1, 0)
        del self._readings[:expired], self._ages[:expired]
        self._given -= expired

    def _inertia(self, reading: Reading) -> Inertia:
        poses = np.array([self._pose_at(reading.age + step * _SPAN) for step in range(-2, 3)])
        rates = (poses[2:] - 2 * poses[1:-1] + poses[:-2]) / _SPAN**2
        turning = math.sqrt((rates[:, :3, :3] ** 2).sum((1, 2)).max() / 2)
        in_sensor = rates[:, :3, 3] @ reading.root_from_sensor[:3, :3]
        return Inertia(in_sensor, HEAVIEST_TOOL * _LONGEST_LEVER * turning)

    def _pose_at(self, age: float) -> Array:
        """Linear between readings, and beyond the first and the last."""
        if len(self._ages) < 2:
            return self._readings[0].root_from_sensor
        after = bisect_left(self._ages, age, 1, len(self._ages) - 1)
        first, second = self._readings[after - 1 : after + 1]
        share = (age - first.age) / (second.age - first.age)
        return first.root_from_sensor + share * (second.root_from_sensor - first.root_from_sensor)
