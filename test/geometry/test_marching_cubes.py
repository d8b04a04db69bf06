import numpy as np
import pytest

from vfc_gpis_ros.geometry.marching_cubes import contour


def test_sphere_has_its_radius_and_volume_and_winds_outward():
    offsets = np.moveaxis(np.indices((30, 32, 34)), 0, -1) - 14.3
    vertices, triangles = contour(np.linalg.norm(offsets, axis=-1) - 11)
    np.testing.assert_allclose(np.linalg.norm(vertices - 14.3, axis=1), 11, atol=0.03)
    volume = np.linalg.det(vertices[triangles]).sum() / 6
    assert volume == pytest.approx(4 / 3 * np.pi * 11**3, rel=0.01)


def test_any_field_gives_each_edge_once_in_each_direction():
    noise = np.random.default_rng(0).integers(-2, 2, (30, 30, 30))
    _, triangles = contour(np.pad(noise, 1, constant_values=1))
    edges = [tuple(edge) for edge in triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()]
    assert len(set(edges)) == len(edges) > 0
    assert set(edges) == {(end, start) for start, end in edges}


def test_positive_field_gives_no_mesh():
    vertices, triangles = contour(np.ones((4, 4, 4)))
    assert vertices.shape == triangles.shape == (0, 3)
