"""When each point of a lidar's sweep was taken."""

from typing import NamedTuple

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.sampling import subsample
from vfc_gpis_ros.messages.clouds import field_names, read_field
from vfc_gpis_ros.messages.wire import SECOND, Message, stamp_of

_NAMES = "t", "time", "times", "offset_time", "time_offset", "timestamp", "timestamps", "time_stamp"
_UNITS = 1.0, 1e-3, 1e-6, 1e-9  # seconds
_LONGEST = 2.0  # seconds for a sweep
_FASTEST = 2e7  # points a second
_SAMPLES = 500


class Sweep(NamedTuple):
    start: float  # seconds after the cloud's stamp
    duration: float
    times: Array  # (H, W), as the driver gave them
    first: float  # the value there at the start, and its rise until the end
    span: float

    def shares(self) -> Array:
        """(N,) how far through the sweep each point was taken, from 0 to 1."""
        with np.errstate(all="ignore"):
            return ((self.times.astype(np.float64) - self.first) / self.span).ravel()


def read_sweep(cloud: Message) -> Sweep | None:
    """None if the points have no times, or all the same.

    Drivers agree on neither the unit nor the epoch. The unit is one that gives a sweep a possible
    length, and the epoch is whichever of the stamp and zero puts it nearer to the stamp.
    """
    name = next((name for name in field_names(cloud) if name.lower() in _NAMES), None)
    if name is None or not (count := cloud.height * cloud.width):
        return None
    places = np.unravel_index(
        np.r_[subsample(count, _SAMPLES), -1] % count, (cloud.height, cloud.width)
    )
    times = read_field(cloud, name)
    with np.errstate(all="ignore"):
        table = np.array([read_field(cloud, each)[places] for each in (*"xyz", name)], np.float64)
        values = table[3, np.isfinite(table).all(axis=0) & table[:3].any(axis=0)]
    if len(values) < 2:
        return None
    first, span, is_float = float(values.min()), float(np.ptp(values)), times.dtype.kind == "f"
    if span <= (4 * np.finfo(times.dtype).eps * abs(first) if is_float else 0):
        return None
    units = [unit for unit in _UNITS if count / _FASTEST <= span * unit <= _LONGEST]
    if not units:
        return None
    unit = units[0] if is_float else units[-1]
    duration, starts = span * unit, (first * unit, first * unit - stamp_of(cloud) / SECOND)
    start = min(starts, key=lambda each: abs(each + duration / 2))
    # On a clock of the sensor's own, the stamp is by custom the first point's.
    return Sweep(start if abs(start) <= _LONGEST else 0.0, duration, times, first, span)
