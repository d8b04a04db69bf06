"""An arm that carries the finger from touch to touch, over the top of a table-top object."""

from dataclasses import dataclass, field

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.sim.finger import Finger
from vfc_gpis_ros.sim.solids import Solid

SAMPLE_RATE = 200  # hertz, for a tip that moves at 0.6 m/s
_STEP = 0.003  # metres between samples
_STANDOFF, _CRUISE_HEIGHT = 0.15, 0.25
_PRESS_FORCE, _PRESS_SAMPLES = 3.0, 6


@dataclass
class Arm:
    finger: Finger = field(default_factory=lambda: Finger(radius=0.005))
    tip: Array = field(default_factory=lambda: np.array([0.0, 0.0, _CRUISE_HEIGHT]))

    def stroke(self, scene: Solid, point: Array, approach: Array) -> Points:
        """The tip's centre at each sample, as it goes for `point` along the unit vector `approach`.

        It crosses over, comes down, advances until it presses on the scene or has missed, and
        goes back up the same way. It stays where it is if it could not get to the stroke's start.
        """
        start = point - _STANDOFF * approach
        above = np.array([start[0], start[1], max(start[2], _CRUISE_HEIGHT)])
        crossing, descent = _sampled(self.tip, above), _sampled(above, start)
        if scene.distance(np.vstack([crossing, descent])).min() <= self.finger.radius:
            return self.tip[None]
        touch = self.finger.move(scene, start, approach, 2 * _STANDOFF)
        way_in = np.vstack([descent, _sampled(start, touch.path[-1])])
        pressed = touch.path[-1].copy()
        if touch.normal is not None:
            pressed -= touch.normal * _PRESS_FORCE / self.finger.stiffness
        self.tip = above
        return np.vstack([crossing, way_in, np.tile(pressed, (_PRESS_SAMPLES, 1)), way_in[::-1]])


def _sampled(start: Array, end: Array) -> Points:
    return np.linspace(start, end, int(np.linalg.norm(end - start) / _STEP) + 2)
