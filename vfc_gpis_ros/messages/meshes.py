"""A mesh as a Marker, coloured by its variance."""

import math

import cv2
import numpy as np

from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.jit.kernels import kernel
from vfc_gpis_ros.messages.markers import TRIANGLE_LIST, write_marker
from vfc_gpis_ros.messages.wire import Stamp

SIGMA_RANGE = 0.1, 3.0  # the ends of the colour scale, in cells
_LIGHT = 0.36, 0.48, 0.8  # RViz does not light a marker with vertex colours, so we do
_AMBIENT = 0.45
_PALETTE = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], cv2.COLORMAP_TURBO)[
    24:232, 0, ::-1
]


def variance_colours(variance: Array, resolution: float) -> Array:
    """(N, 3) uint8 RGB, from blue where sure to red where not, by the logarithm of sigma."""
    low, high = (resolution * cells for cells in SIGMA_RANGE)
    level = np.log(np.clip(variance, low**2, high**2) / low**2) / math.log((high / low) ** 2)
    return _PALETTE[(level * (len(_PALETTE) - 1)).astype(np.intp)]


def write_mesh(stamp: Stamp, frame: str, vertices: Points, triangles: Array, rgb: Array) -> bytes:
    """With no triangles, the marker is deleted."""
    corners, colours = np.empty((triangles.size, 3)), np.empty((triangles.size, 4), np.float32)
    vertices = np.array(vertices, np.float64, order="C")
    triangles = np.array(triangles, np.int32, order="C")
    _unroll(vertices, triangles, np.ascontiguousarray(rgb), corners, colours)
    return write_marker(stamp, frame, "surface", TRIANGLE_LIST, corners, colours)


def warm_up() -> None:
    write_mesh(0, "", np.eye(3), np.array([[0, 1, 2]]), np.eye(3, dtype=np.uint8))


@kernel
def _unroll(
    vertices: Points, triangles: Array, rgb: Array, corners: Points, colours: Array
) -> None:
    """Each triangle's own corners, and their colours shaded by its normal."""
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        lit = square = 0.0
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            normal = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            normal -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            lit, square = lit + normal * _LIGHT[axis], square + normal**2
        shade = (_AMBIENT + (1 - _AMBIENT) * abs(lit) / math.sqrt(square + 1e-300)) / 255
        for corner in range(3):
            vertex, place = triangles[index, corner], 3 * index + corner
            for axis in range(3):
                corners[place, axis] = vertices[vertex, axis]
                colours[place, axis] = shade * rgb[vertex, axis]
            colours[place, 3] = 1
