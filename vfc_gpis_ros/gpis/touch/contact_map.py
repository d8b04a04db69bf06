"""Touch, and how it is squared with what cameras see. Where two things disagree, the newer holds.

The exception is that a camera alone never removes a contact, since it sees through glass.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.normals import Surfels, unit
from vfc_gpis_ros.geometry.planes import faces_of, heights
from vfc_gpis_ros.gpis.map.surfel_map import SurfelMap
from vfc_gpis_ros.gpis.results import Labels
from vfc_gpis_ros.gpis.touch.crossings import in_any, outdated, swept_through
from vfc_gpis_ros.gpis.touch.records import (
    BALL,
    CONTACT,
    MOST_CONTACTS,
    as_contacts,
    merged_balls,
    merged_contacts,
)
from vfc_gpis_ros.gpis.touch.stale_contacts import OBJECT_SIZE, find_stale, note_surroundings

_MOST_WAITING = 2000  # readings are merged in batches, so that one at a time is cheap
_FRAMES_A_REVIEW, _BALLS_A_REVIEW = 5, 20
_CONTACT_REACH = 3  # cells; how much of an old path a new contact on it outdates


# Fills in missing normals, given the contacts, whether each has a stated sigma, and the paths.
Orient: TypeAlias = Callable[[Surfels, Array, Array, SurfelMap], Surfels]


class ContactMap:
    """Its arguments are checked. Call `settle` before reading it or the seen surface."""

    def __init__(self, seen: SurfelMap, orient: Orient) -> None:
        self.contacts, self.balls = np.zeros(0, CONTACT), np.zeros(0, BALL)
        self.landmarks = np.empty((0, 3))  # some of the seen surface round the contacts
        self.surfels = Surfels(np.empty((0, 3)), np.empty((0, 3)), np.empty(0))
        self.revision = self.time = 0
        self._map, self._resolution, self._orient = seen, seen.resolution, orient
        self._new_contacts: list[Array] = []
        self._new_balls: list[Array] = []
        self._waiting = self._frames = 0
        self._is_shown = True

    @property
    def is_empty(self) -> bool:
        return not (len(self.contacts) or self._new_contacts)

    def add_contacts(self, points: Points, normals: Array, sigma: Array) -> None:
        if len(self.contacts) + len(points) > MOST_CONTACTS:
            raise InputError(
                f"That could make over {MOST_CONTACTS} cells of contacts, the limit. "
                "Use a coarser resolution, or clear some."
            )
        new = self._in_bounds(as_contacts(points, normals, sigma, self._resolution), 0.0)
        self._map.reserve(new["point"])
        self._queue(self._new_contacts, new)

    def add_balls(self, centres: Points, radii: Array) -> None:
        new = np.zeros(len(centres), BALL)
        new["point"], new["radius"] = centres, radii
        self._queue(self._new_balls, self._in_bounds(new, radii[:, None]))

    def before_frame(self) -> None:
        """Look at the scene now and then while frames come, to notice what leaves it."""
        awaits_camera = len(self.contacts) and not len(self.landmarks)
        is_due = self._frames >= _FRAMES_A_REVIEW or not self._frames or awaits_camera
        if is_due or self._new_contacts or self._waiting >= _BALLS_A_REVIEW:
            self._review()
        self._frames += 1

    def clear(self, box: Array, world_from_box: Pose) -> None:
        """Forget contacts and paths in a box, where the seen surface is about to be cleared."""
        self._review()
        faces = faces_of(box, world_from_box)
        self.contacts = self.contacts[(heights(self.contacts["point"], faces) < 0).any(1)]
        self.balls = self.balls[(heights(self.balls["point"], faces) < 0).any(1)]
        self.landmarks = self.landmarks[(heights(self.landmarks, faces) < 0).any(1)]
        self._changed()

    def forget_views(self) -> None:
        """The map is about to be emptied, which says nothing of what has left the scene."""
        self._review()
        self.landmarks = self.landmarks[:0]
        self._changed()

    def settle(self) -> None:
        """Bring everything up to date, and put the contacts into the seen surface's fine model."""
        self._review()
        if not self._is_shown:
            points, normals, variance = (
                np.array(self.contacts[name]) for name in ("point", "normal", "variance")
            )
            self.surfels = Surfels(points, unit(normals), variance)
            if not normals.any(1).all():
                stated = self.contacts["stated"] > 0
                self.surfels = self._orient(self.surfels, stated, self.balls, self._map)
            self._map.set_contacts(*self.surfels)
            self._is_shown = True

    def is_swept(self, points: Points) -> Array:
        """Whether a finger has passed each point. A thin finger counts as a cell in radius."""
        radii = np.maximum(self.balls["radius"], self._resolution)
        return in_any(points, self.balls["point"], radii)

    def labels(self) -> Labels:
        """Each contact with the inside beneath it, and the paths as the outside."""
        points, normals, _ = self.surfels
        places = points, points - self._resolution * normals, self.balls["point"]
        return Labels(np.vstack(places), np.repeat([0, -1, 1], [len(each) for each in places]))

    def _in_bounds(self, new: Array, margin: Array | float) -> Array:
        if self._map.bounds is None:
            return new
        low, high = self._map.bounds
        return new[((new["point"] + margin >= low) & (new["point"] - margin <= high)).all(1)]

    def _queue(self, queue: list[Array], new: Array) -> None:
        if len(new):
            self.time += 1
            new["time"] = self.time
            queue.append(new)
            self._waiting += len(new)
        if self._waiting > max(_MOST_WAITING, min(len(self.contacts), MOST_CONTACTS // 10)):
            self._review()

    def _changed(self) -> None:
        self.revision, self._is_shown = self.revision + 1, False

    def _review(self) -> None:
        has_new_frames, self._frames = self._frames > 0, 0
        if not (self._waiting or (has_new_frames and len(self.contacts) + len(self.balls))):
            return
        seen = self._map.surfels(self._surroundings())
        if has_new_frames:
            self._drop_paths(seen.points, seen.variance, self.time + 1, OBJECT_SIZE)
            self._keep(~find_stale(self.contacts, self.landmarks, self._map))
        if self._new_balls:
            self._sweep(np.concatenate(self._new_balls), seen)
        if self._new_contacts:
            self._touch(np.concatenate(self._new_contacts))
        if self._new_balls:
            points, variance, times = (self.contacts[k] for k in ("point", "variance", "time"))
            self._keep(~swept_through(points, variance, times, self.balls, self._resolution))
        self._new_contacts, self._new_balls, self._waiting = [], [], 0
        self.landmarks = note_surroundings(self.contacts, seen.points, self._map)

    def _surroundings(self) -> Array:
        """A box round all that fingers have reached."""
        balls = np.concatenate([self.balls, *self._new_balls])
        points = np.concatenate(
            [each["point"] for each in (balls, self.contacts, *self._new_contacts)]
        )
        reach = max(OBJECT_SIZE, balls["radius"].max(initial=0) + _CONTACT_REACH * self._resolution)
        return np.array([points.min(0) - reach, points.max(0) + reach])

    def _sweep(self, new: Array, seen: Surfels) -> None:
        """A finger that goes through a seen surface shows that it is not there."""
        new = merged_balls(new, self._resolution)
        times = np.zeros(len(seen.points), np.int64)
        gone = seen.points[swept_through(seen.points, seen.variance, times, new, self._resolution)]
        if len(gone):
            self._map.clear(gone[:, None] + self._resolution * np.array([[-0.5], [0.5]]))
            self._changed()
        self.balls = merged_balls(np.concatenate([self.balls, new]), self._resolution)
        self.revision += 1

    def _touch(self, new: Array) -> None:
        new = merged_contacts(new, self._resolution)
        reach = _CONTACT_REACH * self._resolution
        self._drop_paths(new["point"], new["variance"], new["time"], reach)
        self.contacts = merged_contacts(np.concatenate([self.contacts, new]), self._resolution)
        self._changed()

    def _drop_paths(self, points: Points, variance: Array, time: Array | int, reach: float) -> None:
        if (gone := outdated(self.balls, points, variance, time, reach, self._resolution)).any():
            self.balls = self.balls[~gone]
            self.revision += 1

    def _keep(self, contacts: Array) -> None:
        if not contacts.all():
            self.contacts = self.contacts[contacts]
            self._changed()
