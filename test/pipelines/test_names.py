import pytest

from vfc_gpis_ros.pipelines.motion.settings import MotionSettings
from vfc_gpis_ros.pipelines.names import foreign_names
from vfc_gpis_ros.pipelines.surface.settings import SurfaceSettings

GPIS, VFC = ([each.name for each in kind.describe()] for kind in (SurfaceSettings, MotionSettings))


@pytest.mark.parametrize(
    "name", ["resolutoin", "resoluton", "Resolution", "maxRange", "range_max", "points_topic"]
)
def test_a_near_miss_is_an_error(name):
    with pytest.raises(ValueError, match=f'no setting "{name}"'):
        foreign_names([name], GPIS)


def test_a_robots_other_parameters_are_no_near_misses():
    names = ["robot_name", "autostart", "publish_tf", "max_angle", "map_frame", "sensor_name"]
    assert foreign_names(names, GPIS) == foreign_names(names, VFC) == names
    assert foreign_names(GPIS, VFC) == foreign_names(VFC, GPIS) == []
