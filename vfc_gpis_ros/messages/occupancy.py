"""A grid of free, occupied and unknown cells, as Nav2 reads it."""

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.messages.wire import Stamp, build, header, serialise

OCCUPANCY_GRID = "nav_msgs/msg/OccupancyGrid"


def write_occupancy(
    stamp: Stamp, frame: str, values: Array, resolution: float, origin: Array
) -> bytes:
    """(rows, columns) int8 values, with x along a row. `origin` is the first one's low corner."""
    head, position = header(stamp, frame), dict(zip("xyz", origin.tolist(), strict=True))
    info = {
        "map_load_time": head.stamp,
        "resolution": resolution,
        "width": values.shape[1],
        "height": values.shape[0],
        "origin": {"position": position, "orientation": {"w": 1.0}},
    }
    return serialise(build(OCCUPANCY_GRID, header=head, info=info, data=np.ravel(values)))
