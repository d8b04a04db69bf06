"""The colours and units that the report and the demo's pictures share."""

from collections.abc import Iterable

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.messages.meshes import SIGMA_RANGE, variance_colours

PALETTE = variance_colours(np.geomspace(*SIGMA_RANGE, 256) ** 2, 1.0)  # RGB, as in RViz
LABELS = {
    0: ("Surface labels", (235, 235, 235)),
    1: ("Outside", (90, 230, 130)),
    -1: ("Inside", (255, 95, 95)),
}
CONTACT, TRAJECTORY = (255, 90, 230), (255, 215, 70)
_LEAST_RATIO = 10  # a narrower scale would paint slight differences from blue to red


def sigma_range(variance: Array) -> tuple[float, float]:
    """The ends of a colour scale that suits these variances, in metres."""
    low, high = np.sqrt(np.maximum(np.quantile(variance, [0.01, 0.995]), 1e-18)).tolist()
    return low, max(high, _LEAST_RATIO * low)


def sigma_colours(variance: Array, ends: tuple[float, float]) -> Array:
    """(N, 3) uint8 RGB, by the logarithm of sigma."""
    low, high = ends
    level = np.log(np.sqrt(variance).clip(low, high) / low) / np.log(high / low)
    return PALETTE[np.rint(level * (len(PALETTE) - 1)).astype(np.intp)]


def css_colour(rgb: Iterable[int]) -> str:
    return "#" + "".join(f"{level:02x}" for level in rgb)


def length_in_words(metres: float) -> str:
    value, unit = (metres, "m") if metres >= 1 else (1000 * metres, "mm")
    return f"{float(f'{value:.2g}'):g} {unit}"
