"""Measures of a mesh, and shorthand for making one."""

import numpy as np

from vfc_gpis_ros import gpis


def fused(views, resolution=0.003, surface=None, as_clouds=False, **options):
    surface = surface or gpis.Surface(resolution)
    for view in views:
        if as_clouds:
            shuffled = np.random.default_rng(0).permutation(view.points())
            surface.add_cloud(shuffled, view.origin, **options)
        else:
            surface.add_depth(view.depth, view.camera_matrix, view.world_from_camera, **options)
    return surface


def area_vectors(mesh):
    a, b, c = np.moveaxis(mesh.vertices[mesh.triangles], 1, 0)
    return np.cross(b - a, c - a) / 2


def area(mesh, where=None):
    """Of the triangles whose middles `where` accepts."""
    areas = np.linalg.norm(area_vectors(mesh), axis=1)
    return areas.sum() if where is None else areas[where(middles(mesh))].sum()


def middles(mesh):
    return mesh.vertices[mesh.triangles].mean(axis=1)


def unpaired_edges(mesh):
    """How many edges lack the one, opposite edge that a closed, oriented surface has."""
    edges = mesh.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()
    directed = set(map(tuple, edges))
    return len(edges) - len(directed) + sum((b, a) not in directed for a, b in directed)
