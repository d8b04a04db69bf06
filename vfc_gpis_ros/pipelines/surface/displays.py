"""The surface's own outputs: its mesh, variance, slice and labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vfc_gpis_ros import gpis
from vfc_gpis_ros.geometry.meshes import coarsened
from vfc_gpis_ros.geometry.poses import inverse, transform
from vfc_gpis_ros.messages.clouds import write_cloud
from vfc_gpis_ros.messages.meshes import variance_colours, write_mesh
from vfc_gpis_ros.messages.wire import CLOUD, MARKER
from vfc_gpis_ros.pipelines.surface.workspace import Workspace

_SLICE_SIDE = 160  # points along the longer side, at most
_SLICE_MARGIN = 0.15  # of the surface's size, on each side


class Product(NamedTuple):
    """An output made from the workspace alone. It is sent again when the workspace has changed."""

    topic: str
    type: str
    write: Callable[[], bytes]


class Displays:
    def __init__(self, workspace: Workspace) -> None:
        self.products = [
            Product("~/mesh", MARKER, self._write_mesh),
            Product("~/variance", CLOUD, self._write_variance),
            Product("~/variance_slice", CLOUD, self._write_slice),
            Product("~/labels", CLOUD, self._write_labels),
        ]
        self._workspace = workspace
        self._mesh: tuple[int, gpis.Mesh] | None = None

    def mesh(self) -> gpis.Mesh:
        """The mesh in the world frame."""
        workspace = self._workspace
        if self._mesh is None or self._mesh[0] != workspace.revision:
            mesh = workspace.read().mesh(closed=workspace.settings.closed)
            self._mesh = (
                workspace.revision,
                mesh._replace(vertices=workspace.to_world(mesh.vertices)),
            )
        return self._mesh[1]

    def _write_mesh(self) -> bytes:
        workspace, mesh = self._workspace, self.mesh()
        kept, triangles = coarsened(mesh.vertices, mesh.triangles, workspace.settings.max_triangles)
        colours = variance_colours(mesh.variance[kept], workspace.read().resolution)
        return write_mesh(workspace.stamp, workspace.frame, mesh.vertices[kept], triangles, colours)

    def _write_variance(self) -> bytes:
        workspace, mesh = self._workspace, self.mesh()
        return write_cloud(workspace.stamp, workspace.frame, mesh.vertices, variance=mesh.variance)

    def _write_labels(self) -> bytes:
        workspace, found = (
            self._workspace,
            self._workspace.read().labels(self._workspace.settings.closed),
        )
        labels = found.labels.astype(np.float32)
        return write_cloud(
            workspace.stamp, workspace.frame, workspace.to_world(found.points), label=labels
        )

    def _write_slice(self) -> bytes:
        workspace, points = self._workspace, self._slice_points()
        in_map = transform(inverse(workspace.world_from_map), points)
        found = workspace.read().query(in_map, closed=workspace.settings.closed)
        columns = {"distance": found.distance, "variance": found.variance}
        return write_cloud(workspace.stamp, workspace.frame, points, **columns)

    def _slice_points(self) -> np.ndarray:
        """A grid on a plane through the surface's bounding box, reaching a little beyond it."""
        settings, vertices = self._workspace.settings, self.mesh().vertices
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
