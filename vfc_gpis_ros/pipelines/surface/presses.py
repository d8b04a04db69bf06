"""Telling a contact from a wrong zero, by how the load and the tip's motion go together.

A surface is passive. Its force changes as the tip moves along it, and in a slide it resists the
motion, by no more than friction can. A load that stays the same in any other motion is a bias.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.pipelines.surface.inertia import Inertia, Reading

STRIDE = 0.005  # metres; more than an arm's play. Two of them judge a load
_SAME_PLACE = STRIDE / 10
# Cosines between a load and the way back. A slide has sin(atan(friction)), give or take its error.
_LEAST_FRICTION, _MOST_FRICTION, _ERROR = 0.05, math.sin(math.radians(60)), 0.3
_HEAD_ON = 0.5
_RELEASED = 0.5  # of a press's peak; what is left may be a step of the zero
_SETTLING = 0.2  # seconds without a load, which show the zero to be as it was
_MOST_KEPT = 20_000  # loads; 10 m of sliding


class Load(NamedTuple):
    reading: Reading
    centre: Array  # the tip's, in the map
    wrench: Array  # (6,) smoothed, less the zero, in the sensor's frame
    instant: Array  # (3,) its force, unsmoothed
    inertia: Inertia
    size: float  # the force that is surely not vibration, inertia or weight

    @property
    def force(self) -> Array:
        """In the map's axes."""
        return self.reading.map_from_sensor[:3, :3] @ self.wrench[:3]

    @property
    def strength(self) -> float:
        return math.hypot(*self.wrench[:3])

    def exceeds(self, other: "Load", margin: float) -> bool:
        """Whether it is the other with a further force on top."""
        inertia = self.inertia.since(other.inertia)
        return all(
            further @ self.wrench[:3] > 0 and inertia.unexplained(further) > margin
            for further in (self.wrench[:3] - other.wrench[:3], self.instant - other.wrench[:3])
        )


class Felt(NamedTuple):
    free: list[Load]
    touching: list[Load]
    mistaken: list[Load]  # given as touching before


class Presses:
    """A load that the tip ran into, or that came at rest, is a contact at once.

    Any other, and what is left after a release, is held back until the zero after it is known.
    """

    def __init__(self) -> None:
        self.is_touching = False
        self._marks: deque[Load] = deque(maxlen=3)  # a stride apart
        self._kept: deque[tuple[Load, bool]] = deque(maxlen=_MOST_KEPT)  # and whether it was given
        self._onset, self._was_pressed, self._peak = np.zeros(3), False, 0.0
        self._was_head_on = False
        self._left: Load | None = None  # by a release; friction on top of it shows a slide
        self._loaded_at = 0.0

    def follow(self, load: Load, begin: float, end: float, felt: Felt) -> bool:
        """Adds to `felt`. True if the load proves to be the sensor's new zero."""
        if not self._marks or math.dist(load.centre, self._marks[-1].centre) > STRIDE:
            self._marks.append(load)
            if (
                load.strength > end + load.inertia.swing
                and len(self._marks) == 3
                and self._moves_freely(end)
            ):
                self._settle(load, end, felt, is_new_zero=True)
                return True
        self.is_touching = load.size > (end if self.is_touching else begin)
        if self.is_touching:
            self._touch(load, end, felt)
        else:
            felt.free.append(load)
        if load.strength > end:
            self._loaded_at = load.reading.age
            return False
        self._peak, self._left = 0.0, None
        if self._kept and load.reading.age > self._loaded_at + _SETTLING:
            self._settle(load, end, felt, is_new_zero=False)
        return False

    def _touch(self, load: Load, end: float, felt: Felt) -> None:
        if not self._peak:
            self._onset, self._was_pressed, self._was_head_on = load.centre, False, False
        if self._is_released(load) and (not self._left or load.strength < self._left.strength):
            self._left = load
        if (not self._was_pressed or self._is_released(load)) and self._meets_more(load, end):
            self._was_pressed, self._peak, self._left = True, 0.0, None
            self._was_head_on = _resistance(load.force, self._way(load)) > _HEAD_ON
        self._peak = max(self._peak, load.size)
        is_at_rest = math.dist(load.centre, self._onset) < _SAME_PLACE
        is_given = (self._was_pressed or is_at_rest) and not self._is_released(load)
        last = self._kept[-1][0] if self._kept else None
        if is_given:
            felt.touching.append(load)
        if (
            last is None
            or math.dist(load.centre, last.centre) > _SAME_PLACE
            or math.dist(load.wrench[:3], last.wrench[:3]) > end
        ):
            self._kept.append((load, is_given))

    def _is_released(self, load: Load) -> bool:
        return min(load.strength, math.hypot(*load.instant)) < _RELEASED * self._peak

    def _meets_more(self, load: Load, end: float) -> bool:
        """Whether the load has grown against the motion, over the last stride or two."""
        before = self._left or self._stride_ago
        resistance = _resistance(load.force - before.force, self._way(load))
        return resistance > _LEAST_FRICTION and load.exceeds(before, end)

    @property
    def _stride_ago(self) -> Load:
        return self._marks[max(len(self._marks) - 2, 0)]

    def _way(self, load: Load) -> Array:
        return load.centre - self._stride_ago.centre

    def _moves_freely(self, end: float) -> bool:
        """Whether the load has stayed the same over two strides that were no slide."""
        first, middle, last = self._marks
        if max(math.dist(each.wrench[:3], last.wrench[:3]) for each in (first, middle)) > end:
            return False
        # A smooth surface is believed only while it bears the press that found it.
        is_borne = self._peak and self._was_head_on and not self._is_released(last)
        least = -_ERROR if is_borne else _LEAST_FRICTION
        return not any(
            least < _resistance(one.force + other.force, other.centre - one.centre) < _MOST_FRICTION
            for one, other in ((first, middle), (middle, last))
        )

    def _settle(self, zero: Load, end: float, felt: Felt, is_new_zero: bool) -> None:
        """A contact is a load above the zero after it, as well as the zero before it."""
        for load, was_given in self._kept:
            if not load.exceeds(zero, end):
                felt.mistaken.extend([load] * (was_given and is_new_zero))
            elif is_new_zero or not was_given:  # again, lest it go with a mistaken one beside it
                felt.touching.append(load)
        self._kept.clear()
        if is_new_zero:
            self._marks.clear()
        self.is_touching, self._peak, self._left = False, 0.0, None


def _resistance(force: Array, way: Array) -> float:
    return float(-(force @ way) / (np.linalg.norm(force) * np.linalg.norm(way) + 1e-30))
