"""A large map's mesh and labels, thinned to a fixed size. Only changed chunks are read again."""

from abc import ABC, abstractmethod

import numpy as np

from vfc_gpis_ros.arrays import Array
from vfc_gpis_ros.geometry.meshes import Mesh, merged_triangles, no_mesh
from vfc_gpis_ros.geometry.voxels import voxel_groups
from vfc_gpis_ros.gpis.map.reader import Reader
from vfc_gpis_ros.gpis.results import Labels

BLOCKS_AT_ONCE = 15_000  # about a room at 2 cm; the rest waits for the next update


class Overview(ABC):
    """Follows one map. It holds at most `limit` triangles or points, each with its chunk."""

    def __init__(self, limit: int) -> None:
        self.limit, self.is_complete = limit, False
        self._read_at = np.zeros(0, np.int64)
        self._owners = np.zeros(0, np.int64)  # of the vertices or points

    def update(self, reader: Reader) -> None:
        """Read a bounded share of the stale chunks: those that have waited longest."""
        chunks, kept = self._take_stale(reader)
        self._replace(reader, chunks, kept)

    @abstractmethod
    def _replace(self, reader: Reader, chunks: Array, kept: Array) -> None: ...

    def _take_stale(self, reader: Reader) -> tuple[Array, Array]:
        """The chunks to read now, and which of the vertices or points belong to others."""
        times = reader.times
        self._read_at = np.r_[self._read_at, np.full(len(times) - len(self._read_at), -1)]
        stale = np.flatnonzero(times > self._read_at)
        stale = stale[np.lexsort([-times[stale], self._read_at[stale]])]
        chunks = stale[np.cumsum(reader.sizes[stale]) <= BLOCKS_AT_ONCE]
        self._read_at[chunks], self.is_complete = reader.log.time, len(chunks) == len(stale)
        return chunks, np.bincount(chunks, minlength=len(times))[self._owners] == 0


class MeshOverview(Overview):
    """Each chunk keeps a vertex in each voxel. Voxels double, so that old and new parts meet."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._mesh, self._size = no_mesh(), 0.0

    def mesh(self) -> Mesh:
        return _clustered(self._mesh, np.zeros_like(self._owners), self._size)[0]

    def _replace(self, reader: Reader, chunks: Array, kept: Array) -> None:
        self._size, parts = self._size or 2 * reader.anchor.resolution, reader.meshes(chunks)
        owners = np.repeat(chunks, [len(each.vertices) for each in parts])
        new, owners = _clustered(_joined([no_mesh(), *parts]), owners, self._size)
        vertices, triangles, variance = self._mesh
        triangles = (np.cumsum(kept, dtype=np.int32) - 1)[triangles[kept[triangles[:, 0]]]]
        self._mesh = _joined([Mesh(vertices[kept], triangles, variance[kept]), new])
        self._owners = np.r_[self._owners[kept], owners]
        while len(self._mesh.triangles) > self.limit:
            self._size *= 2
            self._mesh, self._owners = _clustered(self._mesh, self._owners, self._size)


class LabelOverview(Overview):
    """Every so many of each chunk's labels."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self.labels, self._stride = Labels(np.empty((0, 3)), np.empty(0, np.int64)), 1

    def _replace(self, reader: Reader, chunks: Array, kept: Array) -> None:
        parts = [(*(each[kept] for each in self.labels), self._owners[kept])]
        for chunk in chunks:
            some = slice(chunk % self._stride, None, self._stride)
            points, labels = (each[some] for each in reader.labels(chunk[None]))
            parts.append((points, labels, np.full(len(labels), chunk)))
        columns = [np.concatenate(each) for each in zip(*parts, strict=True)]
        while len(columns[0]) > self.limit:
            self._stride, columns = 2 * self._stride, [each[::2] for each in columns]
        self.labels, self._owners = Labels(*columns[:2]), columns[2]


def _joined(parts: list[Mesh]) -> Mesh:
    vertices, triangles, variance = zip(*parts, strict=True)
    starts = np.cumsum([0, *map(len, vertices[:-1])], dtype=np.int32)
    triangles = tuple(each + start for each, start in zip(triangles, starts, strict=True))
    return Mesh(*map(np.concatenate, (vertices, triangles, variance)))


def _clustered(mesh: Mesh, owners: Array, size: float) -> tuple[Mesh, Array]:
    """With one vertex for each owner in each voxel, if a triangle still uses it."""
    first, group = voxel_groups(mesh.vertices, size, owners)
    triangles, used = merged_triangles(mesh.triangles, group), np.zeros(len(first), bool)
    used[triangles] = True
    first, triangles = first[used], (np.cumsum(used, dtype=np.int32) - 1)[triangles]
    return Mesh(mesh.vertices[first], triangles, mesh.variance[first]), owners[first]
