"""Telling contacts on an object that has gone from those on a glass. Cameras see through both.

The difference is that the object once hid its contacts, and its seen surface has since vanished.
"""

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.neighbours import nearest
from vfc_gpis_ros.geometry.sampling import some_of
from vfc_gpis_ros.gpis.map.surfel_map import SurfelMap
from vfc_gpis_ros.gpis.touch.crossings import seen_through, within

OBJECT_SIZE = 0.2  # metres; a change reaches this far
_LANDMARKS, _FEWEST_GONE = 1000, 5


def note_surroundings(contacts: Array, surfels: Points, seen: SurfelMap) -> Points:
    """Mark the contacts that are hidden now. Returns landmarks: some of the surfels round them."""
    points = contacts["point"]
    near = surfels[within(surfels, points, OBJECT_SIZE)] if len(points) else points
    contacts["hidden"] = len(near) and ~seen_through(points, seen.is_free, seen.resolution)
    return some_of(near, _LANDMARKS)


def find_stale(contacts: Array, landmarks: Points, seen: SurfelMap) -> Array:
    """Mark the hidden contacts near landmarks that have gone. They are ghosts once seen through."""
    gone = landmarks[seen_through(landmarks, seen.is_free, seen.resolution)]
    if len(gone) >= _FEWEST_GONE:
        is_near = nearest(contacts["point"], gone)[0] < OBJECT_SIZE
        contacts["orphaned"] |= contacts["hidden"] & is_near
    ghosts = contacts["orphaned"] > 0
    ghosts[ghosts] = seen_through(contacts["point"][ghosts], seen.is_free, seen.resolution)
    return ghosts
