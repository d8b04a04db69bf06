"""Whether a sensor that TF showed standing still really stood still."""

import numpy as np

from vfc_gpis_ros.pipelines.views import View

_SAMPLES = 2000
_REACH = 2.0  # cells, between a point and the same point seen again
_MIN_SEEN_AGAIN = 0.98


class Stillness:
    """Keeps each sensor's first and latest views. They should match if its pose has not changed."""

    def __init__(self) -> None:
        self._first: dict[str, View] = {}
        self._latest: dict[str, View] = {}

    def note(self, topic: str, view: View) -> None:
        self._first.setdefault(topic, view)
        self._latest[topic] = view

    def was_wrong(self, resolution: float) -> bool:
        return any(
            _moved_unseen(view, self._latest[t], resolution) for t, view in self._first.items()
        )


def _moved_unseen(first: View, latest: View, resolution: float) -> bool:
    from scipy.spatial import cKDTree

    if not np.allclose(first.map_from_sensor, latest.map_from_sensor):
        return False
    tree = cKDTree(latest.points()[latest.mask.reshape(-1)], balanced_tree=False)
    gaps = tree.query(first.sample(_SAMPLES), distance_upper_bound=_REACH * resolution)[0]
    return bool(np.isfinite(gaps).mean() < _MIN_SEEN_AGAIN)
