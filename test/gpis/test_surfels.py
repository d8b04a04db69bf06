import numpy as np
import pytest

from vfc_gpis_ros import gpis, sim

BALL = sim.sphere(0.05)
POINTS = BALL.surface_points(8000)


def test_oriented_points_give_a_surface_with_an_inside():
    surface = gpis.Surface(0.004)
    surface.add_surfels(POINTS, POINTS, 0.0)
    assert surface.query([[0, 0, 0], [0.08, 0, 0]]).distance == pytest.approx(
        [-0.05, 0.03], abs=5e-4
    )


@pytest.mark.parametrize(
    ("normals", "variance"), [(POINTS[1:], 0), (0 * POINTS, 0), (np.nan * POINTS, 0), (POINTS, -1)]
)
def test_bad_normals_or_variance_change_nothing(normals, variance):
    surface = gpis.Surface(0.004)
    with pytest.raises(ValueError, match=r"normals|variance"):
        surface.add_surfels(POINTS, normals, variance)
    assert surface.is_empty
