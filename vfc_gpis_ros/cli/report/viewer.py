"""The 3D view's markup, and the layers that viewer.js draws."""

import base64
import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Array, Points
from vfc_gpis_ros.cli.report.looks import (
    CONTACT,
    LABELS,
    PALETTE,
    TRAJECTORY,
    css_colour,
    length_in_words,
    sigma_colours,
    sigma_range,
)
from vfc_gpis_ros.geometry.meshes import coarsened
from vfc_gpis_ros.geometry.normals import dot, unit
from vfc_gpis_ros.geometry.sampling import some_of

MAX_TRIANGLES = 400_000  # a page of 10 MB, which a laptop's GPU turns smoothly
MAX_POINTS = 20_000  # of each kind
_SAMPLES = 2000


class Layer(NamedTuple):
    name: str
    mode: str  # WebGL's
    points: Points
    colours: ArrayLike  # RGB: one, or one for each point
    size: int = 0  # pixels
    triangles: ArrayLike = ()
    is_shown: bool = True


def viewer(mesh: gpis.Mesh, labels: gpis.Labels, contacts: Points, path: Points) -> str:
    """Everything is in the mesh's frame. `path` is the tracked camera's."""
    kept, triangles = coarsened(mesh.vertices, mesh.triangles, MAX_TRIANGLES)
    ends = sigma_range(mesh.variance)
    colours = sigma_colours(mesh.variance[kept], ends)
    layers = [Layer("Mesh", "TRIANGLES", mesh.vertices[kept], colours, triangles=triangles)]
    for value, (name, colour) in LABELS.items():
        points = labels.points[labels.labels == value]
        layers.append(Layer(name, "POINTS", _some(points), colour, 3, is_shown=False))
    layers.append(Layer("Contacts", "POINTS", _some(contacts), CONTACT, 9))
    layers.append(Layer("Trajectory", "LINE_STRIP", _some(path), TRAJECTORY))
    layers = [layer for layer in layers if len(layer.points)]

    centre, radius, facing, is_room = _layout(mesh)
    scene = {
        **_first_view(facing, is_tracked=len(path) > 0),
        "layers": [_encoded(layer, centre, radius) for layer in layers],
    }
    switches = [_switch(each.name, each.is_shown, each.colours) for each in layers]
    switches.append(_switch("Back faces", not is_room, ()))  # a room's would hide all of it
    ramp = ",".join(map(css_colour, PALETTE[::15]))
    lighter = (
        f" Shown with {len(triangles):,} triangles; mesh.ply has them all."
        if len(triangles) < len(mesh.triangles)
        else ""
    )
    return (
        '<div class="viewer"><canvas tabindex="0" role="img" aria-label="The mesh"></canvas>'
        f'<div class="controls">{"".join(switches)}'
        f'<span class="scale">Sigma {length_in_words(ends[0])}'
        f'<b style="background:linear-gradient(to right,{ramp})"></b>{length_in_words(ends[1])}'
        '</span></div></div><p class="hint">Drag to turn, shift-drag to move, scroll to zoom, '
        f"double-click to reset. The scale of sigma is logarithmic.{lighter}</p>"
        f'<script id="scene" type="application/json">{json.dumps(scene)}</script>'
    )


def _some(points: Points) -> Points:
    return some_of(points, MAX_POINTS)


def _layout(mesh: gpis.Mesh) -> tuple[Array, float, Array, bool]:
    """The ball to frame, the way that the surer part faces, and whether the mesh faces inward."""
    some = some_of(mesh.triangles, _SAMPLES)
    corners, variance = mesh.vertices[some], mesh.variance[some[:, 0]]
    centre = np.quantile(corners.reshape(-1, 3), [0.01, 0.99], axis=0).mean(0)
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    is_room = bool(dot(normals, corners[:, 0] - centre).mean() < 0)
    radius = np.quantile(np.linalg.norm(corners - centre, axis=2), 0.8 if is_room else 0.99)
    facing = normals[is_room | (variance <= np.median(variance))].mean(0)
    return centre, float(radius), facing, is_room


def _first_view(facing: Array, is_tracked: bool) -> dict[str, list[float]]:
    """A surface that faces -z is taken to be in a camera's frame, where y points down."""
    if is_tracked or facing[2] < -0.15:
        return {"toward": [0.25, -0.25, -1.0], "up": [0.0, -1.0, 0.0]}
    bearing = np.arctan2(facing[1], facing[0]) if np.hypot(*facing[:2]) > 0.1 else 0.0
    return {"toward": [np.cos(bearing + 0.9), np.sin(bearing + 0.9), 0.7], "up": [0.0, 0.0, 1.0]}


def _encoded(layer: Layer, centre: Array, radius: float) -> dict[str, Any]:
    def text(array: ArrayLike, dtype: DTypeLike) -> str:
        return base64.b64encode(np.asarray(array, dtype).tobytes()).decode()

    return {
        "name": layer.name,
        "mode": layer.mode,
        "size": layer.size,
        "points": text((layer.points - centre) / radius, "<f4"),
        "colours": text(np.broadcast_to(layer.colours, layer.points.shape), "u1"),
        "corners": text(layer.triangles, "<u4"),
    }


def _switch(name: str, is_on: bool, colour: Any) -> str:
    swatch = f'<i style="background:{css_colour(colour)}"></i>' if np.shape(colour) == (3,) else ""
    box = f'<input type="checkbox" name="{name}"{" checked" * is_on}>'
    return f"<label>{box} {name}{swatch}</label>"
