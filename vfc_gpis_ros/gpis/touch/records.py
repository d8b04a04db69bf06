"""Contacts and swept balls, merged cell by cell so that they grow with space and not with time."""

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.geometry.normals import unit
from vfc_gpis_ros.geometry.voxels import group_means, voxel_groups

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
    newest, group = _newest_in_cells(contacts, resolution, facing)
    merged, weights = contacts[newest], contacts["count"] / contacts["variance"]
    total, count = np.bincount(group, weights), np.bincount(group, contacts["count"])
    for name in ("point", "normal"):
        merged[name] += group_means(group, contacts[name] - merged[name][group], weights)
    merged["variance"], merged["count"] = count / total, np.minimum(count, _MEMORY)
    return merged


def merged_balls(balls: Array, resolution: float) -> Array:
    """The newest in each cell, of each size. Past MOST_BALLS, the oldest are forgotten."""
    sizes = np.round(2 * balls["radius"] / resolution).astype(np.int64)
    cells = np.maximum(sizes / 6, 1) * resolution
    balls = balls[_newest_in_cells(balls, cells, sizes)[0]]
    if len(balls) > MOST_BALLS:
        return balls[np.sort(np.argsort(balls["time"], kind="stable")[-MOST_BALLS:])]
    return balls


def _newest_in_cells(records: Array, size: Array | float, kind: Array) -> tuple[Array, Array]:
    """As `voxel_groups`, with each cell's newest record for its first."""
    order = np.argsort(-records["time"], kind="stable")
    sizes = np.broadcast_to(size, len(order))[order, None]
    first, group = voxel_groups(records["point"][order], sizes, kind[order])
    return order[first], group[np.argsort(order)]
