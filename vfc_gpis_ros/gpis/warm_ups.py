"""Small jobs that call every kernel. They share few, so that processes can compile them at once."""

import numpy as np

from vfc_gpis_ros.geometry.mesh_distance import MeshDistance
from vfc_gpis_ros.geometry.meshes import Mesh
from vfc_gpis_ros.gpis.frames.clouds import Cloud, cloud_frames
from vfc_gpis_ros.gpis.map.grid import empty_grid, grown
from vfc_gpis_ros.gpis.map.surfel_map import EVERYWHERE, SurfelMap
from vfc_gpis_ros.gpis.paging import Pages
from vfc_gpis_ros.gpis.surface import MAX_BYTES, Surface

_CELL = 0.01
_CAMERA = [[100, 0, 32], [0, 100, 32], [0, 0, 1]]
_TILE = np.ascontiguousarray(np.mgrid[:12, :12, 100:101].reshape(3, -1).T) * _CELL


def warm_up() -> None:
    """Compile every kernel, or load it from the cache."""
    for each in WARM_UPS:
        each()


def fuse_depth() -> None:
    Surface(_CELL).add_depth(np.ones((96, 96)), _CAMERA, np.eye(4))


def tile_cloud() -> None:
    list(cloud_frames(Cloud(_TILE, np.zeros(3), _CELL, np.zeros(3), EVERYWHERE)))


def search_mesh() -> None:
    MeshDistance(Mesh(np.eye(3), np.array([[0, 1, 2]], np.int32), np.ones(3)))(_TILE)


def touch_and_close() -> None:
    surface = mesh_tile()
    surface.add_contacts([[-0.2, -0.2, 1.05]])
    surface.add_free_space([[-0.2, -0.2, 1.06]])
    surface.query(surface.labels().points, closed=True)
    surface.clear(np.zeros((2, 3)))
    surface.mesh()
    SurfelMap(_CELL, None, MAX_BYTES).restore(dict(SurfelMap(_CELL, None, MAX_BYTES).state()))
    grown(empty_grid(), Pages(MAX_BYTES), chunks=100)


def mesh_tile() -> Surface:
    surface = Surface(_CELL)
    surface.add_surfels(_TILE, np.tile([0, 0, -1], (len(_TILE), 1)), 1e-6)
    surface.mesh()
    return surface


WARM_UPS = fuse_depth, tile_cloud, search_mesh, touch_and_close
