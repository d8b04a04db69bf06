"""Markers for RViz. Their points are spliced in from numpy, since point objects are far slower."""

import struct

import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.messages.wire import MARKER, Stamp, build, header, serialise

LINE_LIST, TRIANGLE_LIST = 5, 11
_ADD, _DELETE = 0, 2
# A one-point marker ends with its point, its colour, and a tail of empty fields.
_POINT_BYTES, _COUNT_BYTES, _COLOUR_BYTES = 24, 4, 16
_PLACEHOLDER = 1.2345678912345e300


def write_marker(
    stamp: Stamp, frame: str, name: str, kind: int, points: Points, colours: Array, scale: float = 1
) -> bytes:
    """A list marker of finite (N, 3) points with (N, 4) RGBA colours from 0 to 1.

    `scale` is the width of lines, and must be 1 for triangles. With no points it deletes the
    marker, since RViz calls an empty list an error.
    """
    marker = build(
        MARKER,
        header=header(stamp, frame),
        ns=name,
        type=kind,
        action=_ADD if len(points) else _DELETE,
        pose={"orientation": {"w": 1.0}},
        scale=dict.fromkeys("xyz", scale),
        color=dict.fromkeys("rgba", 1.0),
        frame_locked=True,
    )
    if not len(points):
        return serialise(marker)
    marker.points = [build("geometry_msgs/msg/Point", x=_PLACEHOLDER)]
    marker.colors = [marker.color]
    shell = serialise(marker)
    start = shell.rindex(struct.pack("<d", _PLACEHOLDER))
    count_at = shell.rindex(struct.pack("<I", 1), 0, start)  # padding may follow it
    count = struct.pack("<I", len(points))
    # Nothing in the tail needs more than four-byte alignment, so any length keeps it aligned.
    return b"".join(
        [
            shell[:count_at] + count + shell[count_at + _COUNT_BYTES : start],
            np.ascontiguousarray(points, "<f8").data,
            count,
            np.ascontiguousarray(colours, "<f4").data,
            shell[start + _POINT_BYTES + _COUNT_BYTES + _COLOUR_BYTES :],
        ]
    )
