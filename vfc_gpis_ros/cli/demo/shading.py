"""A picture of a small mesh, with no GPU."""

import cv2
import numpy as np

from vfc_gpis_ros import gpis, sim
from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.cli.report.looks import sigma_colours
from vfc_gpis_ros.geometry.normals import unit

_SIZE, _SPAN = 900, 0.17  # the picture's side, in pixels and in metres
_CENTRE, _ELEVATION = np.array([-0.01, 0.0, 0.052]), 0.35
_LIGHT = np.array([-0.35, -0.5, -0.79])  # in the eye's frame
_SUBPIXEL_BITS = 3
_NEAR_SURFACE = 0.004


def shaded(
    mesh: gpis.Mesh, marks: Points, azimuth: float, sigma_ends: tuple[float, float]
) -> tuple[Array, Array]:
    """An RGBA picture coloured by sigma, and the pixels of those `marks` that are not hidden."""
    axes = sim.look_from(azimuth, elevation=_ELEVATION)[:3, :3]
    vertices, marks = (mesh.vertices - _CENTRE) @ axes, (marks - _CENTRE) @ axes
    corners = vertices[mesh.triangles]
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals = np.zeros_like(vertices)
    np.add.at(normals, mesh.triangles, areas[:, None])
    light = 0.4 + 0.65 * (unit(normals) @ _LIGHT).clip(0)
    colours = (light[:, None] * sigma_colours(mesh.variance, sigma_ends))[mesh.triangles].mean(1)
    depths = corners[..., 2].mean(1)

    # Painted from back to front, each pixel ends with the number of the triangle that it shows.
    shown = np.full((_SIZE, _SIZE), -1, np.int32)
    outlines = np.rint(_pixels(corners) * 2**_SUBPIXEL_BITS).astype(np.int32)
    facing = np.flatnonzero(areas[:, 2] < 0)
    for index in facing[np.argsort(-depths[facing])].tolist():
        cv2.fillConvexPoly(shown, outlines[index], (index,), shift=_SUBPIXEL_BITS)
    picture = np.dstack([colours.clip(0, 255)[shown], 255 * (shown >= 0)]).astype(np.uint8)
    columns, rows = _pixels(marks).astype(int).clip(0, _SIZE - 1).T
    return picture, _pixels(marks[marks[:, 2] < depths[shown[rows, columns]] + _NEAR_SURFACE])


def _pixels(points: Array) -> Array:
    return (points[..., :2] / _SPAN + 0.5) * _SIZE
