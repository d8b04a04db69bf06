"""Taking a lidar's own motion out of its sweep."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array, Points, Pose
from vfc_gpis_ros.geometry.poses import inverse, move
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.jit.vectors import row, set_row
from vfc_gpis_ros.messages.sweeps import Sweep
from vfc_gpis_ros.messages.wire import SECOND, Stamp
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

_KNOTS = 9  # between them a turn of 3 rad/s, in a sweep of 0.1 s, errs by 0.2 mm a metre


class Path(NamedTuple):
    """A frame's poses in the map, at even steps through a sweep."""

    sweep: Sweep
    poses: Array  # (_KNOTS, 4, 4)

    @property
    def middle(self) -> Pose:
        return self.poses[_KNOTS // 2]

    def deskew(self, points: Points, map_from_sensor: Pose) -> None:
        """Move (N, 3) points to where the sensor, there in mid-sweep, would have seen them."""
        motions = inverse(map_from_sensor) @ self.poses @ inverse(self.middle) @ map_from_sensor
        _deskew(points, self.sweep.shares(), np.ascontiguousarray(motions))


def follow_sweep(workspace: Workspace, frame: str, stamp: Stamp, sweep: Sweep) -> Path | None:
    """None if the frame stood still. Raises NotYet until TF has reached the end of the sweep."""
    delays = sweep.start + sweep.duration * np.linspace(0, 1, _KNOTS)
    stamps = [max(stamp + round(delay * SECOND), 1) for delay in delays]
    last, first = (workspace.map_from_at(frame, stamps[end]) for end in (-1, 0))
    if np.array_equal(first, last):
        return None
    between = [workspace.map_from_at(frame, each) for each in stamps[1:-1]]
    return Path(sweep, np.array([first, *between, last]))


def warm_up() -> None:
    _deskew(np.eye(3), np.zeros(3), np.zeros((2, 4, 4)))


@kernel
def _deskew(points: Points, shares: Array, motions: Array) -> None:
    steps = len(motions) - 1
    for i in range(len(points)):
        point = row(points, i)
        if point[0] != 0 or point[1] != 0 or point[2] != 0:
            place = min(shares[i], 1.0) * steps if shares[i] > 0 else 0.0
            knot = min(int(place), steps - 1)
            a, b, t = move(motions[knot], point), move(motions[knot + 1], point), place - knot
            set_row(
                points,
                i,
                (a[0] + t * (b[0] - a[0]), a[1] + t * (b[1] - a[1]), a[2] + t * (b[2] - a[2])),
            )
