import numpy as np
import pytest

from vfc_gpis_ros import gpis
from vfc_gpis_ros.geometry.mesh_distance import MeshDistance


@pytest.mark.parametrize("count", [1, 16, 17, 300, 5000])
def test_distances_are_those_of_a_brute_force_search(count):
    rng = np.random.default_rng(count)
    corners = rng.uniform(-1, 1, (count, 1, 3)) + rng.normal(0, 0.05, (count, 3, 3))
    mesh = gpis.Mesh(
        corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3), np.ones(3 * count)
    )
    points = rng.normal(0, 1.5, (40, 3))
    found = MeshDistance(mesh)(points)

    shares = np.array([(a, b, 20 - a - b) for a in range(21) for b in range(21 - a)]) / 20
    lattice = (shares @ corners).reshape(-1, 3)
    expected = np.array([np.linalg.norm(lattice - point, axis=1).min() for point in points])
    assert (abs(found.distance) < expected + 1e-5).all()
    np.testing.assert_allclose(abs(found.distance), expected, atol=0.004)


def test_sign_gradient_and_variance_come_from_the_nearest_point():
    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0.0]]) + 1e6
    distance = MeshDistance(gpis.Mesh(corners, np.array([[0, 1, 2]]), np.array([1.0, 3, 5])))
    found = distance(np.array([[0.25, 0.5, 2], [0.25, 0.5, -2], [0.5, 0, 0], [-3, 0, 4]]) + 1e6)
    np.testing.assert_allclose(found.distance, [2, -2, 0, 5], atol=1e-5)
    np.testing.assert_allclose(found.gradient, [[0, 0, 1]] * 3 + [[-0.6, 0, 0.8]], atol=0.01)
    np.testing.assert_allclose(found.variance, [3.5, 3.5, 2, 1], atol=1e-5)


def test_a_point_past_the_rim_is_behind_only_if_it_lies_well_behind():
    distance = MeshDistance(gpis.Mesh(np.eye(3, k=-1), np.array([[0, 1, 2]]), np.ones(3)))
    found = distance(np.array([[-4, 0.5, -3], [-3, 0.5, -4.0]]))
    np.testing.assert_allclose(found.distance, [5, -5], atol=1e-5)
