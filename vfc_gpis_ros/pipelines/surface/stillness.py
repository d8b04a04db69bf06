"""Whether a sensor that TF showed standing still really stood still."""

import numpy as np

from vfc_gpis_ros.geometry.neighbours import kd_tree
from vfc_gpis_ros.pipelines.surface.scans import Scan

_SAMPLES = 2000
_REACH = 2.0  # cells, between a point and the same point seen again
_MIN_SEEN_AGAIN = 0.98
_STILL = 1e-6  # metres and radians


class Stillness:
    """Keeps each sensor's first and latest scans, which differ if it has moved unseen.

    They also differ if the scene has changed. So a map is given up only while it holds nothing but
    the scans of still sensors, which their next frames bring back.
    """

    def __init__(self) -> None:
        self._first: dict[str, Scan] = {}
        self._latest: dict[str, Scan] = {}
        self._spared = False

    def spare_the_map(self) -> None:
        """It has gained something that the next frames would not bring back."""
        self._spared = True

    def note(self, topic: str, scan: Scan) -> None:
        first = self._first.setdefault(topic, scan)
        self._spared |= not np.allclose(first.map_from_sensor, scan.map_from_sensor, 0, _STILL)
        self._latest[topic] = scan

    def was_wrong(self, resolution: float) -> bool:
        return not self._spared and any(
            _differ(scan, self._latest[topic], resolution) for topic, scan in self._first.items()
        )


def _differ(first: Scan, latest: Scan, resolution: float) -> bool:
    tree = kd_tree(latest.points(latest.mask.size))
    gaps = tree.query(first.points(_SAMPLES), distance_upper_bound=_REACH * resolution)[0]
    return bool(np.isfinite(gaps).mean() < _MIN_SEEN_AGAIN)
