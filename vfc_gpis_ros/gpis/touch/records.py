"""Contacts and swept balls, merged cell by cell so that they grow with space and not with time."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.gpis.neighbours import unit

CONTACT = np.dtype(
    [
        ("point", "<f8", (3,)),
        ("normal", "<f8", (3,)),  # zero where it is not known
        ("variance", "<f8"),  # of one reading; a finger repeats its errors, so merging keeps it
        ("count", "<f8"),
        ("time", "<i8"),  # the number of the call that last brought it
        ("stated", "u1"),  # whether the user gave the variance
        ("hidden", "u1"),  # no camera saw through it, at the last look
        ("orphaned", "u1"),  # seen surface near it went away while it was hidden
    ]
)
BALL = np.dtype([("point", "<f8", (3,)), ("radius", "<f8"), ("time", "<i8")])

MOST_CONTACTS, MOST_BALLS = 1_000_000, 50_000
_USUAL_SIGMA_CELLS, _LARGEST_USUAL_SIGMA = 1 / 6, 0.001
_MEMORY = 1000  # readings; older ones fade, so that a contact follows a slow change
_SCRAMBLE = np.array([0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9])


def as_contacts(points: Points, normals: Array, sigma: Array, resolution: float) -> Array:
    """Zero stands for a normal or a sigma that is not known."""
    usual = min(_USUAL_SIGMA_CELLS * resolution, _LARGEST_USUAL_SIGMA)
    contacts = np.zeros(len(points), CONTACT)
    contacts["point"], contacts["normal"] = points, unit(normals)
    contacts["variance"] = np.where(sigma > 0, np.maximum(sigma, usual / 100), usual) ** 2
    contacts["count"], contacts["stated"] = 1, sigma > 0
    return contacts


def merged_contacts(contacts: Array, resolution: float) -> Array:
    """One for each cell and facing: the mean of its readings, weighted by their precision."""
    normals = contacts["normal"]
    axis = np.abs(normals).argmax(1)
    facing = (axis + 1) * np.sign(normals[np.arange(len(axis)), axis]).astype(int)
    newest, group = _groups(_cells(contacts["point"], resolution) + facing, contacts["time"])
    merged, weights = contacts[newest], contacts["count"] / contacts["variance"]
    total, count = np.bincount(group, weights), np.bincount(group, contacts["count"])
    for name in ("point", "normal"):
        offsets = (contacts[name] - merged[name][group]) * weights[:, None]
        merged[name] += np.column_stack([np.bincount(group, each) / total for each in offsets.T])
    merged["variance"], merged["count"] = count / total, np.minimum(count, _MEMORY)
    return merged


def merged_balls(balls: Array, resolution: float) -> Array:
    """The newest in each cell, of each size. Past MOST_BALLS, the oldest are forgotten."""
    sizes = np.round(2 * balls["radius"] / resolution).astype(np.int64)
    cells = _cells(balls["point"], np.maximum(sizes / 6, 1)[:, None] * resolution)
    balls = balls[_groups(cells + sizes, balls["time"])[0]]
    if len(balls) > MOST_BALLS:
        return balls[np.sort(np.argsort(balls["time"], kind="stable")[-MOST_BALLS:])]
    return balls


def _cells(points: Points, size: Array | float) -> Array:
    """A 64-bit hash of each point's cell."""
    return np.floor(points / size).astype(np.int64) @ _SCRAMBLE


def _groups(keys: Array, times: Array) -> tuple[Array, Array]:
    """The index of each key's newest row, and each row's place among those."""
    order = np.argsort(-times, kind="stable")
    _, first, places = np.unique(keys[order], return_index=True, return_inverse=True)
    group = np.empty_like(places)
    group[order] = places
    return order[first], group
