"""The surface's own outputs: its mesh, variance, slice and labels.

Those of a large map are thinned, and its slice lies round the sensor, so they cost as a room's do.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.arrays import Points
from vfc_gpis_ros.geometry.meshes import coarsened
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.gpis.views.overview import LabelOverview, MeshOverview, Overview
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.messages.meshes import variance_colours, write_mesh
from vfc_gpis_ros.messages.wire import CLOUD, MARKER
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

_SLICE_SIDE = 160  # points along the longer side, at most
_SLICE_MARGIN = 0.15  # of the surface's size, on each side
_SLICE_REACH = 200  # cells from the sensor, in a large map
_LARGE = 2  # a map is large from so many cells for each of `max_triangles`


class Product(NamedTuple):
    """An output made from the workspace alone. It is sent again when the workspace has changed."""

    topic: str
    type: str
    write: Callable[[], bytes]
    is_complete: Callable[[], bool] = lambda: True  # if not, the next one will show more


class Displays:
    def __init__(self, workspace: Workspace) -> None:
        has_mesh, has_labels = (
            partial(self._is_complete, k) for k in (MeshOverview, LabelOverview)
        )
        self.products = [
            Product("~/mesh", MARKER, self._write_mesh, has_mesh),
            Product("~/variance", CLOUD, self._write_variance, has_mesh),
            Product("~/variance_slice", CLOUD, self._write_slice),
            Product("~/labels", CLOUD, self._write_labels, has_labels),
        ]
        self._workspace = workspace
        self._shown: tuple[int, gpis.Mesh] | None = None
        self._overviews: dict[type, tuple[object, Overview]] = {}

    def mesh(self) -> gpis.Mesh:
        """The whole mesh in the world frame."""
        return self._in_world(self._workspace.read().mesh(closed=self._workspace.settings.closed))

    def _in_world(self, mesh: gpis.Mesh) -> gpis.Mesh:
        return mesh._replace(vertices=self._workspace.to_world(mesh.vertices))

    def _is_large(self) -> bool:
        settings = self._workspace.settings
        with self._workspace.read().reading() as reader:
            is_large = not settings.closed and reader.cell_count > _LARGE * settings.max_triangles
        if not is_large:
            self._overviews.clear()
        return is_large

    def _overview(self, kind: Any) -> Any:
        """Live, it reads a bounded part of what is stale, so that frames need not wait."""
        workspace, limit = self._workspace, self._workspace.settings.max_triangles
        with workspace.read().reading() as reader:
            if self._overviews.get(kind, [None])[0] != (reader.log, limit):
                self._overviews[kind] = (reader.log, limit), kind(_LARGE * limit)
            overview = self._overviews[kind][1]
            overview.update(reader)
            while not (workspace.pipeline.host.live or overview.is_complete):
                overview.update(reader)
        return overview

    def _is_complete(self, kind: type) -> bool:
        return kind not in self._overviews or self._overviews[kind][1].is_complete

    def _shown_mesh(self) -> gpis.Mesh:
        revision = self._workspace.revision
        if not (self._shown and self._shown[0] == revision and self._is_complete(MeshOverview)):
            large = self._is_large()
            mesh = self._in_world(self._overview(MeshOverview).mesh()) if large else self.mesh()
            self._shown = revision, mesh
        return self._shown[1]

    def _write_mesh(self) -> bytes:
        workspace, mesh = self._workspace, self._shown_mesh()
        kept, triangles = coarsened(mesh.vertices, mesh.triangles, workspace.settings.max_triangles)
        colours = variance_colours(mesh.variance[kept], workspace.read().resolution)
        return write_mesh(workspace.stamp, workspace.frame, mesh.vertices[kept], triangles, colours)

    def _write_variance(self) -> bytes:
        workspace, mesh = self._workspace, self._shown_mesh()
        return write_cloud(workspace.stamp, workspace.frame, mesh.vertices, variance=mesh.variance)

    def _write_labels(self) -> bytes:
        workspace = self._workspace
        if self._is_large():
            points, labels = self._overview(LabelOverview).labels
        else:
            points, labels = workspace.read().labels(workspace.settings.closed)
        points, labels = workspace.to_world(points), labels.astype(np.float32)
        return write_cloud(workspace.stamp, workspace.frame, points, label=labels)

    def _write_slice(self) -> bytes:
        workspace, points = self._workspace, self._slice_points()
        in_map = transform(inverse(workspace.world_from_map), points)
        found = workspace.read().query(in_map, closed=workspace.settings.closed)
        columns = {"distance": found.distance, "variance": found.variance}
        return write_cloud(workspace.stamp, workspace.frame, points, **columns)

    def _slice_points(self) -> Points:
        """A grid on a plane through the surface's bounding box, reaching a little beyond it."""
        settings = self._workspace.settings
        vertices = self._near_sensor() if self._is_large() else self._shown_mesh().vertices
        if not len(vertices):
            return np.empty((0, 3))
        low, high = (
            np.array([f(column) for column in vertices.T], float) for f in (np.min, np.max)
        )
        size, normal = (high - low).max(), "xyz".index(settings.slice_axis)
        margin = _SLICE_MARGIN * size
        step = max(self._workspace.read().resolution / 2, (size + 2 * margin) / _SLICE_SIDE)
        axes = [np.arange(a - margin, b + margin, step) for a, b in zip(low, high, strict=True)]
        axes[normal] = np.array([(low[normal] + high[normal]) / 2 + settings.slice_offset])
        return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)

    def _near_sensor(self) -> Points:
        """Corners of the chunks that are within reach of the sensor, or about as near as any."""
        surface = self._workspace.read()
        with surface.reading() as reader:
            (low, high), focus = reader.boxes(), reader.focus()
        gaps = np.maximum(low - focus, focus - high).max(axis=1)
        near = gaps < max(gaps.min(), 0) + _SLICE_REACH * surface.resolution
        return self._workspace.to_world(np.vstack([low[near], high[near]]))
