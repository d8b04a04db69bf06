"""Touch as plain arrays, and back."""

from collections.abc import Mapping

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.errors import InputError
from vfc_gpis_ros.geometry.normals import Surfels
from vfc_gpis_ros.gpis import checks
from vfc_gpis_ros.gpis.map.surfel_map import SurfelMap
from vfc_gpis_ros.gpis.touch.contact_map import ContactMap, Orient
from vfc_gpis_ros.gpis.touch.records import BALL, CONTACT, MOST_CONTACTS

MOST_TOUCH_BYTES = 2 * CONTACT.itemsize * MOST_CONTACTS


def state_of(touch: ContactMap) -> dict[str, Array]:
    """`touch` is settled."""
    return {
        "contacts": touch.contacts,
        "contact_surfels": np.column_stack(touch.surfels),
        "balls": touch.balls,
        "landmarks": touch.landmarks,
    }


def from_state(seen: SurfelMap, orient: Orient, state: Mapping[str, Array]) -> ContactMap:
    """Raises InputError unless touch could have left these arrays."""
    touch, contacts, balls = ContactMap(seen, orient), state["contacts"], state["balls"]
    surfels = np.asarray(state["contact_surfels"], np.float64)
    layout = contacts.dtype, contacts.ndim, balls.dtype, balls.ndim, surfels.shape
    if layout != (CONTACT, 1, BALL, 1, (contacts.size, 7)):
        raise InputError("its contacts have the wrong layout")
    times = np.r_[contacts["time"], balls["time"], 0]
    sound = (
        _between(np.r_[contacts["variance"], surfels[:, 6]], 1e-20, 1e18),
        _between(np.r_[contacts["normal"], surfels[:, 3:6]], -1.001, 1.001),
        _between(contacts["count"], 1, 1e6),
        _between(balls["radius"], 0, 1e6),
        _between(times, 0, 2**62),
    )
    if not all(sound):
        raise InputError("its contacts hold values out of range")
    seen.reserve(checks.points(np.r_[contacts["point"], surfels[:, :3]], "contacts"))
    checks.points(balls["point"], "paths")
    touch.contacts, touch.balls, touch.time = contacts, balls, int(times.max())
    touch.landmarks = checks.points(state["landmarks"], "landmarks")
    touch.surfels = Surfels(surfels[:, :3].copy(), surfels[:, 3:6].copy(), surfels[:, 6].copy())
    return touch


def _between(values: Array, least: float, most: float) -> bool:
    return bool(((values >= least) & (values <= most)).all())
